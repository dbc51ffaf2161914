"""Cuts a graph of ATen ops into kopt's segments and the ops that stay in PyTorch.

Nodes join the open segment in order, until an op that stays needs one of its values. A segment
gains a result whenever something after it asks for one. Views, sizes and constants cross no
boundary: each side works them out again, so views alias what they did in the graph and copy
nothing.
"""

import itertools
import logging
import operator
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from ..program import Options
from .layout import SYMBOLIC, evaluate, expression
from .segment import Runner, Segment
from .table import DTYPES, need, rule_for
from .translator import tensors_in

log = logging.getLogger("kopt")
_COPY = torch.ops.aten.copy_.default
_numbers = itertools.count()


def _kind(node: Any) -> str:
    rule = rule_for((node.args[0] if node.target is operator.getitem else node).target)
    return rule.kind if rule else ""


def _may_write(op: Any) -> bool:
    return op._schema.is_mutable if hasattr(op, "_schema") else op is not operator.getitem


def _evaluator(formula: Any, symbols: list[Any]) -> Any:
    def size(*values: Any) -> Any:
        return evaluate(formula, dict(zip(map(str, symbols), values, strict=True)))

    return size


class Partition:
    def __init__(self, module: Any) -> None:
        self._module, self._graph = module, torch.fx.Graph()
        self._outer: dict[Any, Any] = {}  # the new graph's node for a node or a symbol
        self._homes: dict[Any, Segment] = {}
        self._calls: dict[Segment, Any] = {}
        self._open: Segment | None = None
        self._written = {node.args[0] for node in module.graph.nodes if node.target is _COPY}
        for node in module.graph.nodes:
            self._place(node)

    def _place(self, node: Any) -> None:
        traced = node.meta.get("val")
        if node.op == "output":
            results = torch.fx.node.map_arg(node.args[0], self._outside)
            self._close()
            self._graph.output(results)
        elif node.op != "call_function":
            self._keep(node)
        elif isinstance(traced, SYMBOLIC):
            if not traced.node.expr.free_symbols <= self._outer.keys():
                self._keep(node)
        elif node.target is operator.getitem and node.args[0] not in self._homes:
            self._keep(node)
        else:
            try:
                self._translate(node)
            except NotImplementedError as reason:
                log.info("%s runs in PyTorch: %s", node.target, reason)
                self._keep(node)

    def _translate(self, node: Any) -> None:
        if node.target is operator.getitem:
            self._homes[node] = self._homes[node.args[0]]
            self._homes[node].translate(node)
            return
        need(node.target is _COPY or rule_for(node.target), "not in the table")
        tensors = tensors_in(node.meta.get("val"))
        if not tensors:
            return
        device = tensors[0].device
        need(device.type in ("cpu", "cuda"), f"the device {device}")
        need(not node.meta.get("unbacked_bindings"), "a size that depends on values")
        if self._open is None or self._open.device != device:
            self._close()
            self._open = Segment(device, self._rebuild, self._written)
        if node.target is _COPY:
            self._open.store(node, *node.args[:2])
        else:
            self._open.translate(node)
        self._homes[node] = self._open

    def _rebuild(self, segment: Segment, node: Any) -> Any:
        if node.op == "get_attr":
            constant = operator.attrgetter(node.target)(self._module)
            if torch.is_tensor(constant) and not constant.dim() and constant.dtype in DTYPES:
                with torch._subclasses.fake_tensor.unset_fake_temporarily():
                    return segment.graph.full([], constant.item(), DTYPES[constant.dtype])
        return segment.translate(node) if node in self._homes and _kind(node) else None

    def _keep(self, node: Any) -> None:
        if node.op == "call_function" and _may_write(node.target):
            self._close()  # which may read what this overwrites
        kept = self._outer[node] = self._graph.node_copy(node, self._outside)
        traced = node.meta.get("val")
        if isinstance(traced, SYMBOLIC):
            self._outer.setdefault(traced.node.expr, kept)
        elif torch.is_tensor(traced) and traced.layout == torch.strided:
            for method in ("size", "stride"):
                for axis, size in enumerate(map(expression, getattr(traced, method)())):
                    if not isinstance(size, int):
                        self._find_symbol(size, method, (kept, axis))

    def _find_symbol(self, size: Any, method: str, operands: tuple[Any, int]) -> None:
        """A backward graph may get only a size such as 2 * s + 3, and need s."""
        offset, multiple = size.as_coeff_Add()
        scale, symbol = multiple.as_coeff_Mul()
        if not symbol.is_Symbol or not scale.is_Integer or symbol in self._outer:
            return
        found = self._graph.call_method(method, operands)
        if symbol != size:
            found = self._graph.call_function(operator.sub, (found, int(offset)))
            found = self._graph.call_function(operator.floordiv, (found, int(scale)))
        self._outer[symbol] = found

    def _outside(self, node: Any) -> Any:
        """The new graph's node for a node or a formula."""
        if node not in self._outer:
            self._outer[node] = self._bring_out(node)
        return self._outer[node]

    def _bring_out(self, node: Any) -> Any:
        if not isinstance(node, torch.fx.Node):
            need(not node.is_Symbol, f"nothing gives the size {node}")
            symbols = list(node.free_symbols)
            values = tuple(map(self._outside, symbols))
            return self._graph.call_function(_evaluator(node, symbols), values)
        traced = node.meta.get("val")
        if isinstance(traced, SYMBOLIC):
            return self._outside(traced.node.expr)
        if not tensors_in(traced):
            return traced
        if _kind(node) == "view":
            return self._graph.node_copy(node, self._outside)
        segment = self._homes[node]
        if segment is self._open:
            self._close()
        number = segment.result_for(node)
        with self._graph.inserting_after(self._calls[segment]):
            return self._graph.call_function(operator.getitem, (self._calls[segment], number))

    def _close(self) -> None:
        segment, self._open = self._open, None
        if segment is not None:
            inputs = [self._outside(given) for given in segment.inputs]
            self._calls[segment] = self._graph.call_function(Runner(), ((), *inputs))

    def compile(self, options: Options, save: str | Path | None) -> Any:
        jobs = []
        for segment, call in self._calls.items():
            if not segment.results:
                self._graph.erase_node(call)
                continue
            call.update_arg(0, tuple(self._outer[symbol] for symbol in segment.symbols()))
            source = segment.source()
            if save:
                Path(save).mkdir(parents=True, exist_ok=True)
                Path(save, f"graph-{os.getpid()}-{next(_numbers)}.mlir").write_text(source)
            jobs.append((call.target, segment, source, options))
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda job: Runner.load(*job), jobs))
        return torch.fx.GraphModule(self._module, self._graph)
