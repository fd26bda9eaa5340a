"""Gathers and scatters: indexing, sums, fast paths, and mistakes in a kernel."""

import math
import sys
from itertools import product

import pytest
import torch
from torch.testing import assert_close

from rendering import run

NAN, INF = float("nan"), float("inf")


@pytest.fixture
def ops(package):
    return package("terms")


@pytest.mark.parametrize(
    ("index", "position"), [(-1, 0), (3, 0), (2**32, 0), (0, NAN), (0, INF), (0, -1)]
)
def test_a_bad_index_raises_on_the_cpu(ops, index, position):
    with pytest.raises(
        RuntimeError, match=r"take: index \[-?\d+\] is out of range for x, of shape \[3\]"
    ):
        ops.take(torch.ones(3), torch.tensor([[index]]), torch.tensor([float(position)]))


@pytest.mark.parametrize(("index", "position"), [(2**32, 0), (0, NAN)])
def test_a_bad_index_asserts_on_the_gpu(built, cuda, index, position):
    script = f"""if True:
        import torch, terms_ops
        torch.set_default_device("cuda")
        position = torch.tensor([float("{position}")])
        print(terms_ops.take(torch.ones(3), torch.tensor([[{index}]]), position))
    """
    with pytest.raises(AssertionError, match="index out of range"):
        run(sys.executable, "-c", script, PYTHONPATH=str(built("terms") / "src"))


@pytest.mark.parametrize(
    ("name", "far"),
    [("flow_warp", NAN), *product(["flow_warp", "softsplat"], [INF, -INF, 1e30, -3e9])],
)
def test_wild_coordinates_touch_nothing(package, device, name, far):
    image = torch.ones(1, 2, 3, 3, device=device, requires_grad=True)
    flow = torch.zeros(1, 2, 3, 3, device=device)
    flow[0, :, 1, 1] = far
    out = getattr(package(name), name)(image, flow)
    expected = torch.ones_like(out)
    expected[0, :, 1, 1] = 0
    assert_close(out.nan_to_num(0), expected)
    assert_close(torch.autograd.grad(out, image, torch.ones_like(out))[0].nan_to_num(0), expected)


def test_half_precision_sums_are_in_float32(ops, device):
    x = torch.ones(1, dtype=torch.bfloat16, device=device, requires_grad=True)
    out = ops.take(x, torch.zeros(1024, 512, dtype=torch.long, device=device))
    out.sum().backward()
    assert (out == 512).all() and x.grad == 1024 * 512


def test_float_arguments_reach_a_double_kernel_whole(package, device):
    x = torch.ones(1, dtype=torch.double, device=device)
    assert_close(package("snake").snake(x, x, 0.1), x + x.sin() ** 2 / 1.1, rtol=1e-15, atol=0)


def test_a_third_derivative_raises(ops):
    with pytest.raises(NotImplementedError, match="newton has no third derivative"):
        torch.func.jacrev(torch.func.hessian(ops.newton))(torch.ones(2, dtype=torch.double))


each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@each_dtype
@pytest.mark.parametrize("warn_only", [False, True])
@pytest.mark.filterwarnings("error:.*deterministic")
def test_every_pass_gives_the_same_bits(package, device, deterministic, dtype, warn_only):
    torch.use_deterministic_algorithms(True, warn_only=warn_only)
    splat = package("softsplat").softsplat
    torch.manual_seed(0)
    image = torch.randn(2, 5, 60, 70, dtype=dtype, device=device)
    primals = (image, 4 * torch.randn_like(image[:, :2]))
    tangents = tuple(torch.randn_like(x) for x in primals)
    gradients = torch.func.grad(lambda *x: splat(*x).square().sum(), argnums=(0, 1))

    def every_pass():
        def tangent(*x):
            return torch.func.jvp(splat, x, tangents)[1]

        first, second = torch.func.jvp(gradients, primals, tangents)
        return [splat(*primals), *first, *second, *torch.func.jvp(tangent, primals, tangents)]

    found = every_pass()
    for _ in range(3):
        assert_close(every_pass(), found, rtol=0, atol=0)
    torch.use_deterministic_algorithms(False)
    for actual, expected in zip(found, every_pass(), strict=True):
        tolerance = 100 * torch.finfo(dtype).eps * expected.abs().max().item()
        assert_close(actual, expected, rtol=0, atol=tolerance)


