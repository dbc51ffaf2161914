"""Translates the nodes of an FX graph of ATen ops into one traced function, by the table."""

import operator
from functools import reduce
from typing import Any

import torch

from ..graph import Graph
from ..value import Size, Value, binary
from . import ops  # noqa: F401 (fills the table)
from .layout import SYMBOLIC, expression
from .table import DTYPES, Expected, need, rule_for

# Keywords whose effect shows in the expected result.
_IMPLIED = {
    "dtype",
    "layout",
    "device",
    "pin_memory",
    "memory_format",
    "non_blocking",
    "requires_grad",
}
_SIZE_OPS = {
    **{"Add": "add", "Mul": "mul", "Max": "max", "Min": "min"},
    **{"FloorDiv": "floordiv", "CleanDiv": "floordiv", "Mod": "rem"},
}


def dtype_of(tensor: Any) -> str:
    need(tensor.dtype in DTYPES, f"type {tensor.dtype}")
    need(tensor.layout == torch.strided and not tensor.is_neg(), "a special layout")
    return DTYPES[tensor.dtype]


def tensors_in(traced: Any) -> list[Any]:
    return [
        x for x in (traced if isinstance(traced, (list, tuple)) else [traced]) if torch.is_tensor(x)
    ]


class Translator:
    """Subclasses say where the tensors and numbers come from that no translated node gives."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.values: dict[Any, Any] = {}
        self.sizes: dict[Any, Value] = {}

    def outer_tensor(self, node: Any) -> Any:
        raise NotImplementedError(f"no value for {node.name}")

    def outer_number(self, formula: Any) -> Value:
        raise NotImplementedError(f"no value for {formula}")

    def argument(self, shape: list[Any], dtype: str) -> Value:
        value = self.graph.argument(
            [size if isinstance(size, int) else None for size in shape], dtype
        )
        found = zip(shape, value.shape, strict=True)
        value.shape = tuple(
            self.sizes.setdefault(x, n) if isinstance(n, Value) else n for x, n in found
        )
        return value

    def size(self, formula: Any) -> Size:
        if isinstance(formula, int) or formula.is_Integer:
            return int(formula)
        if formula not in self.sizes:
            self.sizes[formula] = self._new_size(formula)
        return self.sizes[formula]

    def _new_size(self, formula: Any) -> Value:
        name = type(formula).__name__
        parts = (formula, *formula.args)
        if name not in (*_SIZE_OPS, "Pow", "PythonMod") or not all(x.is_integer for x in parts):
            return self.outer_number(formula)
        terms = [self.graph.constant(self.size(term), "index") for term in formula.args]
        if name == "PythonMod":
            return terms[0] - terms[0] // terms[1] * terms[1]
        if name == "Pow":
            need(formula.exp.is_Integer and formula.exp > 0, f"the number {formula}")
            return reduce(operator.mul, terms[:1] * int(formula.exp))
        return reduce(lambda a, b: binary(_SIZE_OPS[name], a, b), terms)

    def value(self, node: Any) -> Any:
        if node not in self.values:
            traced = node.meta.get("val")
            if isinstance(traced, SYMBOLIC):
                need(not isinstance(traced, torch.SymBool), "a symbolic condition")
                return self.size(expression(traced))
            self.values[node] = (
                traced if isinstance(traced, (int, float)) else self.outer_tensor(node)
            )
        return self.values[node]

    def _operand(self, given: Any) -> Any:
        if isinstance(given, (list, tuple)):
            return [self._operand(item) for item in given]
        need(not isinstance(given, complex), "a complex number")
        return self.value(given) if isinstance(given, torch.fx.Node) else given

    def _operands(self, node: Any) -> tuple[list[Any], dict[str, Any]]:
        positional, named = [self._operand(given) for given in node.args], {}
        for formal in node.target._schema.arguments[len(positional) :]:
            given = self._operand(node.kwargs.get(formal.name, formal.default_value))
            if not formal.kwarg_only:
                positional.append(given)
            elif formal.name not in _IMPLIED:
                named[formal.name] = given
        return positional, named

    def _expected(self, node: Any, traced: Any) -> Expected | None:
        if not torch.is_tensor(traced):
            return None
        shape = tuple(self.size(expression(size)) for size in traced.shape)
        return Expected(self.graph, shape, dtype_of(traced), node)

    def conformed(self, value: Value, expected: Expected) -> Value:
        value = value.to(expected.dtype)
        return (value.expand if value.is_scalar else value.reshape)(expected.shape)

    def translate(self, node: Any) -> Any:
        """Raises NotImplementedError if the table has no way to."""
        if node.target is operator.getitem:
            found = self.value(node.args[0])[node.args[1]]
        else:
            found = self._apply(node)
        self.values[node] = found
        return found

    def _apply(self, node: Any) -> Any:
        rule, traced = rule_for(node.target), node.meta.get("val")
        if rule is None:
            raise NotImplementedError("not in the table")
        positional, named = self._operands(node)
        self.graph.location = node.name
        several = isinstance(traced, (list, tuple))
        every = tuple(self._expected(node, x) for x in (traced if several else [traced]))
        first = next(filter(None, every), None)
        if first is None:
            return None
        if several or 0 not in first.shape:
            found = rule.translate(first._replace(every=every), *positional, **named)
        else:
            found = first.full(0)
        pairs = zip(found if isinstance(found, list) else [found], every, strict=False)
        results = [expected and self.conformed(value, expected) for value, expected in pairs]
        return results if several else results[0]
