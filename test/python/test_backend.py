"""What the torch.compile back end does around the table: layouts, mutation, sizes and fallbacks."""

import copy

import kopt
import pytest
import torch
from kopt.torch import backend, export
from torch import nn
from torch.testing import assert_close

pytestmark = pytest.mark.usefixtures("left_to_torch")


def compiled(function, **settings):
    return torch.compile(function, backend=backend, fullgraph=True, **settings)


def saved_graphs(folder):
    return [path.read_text() for path in sorted(folder.iterdir())]


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.permute(2, 0, 1),
        lambda x: x[:, ::2, 1:],
        lambda x: x[:1].expand(3, -1, -1),
        lambda x: x.flatten()[1:61].view(3, 4, 5),
    ],
)
def test_results_have_eagers_values_and_strides(view):
    def function(x):
        return x * 2 + 1, x.sum(1)

    x = view(torch.randn(4, 6, 5))
    assert_close(compiled(function)(x), function(x), check_stride=True)


def test_equal_calls_on_tensors_that_lie_differently():
    def function(x, y):
        parts = [x[:2] + 1, x[2:] + 1, x[:2].t() + 1, y[:2] + 1, x[:2] + 1.5, x[:2].int() + 1.5]
        return [*parts, x[:2].int() + 1, *x.split(2), *x.split(2), x[:2].as_strided((2,), (3,))]

    x, y = torch.randn(4, 2), torch.randn(2, 2)
    assert_close(compiled(function)(x, y), function(x, y), check_stride=True)


def test_views_alias_as_in_eager():
    x = torch.randn(4, 6)
    row, y, column = compiled(lambda x: (x[1], (y := x + 1), y[:, 2]))(x)
    assert row.data_ptr() == x[1].data_ptr() and column.data_ptr() == y[:, 2].data_ptr()
    assert_close(column, x[:, 2] + 1)


@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x.t(), lambda x: x[::2], lambda x: x.flatten()[1:17].view(4, 4)]
)
def test_arguments_are_updated(view):
    def function(x, y):
        before = x.sum(0)
        x.copy_(x.flip(0) + y)
        x[1, 1:3] = 7
        return before + x[0]

    ours = torch.randn(8, 4)
    theirs, y = ours.clone(), torch.randn(1)
    assert_close(compiled(function)(view(ours), y), function(view(theirs), y))
    assert_close(ours, theirs)


def test_a_cache_is_donated(tmp_path, left_to_torch):
    def step(cache, position, value):
        cache[:, position] = value
        return cache.sum(1)

    cache, position, value = torch.randn(2, 9, 4), torch.tensor([5]), torch.randn(2, 1, 4)
    expected = cache.clone()
    found = compiled(step, options={"save": tmp_path})(cache, position, value)
    assert_close((found, cache), (step(expected, position, value), expected))
    assert "kopt.donate" in saved_graphs(tmp_path)[0] and not left_to_torch()


def test_dynamic_sizes_compile_once(tmp_path, left_to_torch):
    def function(x, weight, shift):
        joined = torch.cat([x, x[1:]]).reshape(-1, x.shape[2]) @ weight
        return (joined.softmax(0) * x.shape[1] + shift)[-2:].t()

    run = compiled(function, dynamic=True, options={"save": tmp_path})
    for a, b, c, shift in ((3, 4, 5, 11), (7, 2, 19, 4), (5, 33, 8, 2)):
        operands = torch.randn(a, b, c), torch.randn(c, 6), shift
        assert_close(run(*operands), function(*operands))
    assert len(saved_graphs(tmp_path)) == 1 and not left_to_torch()