@each_dtype
@pytest.mark.parametrize(("terms", "rows"), [(3000, 1000), (10**6, 3), (10**6, 10**5)], ids=str)
def test_deterministic_sums_keep_each_elements_digits(
    package, device, deterministic, dtype, terms, rows
):
    """Rows differ in scale by nearly the dtype's whole range, and one gets half of the terms."""
    torch.manual_seed(0)
    index = torch.randint(rows, (terms,))
    index[::2] = 0
    reach = 90 if dtype == torch.float32 else 900
    scales = torch.tensor([2.0**n for n in range(-reach, reach)], dtype=dtype)
    scales = scales[torch.randint(len(scales), (rows,))]
    # Whole numbers, whose sum is exact in int64.
    whole = torch.randint(-(2**22), 2**23, (terms,))
    exact, size = (
        index.new_zeros(rows).index_add(0, index, x).double() * scales for x in (whole, whole.abs())
    )
    x, index = (whole * scales[index]).to(device), index.to(device)
    segment = package("pitfalls").segment
    found = segment(x, index, rows)
    assert ((found.cpu() - exact).abs() <= 16 * torch.finfo(dtype).eps * size).all()
    assert torch.equal(segment(x, index, rows), found)
    if device == "cuda":  # where not even the order of the terms matters
        assert torch.equal(segment(x.flip(0), index.flip(0), rows), found)


@each_dtype
def test_one_large_term_keeps_many_small_ones(package, cuda, deterministic, dtype):
    x = torch.full((10**6,), 1e-10, dtype=dtype, device=cuda)
    x[12345] = 1
    found = package("pitfalls").segment(x, torch.zeros_like(x).long(), 10**6)
    assert found[0].item() == pytest.approx(math.fsum(x.tolist()), rel=2 * torch.finfo(dtype).eps)
    assert not found[1:].any()


@each_dtype
@pytest.mark.parametrize("repeats", [1, 10**5])
def test_deterministic_sums_of_extreme_terms(package, device, deterministic, dtype, repeats):
    limits = torch.finfo(dtype)
    least = limits.tiny * limits.eps
    rows = [
        ([1, INF], INF),
        ([-INF, limits.max], -INF),
        ([INF, -INF], NAN),
        ([NAN, 1], NAN),
        ([INF, NAN], NAN),
        ([limits.max, limits.max], INF),
        ([0, 0], 0),
        ([least, 2 * least], 3 * repeats * least),
        ([-3, 1], -2 * repeats),
    ]
    terms, sums = (torch.tensor(x, dtype=dtype, device=device) for x in zip(*rows, strict=True))
    index = torch.arange(len(rows), device=device).repeat_interleave(2).repeat(repeats)
    found = package("pitfalls").segment(terms.flatten().repeat(repeats), index, len(rows))
    assert_close(found, sums, rtol=0, atol=0, equal_nan=True)


def test_a_deterministic_half_precision_gradient(ops, device, deterministic):
    x = torch.ones(1, dtype=torch.bfloat16, device=device, requires_grad=True)
    ops.take(x, torch.zeros(1024, 512, dtype=torch.long, device=device)).sum().backward()
    assert x.grad == 1024 * 512


