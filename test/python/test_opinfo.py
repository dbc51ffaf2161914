"""PyTorch's own samples of each op, against eager.

A few samples of one type run by default. --samples takes more, and --long adds other types and the
gradients. Graphs come straight from AOTAutograd, which spares each sample Dynamo's tracing.
"""

import contextlib
import random

import pytest
import torch
from kopt.torch import compile_aten
from kopt.torch.decompositions import decompositions
from kopt.torch.table import TABLE
from torch._functorch.aot_autograd import aot_function, make_boxed_func
from torch._subclasses.fake_tensor import DynamicOutputShapeException
from torch.testing import assert_close
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

FUNCTIONAL = """
    adaptive_avg_pool2d avg_pool1d avg_pool2d avg_pool3d batch_norm conv1d conv2d conv3d
    conv_transpose1d conv_transpose2d cross_entropy embedding gelu group_norm hardtanh interpolate
    layer_norm linear max_pool2d max_pool3d pad relu rms_norm scaled_dot_product_attention silu
"""
COMPOSITE = """
    __getitem__ arange contiguous fill flatten log_softmax matmul reshape roll softmax split stack
    std to tril unbind view_as zeros_like
"""
NAMES = {name.split(".")[0] for name in TABLE if "empty" not in name}
NAMES |= {*COMPOSITE.split(), *(f"nn.functional.{name}" for name in FUNCTIONAL.split())}
OPS = {op.full_name: op for op in op_db if op.name in NAMES}
# What some samples of an op leave to PyTorch
PARTLY_LEFT = {
    "as_strided": "as_strided",
    "as_strided_scatter": "as_strided_scatter",
    "index_put": "index_put",
    "nn.functional.embedding": "embedding_renorm",
    "nn.functional.interpolate": "_adaptive_avg_pool3d _upsample_inter_area2d",
    "nn.functional.pad": " ".join(f"replication_pad{rank}d_backward" for rank in (1, 2, 3)),
    "nn.functional.scaled_dot_product_attention": "native_dropout",
    "pow": "pow",
    "round": "round",
    "scatter_reduce": "scatter_reduce",
}
DTYPES = [torch.float32, torch.bfloat16, torch.float64, torch.int64, torch.uint8, torch.bool]


def pytest_generate_tests(metafunc):
    def chosen(op):
        supported = [dtype for dtype in DTYPES if op.supports_dtype(dtype, "cpu")]
        return supported if metafunc.config.getoption("--long") else supported[:1]

    cases = [(name, dtype) for name, op in OPS.items() for dtype in chosen(op)]
    if "name" in metafunc.fixturenames:
        metafunc.parametrize(("name", "dtype"), cases, ids=lambda x: str(x).removeprefix("torch."))


def as_function(op, sample):
    """A function of the sample's tensors alone, and those tensors."""
    leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))

    def function(*tensors):
        given = iter(tensors)
        filled = [next(given) if torch.is_tensor(leaf) else leaf for leaf in leaves]
        first, others, named = tree_unflatten(filled, structure)
        results = tree_leaves(op(first, *others, **named))
        if op.name == "topk":  # PyTorch leaves open which of equal elements it takes
            results[1] = first.gather(others[1] if others[1:] else -1, results[1])
        return results

    return function, [leaf for leaf in leaves if torch.is_tensor(leaf)]


def outcome(function, tensors):
    """The results, and the gradients of a weighted sum of them."""
    torch.manual_seed(42)  # which OpInfo sets around random ops, where no graph records it
    tensors = [x if x.requires_grad else x.clone() if x._base is None else x for x in tensors]
    results = function(*tensors)
    sources = [x for x in tensors if x.requires_grad]
    smooth = [x for x in results if torch.is_tensor(x) and x.requires_grad]
    if not smooth:
        return results
    weights = [
        torch.arange(x.numel()).view(x.shape).remainder(5).sub(1).to(x.dtype) for x in smooth
    ]
    return [*results, *torch.autograd.grad(smooth, sources, weights, materialize_grads=True)]


def widened(x):
    return x.detach().double().requires_grad_(x.requires_grad) if x.is_floating_point() else x


def slack(eager, exact):
    """Tolerances for being about as near to the result in f64 as eager is."""
    finite, eps = eager.nan_to_num(0, 0, 0).double(), torch.finfo(eager.dtype).eps
    distance = (finite - exact.nan_to_num(0, 0, 0)).abs().max()
    return {"atol": 4 * (distance + eps * finite.square().mean().sqrt()).item(), "rtol": eps}


def check(function, tensors, dynamic):
    compiled = aot_function(
        function,
        lambda graph, _: make_boxed_func(compile_aten(graph)),
        decompositions=dict(decompositions()),
        dynamic=dynamic,
    )
    pairs = zip(outcome(compiled, tensors), outcome(function, tensors), strict=True)
    for number, (found, eager) in enumerate(pairs):
        try:
            assert_close(found, eager, equal_nan=True)
        except AssertionError:
            if not eager.is_floating_point():
                raise
            exact = outcome(function, [*map(widened, tensors)])[number]
            assert_close(found, eager, equal_nan=True, **slack(eager, exact))


def test_a_gradients_size_may_be_all_that_gives_a_symbol():
    check(
        lambda x: [torch.nn.functional.pad(x, (1, 2))], [torch.randn(1, 3).requires_grad_()], True
    )


def test_op(name, dtype, long, left_to_torch, pytestconfig):
    op = OPS[name]
    if dtype == torch.uint8 and op.variant_test_name in ("bilinear", "bicubic"):
        pytest.xfail("PyTorch's decomposition rounds otherwise than its kernel")
    gradients = long and dtype == torch.float32 and op.supports_autograd
    samples = list(op.sample_inputs("cpu", dtype, requires_grad=gradients))
    count, dynamic = map(pytestconfig.getoption, ("--samples", "--dynamic"))
    for sample in random.Random(0).sample(samples, min(count, len(samples))):
        print(sample.summary())
        with contextlib.suppress(DynamicOutputShapeException):  # where Dynamo would end the graph
            check(*as_function(op, sample), dynamic)
    assert dynamic or {op.split(".")[1] for op in left_to_torch()} <= {
        *PARTLY_LEFT.get(op.name, "").split()
    }
