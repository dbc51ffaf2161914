"""Dynamo's graph as functional ATen ops in one light pass, for inference at fixed sizes.

AOTAutograd runs a graph twice, under three modes written in Python, and that is most of a first
call. Where there are no gradients, symbols or tensor subclasses, PyTorch's C++ functionalisation
and one recording mode give the same graph. Anything else raises, and is left to AOTAutograd.
"""

import operator
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch.utils._python_dispatch import TorchDispatchMode

from .decompositions import decompositions
from .shapes import Shapes, is_plain
from .table import need, rule_for


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.module = torch.nn.Module()  # which holds the constants
        self.graph = self.module.graph = torch.fx.Graph()
        self._nodes: dict[int, Any] = {}  # by the identity of a tensor, which its node keeps alive
        self._shapes = Shapes()

    def add(self, node: Any, traced: Any) -> None:
        node.meta["val"] = traced
        if isinstance(traced, (list, tuple)):
            for number, part in enumerate(traced):
                self.add(self.graph.call_function(operator.getitem, (node, number)), part)
        elif traced is not None:
            need(isinstance(traced, int) or is_plain(traced), "a symbolic result")
            self._nodes[id(traced)] = node

    def nodes(self, given: Any) -> Any:
        def node(x: Any) -> Any:
            need(not torch.is_tensor(x) or id(x) in self._nodes, "a tensor from outside")
            return self._nodes[id(x)] if torch.is_tensor(x) else x

        return torch.fx.node.map_aggregate(given, node)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op is torch.ops.prim.device.default and is_plain(args[0]):
            return args[0].fake_device
        if op.namespace == "prim":  # a question about a tensor
            return op(*args, **kwargs)
        if op is torch.ops.aten.lift_fresh.default:
            name = f"constant{len(self._nodes)}"
            self.module.register_buffer(name, args[0])
            self.add(self.graph.get_attr(name), result := op(*args))
            with self:
                return result.clone()
        if rule_for(op) is None:
            with self:
                result = decompositions().get(op, op.decompose)(*args, **kwargs)
            if result is not NotImplemented:
                return result
        need(not op._schema.is_mutable, "a write that functionalisation missed")
        result = self._shapes.call(op, args, kwargs)
        self.add(self.graph.call_function(op, self.nodes(args), self.nodes(kwargs)), result)
        return result


def _only_computes(node: Any) -> bool:
    """Calls that switch gradients or autocasting have no value."""
    valued = "example_value" in node.meta or node.op == "output" or node.target is operator.setitem
    return valued and not node.meta.get("unbacked_bindings")


def _storage(x: Any) -> int:
    return int(x.untyped_storage()._cdata)


def _functional_run(module: Any, inputs: list[Any]) -> tuple[list[Any], dict[Any, Any]]:
    """The results, and the new value of each input that changes."""
    wrapped = [torch._to_functional_tensor(x) for x in inputs]
    torch._enable_functionalization(reapply_views=True)
    try:
        results = module.forward(*wrapped)
    finally:
        torch._disable_functionalization()

    def unwrapped(x: Any) -> Any:
        torch._sync(x)
        return torch._from_functional_tensor(x)

    changed = {}
    for x, wrapper in zip(inputs, wrapped, strict=True):
        need(not torch._functionalize_has_metadata_mutation(wrapper), "a change of shape")
        need(not torch._functionalize_was_storage_changed(wrapper), "a change of storage")
        if torch._functionalize_has_data_mutation(wrapper):
            sharing = [y for y in inputs if _storage(y) == _storage(x)]
            sharing += [y for y in results if _storage(y) == _storage(wrapper)]
            need(len(sharing) == 1, "an alias of a tensor that changes")
            changed[x] = unwrapped(wrapper)
    need(not torch.is_grad_enabled() or not any(x.requires_grad for x in results), "gradients")
    return [unwrapped(x) for x in results], changed


def record(module: Any) -> Any:
    nodes = list(module.graph.nodes)
    need(all(map(_only_computes, nodes)) and not torch._C._is_any_autocast_enabled(), "a mode")
    inputs = [node.meta["example_value"] for node in nodes if node.op == "placeholder"]
    need(inputs and all(map(is_plain, inputs)), "symbols or subclasses")
    need(not torch.is_grad_enabled() or not any(x.requires_grad for x in inputs), "gradients")
    recorder = _Recorder()
    for number, x in enumerate(inputs):
        recorder.add(recorder.graph.placeholder(f"input{number}"), x)
    with inputs[0].fake_mode, enable_python_dispatcher(), recorder:
        results, changed = _functional_run(module, inputs)
    for pair in changed.items():
        copy = recorder.graph.call_function(torch.ops.aten.copy_.default, recorder.nodes(pair))
        copy.meta["val"] = pair[0]
    recorder.graph.output(recorder.nodes(tuple(results)))
    return recorder.module
