"""Arguments are taken and refused as built-in ops take and refuse them."""

import io

import numpy as np
import pytest
import torch
from torch.jit._serialization import load, save
from torch.jit._trace import trace
from torch.testing import assert_close

ONES = [
    *(1, 1.0, True, "1", None, 1j, np.float32(1), np.int64(1), np.True_),
    *map(torch.tensor, (1.0, 1, [1.0])),
    torch.nn.Parameter(torch.tensor(1.0)),
]
BUILT_IN = {
    "gain": lambda x, value: torch.layer_norm(x, [3], None, None, value),
    "at": torch.tril,
    "pair": lambda x, value: torch.max_pool2d(x[None], [value, value]),
    "verbose": lambda x, value: torch.sum(x, 0, keepdim=value),
}


@pytest.fixture
def ops(package):
    return package("pitfalls")


@pytest.fixture(params=["function", "module", "apply", "subclass"])
def pick(request, ops):
    class Subclass(ops.PickFunction):
        pass

    def apply_subclass(x, **scalars):
        defaults = {"gain": 1.0, "at": 0, "pair": 1, "more": [], "verbose": False}
        return Subclass.apply(x, *(defaults | scalars).values())

    return {
        "function": ops.pick,
        "module": lambda x, **scalars: ops.Pick(**scalars)(x),
        "apply": ops.PickFunction.apply,
        "subclass": apply_subclass,
    }[request.param]


@pytest.mark.parametrize("name", BUILT_IN)
def test_scalars(pick, name):
    x = torch.ones(3, 3)
    for value in ONES:
        given = {name: [value, value] if name == "pair" else value}
        try:
            BUILT_IN[name](x, value)
        except TypeError:
            with pytest.raises(TypeError, match=f"pick.*'{name}' must be"):
                pick(x, **given)
        else:
            assert_close(pick(x, **given), x)


def test_a_scalar_is_read_at_the_call(pick):
    x, gain, pair = torch.ones(1, requires_grad=True), torch.tensor(2.0), [torch.tensor(3), 1]
    y = pick(x, gain=gain, pair=pair)
    gain.mul_(5), pair[0].mul_(5), pair.reverse()
    assert torch.autograd.grad(y, x)[0] == 6


def test_a_parameter_is_refused_when_compiled(ops):
    with pytest.raises(TypeError, match="declare it as a Tensor"):
        torch.compile(ops.pick, backend="eager")(torch.ones(1), torch.nn.Parameter(torch.ones(())))


@pytest.mark.filterwarnings("ignore:`torch.jit:DeprecationWarning")
def test_a_traced_size_stays_a_size(ops):
    def model(x, index):
        rows = x.shape[0]
        return ops.segment(x, index, rows), ops.pick(x, rows, 1, (1, rows), verbose=False)

    file, x = io.BytesIO(), torch.ones(5)
    save(trace(model, (x[:3], x[:3].long())), file)
    assert_close(load(io.BytesIO(file.getvalue()))(x, x.long()), model(x, x.long()))


@pytest.mark.parametrize("size", [0, 8])
def test_a_freed_storage_raises(package, ops, device, size):
    whole, freed = torch.ones(2, 4, device=device), torch.ones(2, 4, device=device)
    y = ops.pick(whole.requires_grad_())
    freed.untyped_storage().resize_(size)
    for call in (
        lambda: package("swiglu").swiglu(whole, freed),
        lambda: ops.weighted(freed, whole[0]),
        lambda: y.backward(freed),
    ):
        with pytest.raises(RuntimeError, match="has no data"):
            call()


def test_a_meta_tensor_does_not_mix(package, ops):
    x, meta = torch.ones(2, 3), torch.ones(3, device="meta")
    for op in (package("swiglu").swiglu, ops.weighted):
        with pytest.raises(RuntimeError, match="should be on meta, got cpu"):
            op(x, meta)
    assert package("swiglu").swiglu(meta, x[0, 0]).is_meta


def test_running_out_of_memory(ops, device):
    x = torch.ones(1, device=device)
    with pytest.raises(RuntimeError) as built_in:
        x.new_empty(2**46)
    with pytest.raises(RuntimeError) as ours:
        ops.pick(x.expand(2**46))
    assert ours.type is built_in.type
    assert ("out of memory." if device == "cuda" else "can't allocate memory") in str(ours.value)
    with pytest.raises(RuntimeError, match="overflow") as other:
        ops.segment(x, x.long(), 2**62)
    assert other.type is RuntimeError
