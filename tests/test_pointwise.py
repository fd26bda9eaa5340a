"""Broadcasting, promotion, layouts and errors of pointwise ops, beside built-in ops."""

import itertools
import pickle
import random

import pytest
import torch
from torch.autograd import forward_ad
from torch.jit._trace import trace
from torch.testing import assert_close

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


@pytest.fixture
def ops(package):
    return package("pointwise_matrix")


def pair_reference(a, b):
    return torch.sin(a + 2 * b)


def random_view(rng, shape, dtype, device):
    """A tensor of `shape`, in a random memory order with random gaps."""
    order = rng.sample(range(len(shape)), len(shape)) if rng.random() < 0.5 else range(len(shape))
    steps = [rng.choice([1, 1, 1, 1, 2]) for _ in shape]
    starts = [rng.choice([0, 0, 0, 1, 8]) for _ in shape]
    sizes = [start + size * step for start, size, step in zip(starts, shape, steps, strict=True)]
    base = torch.empty_permuted(sizes, list(order), dtype=dtype, device=device).normal_()
    return base[tuple(slice(a, None, b) for a, b in zip(starts, steps, strict=True))]


def check_pair(ops, a, b, grad=None):
    a, b = a.requires_grad_(), b.requires_grad_()
    out = ops.pair(a, b)
    grad = torch.randn_like(out) if grad is None else grad.to(out.dtype)
    wide = [x.detach().double().requires_grad_() for x in (a, b)]
    expected = pair_reference(*wide)
    pairs = zip(
        (out, *torch.autograd.grad(out, (a, b), grad)),
        (expected, *torch.autograd.grad(expected, wide, grad.double())),
        strict=True,
    )
    for actual, exact in pairs:
        noise = 1e-13 if out.dtype == torch.float64 else 1e-5
        terms = out.numel() / max(actual.numel(), 1)
        stored = torch.finfo(actual.dtype)
        atol = noise * (1 + terms**0.5) + stored.eps * stored.tiny
        assert_close(actual.double(), exact, rtol=stored.eps, atol=atol)
    return out


@pytest.mark.parametrize("seed", range(8))
def test_random_shapes_strides_and_dtypes(ops, device, seed):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    for _ in range(40):
        shape = [rng.choice([1, 2, 3, 7, 8, 16, 33]) for _ in range(rng.randint(0, 3))]
        shape.insert(rng.randint(0, len(shape)), rng.choice([1, 5, 64, 257, 1100]))
        if torch.Size(shape).numel() > 300_000:
            continue
        dtype = rng.choice(FLOATS)
        inputs = []
        for _ in range(2):
            own = [1 if rng.random() < 0.25 else size for size in shape]
            own = own[rng.choice([0, 0, 0, 1, len(own)]) :]
            own_dtype = dtype if rng.random() < 0.7 else rng.choice(FLOATS)
            inputs.append(random_view(rng, own, own_dtype, device))
        builtin = torch.add(*inputs)
        out = check_pair(ops, *inputs, random_view(rng, builtin.shape, builtin.dtype, device))
        metas = [
            torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta") for x in inputs
        ]
        fake = ops.pair(*metas)
        assert (out.dtype, out.shape) == (builtin.dtype, builtin.shape) == (fake.dtype, fake.shape)
        assert out.stride() == fake.stride()
        # Built-in ops also heed the strides of size-1 dimensions, which a compiler may change.
        assert 1 in out.shape or out.stride() == builtin.stride()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("part", [(), (24, 1, 1), (9, 1, 1, 1), (203,), (9, 24, 101, 203)], ids=str)
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_enough_elements_for_each_gpu_thread_to_walk(ops, device, dtype, part, memory_format):
    torch.manual_seed(0)
    a = torch.randn(9, 24, 101, 203, dtype=dtype, device=device).to(memory_format=memory_format)
    check_pair(ops, a, torch.randn(part, dtype=dtype, device=device))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize(
    "shape", [(7, 33, 51, 103), (3, 1031, 3, 43), (2, 3, 528, 528), (2, 3, 701, 1031)], ids=str
)
def test_awkward_sizes_and_orders(ops, device, dtype, shape):
    torch.manual_seed(0)
    a = torch.randn(shape, dtype=dtype, device=device)
    for moved in (a, a.to(memory_format=torch.channels_last), a.mT.contiguous().mT):
        for part in (shape, (shape[1], 1, 1), shape[2:]):
            check_pair(ops, moved, torch.randn(part, dtype=dtype, device=device))


