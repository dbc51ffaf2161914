"""A run of nodes that becomes one kopt function, and the callable that stands for it in PyTorch.

The function sees each tensor in the order in which it lies in memory, so strides cost nothing at a
call, and results get the strides that PyTorch traced.
"""

import contextlib
import functools
import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..native import CUDA, Error
from ..program import Options, Program
from ..runtime import HOST, Artifact, Call, Place, workspaces
from ..tensors import TORCH, dtype_of
from ..tuning import Example
from ..value import Value
from .layout import Placement
from .ops.movement import strided
from .table import need
from .translator import Translator
from .translator import dtype_of as element_of


class Segment(Translator):
    """`rebuild` may translate a node from outside again here, or give None to make it an input."""

    def __init__(
        self, device: Any, rebuild: Callable[["Segment", Any], Any], written: set[Any]
    ) -> None:
        super().__init__()
        self.device, self._rebuild, self._written = device, rebuild, written
        self.inputs: list[Any] = []  # nodes and formulas
        self.placements: list[Placement | None] = []  # of the inputs
        self.results: list[
            tuple[Value, Placement, int | None]
        ] = []  # and the input that each goes to
        self._numbers: dict[Any, int] = {}
        self._arguments: dict[Any, Value] = {}

    def outer_number(self, formula: Any) -> Value:
        self.inputs.append(formula)
        self.placements.append(None)
        return self.graph.argument(None, "index" if formula.is_integer else "f64")

    def outer_tensor(self, node: Any) -> Any:
        rebuilt = self._rebuild(self, node)
        if rebuilt is not None:
            return rebuilt
        traced = node.meta.get("val")
        need(
            torch.is_tensor(traced) and traced.device == self.device, "an operand on another device"
        )
        dtype, placement = element_of(traced), Placement.of(traced)
        value = self._arguments[node] = self.argument(placement.shape, dtype)
        self.inputs.append(node)
        self.placements.append(placement)
        if placement.order is None:
            return strided(
                value, [*map(self.size, placement.sizes)], [*map(self.size, placement.strides)]
            )
        if node in self._written:
            self.graph.donated[value] = None
        return value.permute(*map(placement.order.index, range(value.rank)))

    def _add_result(self, node: Any, placement: Placement, into: int | None = None) -> None:
        if placement.order is None:  # it has gaps, which only `as_strided` could see
            placement = Placement.of(torch.empty_like(node.meta["val"]))
        self._numbers[node] = len(self.results)
        self.results.append((self.values[node].permute(*placement.order or ()), placement, into))

    def result_for(self, node: Any) -> int:
        if node not in self._numbers:
            self._add_result(node, Placement.of(node.meta["val"]))
        return self._numbers[node]

    def store(self, node: Any, destination: Any, source: Any) -> None:
        """A result that takes the place of an input."""
        old, new = self.value(destination), self.value(source)
        need(destination in self._arguments, "a copy into a view")
        number = self.inputs.index(destination)
        placement = self.placements[number]
        if placement is None or placement.order is None or new.rank > old.rank:
            raise NotImplementedError("a copy into a strided tensor")
        self.graph.donated[self._arguments[destination]] = len(self.results)
        self.values[node] = new.to(old.dtype).expand(old.shape)
        self._add_result(node, placement, number)

    def symbols(self) -> list[Any]:
        placements = [*filter(None, self.placements), *(result[1] for result in self.results)]
        found = {symbol for placement in placements for symbol in placement.symbols()}
        return sorted(found, key=str)

    def source(self) -> str:
        return self.graph.finish([value for value, _, _ in self.results])


def _program(source: str, target: str, options: tuple[Any, ...]) -> Program:
    return Program(source, target, name="<graph>", options=dict(options))


@functools.lru_cache(maxsize=64)
def _load(source: str, target: str, options: tuple[Any, ...]) -> Artifact:
    return _program(source, target, options).load()


def _prepare_device(artifact: Artifact, place: Place) -> None:
    """The driver compiles while Dynamo builds its guards. The first call reports any failure."""
    with contextlib.suppress(Error):
        artifact.instance(place)


