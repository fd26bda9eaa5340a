"""Rowwise ops beside PyTorch: any rows in any memory, their edges, and their errors."""

import random

import pytest
import torch
import torch.nn.functional as F

from launches import Launches

INF = float("inf")


@pytest.fixture
def rows(package):
    return package("rows")


@pytest.fixture
def add_rms_norm(package):
    return package("add_rms_norm").add_rms_norm


@pytest.fixture
def layer_norm2d(package):
    return package("layer_norm2d").layer_norm2d


@pytest.fixture
def cross_entropy(package):
    return package("cross_entropy").cross_entropy


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def results(function, inputs):
    leaves = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
    outputs = function(*leaves)
    outputs = [y for y in (outputs if isinstance(outputs, tuple) else [outputs]) if y.requires_grad]
    generator = torch.Generator().manual_seed(1)
    grads = [torch.randn(y.shape, generator=generator).bfloat16().to(y) for y in outputs]
    return *outputs, *torch.autograd.grad(outputs, [x for x in leaves if x.requires_grad], grads)


def assert_same(function, reference, *inputs, ulps=64):
    """Values and gradients, each to so many of float32's last places in its largest element."""
    exact = results(reference, [x.double() if x.is_floating_point() else x for x in inputs])
    for found, right in zip(results(function, inputs), exact, strict=True):
        scale = float(right.detach().nan_to_num(0, 0, 0).abs().max()) if right.numel() else 0
        room = max(torch.finfo(found.dtype).eps, ulps * 2**-23) * max(scale, 0.01)
        torch.testing.assert_close(found.double(), right, rtol=0, atol=room, equal_nan=True)


def rms_norm(x, residual, weight):
    total = (x + residual).expand(torch.broadcast_shapes(x.shape, residual.shape, weight.shape))
    return total * torch.rsqrt(total.square().mean(-1, keepdim=True) + 1e-6) * weight, total


def layer_norm(x, weight, bias):
    centred = x - x.mean(1, keepdim=True)
    return centred * torch.rsqrt(centred.square().mean(1, keepdim=True) + 1e-6) * weight + bias


def scattered(rng, shape, device, dtype=torch.float32):
    """A tensor in any order, perhaps with gaps and an offset."""
    order, step = rng.sample(range(len(shape)), len(shape)), rng.choice([1, 1, 2])
    memory = torch.randn([shape[dim] * step + rng.choice([0, 0, 1]) for dim in order])
    view = memory.to(device, dtype).permute([order.index(dim) for dim in range(len(shape))])
    return view[tuple(slice(-size * step, None, step) for size in shape)]


@pytest.mark.parametrize("seed", range(4))
def test_random_shapes_strides_and_dtypes(add_rms_norm, layer_norm2d, device, seed):
    rng = random.Random(seed)
    for _ in range(20):
        function, reference = rng.choice([(add_rms_norm, rms_norm), (layer_norm2d, layer_norm)])
        shape = [rng.choice([1, 2, 3, 5]) for _ in range(rng.randint(2, 6))]
        shape[1 if function is layer_norm2d else -1] = rng.choice([7, 16, 20, 100, 260])
        others = [[size if rng.random() < 0.6 else 1 for size in shape] for _ in range(2)]
        others = [own[rng.choice([0, 0, 1]) :] for own in others]
        dtypes = [torch.float32, *rng.choices([torch.float32, torch.bfloat16, torch.float16], k=2)]
        inputs = [
            scattered(rng, s, device, d) for s, d in zip([shape, *others], dtypes, strict=True)
        ]
        assert_same(function, reference, *inputs)