def test_promotion_follows_built_in_ops(ops, device):
    dtypes = [*FLOATS, torch.bool, torch.uint8, torch.int16, torch.int32, torch.int64]
    kinds = list(itertools.product(dtypes, [(), (3,)]))
    for (left, left_shape), (right, right_shape) in itertools.product(kinds, kinds):
        a = torch.ones(left_shape, dtype=left, device=device)
        b = torch.ones(right_shape, dtype=right, device=device)
        assert_close(ops.pair(a, b), torch.full_like(a / b, 3).sin())


def test_integers_take_the_default_dtype(ops):
    torch.set_default_dtype(torch.float64)
    try:
        assert ops.pair(torch.arange(3), torch.arange(3)).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_cpu_scalar_joins_cuda_tensors(ops, cuda):
    assert check_pair(ops, torch.tensor(0.5), torch.randn(9, device=cuda)).is_cuda
    with pytest.raises(RuntimeError, match="pair: x0 should be on cuda:0, got cpu"):
        ops.pair(torch.ones(9), torch.ones(9, device=cuda))


def test_half_precision_gradients_are_summed_in_float32(ops, device):
    b = torch.zeros((), dtype=torch.bfloat16, device=device, requires_grad=True)
    ops.pair(torch.zeros(4096, dtype=torch.bfloat16, device=device), b).sum().backward()
    assert b.grad == 2 * 4096


def test_sums_do_not_depend_on_the_run_or_the_thread_count(ops, device):
    a = torch.randn(300, 7, 500, device=device)
    b = torch.randn(7, 1, device=device, requires_grad=True)
    threads, found = torch.get_num_threads(), []
    for count in (1, threads + 1, threads):
        torch.set_num_threads(count)
        found += torch.autograd.grad(ops.pair(a, b).sum(), b)
    assert all(torch.equal(found[0], other) for other in found)


def test_a_broadcast_gradient_needs_no_full_size_temporary(ops, cuda):
    a, b = torch.randn(64, 32, 4096, device=cuda), torch.randn(32, 1, device=cuda).requires_grad_()
    out = ops.pair(a, b)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    out.backward(a)
    assert torch.cuda.max_memory_allocated() - before < a.nbytes / 100


def test_more_than_2_to_the_31_elements(ops, cuda):
    if torch.cuda.mem_get_info()[0] < 40 << 30:
        pytest.skip("this needs 40 GiB of GPU memory")
    a = torch.zeros(3, 2**30 + 8, dtype=torch.bfloat16, device=cuda)
    a[2, -1] = 1
    assert_close(ops.pair(a, a)[:, -1], pair_reference(a[:, -1], a[:, -1]))
    b = torch.zeros(3, 1, dtype=torch.bfloat16, device=cuda, requires_grad=True)
    out = ops.pair(a, b)
    out.backward(a)
    assert_close(out[:, -1], a[:, -1].sin())
    assert_close(b.grad, 2 * a[:, -1:] * a[:, -1:].cos())
    assert_close(ops.pair(a[:, -9:], b), a[:, -9:].sin())


def test_fixed_layouts(ops, device):
    x = torch.randn(2, 3, 4, 5, device=device)
    assert ops.single(x).is_contiguous(memory_format=torch.channels_last)
    assert ops.single(x[0].transpose(0, 2)).is_contiguous()
    assert ops.wide(*[x.to(memory_format=torch.channels_last)] * 16).is_contiguous()


def test_autocast_policies(ops, device):
    x = torch.randn(5, device=device, requires_grad=True)
    with torch.autocast(device, torch.bfloat16):
        lowered = ops.single(x)
        assert lowered.dtype == torch.bfloat16
        assert torch.func.vjp(ops.single, x)[0].dtype == torch.bfloat16
        assert ops.pair(lowered, x).dtype == torch.float32
        assert ops.above(lowered, level=lowered, margin=0.5).shape == (
            5,
        )  # built for float32 alone
    lowered.sum().backward()
    assert_close(x.grad, x.detach().bfloat16().cos().float())