@pytest.mark.parametrize(
    "shape", [lambda a, b, c: (b, a, c), lambda a, b, c: (a, c, b), lambda a, b, c: (b * c, a, 1)]
)
def test_a_reshape_that_changes_only_dynamic_sizes(shape):
    def function(x):
        return x.flatten(0, 1).unsqueeze(2).reshape(shape(*x.shape)).sum(1), x.view(
            shape(*x.shape)
        ).sum(1)

    x = torch.randn(5, 7, 3)
    assert_close(compiled(function, dynamic=True)(x), function(x))


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize(
    "op",
    [
        lambda a, b: torch.cat([b, a], 1),
        lambda a, b: nn.functional.scaled_dot_product_attention(
            *(x[:, None, None] for x in (b, a, a))
        ),
    ],
)
def test_a_guard_makes_a_dynamic_size_equal_a_static_one(op, rows):
    def function(x, y):
        return op(x[: len(x) // 4] * 2, y)

    x, y = torch.randn(4 * rows + 1, 8), torch.randn(rows, 8)
    torch._dynamo.maybe_mark_dynamic(x, 0)
    assert_close(compiled(function)(x, y), function(x, y))


def test_an_op_that_kopt_lacks_runs_between_its_graphs(tmp_path, left_to_torch):
    def function(x):
        y = x * 3
        return torch.fft.rfft(y.t()).abs().sum(1) + y.sort(0).values[0]

    x = torch.randn(8, 5)
    assert_close(compiled(function, options={"save": tmp_path})(x), function(x))
    assert {"aten._fft_r2c.default", "aten.sort.default"} <= {*left_to_torch()}
    assert len(saved_graphs(tmp_path)) > 1


def test_sizes_that_depend_on_values():
    def function(x):
        return (x[x > 0] * 2).cumsum(0)

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        run = compiled(function)
        for x in (torch.randn(20), -torch.ones(20)):
            assert_close(run(x), function(x))


def test_random_ops_keep_eagers_stream():
    def function(x):
        return torch.rand_like(x + 1) * x + torch.randn(5)

    x, results = torch.randn(5), []
    for run in (compiled(function), function):
        torch.manual_seed(1)
        results.append(run(x))
    assert_close(*results)


def test_a_bad_index_is_an_error():
    with pytest.raises(kopt.Error, match="range"):
        compiled(lambda x, i: x[i])(torch.ones(3), torch.tensor([3]))


def small_cnn():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, stride=2, padding=1, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(8, 8, 3, padding=1, groups=4),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(8, 5),
    )


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_training_step(layout, left_to_torch):
    ours = small_cnn().to(memory_format=layout)
    theirs = copy.deepcopy(ours)
    x, labels = torch.randn(4, 3, 17, 16).to(memory_format=layout), torch.tensor([0, 4, 2, 2])
    for model in (compiled(ours), theirs):
        nn.functional.cross_entropy(model(x), labels).backward()
    assert_close(ours.state_dict(), theirs.state_dict())
    assert_close([p.grad for p in ours.parameters()], [p.grad for p in theirs.parameters()])
    assert not left_to_torch()


def test_an_exported_model_runs_alone():
    model, x = small_cnn().eval(), torch.randn(5, 3, 12, 12)
    function = kopt.compile(export(model, x[:2], dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}]))
    assert_close(function(x), model(x))


@pytest.mark.parametrize("taps", [(1, 1), (4, 3)])
def test_a_transposed_convolution_of_any_size(taps):
    def function(x, weight):
        return torch.conv_transpose2d(x, weight, stride=(3, 2), groups=2)

    ours, weight = compiled(function), torch.randn(4, 3, *taps)
    for size in ((5, 7), (6, 9), (8, 4)):
        x = torch.randn(2, 4, *size)
        assert_close(ours(x, weight), function(x, weight))


def test_an_export_gives_bytes_back_unsigned():
    class Brighten(nn.Module):
        def forward(self, x):
            return (x * 100).to(torch.uint8)

    x = torch.tensor([0.5, 2.5])
    assert_close(kopt.compile(export(Brighten(), x))(x), torch.tensor([50, 250], dtype=torch.uint8))


def test_an_export_names_what_it_lacks():
    class Sort(nn.Module):
        def forward(self, x):
            return x.sort().values

    with pytest.raises(kopt.Error, match="aten.sort"):
        export(Sort(), torch.ones(3))


