"""What is checked of every op's kernels, on each device."""

import contextlib
import gc
import warnings
import weakref

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .calls import ordinary, skip_without_gradients, tensors_of, unless_refused
from .compare import Mismatch, check_call, is_right, random_grads, results
from .diagnose import from_controls
from .layouts import GRADIENT_LAYOUTS, INPUT_LAYOUTS, only_when
from .subject import as_tuple

FINITE_DIFFERENCES = {
    "gradcheck": (torch.autograd.gradcheck, {"check_batched_grad": True}),
    "forward_mode": (torch.autograd.gradcheck, {"check_forward_ad": True}),
    "gradgradcheck": (torch.autograd.gradgradcheck, {"check_batched_grad": True}),
    "forward_over_reverse": (torch.autograd.gradgradcheck, {"check_fwd_over_rev": True}),
}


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


class KernelChecks:
    def test_values_and_gradients(self, subject, device, dtype):
        def passes(case, dtype):
            return is_right(
                lambda: check_call(subject, subject.arguments(case, dtype, device), dtype)
            )

        for case in subject.cases:
            arguments = subject.arguments(case, dtype, device)
            try:
                found = check_call(subject, arguments, dtype)
            except Mismatch as failure:
                cause = from_controls(subject, case, dtype, passes)
                raise failure.because(cause) from None
            for spec in subject.op.returns:
                assert found[spec.name].dtype == spec.dtype(dtype)

    def test_nan_goes_where_the_reference_takes_it(self, subject, device):
        dtype = subject.op.dtypes[-1]
        for spec in subject.op.inputs:
            if spec.differentiable:
                arguments = subject.arguments(subject.cases[0], dtype, device, with_nan=spec.name)
                check_call(subject, arguments, dtype, {}, f"with a NaN in {spec.name}", wrt=[])

    @pytest.mark.parametrize("layout", INPUT_LAYOUTS)
    def test_input_layout(self, subject, device, dtype, layout):
        for case in subject.layout_cases:
            arguments = subject.arguments(case, dtype, device)
            check_call(subject, arguments, dtype)
            moved = {name: layout(x) for name, x in tensors_of(arguments).items()}
            for names in [*([name] for name in moved), list(moved)]:
                changed = {**arguments, **{name: moved[name] for name in names}}
                check_call(subject, changed, dtype, context=only_when(" and ".join(names), layout))

    @pytest.mark.parametrize("layout", GRADIENT_LAYOUTS)
    def test_gradient_layout(self, subject, device, dtype, layout):
        skip_without_gradients(subject)
        for case in subject.layout_cases:
            arguments = subject.arguments(case, dtype, device)
            grads = random_grads(subject, arguments)
            check_call(subject, arguments, dtype, grads)
            for name, grad in grads.items():
                changed = {**grads, name: layout(grad)}
                check_call(subject, arguments, dtype, changed, only_when(f"grad_{name}", layout))

    def test_each_output_alone(self, subject, device):
        skip_without_gradients(subject)
        arguments = ordinary(subject, device)
        for name, grad in random_grads(subject, arguments).items():
            context = f"with a loss on {name} alone: backward ignores or misuses grad_{name}"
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

    def test_deterministic_mode(self, subject, device, dtype):
        """The same bits on every run, or an error. The mode also fills new memory with NaN."""
        largest = max(subject.cases, key=subject.numel)
        arguments = subject.arguments(largest, dtype, device)
        grads = random_grads(subject, arguments)
        with deterministic(warn_only=True), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            first = check_call(
                subject,
                arguments,
                dtype,
                grads,
                "when new memory holds NaN: the kernel does not write every element",
            )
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