def test_a_third_derivative_raises(ops):
    x = torch.randn(3, requires_grad=True)
    (first,) = torch.autograd.grad(ops.single(x).sum(), x, create_graph=True)
    (second,) = torch.autograd.grad(first.sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="single has no third derivative"):
        second.sum().backward()
    jacfwd = torch.func.jacfwd
    with pytest.raises(NotImplementedError, match="single has no third derivative"):
        jacfwd(jacfwd(jacfwd(ops.single)))(x)


def test_compiles_once_for_all_batch_sizes(ops, device):
    torch.compiler.reset()
    compiled = torch.compile(lambda a, b: ops.pair(a * 2, b) + 1, fullgraph=True, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for batch in (3, 5, 7):
            a = torch.randn(batch, 4, 6, device=device)
            b = torch.randn(4, 1, device=device, requires_grad=True)
            out, expected = compiled(a, b), pair_reference(a * 2, b) + 1
            assert_close(out, expected)
            assert_close(*(torch.autograd.grad(y.sum(), b) for y in (out, expected)))


def mixed(ops, **changes):
    x = torch.ones(3)
    tensors = dict(x=x, bias=None, mask=x > 0, count=x.int(), index=None, scale=x, target=x)
    return ops.mixed(**{**tensors, **changes})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mask": torch.ones(3)}, "mask should be bool, got float32"),
        ({"index": torch.ones(3).int()}, "index should be int64, got int32"),
        (
            {"bias": torch.ones(2, 4)},
            r"bias: dimension 1 should be 3 or 1 to broadcast to \[2, 3\], got 4",
        ),
        ({"pair": [1, 2, 3]}, r"pair should have 2 values, got \[1, 2, 3\]"),
        ({"open": [0] * 17}, "open should have at most 16 values"),
        ({"x": torch.ones([1] * 17)}, "x should have at most 16 dimensions, got 17"),
        ({"x": None}, "x should be a tensor, got None"),
    ],
)
def test_errors_name_the_op_and_the_argument(ops, changes, message):
    with pytest.raises(RuntimeError, match=f"^mixed: {message}"):
        mixed(ops, **changes)


def test_a_dtype_that_was_not_built_is_refused(ops):
    with pytest.raises(
        RuntimeError, match=r"single: x0 should be float16 or .* float32, got float64"
    ):
        ops.single(torch.ones(3).double())


def test_the_backward_op_checks_its_gradient(ops):
    x = torch.ones(3)
    with pytest.raises(RuntimeError, match=r"pair: grad_out should have shape \[3\], got \[2\]"):
        torch.ops.pointwise_matrix_ops.pair_backward(x, x, x[:2], True, True)


def test_a_module_holds_its_scalars_and_pickles(ops):
    module = pickle.loads(pickle.dumps(ops.Above(margin=0.25)))
    assert repr(module) == "Above(margin=0.25)"
    x = torch.randn(9)
    assert torch.equal(module(x, level=x), ops.above(x, level=x, margin=0.25))


def test_the_eager_shortcut_loses_no_derivative(ops):
    x = torch.randn(3, requires_grad=True)
    with torch.no_grad(), forward_ad.dual_level():
        dual = ops.single(forward_ad.make_dual(x, torch.ones(3)))
        assert_close(forward_ad.unpack_dual(dual).tangent, x.cos())
    escaped = []
    torch.func.grad(lambda y: escaped.append(y * 1) or y.sum())(x)
    assert_close(torch.autograd.grad(ops.single(escaped[0]).sum(), x)[0], x.cos())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tracers_see_the_op(ops):
    x = torch.randn(3, requires_grad=True)
    assert "pointwise_matrix_ops.single" in torch.fx.symbolic_trace(ops.Single()).code
    assert "pointwise_matrix_ops::single" in str(trace(ops.Single(), x).graph)


def test_functionalize_around_a_transform_names_the_op(ops):
    with pytest.raises(NotImplementedError, match="single: use functionalize inside"):
        torch.func.functionalize(torch.func.grad(ops.single))(torch.tensor(1.0))
