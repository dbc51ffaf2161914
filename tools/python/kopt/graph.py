"""Traces Python into one MLIR function of `ktensor` ops, one op for each step.

    graph = Graph()
    x = graph.argument([8, None], "f32")
    source = graph.finish([x / x.sum(1, keep=True)])

An op that was already written is not written again, so equal sizes are the same value.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .value import (
    Size,
    Value,
    binary,
    bits_of,
    is_float,
    is_unsigned,
    limits_of,
    product,
    type_of,
    where,
)

Body = Callable[..., Sequence[Value]]
_INFINITY = {"f16": 0x7C00, "bf16": 0x7F80, "f32": 0x7F800000, "f64": 0x7FF << 52}


def names(values: Iterable[Value]) -> str:
    return ", ".join(value.name for value in values)


def types(values: Iterable[Value]) -> str:
    return ", ".join(value.type for value in values)


def quoted(text: str) -> str:
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in text.encode())
    return f'"{"".join(plain)}"'


def dynamic(shape: Sequence[Size]) -> list[Value]:
    return [size for size in shape if isinstance(size, Value)]


def _literal(number: float, dtype: str) -> str:
    if dtype == "i1":
        return "1" if number else "0"
    if not is_float(dtype):
        half = 1 << bits_of(dtype) - 1
        return str((int(number) + half) % (2 * half) - half)
    if math.isfinite(number):
        return f"{float(number):.17e}".replace("00000000000000e", "e")
    if dtype not in _INFINITY:
        raise NotImplementedError(f"{number} in {dtype}")
    infinity = _INFINITY[dtype]
    quiet = (infinity & -infinity) >> 1 if math.isnan(number) else 0
    return hex(infinity | quiet | (number < 0) << bits_of(dtype) - 1)


def _attribute(name: str, value: Any) -> str:
    if value is True:
        return name
    if isinstance(value, str):
        return f"{name} = {quoted(value)}"
    if isinstance(value, int):
        return f"{name} = {value}"
    if dynamic(value):
        raise NotImplementedError(f"dynamic {name}")
    return f"{name} = array<i64{': ' if value else ''}{', '.join(map(str, value))}>"


class Graph:
    def __init__(self) -> None:
        self.location = ""  # what the ops written from now on come from
        self.donated: dict[Value, int | None] = {}  # the result that may have an argument's memory
        self._arguments: list[Value] = []
        self._lines: list[str] = []
        self._written: dict[str, str] = {}
        self._count = 0

    def argument(self, shape: Sequence[Size | None] | None, dtype: str) -> Value:
        """A tensor, where an extent of None is a new size, or with no shape a scalar."""
        value = Value(self, f"%arg{len(self._arguments)}", None, dtype)
        if shape is not None:
            unknown = [value if size is None else size for size in shape]
            value = Value(self, value.name, unknown, dtype)
            value.shape = tuple(
                self._dim(value, axis) if size is None else size for axis, size in enumerate(shape)
            )
        self._arguments.append(value)
        return value

    def finish(self, results: Sequence[Value], name: str = "main") -> str:
        def declared(argument: Value) -> str:
            result = self.donated.get(argument)
            more = "" if result is None else f" {{kopt.donate = {result}}}"
            return f"{argument.name}: {argument.type}{more}"

        arguments = ", ".join(map(declared, self._arguments))
        ending = f"return {names(results)} : {types(results)}" if results else "return"
        body = "\n".join([*self._lines, ending]).replace("\n", "\n  ")
        returned = ", ".join(x.type + " {kopt.unsigned}" * is_unsigned(x.dtype) for x in results)
        return f"func.func @{name}({arguments}) -> ({returned}) {{\n  {body}\n}}\n"

    # Writing ops

    def write(self, text: str, count: int = 1) -> list[str]:
        """Adds an op that has `count` results, and gives their names."""
        name = self._written.get(text)
        if name is None:
            name = self._written[text] = self._new_name()
            head = f"{name} = " if count == 1 else f"{name}:{count} = "
            self._lines.append(head + text + (self.location and f" loc({quoted(self.location)})"))
        return [name] if count == 1 else [f"{name}#{index}" for index in range(count)]

    def value(self, text: str, shape: Sequence[Size] | None, dtype: str) -> Value:
        return Value(self, self.write(text)[0], shape, dtype)

    def region(self, dtypes: Sequence[str], body: Body, end: str = "vector.yield") -> str:
        outer = self._lines, self._written
        self._lines, self._written = [], {}
        arguments = [Value(self, self._new_name(), None, dtype) for dtype in dtypes]
        results = body(*arguments)
        lines = [*self._lines, f"{end} {names(results)} : {types(results)}"]
        self._lines, self._written = outer
        head = ", ".join(f"{argument.name}: {argument.type}" for argument in arguments)
        return f"{{\n^bb0({head}):\n  " + "\n  ".join(lines) + "\n}"

    def _new_name(self) -> str:
        self._count += 1
        return f"%{self._count}"

    def _dim(self, tensor: Value, axis: int) -> Value:
        index = self.constant(axis, "index")
        return self.value(f"tensor.dim {tensor.name}, {index.name} : {tensor.type}", None, "index")

    def _text(
        self, op: str, operands: Sequence[Value], results: str, region: str = "", **given: Any
    ) -> str:
        listed = [_attribute(name, value) for name, value in given.items() if value is not False]
        middle = (region and f" ({region})") + (f" {{{', '.join(listed)}}}" if listed else "")
        return f'"ktensor.{op}"({names(operands)}){middle} : ({types(operands)}) -> {results}'

    def _op(
        self, op: str, operands: Sequence[Value], shape: Sequence[Size], dtype: str, **given: Any
    ) -> Value:
        return self.value(self._text(op, operands, type_of(shape, dtype), **given), shape, dtype)

    def _pack(self, values: Sequence[Value]) -> Value:
        if len(values) == 1:
            return values[0]
        joined = f"tuple<{types(values)}>"
        text = f"builtin.unrealized_conversion_cast {names(values)} : {types(values)} to {joined}"
        pack = self.value(text, None, "")
        pack.type = joined
        return pack

    def _fold(
        self,
        op: str,
        values: Sequence[Value],
        identities: Sequence[float],
        shape: Sequence[Size],
        merge: Body,
        **given: Any,
    ) -> list[Value]:
        dtypes = [value.dtype for value in values]
        starts = [self.constant(*pair) for pair in zip(identities, dtypes, strict=True)]
        operands = [self._pack(values), self._pack(starts)]
        region = self.region(dtypes * 2, merge)
        if len(values) == 1:
            return [self._op(op, operands, shape, dtypes[0], region=region, **given)]
        parts = ", ".join(type_of(shape, dtype) for dtype in dtypes)
        (pack,) = self.write(self._text(op, operands, f"tuple<{parts}>", region, **given))
        text = f"builtin.unrealized_conversion_cast {pack} : tuple<{parts}> to {parts}"
        results = zip(self.write(text, len(values)), dtypes, strict=True)
        return [Value(self, name, shape, dtype) for name, dtype in results]

    # Elementwise ops and sources

    def constant(self, number: Value | float, dtype: str) -> Value:
        if isinstance(number, Value):
            return number.to(dtype)
        text = f"arith.constant {_literal(number, dtype)} : {type_of(None, dtype)}"
        return self.value(text, None, dtype)

    def full(self, shape: Sequence[Size], number: Value | float, dtype: str) -> Value:
        return self.constant(number, dtype).expand(shape)

    def elementwise(
        self, op: str, operands: Sequence[Value], dtype: str, converts: bool = False
    ) -> Value:
        last = operands[-1]
        shape = None if last.is_scalar else last.shape
        signature = f"{operands[0].type}, {last.type}" if op == "arith.select" else last.type
        if converts:
            signature += f" to {type_of(shape, dtype)}"
        return self.value(f"{op} {names(operands)} : {signature}", shape, dtype)

    def iota(self, shape: Sequence[Size], axis: int, dtype: str = "i64") -> Value:
        return self._op("iota", dynamic(shape), shape, dtype, axis=axis)

    # Movement

    def reshape(self, x: Value, shape: Sequence[Size]) -> Value:
        return self._op("reshape", [x, *dynamic(shape)], shape, x.dtype)

    def split(self, x: Value, axis: int, sizes: Sequence[Size]) -> Value:
        return x.reshape(x.resized(axis, *sizes))

    def merge(self, x: Value, axis: int, count: int) -> Value:
        return x.reshape(self.merged(x, axis, count))

    @staticmethod
    def merged(x: Value, axis: int, count: int) -> list[Size]:
        end = axis + count
        return [*x.shape[:axis], product(x.shape[axis:end]), *x.shape[end:]]

    def permute(self, x: Value, axes: Sequence[int]) -> Value:
        return self._op("permute", [x], [x.shape[axis] for axis in axes], x.dtype, axes=axes)

    def expand(self, x: Value, shape: Sequence[Size], axes: Sequence[int]) -> Value:
        return self._op("expand", [x, *dynamic(shape)], shape, x.dtype, axes=axes)

    def pad(self, x: Value, low: Sequence[int], high: Sequence[int], fill: Value) -> Value:
        return self._op("pad", [x, fill], self.padded(x, low, high), x.dtype, low=low, high=high)

    @staticmethod
    def padded(x: Value, low: Sequence[int], high: Sequence[int]) -> list[Size]:
        more = [before + after for before, after in zip(low, high, strict=True)]
        return [size + add if add != 0 else size for size, add in zip(x.shape, more, strict=True)]

    def slice(self, x: Value, axis: int, start: Size, length: Size, step: int) -> Value:
        shape = x.resized(axis, length)
        if isinstance(start, Value):
            return self.view(
                x, shape, lambda *i: [*i[:axis], i[axis] * step + start, *i[axis + 1 :]]
            )
        offsets, strides = [0] * x.rank, [1] * x.rank
        offsets[axis], strides[axis] = start, step
        operands = [x, *dynamic(shape)]
        return self._op("slice", operands, shape, x.dtype, offsets=offsets, strides=strides)

    def flip(self, x: Value, axes: Sequence[int]) -> Value:
        return self._op("flip", [x], x.shape, x.dtype, axes=axes)

    def window(
        self,
        x: Value,
        axes: Sequence[int],
        extents: Sequence[int],
        strides: Sequence[int],
        dilations: Sequence[int],
    ) -> Value:
        shape = self.windowed(x, axes, extents, strides, dilations)
        given = {"axes": axes, "extents": extents, "strides": strides, "dilations": dilations}
        return self._op("window", [x], shape, x.dtype, **given)

    @staticmethod
    def windowed(x: Value, axes: Sequence[int], *lists: Sequence[int]) -> list[Size]:
        shape = list(x.shape)
        for axis, extent, stride, dilation in zip(axes, *lists, strict=True):
            shape[axis] = (shape[axis] - (extent - 1) * dilation - 1) // stride + 1
            shape.append(extent)
        return shape

    def concat(self, first: Value, second: Value, axis: int) -> Value:
        shape = first.resized(axis, first.shape[axis] + second.shape[axis])
        return self._op("concat", [first, second], shape, first.dtype, axis=axis % first.rank)

    def view(self, x: Value, shape: Sequence[Size], index: Body) -> Value:
        """`index` takes a result index to the source's, then perhaps a condition and a fill."""
        region = self.region(["index"] * len(shape), index)
        return self._op("view", [x, *dynamic(shape)], shape, x.dtype, region=region)

    def gather(self, x: Value, indices: Sequence[Value]) -> Value:
        return self._op("gather", [x, self._pack(indices)], indices[0].shape, x.dtype)

    def scatter(
        self, x: Value, indices: Sequence[Value], updates: Value, merge: Body, ordered: bool = True
    ) -> Value:
        operands = [x, self._pack(indices), updates]
        region, flags = self.region([x.dtype] * 2, merge), {} if ordered else {"unordered": True}
        return self._op("scatter", operands, x.shape, x.dtype, region=region, **flags)

    # Reductions

    def reduce(
        self, values: Sequence[Value], identities: Sequence[float], axes: Sequence[int], merge: Body
    ) -> list[Value]:
        shape = [size for axis, size in enumerate(values[0].shape) if axis not in axes]
        return self._fold("reduce", values, identities, shape, merge, axes=axes)

    def scan(
        self, values: Sequence[Value], identities: Sequence[float], axis: int, merge: Body
    ) -> list[Value]:
        return self._fold("scan", values, identities, values[0].shape, merge, axis=axis)

    def best(self, name: str, x: Value, axis: int, index: Value | None = None) -> list[Value]:
        """The "max" or "min" along an axis and its index. NaN wins, and so do earlier equals."""

        def merge(a: Value, i: Value, b: Value, j: Value) -> list[Value]:
            better, tied = binary({"max": "gt", "min": "lt"}[name], a, b), a.eq(b)
            if is_float(x.dtype):
                better, tied = better | (a.ne(a) & b.eq(b)), tied | (a.ne(a) & b.ne(b))
            wins = better | (tied & (i < j))
            return [where(wins, a, b), where(wins, i, j)]

        identities = [x.identity(name), limits_of("i64")[1]]
        index = x.iota(axis) if index is None else index.expand(x.shape)
        return self.reduce([x, index], identities, x.axes(axis), merge)

    def topk(self, x: Value, k: int, axis: int, smallest: bool = False) -> list[Value]:
        shape, dtypes = x.resized(axis, k), (x.dtype, "i64")
        results = f"({', '.join(type_of(shape, dtype) for dtype in dtypes)})"
        text = self._text("topk", [x], results, axis=axis % x.rank, smallest=smallest)
        return [Value(self, n, shape, t) for n, t in zip(self.write(text, 2), dtypes, strict=True)]

    def einsum(self, equation: str, a: Value, b: Value, dtype: str) -> Value:
        left, right, result = equation.replace("->", ",").split(",")
        sizes = dict(zip(left + right, a.shape + b.shape, strict=True))
        labels = [[list(sizes).index(label) for label in side] for side in (left, right, result)]
        return self.contract(a, b, *labels, shape=[sizes[label] for label in result], dtype=dtype)

    def contract(
        self, a: Value, b: Value, *labels: Sequence[int], shape: Sequence[Size], dtype: str
    ) -> Value:
        given = dict(zip(("left", "right", "result"), labels, strict=True))
        sizes = zip([*labels[0], *labels[1]], [*a.shape, *b.shape], strict=True)
        static = {label: size for label, size in sizes if isinstance(size, int)}
        shape = [static.get(label, size) for label, size in zip(labels[2], shape, strict=True)]
        return self._op("contract", [a, b], shape, dtype, **given)
