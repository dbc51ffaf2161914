"""Keeps `scaled_dot_product_attention` in one piece where no gradient is wanted.

PyTorch picks a kernel for it while tracing. If none of its own takes the strides of a mask or the
size of a head, it writes out products in f32, which matrix units cannot do.
"""

from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

_ATTENTION = torch.nn.functional.scaled_dot_product_attention
_library = torch.library.Library("kopt", "FRAGMENT")
_library.define(
    "attention"
    + str(torch.ops.aten.scaled_dot_product_attention.default._schema).removeprefix(
        "aten::scaled_dot_product_attention"
    )
)
_library.impl("attention", _ATTENTION, "CompositeExplicitAutograd")
torch.library.register_fake("kopt::attention", _ATTENTION, lib=_library)


def _suits(
    result: Any,
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: Any = 0,
    is_causal: Any = False,
    *,
    scale: Any = None,
    enable_gqa: Any = False,
) -> bool:
    tensors = [result, query, key, value]
    return (
        all(
            type(x) is FakeTensor and x.dtype == result.dtype and x.dim() == result.dim()
            for x in tensors
        )
        and result.dim() in (3, 4)
        and not result.requires_grad
        and (attn_mask is None or type(attn_mask) is FakeTensor)
        and all(isinstance(x, (int, float)) for x in (dropout_p, is_causal, scale or 0))
        and not dropout_p
        and statically_known_true(sym_eq(result.shape[:-1], query.shape[:-1]))
        and statically_known_true(sym_eq(key.shape[:-1], value.shape[:-1]))
        and statically_known_true(sym_eq(key.shape[:-3], query.shape[:-3]))
    )


def keep_attention_whole(module: Any) -> None:
    """Changes a graph of Dynamo's in place."""

    def traced(given: Any) -> Any:
        return torch.fx.node.map_arg(given, lambda node: node.meta.get("example_value"))

    calls = module.graph.find_nodes(op="call_function", target=_ATTENTION)
    for node in calls:
        if _suits(traced(node), *traced(node.args), **traced(node.kwargs)):
            with module.graph.inserting_before(node):
                whole = module.graph.call_function(torch.ops.kopt.attention, node.args, node.kwargs)
            node.replace_all_uses_with(whole, propagate_meta=True)
            module.graph.erase_node(node)
    if calls:
        module.recompile()
