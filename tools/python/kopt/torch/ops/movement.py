"""Views, and the ops that only move elements."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from torch.fx.experimental.symbolic_shapes import statically_known_true

from ...value import Size, Value, bits_of, product, where
from ..layout import axes_by_stride
from ..table import Expected, need, ranked, rule


@rule("alias detach view.default _unsafe_view _reshape_alias squeeze unsqueeze", "view")
def _reshape(out: Expected, x: Value, *_: Any) -> Value:
    return x


@rule("view.dtype", "view")
def _reinterpret(out: Expected, x: Value, _: Any) -> Value:
    need(bits_of(x.dtype) == bits_of(out.dtype), "a change of width")
    return x.bitcast(out.dtype)


@rule("transpose.int", "view")
def _transpose(out: Expected, x: Value, a: int, b: int) -> Value:
    axes = list(range(x.rank))
    if axes:
        axes[a], axes[b] = axes[b], axes[a]
    return x.permute(*axes)


rule("t", "view")(lambda out, x: _transpose(out, x, 0, -1))
rule("permute", "view")(lambda out, x, axes: x.permute(*axes))
rule("expand", "view")(lambda out, x, *_, **__: x.expand(out.shape))
rule("prims.broadcast_in_dim", "view")(lambda out, x, _, axes: x.expand(out.shape, axes))
rule("flip prims.rev")(lambda out, x, axes: x.graph.flip(x, x.axes(axes)) if x.axes(axes) else x)


def position(index: Size | None, size: Size) -> Size:
    """Where a slice starts, by Python's rules."""
    if isinstance(index, Value):
        return where(index < 0, index + size, index).maximum(0).minimum(size)
    if not index:
        return 0
    if isinstance(size, int):
        return max(size + index, 0) if index < 0 else min(index, size)
    return (size + index).maximum(0) if index < 0 else size.minimum(index)


@rule("slice.Tensor", "view")
def _slice(out: Expected, x: Value, axis: int, start: Any, _: Any, step: int) -> Value:
    need(isinstance(step, int), "a dynamic step")
    # A start past the end gives no elements, so it needs no clamping.
    plain = isinstance(start, int) and start >= 0 and isinstance(x.shape[axis], Value)
    return x.narrow(axis, start if plain else position(start, x.shape[axis]), out.shape[axis], step)


@rule("select.int", "view")
def _select(out: Expected, x: Value, axis: int, index: Size) -> Value:
    return x.narrow(axis, position(index, x.shape[axis]), 1)


@rule("split.Tensor split_with_sizes", "view")
def _split(out: Expected, x: Value, _: Any, axis: int) -> list[Value]:
    parts: list[Value] = []
    start: Size = 0
    for part in out.every:
        parts.append(x.narrow(axis, start, part.shape[axis]))
        start = start + part.shape[axis]
    return parts


@rule("unfold", "view")
def _unfold(out: Expected, x: Value, axis: int, size: int, step: int) -> Value:
    x = ranked(x)
    return x.graph.window(x, x.axes(axis), [size], [step], [1])


@rule("diagonal.default", "view")
def _diagonal(out: Expected, x: Value, offset: int, first: int, second: int) -> Value:
    starts = {first % x.rank: max(-offset, 0), second % x.rank: max(offset, 0)}

    def source(*index: Value) -> list[Value]:
        others = iter(index)
        return [index[-1] + starts[a] if a in starts else next(others) for a in range(x.rank)]

    return x.graph.view(x, out.shape, source)


def strided(flat: Value, shape: Sequence[Size], strides: Sequence[Size], offset: Size = 0) -> Value:
    def source(*index: Value) -> list[Value]:
        terms = (i * stride for i, stride in zip(index, strides, strict=True))
        return [sum(terms, flat.graph.constant(offset, "index"))]

    return flat.graph.view(flat, shape, source) if shape else flat.narrow(0, offset, 1).reshape([])