@pytest.mark.parametrize(
    ("count", "length"), [(3000, 8), (700, 36), (901, 768), (70, 5120), (40, 20011), (2, 300_000)]
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_few_and_many_rows_of_any_length(add_rms_norm, layer_norm2d, device, count, length, dtype):
    x = torch.randn(count, length).to(device, dtype)
    weight = torch.randn(length).to(device, dtype)
    assert_same(add_rms_norm, rms_norm, x, x.flip(0), weight)
    assert_same(layer_norm2d, layer_norm, x.T.contiguous()[None], *[weight[:, None]] * 2)


def test_a_row_that_no_gpu_holds_at_once(layer_norm2d, device):
    x = torch.randn(1, 3_000_000).to(device)
    assert_same(layer_norm2d, layer_norm, x, x[0].flip(0), x[0, :1])


def test_inputs_that_are_only_added_share_one_gradient(add_rms_norm, device):
    x, residual, weight = (torch.randn(3, 8, device=device, requires_grad=True) for _ in range(3))
    inputs = (x, residual, weight)
    shared = torch.autograd.grad(add_rms_norm(*inputs)[0].sum(), inputs)
    own = torch.autograd.grad(add_rms_norm(*inputs)[0].sum(), inputs, create_graph=True)
    assert shared[0].data_ptr() == shared[1].data_ptr() != shared[2].data_ptr()
    assert own[0].data_ptr() != own[1].data_ptr()
    torch.testing.assert_close(shared, own, rtol=0, atol=0)
    for _ in range(2):
        add_rms_norm(*inputs)[0].sum().backward()
    torch.testing.assert_close((x.grad, residual.grad), (2 * own[0], 2 * own[1]))


def test_division_is_exact(rows, device):
    edges = torch.tensor([0, 1e-44, 1e-39, 1e-20, 1, 3, 1e20, 1e38, 3e38, INF, torch.nan])
    edges = torch.cat([edges, -edges]).to(device)
    found, right = rows.divide(edges[:, None], edges), edges[:, None] / edges
    tiny = (edges[:, None].abs() < 1e-30) | (right.abs() < 1e-30)
    torch.testing.assert_close(found[~tiny], right[~tiny], rtol=0, atol=0, equal_nan=True)
    torch.testing.assert_close(found, right, rtol=2**-23, atol=2**-149, equal_nan=True)
    assert ((found.signbit() == right.signbit()) | right.isnan()).all()
    a, b = (torch.randn(2, 1000, 1000) * 10 ** (4 * torch.randn(2, 1000, 1000)).clamp(-9, 9)).to(
        device
    )
    assert torch.equal(rows.divide(a, b), a / b)


@pytest.mark.parametrize("shape", [(5, 50257), (40, 20000), (1, 1_000_000), (2000, 3)])
def test_cross_entropy(cross_entropy, device, shape):
    logits, target = torch.randn(shape).to(device), torch.randint(shape[1], shape[:1]).to(device)
    target[1::3] = -100
    for smoothing in (0.0, 0.2):
        assert_same(
            lambda *inputs, s=smoothing: cross_entropy(*inputs, label_smoothing=s),
            lambda *inputs, s=smoothing: F.cross_entropy(
                *inputs, reduction="none", label_smoothing=s
            ),
            logits,
            target,
        )


def test_a_loss_over_millions_in_any_order(rows, device):
    def huber(x, target, mask):
        return F.huber_loss(x[mask], target[mask])

    x = torch.randn(4, 8, 256, 256).to(device, memory_format=torch.channels_last)
    assert_same(rows.huber, huber, x, torch.randn_like(x), x > -1, ulps=8)


def test_a_large_mean_costs_no_more_than_in_pytorch(layer_norm2d, device):
    x, one = 1e4 + torch.randn(64, 1000).to(device), torch.ones((), device=device)
    exact = layer_norm(x.double(), 1, 0)
    own, built_in = layer_norm2d(x, one, 0 * one), F.layer_norm(x, [1000], eps=1e-6)
    assert (own - exact).abs().max() <= 2 * (built_in - exact).abs().max()


@pytest.mark.parametrize("length", [3, 70, 20000])
def test_infinities_and_ties(rows, cross_entropy, device, length):
    x = torch.randint(3, (length, 5)).float().to(device)
    x[:, 0], x[1:, 1], x[1, 2], x[2, 3] = -INF, -INF, INF, torch.nan
    assert_same(lambda x: rows.extremes(x)[0], lambda x: x.amax(0), x)
    assert_same(lambda x: rows.extremes(x)[0], lambda x: x.amax(0), x.T.contiguous().T)
    assert rows.extremes(x)[2].tolist() == x.argmax(0).tolist()
    assert_same(lambda x: rows.extremes(x)[3], lambda x: x.logsumexp(0), x)
    assert_same(lambda x: rows.extremes(x)[4], lambda x: x.softmax(0), x)
    masked = x[:, [0, 1, 4]].T.contiguous()
    assert_same(rows.softmax, lambda x: x.softmax(-1), masked)
    assert_same(lambda x: rows.softmax(x, logs=True), lambda x: x.log_softmax(-1), masked)
    first = torch.zeros(3, dtype=torch.long, device=device)
    assert_same(cross_entropy, lambda *x: F.cross_entropy(*x, reduction="none"), masked, first)


@pytest.mark.parametrize("offset", [1e4, -1e9, torch.finfo(torch.float32).min])
def test_large_scores_lose_nothing(rows, cross_entropy, device, offset):
    x, target = (torch.randn(40, 70) + offset).to(device), torch.arange(40, device=device)
    assert_same(lambda x: rows.extremes(x)[4], lambda x: x.softmax(0), x)
    assert_same(lambda x: rows.softmax(x, logs=True), lambda x: x.log_softmax(-1), x)
    assert_same(cross_entropy, lambda *x: F.cross_entropy(*x, reduction="none"), x, target)


def test_a_tie_is_found_again_after_a_library_function(rows, device):
    x = torch.randn(300, 50).to(device)
    assert_same(lambda x: rows.extremes(x)[1], lambda x: x.tanh().amin(0, keepdim=True), x / 4)


def test_empty_rows_and_no_rows(rows, add_rms_norm, device):
    for shape in [(3, 0), (0, 3)]:
        x = torch.zeros(shape, device=device)
        assert_same(add_rms_norm, rms_norm, x, x, torch.ones(shape[1], device=device))
        assert rows.huber(x, x, x > 0).item() == 0
    x = torch.zeros(2, 3, 0, 4, device=device)
    assert rows.group_norm(x, x)[1].isnan().tolist() == x.mean((2, 3)).isnan().tolist()
    with pytest.raises(RuntimeError, match="extremes: an empty row has no maximum"):
        rows.extremes(torch.zeros(0, 3, device=device))


def test_a_tensor_with_no_dimensions_is_a_row_of_one(rows, device):
    assert_same(rows.softmax, lambda x: x.softmax(-1), torch.tensor(2.0, device=device))


def test_each_output_has_its_own_dtype(rows, add_rms_norm, device):
    x = torch.randn(2, 3, 4, 8, device=device)
    low = x.bfloat16()

    def dtypes(function, *inputs):
        real, fake = (function(*(x.to(where) for x in inputs)) for where in (device, "meta"))
        assert [y.dtype for y in real] == [y.dtype for y in fake]
        return [str(y.dtype)[6:] for y in real]

    assert dtypes(add_rms_norm, low, x, x) == ["bfloat16", "float32"]
    assert dtypes(add_rms_norm, low, low, x) == ["bfloat16", "bfloat16"]
    assert dtypes(rows.group_norm, x.half(), x.half()) == ["bfloat16", "float32"]
    assert dtypes(rows.group_norm, x.double(), x) == ["float64", "float64"]


def test_a_weights_gradient_does_not_depend_on_the_threads(add_rms_norm):
    inputs, threads = [*torch.randn(2, 2000, 100), torch.randn(100)], torch.get_num_threads()
    try:
        found = [torch.set_num_threads(n) or results(add_rms_norm, inputs)[-1] for n in (1, 3)]
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(*found)


def test_vmap_takes_one_launch_whatever_the_row(rows, layer_norm2d, cross_entropy, device):
    x, weight = torch.randn(3, 2, 4, 5, 6, device=device), torch.randn(4, 1, 1, device=device)
    classes = torch.arange(5, device=device)
    for function in (
        lambda x: layer_norm2d(x, weight, x[0]),
        lambda x: rows.softmax(x, 0),
        lambda x: rows.huber(x, weight, weight > 0),
        lambda x: rows.extremes(x)[0],
        lambda x: cross_entropy(x, classes),
        lambda x: rows.group_norm(x, weight, x[0, :, 0, 0])[1],
    ):
        gradient = torch.func.grad(lambda x, f=function: f(x).square().sum())
        with Launches() as launches:
            found = torch.vmap(torch.vmap(gradient))(torch.stack([x, -x]))
        assert launches.count == 2
        torch.testing.assert_close(found[1], torch.stack([gradient(-one) for one in x]))


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_wrong_shapes_are_named(rows, layer_norm2d, cross_entropy, device):
    x = torch.zeros(4, 3, device=device)
    with pytest.raises(RuntimeError, match="softmax: it runs along dimension 2, which"):
        rows.softmax(x, 2)
    with pytest.raises(RuntimeError, match="layer_norm2d: it runs along dimension 1, which"):
        layer_norm2d(x[0], x[0], x[0])
    with pytest.raises(RuntimeError, match=r"cross_entropy: target should broadcast to \[4\]"):
        cross_entropy(x, x[:, :1].long())


@pytest.mark.parametrize("target", [-1, 3, 2**40])
def test_a_target_out_of_range_is_an_error(cross_entropy, target):
    with pytest.raises(RuntimeError, match="cross_entropy: a target is out of range"):
        cross_entropy(torch.zeros(20, 3), torch.tensor([0] * 19 + [target]))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (-1, "a per_row output differs between the elements of a row"),
        (-2, "only some elements of a row reach a reduction"),
        (-3, "x should be negative"),
        (-4, "a kernel may have at most 8 reductions"),
    ],
)
@pytest.mark.parametrize("shape", [(20, 9), (2, 30000)])
def test_a_mistake_in_a_kernel_is_an_error(rows, mistake, message, shape):
    x = -torch.ones(shape)
    x[-1, -1] = 2
    with pytest.raises(RuntimeError, match=f"misuse: {message}"):
        rows.misuse(x, mistake)
