"""Scans beside a Python loop: any steps in any memory, their edges, and their errors."""

import random
import runpy

import pytest
import torch
from torch.profiler import ProfilerActivity, profile

from launches import Launches
from rendering import ROOT

INF = float("inf")


@pytest.fixture
def scans(package):
    return package("scans")


@pytest.fixture
def linear_scan(package):
    return package("linear_scan").linear_scan


@pytest.fixture
def selective_scan(package):
    return package("selective_scan").selective_scan


def reference(name):
    folder = next(ROOT.glob(f"examples/{name}"), ROOT / "tests/repos/scans")
    return runpy.run_path(folder / "ops" / name / "reference.py")["reference"]


def results(function, arguments, exact=False):
    """The outputs and the gradients, on the CPU and in float64."""

    def leaf(x):
        if not (torch.is_tensor(x) and x.is_floating_point()):
            return x.cpu() if exact and torch.is_tensor(x) else x
        return (x.cpu().double() if exact else x).detach().requires_grad_()

    arguments = [*map(leaf, arguments)]
    outputs = function(*arguments)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    floating = [y for y in outputs if y.is_floating_point()]
    # Whole numbers are the same in every dtype.
    draw = torch.Generator().manual_seed(1)
    grads = [
        torch.empty_like(y).copy_(torch.randint(-3, 4, y.shape, generator=draw)) for y in floating
    ]
    leaves = [x for x in arguments if getattr(x, "requires_grad", False)]
    return [
        x.detach().cpu().double() for x in (*outputs, *torch.autograd.grad(floating, leaves, grads))
    ]


def check(op, arguments, tolerance=2e-5):
    expected = results(reference(op.__name__), arguments, exact=True)
    shapes = [(x.shape, x.stride()) if torch.is_tensor(x) else x for x in arguments]
    for i, (found, exact) in enumerate(zip(results(op, arguments), expected, strict=True)):
        allowed = tolerance * (1 + exact.abs().max().item())
        torch.testing.assert_close(
            found, exact, rtol=0, atol=allowed, msg=lambda text, i=i: f"{i} of {shapes}: {text}"
        )


def scattered(values, draw, device, dtype=None):
    """In a random memory order, and sometimes a slice of something larger."""
    order = draw.sample(range(values.dim()), values.dim())
    start = draw.choice([0, 0, 0, 1, 8])
    sizes = [values.shape[dim] + start for dim in order]
    memory = torch.empty(sizes, dtype=dtype or values.dtype, device=device)
    view = memory[(slice(start, None),) * len(order)].permute([*map(order.index, sorted(order))])
    return view.copy_(values)


@pytest.mark.parametrize("seed", range(48))
def test_any_shape_memory_order_and_broadcast(scans, device, seed):
    draw = random.Random(seed)
    torch.manual_seed(seed)
    rows = draw.choice([[], [3], [40], [136], [2, 16], [3, 33], [2, 9, 8], [2, 3, 2, 2, 3]])
    rows = draw.sample(rows, len(rows))
    length = draw.choice([1, 7, 16, 17, 40, 136, 264, 1032 if len(rows) < 4 else 33])
    dim = draw.randrange(len(rows) + 1)
    shape = [*rows[:dim], length, *rows[dim:]]
    dtype = draw.choice([torch.float32, torch.float32, torch.float64, torch.bfloat16, torch.half])

    def broadcast(sizes):
        return [1 if draw.random() < 0.3 else size for size in sizes]

    x = scattered(torch.randn(shape), draw, device, dtype)
    decay = scattered(torch.rand(broadcast(shape)) * 0.9, draw, device, dtype)
    reset = scattered(torch.rand(broadcast(shape)) < 0.05, draw, device)
    before = scattered(torch.randn(broadcast(rows)), draw, device)
    optional = [draw.choice([None, y, y]) for y in (reset, before)]
    tolerance = max(2e-5, torch.finfo(dtype).eps)
    check(scans.average, [x, decay, *optional, dim, draw.random() < 0.5], tolerance)


@pytest.mark.parametrize(("length", "channels"), [(1024, 40), (2500, 3), (4200, 1)])
def test_long_scans_of_few_rows(scans, linear_scan, device, length, channels):
    """A GPU cuts these into segments."""
    torch.manual_seed(0)
    x, noise = torch.randn(2, 2, length, channels, device=device)
    gates = 1 - torch.rand_like(x) / 100
    check(linear_scan, [gates, x, noise[:, 0]])
    check(linear_scan, [gates[0, 0], x.mT.contiguous().mT, None])
    check(scans.rotate, [x, noise, gates[:, 0]], 1e-4)
    check(scans.peaks, [x[0], gates[0]])
    check(scans.average, [x / 10, gates, noise > 3, noise[:, 0], 1, True], 1e-4)