def _memory_order(out: Expected) -> list[int]:
    """Of the op's first argument, which must fill its storage."""
    base = out.node.args[0].meta["val"]
    axes, size = axes_by_stride(base), base.numel() * base.element_size()
    if axes is None or not statically_known_true(base.untyped_storage().nbytes() == size):
        raise NotImplementedError("a view that may reach outside its argument")
    return axes


@rule("as_strided", "view")
def _as_strided(out: Expected, x: Value, _: Any, strides: Sequence[Size], offset: Any) -> Value:
    flat = x.permute(*_memory_order(out)).reshape([product(x.shape)])
    return strided(flat, out.shape, strides, offset or 0)


@rule("as_strided_scatter")
def _as_strided_scatter(
    out: Expected, x: Value, part: Value, _: Any, strides: Sequence[Size], offset: Any
) -> Value:
    order = _memory_order(out)
    stored = x.permute(*order)
    flat = stored.reshape([product(x.shape)])
    index = strided(flat.iota(0), part.shape, strides, offset or 0)
    flat = x.graph.scatter(flat, [index], part.to(x.dtype), lambda _, new: [new])
    return flat.reshape(stored.shape).permute(*map(order.index, range(x.rank)))


@rule("cat")
def _concatenate(out: Expected, tensors: Sequence[Value], axis: int) -> Value:
    def part(x: Value) -> Value:
        """A guard may be all that makes one's dynamic size equal another's static one."""
        return x.reshape(
            [x.shape[n] if n == axis % x.rank else size for n, size in enumerate(out.shape)]
        )

    parts = [part(x.to(out.dtype)) for x in tensors if 0 not in x.shape]
    return reduce(lambda a, b: a.graph.concat(a, b, axis), parts)


@rule("constant_pad_nd")
def _pad(out: Expected, x: Value, amounts: Sequence[Any], fill: float) -> Value:
    pairs = zip(amounts[::2], amounts[1::2], strict=True)
    return x.pad({-1 - axis: pair for axis, pair in enumerate(pairs)}, fill)


@rule("repeat")
def _repeat(out: Expected, x: Value, counts: Sequence[Size]) -> Value:
    sizes = [1] * (len(counts) - x.rank) + list(x.shape)
    shape = [size for pair in zip(counts, sizes, strict=True) for size in pair]
    return x.expand(shape, range(len(shape) - 2 * x.rank + 1, len(shape), 2))


def spaced(x: Value, axis: int, length: Size, start: Size, step: int, fill: Value) -> Value:
    """x's elements `step` apart from `start` on, along an axis of `length`, with `fill` between."""

    def source(*index: Value) -> list[Value]:
        offset = index[axis] - start
        place = offset // step
        inside = (offset >= 0) & (place < x.shape[axis]) & (place * step).eq(offset)
        return [*index[:axis], place, *index[axis + 1 :], inside, fill]

    return x.graph.view(x, x.resized(axis, length), source)


@rule("slice_scatter")
def _slice_scatter(
    out: Expected, x: Value, part: Value, axis: int, start: Any, _: Any, step: int
) -> Value:
    need(isinstance(step, int), "a dynamic step")
    if 0 in part.shape:
        return x
    axis, graph = axis % x.rank, x.graph
    start = position(start, x.shape[axis])
    if x in graph.donated:  # writing only the part is cheaper, where the rest can stay
        index = [part.iota(a) * step + start if a == axis else part.iota(a) for a in range(x.rank)]
        return graph.scatter(x, index, part.to(x.dtype), lambda _, new: [new])
    chosen, placed = (
        spaced(y, axis, x.shape[axis], start, step, graph.constant(0, y.dtype))
        for y in (graph.full(part.shape, 1, "i1"), part.to(x.dtype))
    )
    return where(chosen, placed, x)


@rule("select_scatter")
def _select_scatter(out: Expected, x: Value, part: Value, axis: int, index: Size) -> Value:
    return _slice_scatter(out, x, part.unsqueeze(axis), axis, index, None, 1)
