"""Declared shapes, and what hand-written kernels are given."""

import shutil
import sys

import pytest
import torch
from torch.testing import assert_close

from rendering import run


@pytest.fixture(params=["cudnn_conv2d", "conv2d"])
def conv(request, package):
    return getattr(package(request.param), request.param)


@pytest.fixture
def ops(package):
    return package("helpers")


@pytest.mark.parametrize(
    ("weight", "options", "message"),
    [
        ((6, 3, 3, 3), {"groups": 2}, "weight: dimension 1 should be C // groups = 4, got 3"),
        ((6, 8, 3), {}, r"weight should have shape \[K, C // groups, R, S\], got \[6, 8, 3\]"),
        (
            (6, 8, 3, 3),
            {"stride": 0},
            r"requires stride\[0\] > 0 .* \(stride\[0\] = 0, stride\[1\] = 0\)",
        ),
        ((6, 8, 3, 3), {"groups": 0}, r"requires groups > 0 .*groups = 0"),
        ((6, 8, 9, 3), {}, r"P = .* should not be negative, got -3 \(.*H = 5, R = 9\)"),
        ((6, 8, 3, 3), {"bias": torch.ones(5)}, "bias: dimension 0 should be K = 6, got 5"),
        (
            (6, 8, 3, 3),
            {"bias": torch.ones(6).half()},
            "bias should be float32, as input is, got float16",
        ),
        ((6, 8, 3, 3), {"padding": 2**62}, "overflows 64 bits"),
    ],
)
def test_wrong_calls_name_the_argument_and_the_size(conv, weight, options, message):
    with pytest.raises(RuntimeError, match=f"^{conv.__name__}: .*{message}"):
        conv(torch.ones(2, 8, 5, 5), torch.ones(weight), **options)


def test_the_fake_kernel_checks_shapes(conv):
    x, weight = torch.ones(2, 8, 5, 5, device="meta"), torch.ones(6, 3, 3, 3, device="meta")
    with pytest.raises(RuntimeError, match="weight: dimension 1 should be 4 but is 3"):
        conv(x, weight, groups=2)


def test_a_zero_divisor_is_an_error(package):
    x = torch.ones(2, 2, 2)
    tensors = [x, x[0], None, x[0, 0] > 0, x[0, 0].int(), x[0, 0]]
    for device in ("cpu", "meta"):
        given = [
            t if t is None else t.to(device, torch.double if t.is_floating_point() else None)
            for t in tensors
        ]
        with pytest.raises(RuntimeError, match="varied: C % split == 0 divides by zero"):
            package("custom_matrix").varied(*given, split=0)


def test_the_backward_op_checks_shapes_too(conv):
    backward = getattr(getattr(torch.ops, f"{conv.__name__}_ops"), f"{conv.__name__}_backward")
    x, weight, rest = torch.ones(1, 2, 3, 3), torch.ones(4, 2, 3, 3), (None, 1, 0, 1, 1)
    with pytest.raises(RuntimeError, match="weight: dimension 1 should be"):
        backward(x, weight[:, 1:], *rest, torch.ones(1, 4, 1, 1), True, True, True)
    with pytest.raises(RuntimeError, match=r"grad_out should have shape \[1, 4, 1, 1\]"):
        backward(x, weight, *rest, torch.ones(1, 3, 1, 1), True, True, True)


def test_symbolic_shapes_compile_once(conv, device):
    torch.compiler.reset()
    compiled = torch.compile(conv, fullgraph=True, dynamic=True, backend="aot_eager")
    weight = torch.randn(6, 4, 3, 3, dtype=torch.double, device=device, requires_grad=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for batch, side in [(5, 9), (7, 12), (8, 15)]:
            x = torch.randn(batch, 4, side, side + 1, dtype=torch.double, device=device)
            pair = [f(x, weight, stride=2) for f in (compiled, torch.nn.functional.conv2d)]
            assert_close(*pair)
            assert_close(*(torch.autograd.grad(y.sum(), weight) for y in pair))


def test_autocast_meets_a_half_input_with_a_float_weight(conv, device):
    x = torch.randn(2, 3, 5, 5, device=device, dtype=torch.bfloat16)
    weight = torch.randn(4, 3, 3, 3, device=device, requires_grad=True)
    with torch.autocast(device, torch.bfloat16):
        pair = [f(x, weight) for f in (conv, torch.nn.functional.conv2d)]
    assert_close(*pair)
    assert_close(*(torch.autograd.grad(y.sum(), weight) for y in pair), rtol=0.02, atol=0.02)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_aten_results_are_not_copied(package, device, memory_format):
    def aten_calls(function):
        shapes = [(2, 8, 6, 6), (4, 8, 3, 3)]
        inputs = [
            torch.randn(s, device=device).to(memory_format=memory_format).requires_grad_()
            for s in shapes
        ]
        grad = function(*inputs).detach()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            torch.autograd.grad(function(*inputs), inputs, grad)
        return sorted(e.name for e in profile.events() if e.name in ("aten::copy_", "aten::zero_"))

    assert aten_calls(package("cudnn_conv2d").cudnn_conv2d) == aten_calls(
        torch.nn.functional.conv2d
    )


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (-1, "did not set op.out"),
        (-2, r"to Float\[2, 3\] on cpu, got Float\[3, 2\]"),
        (-3, "got Double"),
    ],
)
def test_aten_results_are_checked(ops, mistake, message):
    with pytest.raises(RuntimeError, match=f"careless: aten.cpp .*{message}"):
        ops.careless(torch.ones(2, 3), mistake)


