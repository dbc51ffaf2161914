"""PyTorch's fused attention ops, written out as products and a softmax for the compiler to fuse.

Tensors are [batch, head, position, feature]. Query heads that share a key head get an axis `g`.
"""

import math
from typing import Any

from ...value import Value, where
from ..table import Expected, need, rule
from .movement import spaced
from .reductions import contract, exponentials


class _Attention:
    def __init__(
        self,
        out: Expected,
        operands: tuple[Value, ...],
        mask: Any,
        dropout: float,
        causal: bool,
        scale: Any,
    ) -> None:
        q, self.k, self.v = operands
        need(dropout == 0 and q.rank == 4, "dropout")
        self.out, self.q, self.masked = out, self.grouped(q), mask is not None
        self.scale = out.cast(q.shape[3]).math("rsqrt") if scale is None else out.cast(scale)
        if scale is None and isinstance(q.shape[3], int):
            self.scale = out.cast(q.shape[3] ** -0.5)
        scores = contract(out, "bhgid,bhjd->bhgij", self.q, self.k) * self.scale
        if mask is not None:
            mask = self.grouped(mask.expand([*q.shape[:3], self.k.shape[2]]))
            scores = (
                where(mask, scores, -math.inf) if mask.dtype == "i1" else scores + out.cast(mask)
            )
        self.scores = (
            where(scores.iota(4) <= scores.iota(3), scores, -math.inf) if causal else scores
        )

    def grouped(self, x: Value) -> Value:
        return x.split(1, self.k.shape[1], -1)

    def forward(self) -> tuple[Value, Value]:
        """The output and the log of each row's sum. A row that is wholly masked gives zeros."""
        top, weights, total = exponentials(self.scores, 4)
        y = contract(self.out, "bhgij,bhjd->bhgid", (weights / total).to(self.v.dtype), self.v)
        log_total = top + total.math("log")
        if self.masked:
            y, log_total = (where(top.eq(-math.inf), 0, x) for x in (y, log_total))
        return y, log_total.merge(3).merge(1)

    def results(self) -> list[Any]:
        y, log_total = self.forward()
        # Some kernels pad it, and their further results describe dropout, which is not there.
        rows = self.out.every[1].shape[2]
        if rows != log_total.shape[2]:
            log_total = spaced(log_total, 2, rows, 0, 1, self.out.cast(0))
        return [y, log_total, *(expected and expected.full(0) for expected in self.out.every[2:])]

    def backward(self, gradient: Value, y: Value, log_total: Value) -> list[Value]:
        out, dy, dtype = self.out, self.grouped(gradient), self.q.dtype
        log_total = log_total.reshape(log_total.shape[:3]).narrow(2, 0, self.q.shape[3])
        weights = (self.scores - out.cast(self.grouped(log_total)).unsqueeze(4)).math("exp")
        centre = (out.cast(dy) * out.cast(self.grouped(y))).sum(4, keep=True)
        d_scores = weights * (contract(out, "bhgid,bhjd->bhgij", dy, self.v) - centre)
        return [
            contract(out, "bhgij,bhjd->bhgid", d_scores.to(dtype), self.k) * self.scale,
            contract(out, "bhgij,bhgid->bhjd", d_scores.to(dtype), self.q) * self.scale,
            contract(out, "bhgij,bhgid->bhjd", weights.to(dtype), dy),
            d_scores,
        ]


@rule("kopt.attention")
def _(
    out: Expected,
    q: Value,
    k: Value,
    v: Value,
    mask: Any,
    dropout: float,
    causal: bool,
    scale: Any,
    enable_gqa: bool,
) -> Value:
    operands = tuple(x if x.rank == 4 else x.unsqueeze(0) for x in (q, k, v))
    return _Attention(out, operands, mask, dropout, causal, scale).forward()[0]


def _add_rules(kernel: str, forward: str, backward: str) -> None:
    """`forward` and `backward` name the arguments after q, k and v, with `_` for unused ones."""

    def attention(out: Expected, names: str, given: Any, named: Any) -> tuple[_Attention, Any]:
        found = dict(zip(names.split(), given[3:], strict=True)) | named
        how = found.get("attn_mask"), found["dropout"], found["causal"], found["scale"]
        return _Attention(out, given[:3], *how), found

    @rule(f"_scaled_dot_product_{kernel}")
    def _(out: Expected, *given: Any, **named: Any) -> list[Any]:
        return attention(out, forward, given, named)[0].results()

    @rule(f"_scaled_dot_product_{kernel}_backward")
    def _(out: Expected, gradient: Value, *given: Any, **named: Any) -> list[Any]:
        scores, found = attention(out, backward, given, named)
        return scores.backward(gradient, found["y"], found["log"])


_add_rules("flash_attention_for_cpu", "dropout causal", "y log dropout causal")
_add_rules("flash_attention", "dropout causal _", "y log _ _ _ _ dropout causal _ _")
_add_rules(
    "efficient_attention", "attn_mask _ dropout causal", "attn_mask y log _ _ dropout _ causal"
)
_add_rules(
    "cudnn_attention", "attn_mask _ dropout causal _", "y log _ _ attn_mask _ _ _ _ dropout causal"
)