@pytest.mark.parametrize(("channels", "length"), [(3, 21), (40, 64), (72, 300)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_mamba_in_its_own_layout(selective_scan, device, dtype, channels, length):
    torch.manual_seed(0)
    u, delta, z = torch.randn(3, 2, channels, length, device=device, dtype=dtype)
    B, C = torch.randn(2, 2, 16, length, device=device, dtype=dtype).mT[:, :, None]
    A, (D, bias) = -torch.rand(channels, 16, device=device), torch.randn(2, channels, device=device)
    tolerance = max(1e-4, torch.finfo(dtype).eps)
    check(selective_scan, [u, delta - 3, A, B, C, D, z, bias, True], tolerance)


def test_sums_that_reach_the_states(scans, device):
    torch.manual_seed(0)
    key, (value, rate) = (
        torch.randn(2, 300, 1, 3, device=device),
        torch.randn(2, 2, 300, 40, device=device),
    )
    check(scans.delta_rule, [key, value, rate, torch.randn(40, 3, device=device)], 1e-4)


@pytest.mark.parametrize("length", [40, 2048])
def test_a_gate_of_zero_forgets(linear_scan, device, length):
    torch.manual_seed(0)
    a, b = torch.rand(2, 1, length, 5, device=device)
    a[:, ::7] = 0
    check(linear_scan, [a, b, b[:, 0]])
    assert torch.equal(linear_scan(a, b)[:, ::7], b[:, ::7])


@pytest.mark.parametrize(
    ("a", "b", "initial"),
    [(2, -1, 1), (1.2, 0, 0), (1e-3, 0, INF), (0.5, torch.nan, 0), (1.5, 1, 0)],
)
def test_segments_that_cannot_be_joined_go_in_order(linear_scan, device, a, b, initial):
    a, b = (torch.full((1, 2048, 2), float(x), device=device) for x in (a, b))
    initial = torch.full((1, 2), float(initial), device=device)
    expected = reference("linear_scan")(a, b, initial)
    torch.testing.assert_close(linear_scan(a, b, initial), expected, equal_nan=True)


def test_a_gradient_that_only_an_early_step_has(linear_scan, device):
    """The later steps multiply a gradient of 0 by more than float32 holds."""
    a = torch.full((1, 2048, 2), 8.0, device=device)
    b = torch.zeros_like(a, requires_grad=True)
    (gradient,) = torch.autograd.grad(linear_scan(a, b)[:, 2].sum(), b)
    assert gradient[0, :3, 0].tolist() == [64, 8, 1] and not gradient[:, 3:].any()


@pytest.mark.parametrize("cut", [0, 1, 16, 37, 50])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_two_halves_equal_the_whole(scans, device, dtype, cut):
    torch.manual_seed(0)
    x, decay = torch.rand(2, 4, 50, device=device, dtype=dtype)
    key, first = torch.randn(50, 4, 3, device=device), torch.randn(4, 3, device=device)

    def in_pieces(*cuts):
        def run(x, decay, key, w):
            h = None
            for steps in map(slice, (0, *cuts), (*cuts, None)):
                h = scans.average(x[:, steps], decay[:, steps], None, h)[1]
                rate = x.T[steps].float()
                w = scans.delta_rule(key[steps], rate * 0, rate * 0 - INF, w)[2]
            return h, w

        return results(run, [x, decay, key, first])

    assert all(map(torch.equal, in_pieces(cut), in_pieces()))


def test_no_steps_and_no_rows(scans, linear_scan, device):
    x = torch.zeros(3, 0, device=device, requires_grad=True)
    decay, before = (torch.ones(3, n, device=device, requires_grad=True) for n in (1, 1))
    out, after = scans.average(x, decay, None, 2 * before[:, 0])
    assert out.shape == (3, 0) and after.tolist() == [2, 2, 2]
    gradients = torch.autograd.grad(out.sum() + after.sum(), (x, decay, before))
    assert [y.sum().item() for y in gradients] == [0, 0, 6]
    assert scans.average(x, decay)[1].tolist() == [1, 1, 1]
    nothing = linear_scan(decay[None], torch.zeros(0, 3, 4, device=device))
    assert nothing.shape == (0, 3, 4) and not torch.autograd.grad(nothing.sum(), decay)[0].any()


def test_an_unused_last_state_adds_no_nan(scans, device):
    angle = torch.tensor([[0.5, 0.5]], device=device, requires_grad=True)
    x = torch.tensor([[1, INF]], device=device, requires_grad=True)
    out, _ = scans.rotate(x, angle, torch.ones(1, device=device))
    assert torch.autograd.grad(out[:, 1].sum(), angle)[0].isfinite().all()


@pytest.mark.parametrize(("length", "rows"), [(16, 9), (33, 9), (600, 9), (200, 3000)])
def test_second_order_over_many_chunks(scans, device, length, rows):
    torch.manual_seed(0)
    x, gain = torch.rand(2, length, rows, dtype=torch.float64, device=device)

    def penalty(function):
        def run(x, gain):
            out = function(x, gain)[0]
            return torch.autograd.grad(out.sin().sum(), (x, gain), create_graph=True)

        return results(run, [x.view(length, 3, -1), gain[:, None, : rows // 3]])

    torch.testing.assert_close(penalty(scans.peaks), penalty(reference("peaks")))


def test_a_sum_over_many_steps_keeps_its_digits(linear_scan, device):
    b = torch.ones(1, 1, 1, device=device, requires_grad=True)
    out = linear_scan(torch.zeros(1, 10**6, 1, device=device), b)
    (gradient,) = torch.autograd.grad(out, b, torch.full_like(out, 0.1))
    assert gradient.item() == pytest.approx(10**5, rel=4e-6)


@pytest.mark.parametrize(("length", "backwards"), [(300, False), (300, True), (17, True)])
def test_gradients_that_are_summed_a_window_at_a_time(scans, device, length, backwards):
    torch.manual_seed(0)
    x, decay = torch.rand(2, 600_000 // length // 100, length, 100, device=device)
    check(scans.average, [x[:1] - 0.5, decay, None, x[0, 0], 1, backwards])
    check(scans.rotate, [x, decay[:1], decay[0, 0]])


def peak_bytes(function, device):
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        function()
        return torch.cuda.max_memory_allocated() - before
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as recorded:
        function()
    events = sorted(recorded.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return torch.tensor([event.nbytes() for event in events]).cumsum(0).max().item()


@pytest.mark.parametrize(
    "gate", [(16, 512, 128), (128,), (16, 512, 1), (512, 1), (512, 128), "mamba"], ids=str
)
def test_a_call_holds_under_a_quarter_of_its_states(linear_scan, selective_scan, device, gate):
    shapes = [gate, (16, 512, 128)]
    if gate == "mamba":
        shapes = [(1, 128, 512), (1, 128, 512), (128, 16), (1, 1, 512, 16), (1, 1, 512, 16)]
    inputs = [torch.zeros(shape, device=device, requires_grad=True) for shape in shapes]
    function = (lambda *xs: selective_scan(*xs)[0]) if gate == "mamba" else linear_scan
    grad = torch.zeros_like(function(*inputs))
    peak = peak_bytes(lambda: torch.autograd.grad(function(*inputs), inputs, grad), device)
    extra = peak - sum(x.nbytes for x in (grad, *inputs))
    assert 0 < extra <= 16 * 512 * 128 * 4 / 4


def test_vmap_takes_one_launch(scans, linear_scan, device):
    x, key = torch.rand(3, 2, 20, 4, device=device), torch.rand(20, 1, 3, device=device)
    for function in (
        lambda x: linear_scan(x[0, 0], x, x[0, 1]),
        lambda x: scans.average(x, x[0], None, None, 0)[1],
        lambda x: scans.delta_rule(key * x[0, 0, 0], x, x[0], key[0, 0])[1],
    ):
        gradient = torch.func.grad(lambda x, f=function: f(x).square().sum())
        with Launches() as launches:
            found = torch.vmap(torch.vmap(gradient))(torch.stack([x, -x]))
        assert launches.count == 2
        torch.testing.assert_close(found[1], torch.stack([gradient(-one) for one in x]))


def test_the_length_may_vary_in_one_compiled_graph(linear_scan):
    torch.compiler.reset()
    compiled = torch.compile(linear_scan, fullgraph=True, dynamic=True, backend="aot_eager")
    for length in (50, 70, 300, 20, 5):
        with torch.compiler.set_stance("fail_on_recompile" if length > 50 else "default"):
            a, b = torch.rand(2, length, 3), torch.rand(2, length, 3)
            torch.testing.assert_close(results(compiled, [a, b]), results(linear_scan, [a, b]))


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_wrong_shapes_are_named(scans, linear_scan, device):
    x = torch.zeros(2, 4, 3, device=device)
    with pytest.raises(RuntimeError, match="linear_scan: it runs along dimension 1, which"):
        linear_scan(x[0, 0], x[0, 0])
    with pytest.raises(RuntimeError, match=r"initial.* broadcast to \[2, 3\]"):
        linear_scan(x, x, x[0])
    with pytest.raises(
        RuntimeError, match=r"key should have a last dimension of 3, got shape \[2, 3, 4\]"
    ):
        scans.delta_rule(x.mT, x, x)