def test_an_aten_result_never_aliases_an_input(ops):
    x = torch.ones(2, 3)
    assert ops.careless(x).data_ptr() != x.data_ptr()


def test_an_aten_package_refuses_another_torch(built, tmp_path):
    repo, folder = built("cudnn_conv2d"), tmp_path / "src/cudnn_conv2d_ops"
    for part in ("src", "build/site"):  # as a wheel lays them out
        shutil.copytree(repo / part / folder.name, folder, dirs_exist_ok=True)
    (folder / "_torch_version.txt").write_text("2.1.0")
    with pytest.raises(
        AssertionError, match=r"built for torch 2\.1\.0, not .* rebuild it with `pip"
    ):
        run(sys.executable, "-c", "import cudnn_conv2d_ops", PYTHONPATH=str(tmp_path / "src"))


def test_missing_derivatives_raise(package):
    add_one, x = package("add_one").add_one, torch.ones(1, 1, 2, 2, requires_grad=True)
    with pytest.raises(NotImplementedError, match="add_one has no forward-mode derivative"):
        torch.func.jvp(add_one, (x,), (x,))
    (grad,) = torch.autograd.grad(add_one(x).square().sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="add_one has no second derivative"):
        (x.sum() + grad.square().sum()).backward()


def test_supplied_derivatives_are_used(ops, device):
    x = torch.randn(3, 4, dtype=torch.double, device=device, requires_grad=True)
    assert torch.autograd.gradcheck(ops.spread, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(ops.spread, x)
    assert torch.autograd.gradgradcheck(ops.reverse, x[0], check_fwd_over_rev=True)
    jacfwd = torch.func.jacfwd
    plain = jacfwd(jacfwd(lambda x: (x - x.mean(1, keepdim=True)).square()))(x)
    assert_close(jacfwd(jacfwd(ops.spread))(x), plain)


def test_a_hidden_output_is_not_taken_for_a_constant(ops):
    x = torch.randn(3, 4, dtype=torch.double, requires_grad=True)
    out = ops.rmsnorm(x, x[0].detach())
    assert isinstance(out, torch.Tensor)
    (grad,) = torch.autograd.grad(out.sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match=r"derivatives\.py uses scale"):
        grad.square().sum().backward()


def test_vmap_over_batch_dimensions(ops, device):
    x, weight = torch.randn(2, 5, 3, 4, dtype=torch.double, device=device)
    assert_close(
        torch.vmap(ops.rmsnorm, (1, None))(x, weight[0, 0]),
        ops.rmsnorm(x, weight[0, 0]).transpose(0, 1),
    )


def test_an_index_out_of_range_raises_on_the_cpu(ops):
    with pytest.raises(
        RuntimeError, match=r"bincount: index \[4\] is out of range for sums, of shape \[4\]"
    ):
        ops.bincount(torch.ones(1), torch.tensor([4]))


def test_chamfer_ties_and_nan_follow_torch_min(package, device):
    torch.manual_seed(0)
    a, b = torch.randint(0, 4, (2, 2, 700, 3), device=device).float()
    a[1, 650, 1] = b[1, 40, 0] = float("nan")
    distances = (a[:, :, None] - b[:, None]).square().sum(-1)
    (dist_a, index_a), (dist_b, index_b) = distances.min(2), distances.min(1)
    assert_close(
        package("chamfer").chamfer(a, b), (dist_a, dist_b, index_a, index_b), equal_nan=True
    )
