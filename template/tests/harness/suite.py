"""What is checked for every op, on each device."""

import contextlib
import gc
import re
import warnings
import weakref

import pytest
import torch
from torch.autograd.gradcheck import GradcheckError
from torch.utils._python_dispatch import TorchDispatchMode

from .compare import check, check_call, on_cpu, random_grads, results
from .layouts import GRADIENT_LAYOUTS, INPUT_LAYOUTS
from .subject import as_tuple
from .transforms import TRANSFORMS

FINITE_DIFFERENCES = {
    "gradcheck": (torch.autograd.gradcheck, {"check_batched_grad": True}),
    "forward_mode": (torch.autograd.gradcheck, {"check_forward_ad": True}),
    "gradgradcheck": (torch.autograd.gradgradcheck, {"check_batched_grad": True}),
    "forward_over_reverse": (torch.autograd.gradgradcheck, {"check_fwd_over_rev": True}),
}


def tensors_of(arguments):
    return {name: x for name, x in arguments.items() if isinstance(x, torch.Tensor)}


def ordinary(subject, device, dtype=None):
    """Small arguments, by default in the op's widest dtype."""
    return subject.arguments(subject.cases[0], dtype or subject.op.dtypes[-1], device)


def skip_without_gradients(subject):
    if not subject.differentiable:
        pytest.skip("the op has no gradients")


@contextlib.contextmanager
def unless_refused(subject):
    """A custom op may lack a derivative, if it says so."""
    try:
        yield
    except (NotImplementedError, GradcheckError) as error:
        refusal = re.search(f"{subject.op.name} has no .*", f"{error} {error.__cause__}")
        if subject.op.pattern != "custom" or not refusal:
            raise
        pytest.skip(refusal[0])


@contextlib.contextmanager
def deterministic(warn_only):
    torch.use_deterministic_algorithms(True, warn_only=warn_only)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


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

    @pytest.mark.parametrize("mode", FINITE_DIFFERENCES)
    def test_finite_differences(self, subject, device, mode):
        skip_without_gradients(subject)
        if torch.float64 not in subject.op.dtypes:
            pytest.skip("finite differences need float64")
        call, inputs = subject.closure(subject.with_grad(ordinary(subject, device)))
        checker, options = FINITE_DIFFERENCES[mode]
        torch.manual_seed(0)
        # Fast mode tries one random direction. The other tests compare every element.
        with contextlib.nullcontext() if mode == "gradcheck" else unless_refused(subject):
            assert checker(call, inputs, fast_mode=True, nondet_tol=1e-9, **options)

    @pytest.mark.parametrize("transform", TRANSFORMS)
    def test_torch_func(self, subject, device, transform):
        skip_without_gradients(subject)
        if subject.op.dtypes[-1].itemsize < 4:
            pytest.skip("a chain of 16-bit results is too coarse to compare")
        arguments = ordinary(subject, device)

        def run(function, convert):
            return {transform.__name__: transform(*subject.closure(convert(arguments), function))}

        try:
            run(subject.reference, lambda values: on_cpu(values, torch.float64))
        except RuntimeError as error:
            pytest.skip(f"the reference cannot do this: {str(error).splitlines()[0]}")
        with unless_refused(subject):
            check(subject, run, arguments, subject.op.dtypes[-1])

    def test_deterministic_mode(self, subject, device, dtype):
        """The same bits on every run, or an error. The mode also fills new memory with NaN."""
        largest = max(subject.cases, key=subject.numel)
        arguments = subject.arguments(largest, dtype, device)
        grads = random_grads(subject, arguments)
        with deterministic(warn_only=True), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            first = check_call(subject, arguments, dtype, grads, "when new memory holds NaN")
        with deterministic(warn_only=False):
            if any(self.name in str(warning.message) for warning in caught):
                with pytest.raises(RuntimeError, match="does not have a deterministic"):
                    results(subject, subject.function, arguments, grads)
                return
            for name, again in results(subject, subject.function, arguments, grads).items():
                same = torch.allclose(again, first[name], rtol=0, atol=0, equal_nan=True)
                assert same, (
                    f"{name} differs between runs: the kernel should call nondeterministic()"
                )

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

    def test_wrong_shapes_are_named(self, subject, device):
        if subject.op.pattern == "pointwise":
            pytest.skip("pointwise tensors broadcast")
        arguments = ordinary(subject, device)
        for spec in subject.op.inputs:
            for dim, text in enumerate(spec.dims):
                x = arguments[spec.name]
                if x is None or subject.op.bound.get(text) == (spec.name, dim):
                    continue
                dim += x.dim() - len(spec.dims)
                with pytest.raises(RuntimeError, match=f"{spec.name}: dimension {dim} should be"):
                    subject.function(**{**arguments, spec.name: x.narrow(dim, 1, x.shape[dim] - 1)})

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
