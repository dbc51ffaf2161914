"""The fake results of ATen ops at fixed sizes, worked out once for each kind of call.

A model's layers make the same calls again and again, and a fake tensor's own cache takes longer
over its key than kopt does to translate the op. Results that come from here alias nothing that they
should, which functionalisation does not ask of them.
"""

from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._mode_utils import no_dispatch


def is_plain(x: Any) -> bool:
    return type(x) is FakeTensor and not x._has_symbolic_sizes_strides and x.layout == torch.strided


def _has_only_a_shape(x: Any) -> bool:
    return is_plain(x) and x.constant is None and not x.is_conj() and not x.is_neg()


def _key(given: Any) -> Any:
    if isinstance(given, (list, tuple)):
        return tuple([_key(item) for item in given])
    if not isinstance(given, torch.Tensor):
        return type(given), given
    if not _has_only_a_shape(given):
        return object()  # which equals no other
    place = given.storage_offset(), given.untyped_storage().nbytes(), given.fake_device
    return given.shape, given.stride(), given.dtype, place


def _model_of(x: Any) -> tuple[Any, ...]:
    """The arguments that make another like it."""
    with no_dispatch():
        meta = torch.empty(0, dtype=x.dtype, device="meta")
        meta.set_(x.untyped_storage(), x.storage_offset(), x.shape, x.stride())
    return x.fake_mode, meta, x.fake_device


class Shapes:
    def __init__(self) -> None:
        self._models: dict[Any, Any] = {}

    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        key = op, _key(args), _key(list(kwargs.items()))
        known = self._models.get(key)
        if isinstance(known, list):
            return [FakeTensor(*model) for model in known]
        if known:
            return FakeTensor(*known)
        result = op(*args, **kwargs)
        if _has_only_a_shape(result):
            self._models[key] = _model_of(result)
        elif isinstance(result, (list, tuple)) and all(map(_has_only_a_shape, result)):
            self._models[key] = [_model_of(x) for x in result]
        return result
