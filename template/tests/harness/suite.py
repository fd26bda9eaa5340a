"""What is checked for every op, on each device."""

import gc
import weakref

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .compare import check, check_call, random_grads, random_like, results
from .layouts import GRADIENT_LAYOUTS, INPUT_LAYOUTS
from .subject import as_tuple


def tensors_of(arguments):
    return {name: x for name, x in arguments.items() if isinstance(x, torch.Tensor)}


def ordinary(subject, device, dtype=None):
    """Small arguments, by default in the op's widest dtype."""
    return subject.arguments(subject.cases[0], dtype or subject.op.dtypes[-1], device)


def skip_without_gradients(subject):
    if not subject.differentiable:
        pytest.skip("the op has no gradients")


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        self.calls.append((func, args, result))
        return result


class Suite:
    package: str
    name: str

    def test_values_and_gradients(self, subject, device, dtype):
        for case in subject.cases:
            arguments = subject.arguments(case, dtype, device)
            before = {name: x.clone() for name, x in tensors_of(arguments).items()}
            found = check_call(subject, arguments, dtype)
            for spec in subject.op.returns:
                assert found[spec.name].dtype == spec.dtype(dtype)
            for name, x in before.items():
                same = torch.allclose(arguments[name], x, rtol=0, atol=0, equal_nan=True)
                assert same, f"the op overwrote its input {name}"

    @pytest.mark.parametrize("layout", INPUT_LAYOUTS)
    def test_input_layout(self, subject, device, dtype, layout):
        for case in subject.layout_cases:
            arguments = subject.arguments(case, dtype, device)
            moved = {name: layout(x) for name, x in tensors_of(arguments).items()}
            for names in [*([name] for name in moved), list(moved)]:
                changed = {**arguments, **{name: moved[name] for name in names}}
                check_call(
                    subject, changed, dtype, context=f"with {', '.join(names)} {layout.__name__}"
                )

    @pytest.mark.parametrize("layout", GRADIENT_LAYOUTS)
    def test_gradient_layout(self, subject, device, dtype, layout):
        skip_without_gradients(subject)
        for case in subject.layout_cases:
            arguments = subject.arguments(case, dtype, device)
            grads = random_grads(subject, arguments)
            for name, grad in grads.items():
                context = f"with grad_{name} {layout.__name__}"
                check_call(subject, arguments, dtype, {**grads, name: layout(grad)}, context)

    def test_each_output_alone(self, subject, device):
        skip_without_gradients(subject)
        arguments = ordinary(subject, device)
        for name, grad in random_grads(subject, arguments).items():
            context = f"with a loss on {name} alone"
            check_call(subject, arguments, subject.op.dtypes[-1], {name: grad}, context)

    def test_only_needed_gradients_are_made(self, subject, device):
        skip_without_gradients(subject)
        arguments = ordinary(subject, device)
        grads = random_grads(subject, arguments)
        for name in tensors_of(arguments).keys() & subject.differentiable:
            context = f"when only {name} needs a gradient"
            with Recorder() as recorder:
                check_call(subject, arguments, subject.op.dtypes[-1], grads, context, wrt=[name])
            for func, _, result in recorder.calls:
                if func.name() == f"{self.package}::{self.name}_backward":
                    assert sum(x is not None for x in as_tuple(result)) == 1

    @pytest.mark.parametrize("order", ["gradcheck", "gradgradcheck"])
    def test_finite_differences(self, subject, device, order):
        skip_without_gradients(subject)
        if torch.float64 not in subject.op.dtypes:
            pytest.skip("finite differences need float64")
        call, inputs = subject.closure(subject.with_grad(ordinary(subject, device)))
        # Fast mode tries one random direction. The other tests compare every element.
        options = {"fast_mode": True, "nondet_tol": 1e-10, "check_batched_grad": True}
        torch.manual_seed(0)
        if order == "gradcheck":
            assert torch.autograd.gradcheck(call, inputs, check_forward_ad=True, **options)
        else:
            assert torch.autograd.gradgradcheck(call, inputs, check_fwd_over_rev=True, **options)

    def test_torch_func(self, subject, device):
        skip_without_gradients(subject)
        arguments = ordinary(subject, device)

        def run(function, convert):
            call, inputs = subject.closure(convert(arguments), function)
            directions = tuple(
                random_like(x.double(), i).half().to(x) for i, x in enumerate(inputs)
            )

            def loss(*xs):
                return sum(y.square().sum() for y in call(*xs))

            def slope(*xs):
                return torch.func.jvp(loss, xs, directions)[1]

            gradient = torch.func.grad(loss, tuple(range(len(inputs))))
            batches = [torch.stack([x, x.flip(0)]) if x.dim() else x.expand(2) for x in inputs[:1]]
            per_example = torch.func.vmap(gradient, (0, *[None] * len(inputs[1:])))
            return {
                "jvp": slope(*inputs),
                "vmap of grad": per_example(*batches, *inputs[1:])[-1],
                "jvp of grad": torch.func.jvp(gradient, inputs, directions)[1][0],
                "grad of jvp": torch.func.grad(slope)(*inputs),
                "jvp of jvp": torch.func.jvp(slope, inputs, directions)[1],
            }

        if subject.op.dtypes[-1].itemsize < 4:
            pytest.skip("a chain of 16-bit results is too coarse to compare")
        check(subject, run, arguments, subject.op.dtypes[-1])

    def test_opcheck(self, subject, device):
        arguments = subject.with_grad(ordinary(subject, device))
        keywords = {a.name: arguments.pop(a.name) for a in subject.schema.arguments if a.kwarg_only}
        torch.library.opcheck(subject.overload, tuple(arguments.values()), keywords)

    @pytest.mark.parametrize("layout", INPUT_LAYOUTS)
    def test_fake_kernel_has_the_real_strides(self, subject, device, layout):
        def geometry(x):
            strides = [stride for stride, size in zip(x.stride(), x.shape, strict=True) if size > 1]
            return x.shape, x.dtype, strides

        def meta(x):
            if not isinstance(x, torch.Tensor):
                return x
            return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")

        for case in subject.layout_cases:
            arguments = subject.arguments(case, subject.op.dtypes[0], device)
            for name, x in tensors_of(arguments).items():
                real = {**arguments, name: layout(x)}
                grads = random_grads(subject, real)
                found = results(subject, subject.function, real, grads)
                fakes = [{key: meta(x) for key, x in values.items()} for values in (real, grads)]
                for key, fake in results(subject, subject.function, *fakes).items():
                    assert geometry(fake) == geometry(found[key]), f"{key}, with {name} changed"

    def test_interfaces_agree(self, subject, device):
        def module(**named):
            return subject.module(**{k: named.pop(k) for k in subject.scalars})(**named)

        def apply(**named):
            return subject.autograd_function.apply(*named.values())

        arguments = ordinary(subject, device)
        for function in (module, apply, subject.overload):
            check_call(subject, arguments, subject.op.dtypes[-1], function=function)

    def test_backward_frees_the_inputs(self, subject, device):
        skip_without_gradients(subject)
        call, leaves = subject.closure(subject.with_grad(ordinary(subject, device)))
        inputs = [x.clone() for x in leaves]
        watched = [weakref.ref(x) for x in inputs]
        loss = sum(y.sum() for y in call(*inputs))
        del inputs
        gc.disable()
        try:
            loss.backward()
            assert all(ref() is None for ref in watched)
        finally:
            gc.enable()

    def test_wrong_arguments_are_named(self, subject, device):
        arguments = ordinary(subject, device)
        for name, x in tensors_of(arguments).items():
            with pytest.raises(RuntimeError, match=f"{self.name}: {name} should be .*complex64"):
                subject.function(**{**arguments, name: x.to(torch.complex64)})

    def test_side_stream_and_graph_replay(self, subject, cuda):
        """A kernel on the default stream, or one that waits for the host, fails to be captured."""
        dtype = subject.op.dtypes[-1]
        arguments = subject.arguments(subject.layout_cases[-1], dtype, cuda)
        grads = random_grads(subject, arguments)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            captured = results(subject, subject.function, arguments, grads)
        for x in captured.values():
            x.zero_()
        graph.replay()

        def run(function, convert):
            if function is subject.function:
                return captured
            return results(subject, function, convert(arguments), convert(grads))

        check(subject, run, arguments, dtype, "when replayed from a CUDA graph")

    def test_on_a_device_that_is_not_current(self, subject, cuda):
        if torch.cuda.device_count() < 2:
            pytest.skip("this needs two GPUs")
        check_call(subject, ordinary(subject, "cuda:1"), subject.op.dtypes[-1])