def test_a_fast_path_takes_the_calls_that_it_chooses(ops, device, monkeypatch):
    x = torch.ones(8, device=device, requires_grad=True)
    with pytest.raises(RuntimeError, match="scaled: the fast path ran"):
        ops.scaled(x, -1)
    declined = ops.scaled(x[::2], -1)
    with pytest.raises(RuntimeError, match="scaled: the fast path ran"):
        declined.backward(torch.ones_like(declined))
    monkeypatch.setenv("OPSMITH_FAST_PATHS", "0")
    assert_close(ops.scaled(x, -1), -x)


def test_offsets_past_32_bits(package, cuda):
    if torch.cuda.mem_get_info()[0] < 20 << 30:
        pytest.skip("this needs 20 GiB of GPU memory")
    x = torch.empty(2**32 + 1, dtype=torch.bfloat16, device=cuda)[:: 2**31]
    x.copy_(torch.arange(3))
    assert_close(package("terms").take(x, torch.arange(3, device=cuda)[:, None]), x)


LARGE = {
    "correlation": ([(3, 37, 45, 70)] * 2, (4, 1, 4, 1, 1)),
    "correlation strided": ([(3, 96, 45, 70)] * 2, (8, 1, 8, 1, 2)),
    "correlation patches": ([(5, 16, 45, 70)] * 2, (6, 3, 5, 1, 1)),
    "conv2d": ([(4, 5, 75, 90), (37, 5, 3, 3), (37,)], ()),
    "flow_warp": ([(5, 37, 75, 90), (5, 2, 75, 90)], ()),
    "softsplat": ([(5, 37, 75, 90), (5, 2, 75, 90)], ()),
    "conv2d in one channel": ([(4, 1, 175, 190), (3, 1, 3, 3), (3,)], ()),
    "mixture": ([(3, 53, 75, 90), (37, 53), (3, 75, 90), (37,)], ()),
}


@pytest.mark.parametrize("case", LARGE)
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_large_calls_agree_with_float64(package, cuda, monkeypatch, case, memory_format):
    """float64 takes the plain kernel, which the generated tests compare with the reference."""
    monkeypatch.setenv("OPSMITH_FAST_PATHS", "0")
    name, (shapes, scalars) = case.split()[0], LARGE[case]
    op = getattr(package("terms" if name == "mixture" else name), name)
    torch.manual_seed(0)
    # Odd sixteenths, so that no coordinate rounds across a whole pixel.
    tensors = [(torch.randn(shape, device=cuda) * 8).floor() / 8 + 1 / 16 for shape in shapes]
    tensors[0] = tensors[0].to(memory_format=memory_format)
    found = []
    for dtype in (torch.float32, torch.float64):
        inputs = [x.to(dtype).detach().requires_grad_() for x in tensors]
        outputs = op(*inputs, *scalars)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        found.append(
            [*outputs, *torch.autograd.grad(sum(y.square().sum() for y in outputs), inputs)]
        )
    for actual, expected in zip(*found, strict=True):
        assert_close(actual.double(), expected, rtol=0, atol=2e-4 * expected.abs().max().item())


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("shape", [(1, 16, 4, 4), (3, 70, 9, 15), (2, 129, 16, 64)], ids=str)
def test_the_copy_for_a_contiguous_kernel_is_exact(package, device, dtype, shape):
    image = torch.randn(shape, dtype=dtype, device=device)
    assert torch.equal(package("flow_warp").flow_warp(image, torch.zeros_like(image[:, :2])), image)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_correlations_fast_path_keeps_an_infinity_in_its_band(package, cuda, monkeypatch, dtype):
    a, b = torch.rand(2, 1, 5, 6, 40, device=cuda, dtype=dtype) + 1
    a[0, 1, 2, 7] = b[0, 3, 3, 30] = INF
    found = []
    for setting in "01":
        monkeypatch.setenv("OPSMITH_FAST_PATHS", setting)
        out = package("correlation").correlation(
            a.requires_grad_(), b.requires_grad_(), 2, 1, 2, 1, 1
        )
        found.append([out, *torch.autograd.grad(out.sum(), (a, b))])
    assert_close(*found)