def test_arguments_that_alias_each_other():
    def function(a, b):
        a.add_(1)
        return b * 2

    x = torch.zeros(6)
    doubled = compiled(function)(x[:4], x[2:])
    assert x.tolist() == [1, 1, 1, 1, 0, 0] and doubled.tolist() == [2, 2, 0, 0]
    assert compiled(lambda a: a.add_(1)[1:])(x).data_ptr() == x[1:].data_ptr()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_statistics_are_updated_without_gradients(mode, left_to_torch):
    ours, x = small_cnn(), torch.randn(4, 3, 9, 9)
    theirs = copy.deepcopy(ours)
    with mode():
        assert_close(compiled(ours)(x), theirs(x))
    assert_close(ours.state_dict(), theirs.state_dict())
    assert not left_to_torch()


@torch.no_grad()
def test_constants_modes_and_branches():
    def constants(x):
        return torch.tensor([1.0, 2, 3]).add_(x[0]) * torch.tensor(0.5)

    def autocast(x):
        with torch.autocast("cpu"):
            return x @ x.t()

    def branch(x):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x + 1,)) * 2

    for function in (constants, autocast, branch):
        run, x = compiled(function), torch.rand(2, 3)
        assert_close([run(x), run(-x)], [function(x), function(-x)])


def test_autograd_sees_an_update():
    weight, x = torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (weight * x).sum()
    compiled(lambda x: x.mul_(2).sum())(x)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_an_optimizer_step(left_to_torch):
    models = [model := nn.Linear(5, 3), copy.deepcopy(model)]
    optimizers = [torch.optim.AdamW(model.parameters(), 0.1) for model in models]
    steps = torch.compile(optimizers[0].step, backend=backend), optimizers[1].step
    for x in torch.randn(3, 4, 5):
        for model, step in zip(models, steps):
            model(x).square().sum().backward()
            step()
    assert_close(*(model.state_dict() for model in models))
    assert not left_to_torch()


def test_dynamic_sizes_in_training(left_to_torch):
    ours = small_cnn()
    theirs, run = copy.deepcopy(ours), compiled(ours, dynamic=True)
    for shape in ((4, 3, 17, 16), (3, 3, 22, 29)):
        x = torch.randn(shape)
        for model in (run, theirs):
            model(x).square().mean().backward()
    assert_close([p.grad for p in ours.parameters()], [p.grad for p in theirs.parameters()])
    assert not left_to_torch()


def test_attention_takes_its_keys_ready_made():
    class Decode(nn.Module):
        def forward(self, q, k, v):
            keys = torch.cat([-k[..., 32:], k[..., :32]], -1).sin()
            return nn.functional.scaled_dot_product_attention(q, keys, v, enable_gqa=True)

    operands = torch.randn(2, 8, 1, 64), *torch.randn(2, 2, 2, 512, 64)
    source = export(Decode(), *operands)
    cuts = [kernel.cut for kernel in kopt.Program(source, "sm_90a").explain()]
    assert cuts == ["a contraction reuses it", ""]
    assert_close(kopt.compile(source)(*operands), Decode()(*operands))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("batch", [(2, 3), (3,)])
def test_attention_that_pytorch_has_no_kernel_for_reaches_the_matrix_units(
    tmp_path, batch, dynamic
):
    def attend(q, k, v, mask):
        return nn.functional.scaled_dot_product_attention(q, k, v, mask).transpose(0, 1) * 2

    # PyTorch's kernels want values that are as wide as the keys.
    q, k, v = (torch.randn(*batch, 40, width).bfloat16() for width in (16, 16, 32))
    mask = torch.rand(40, 40) > 0.3
    mask[5] = False
    function = compiled(attend, dynamic=dynamic, options={"save": tmp_path})
    assert_close(function(q, k, v, mask), attend(q, k, v, mask), atol=2e-2, rtol=2e-2)
    [source] = saved_graphs(tmp_path)
    products = [line for line in source.splitlines() if "ktensor.contract" in line]
    assert len(products) == 2 and all(line.count("xbf16>") == 2 for line in products)


def test_the_last_write_stays_when_asked_to_be_deterministic(request):
    def write(x, index, rows):
        return x.index_put((index,), rows)

    torch.use_deterministic_algorithms(True)
    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    index, rows = torch.arange(40_000) % 3, torch.randn(40_000, 8)
    found = torch.compile(write, backend=backend)(torch.zeros(3, 8), index, rows)
    assert torch.equal(found, rows[[-1, -3, -2]])