class Runner:
    """Takes the values of the segment's symbols and then its inputs, and gives its results."""

    __name__ = "kopt_segment"

    def load(self, segment: Segment, source: str, options: Options) -> None:
        self._device, self._names = segment.device, [str(symbol) for symbol in segment.symbols()]
        self._place, target = HOST, "cpu"
        if self._device.type == "cuda":
            major, minor = torch.cuda.get_device_capability(self._device)
            self._place = CUDA, self._device.index
            target = "cuda" if self._device.index == 0 else f"sm_{major}{minor}{'a' * (major == 9)}"
        settings = dict(options)
        self._tuning_seconds = float(settings.pop("tune", 0))
        self._artifact = _load(source, target, tuple(settings.items()))
        if self._tuning_seconds:
            self._program = functools.partial(_program, source, target, tuple(settings.items()))
        elif self._place != HOST:
            threading.Thread(target=_prepare_device, args=(self._artifact, self._place)).start()
        self._inputs, self._results = segment.placements, [result[1:] for result in segment.results]
        self._scalars = [n for n, placement in enumerate(self._inputs) if placement is None]
        self._written = [into for _, into in self._results if into is not None]
        signature = self._signature = self._artifact.signature()
        self._alignments = [parameter.alignment for parameter in signature.arguments]
        for parameter, (_, into) in zip(signature.results, self._results, strict=True):
            if into is not None:
                self._alignments[into] = parameter.alignment
        self._prepare = functools.lru_cache(maxsize=256)(self._prepared)

    def _prepared(self, sizes: tuple[int, ...], scalars: tuple[int, ...]) -> Any:
        """The call; each input's strides and placement, or its tensor if it is a scalar; and the
        results' placements.
        """
        symbols, numbers = dict(zip(self._names, sizes, strict=True)), iter(scalars)
        inputs: list[Any] = []
        strides, layouts, addresses = [], [], []
        for placement, parameter in zip(self._inputs, self._signature.arguments, strict=True):
            if placement:
                inputs.append(placement.at(symbols))
            else:
                dtype = torch.float64 if parameter.element == "f64" else torch.int64
                inputs.append(torch.tensor(next(numbers), dtype=dtype, device="cpu"))
            given = inputs[-1]
            strides.append(given.strides if placement else ())
            layouts.append(
                (given.shape, None, dtype_of(given.dtype), self._place if placement else HOST)
            )
            addresses.append(0 if placement else given.data_ptr())
        if self._tuning_seconds:  # at the sizes of the first call
            program = self._program()
            program.tune(self._tuning_seconds, Example(self._signature.name, layouts, addresses))
            self._artifact, self._tuning_seconds = program.load(), 0
        call = Call(self._artifact, self._signature, self._place, layouts, addresses)
        results = [(p.at(symbols), into) for p, into in self._results]
        if [tuple(p.shape) for p, _ in results] != call.shapes:
            raise Error(f"kopt's results have the shapes {call.shapes}, and PyTorch expects others")
        return call, strides, inputs, results

    def __call__(self, sizes: Sequence[int], *given: Any) -> list[Any]:
        scalars = tuple([given[number] for number in self._scalars])
        call, strides, inputs, wanted = self._prepare(tuple(sizes), scalars)
        tensors = list(given)
        for number in self._scalars:
            tensors[number] = inputs[number]
        addresses = [tensor.data_ptr() for tensor in tensors]
        misaligned = list(map(operator.mod, addresses, self._alignments))
        if any(misaligned) or [tensor.stride() for tensor in tensors] != strides:
            for number, tensor in enumerate(tensors):
                if misaligned[number] or self._inputs[number] and not inputs[number].fits(tensor):
                    tensors[number] = inputs[number].copy(tensor)
                    addresses[number] = tensors[number].data_ptr()
        results = [p.empty(self._device) if into is None else tensors[into] for p, into in wanted]
        addresses += [result.data_ptr() for result in results]
        if self._place == HOST:
            call(addresses, workspaces.get(HOST, call.workspace_bytes).address)
        else:
            _workspace, address = TORCH.empty((call.workspace_bytes,), (1, 8), self._place)
            call(addresses, address, TORCH.stream(self._place))
        if self._written:
            torch.autograd.graph.increment_version([given[number] for number in self._written])
        return [
            result if into is None or result is given[into] else given[into].copy_(result)
            for (_, into), result in zip(wanted, results, strict=True)
        ]
