"""What is checked of every op's kernels, on each device."""

import functools
import gc
import warnings
import weakref

import pytest
import torch

from .calls import Recorder, as_tuple, describe_call, ordinary, random_grads, results, tensors_of
from .compare import check_call, expect
from .diagnose import Controls, Mismatch
from .differences import check_gradients
from .layouts import GRADIENT_LAYOUTS, INPUT_LAYOUTS, is_moved, prepared, state
from .nans import check_nan
from .new_memory import deterministic, find_unwritten
from .skips import skip_without_gradients, unless_refused, unless_the_reference_fails_too

# Plain gradcheck is in each op's own test file.
FINITE_DIFFERENCES = {
    "forward_mode": (torch.autograd.gradcheck, {"check_forward_ad": True}),
    "gradgradcheck": (torch.autograd.gradgradcheck, {"check_batched_grad": True}),
    "forward_over_reverse": (torch.autograd.gradgradcheck, {"check_fwd_over_rev": True}),
}


def check_moved(subject, arguments, dtype, grads, changes, layout):
    """Checks a dense call, then the same with each of `changes`: some arguments, and some grads."""
    __tracebackhide__ = True
    exact = expect(subject, arguments, dtype, grads).exact
    check_call(subject, arguments, dtype, grads, exact=exact)
    for moved, moved_grads in changes:
        names = " and ".join([*moved, *(f"grad_{name}" for name in moved_grads)])
        how = f"when {names} is {state(layout)}"
        try:
            check_call(subject, arguments | moved, dtype, grads | moved_grads, how, exact=exact)
        except Mismatch as failure:
            raise failure.only(f"only {how}: the same values pass in a fresh tensor") from None


def movable(tensors, layout):
    """Those that the layout changes, in that layout."""
    return {name: y for name, x in tensors_of(tensors).items() if is_moved(y := layout(x), x)}


def wrong_shapes(subject, arguments):
    """Yields an input's name, a tensor that it must not be, and what the error should say."""
    given = tensors_of(arguments)
    for spec in subject.op.inputs:
        if (x := given.get(spec.name)) is None:
            continue
        if spec.components:
            yield spec.name, x[..., 1:], f"{spec.name} should have a last dimension"
            continue
        if spec.per_row:
            wider = x.new_zeros(max(x.shape, default=1) + 1)
            yield spec.name, wider, f"{spec.name}(: dimension 0)? should"
            continue
        if not subject.is_shaped:
            others = [s for s in map(subject.op.spec, given) if s != spec and not s.per_row]
            widths = [size for s in others for size in s.leading(given[s.name].shape)[-1:]]
            if max(widths, default=1) > 1:
                yield spec.name, x.new_zeros(max(widths) + 1), r"\w+: dimension \d+ should be"
            continue
        if spec.dims or not spec.batched:
            rank = len(spec.dims) + (-1 if spec.dims else 1)
            yield spec.name, x.new_zeros([1] * rank), f"{spec.name} should have shape"
        for dim, text in enumerate(spec.dims):
            if subject.op.bound.get(text) != (spec.name, dim):
                dim += x.dim() - len(spec.dims)
                shorter = x.narrow(dim, 1, x.shape[dim] - 1)
                yield spec.name, shorter, f"{spec.name}: dimension {dim} should be"


class KernelChecks:
    def test_values_and_gradients(self, subject, device, dtype):
        for case in subject.cases:
            arguments = subject.arguments(case, dtype, device)
            grads = random_grads(subject, arguments)
            try:
                found = check_call(subject, arguments, dtype, grads)
            except Mismatch as failure:
                controls = Controls(subject, device, functools.partial(check_call, subject))
                raise failure.because(controls.cause(case, dtype, failure)) from None
            for spec in subject.op.returns:
                assert found[spec.name].dtype == spec.dtype(dtype, arguments)
            if subject.borrows_gradients and dtype == subject.op.dtypes[-1]:
                check_gradients(subject, arguments, grads, found)

    def test_the_reference_gives_numbers(self, subject):
        """A result that is NaN throughout would agree with nearly any kernel."""
        arguments = ordinary(subject, "cpu")
        exact = expect(subject, arguments, torch.float64, random_grads(subject, arguments)).exact
        for name, x in exact.items():
            if not x.isfinite().any():
                raise Mismatch(
                    f"the reference's {name} has no finite element, so nothing checks it: use "
                    f"adjust() or build_case()\nin {describe_call(subject, arguments)}"
                )

    def test_every_element_is_written(self, subject, device, dtype):
        for case in subject.cases:
            arguments = subject.arguments(case, dtype, device)
            grads = random_grads(subject, arguments)
            compute = functools.partial(results, subject, subject.function, arguments, grads)
            for name, finding in find_unwritten(subject, compute).items():
                raise Mismatch(f"in {name}, {finding}\nin {describe_call(subject, arguments)}")

    def test_nan_goes_where_the_reference_takes_it(self, subject, device):
        names = [spec.name for spec in subject.op.inputs if spec.is_floating]
        checked = [
            name for name in names if check_nan(subject, name, subject.op.dtypes[-1], device)
        ]
        if not checked:
            pytest.skip("no input can hold a NaN")

    @pytest.mark.parametrize("layout", INPUT_LAYOUTS)
    def test_input_layout(self, subject, device, dtype, layout):
        checked = False
        for case in subject.layout_cases:
            arguments = subject.arguments(case, dtype, device, lambda _, x: prepared(x, layout))
            if moved := movable(arguments, layout):
                changes = [({name: x}, {}) for name, x in moved.items()]
                changes += [(moved, {})] * (len(moved) > 1)
                grads = random_grads(subject, arguments)
                check_moved(subject, arguments, dtype, grads, changes, layout)
                checked = True
        if not checked:
            pytest.skip(f"no input can be {state(layout)}")

    @pytest.mark.parametrize("layout", GRADIENT_LAYOUTS)
    def test_gradient_layout(self, subject, device, dtype, layout):
        skip_without_gradients(subject)
        checked = False
        for case in subject.layout_cases:
            arguments = subject.arguments(case, dtype, device)
            grads = random_grads(subject, arguments)
            grads = {name: prepared(grad.contiguous(), layout) for name, grad in grads.items()}
            if moved := movable(grads, layout):
                changes = [({}, {name: grad}) for name, grad in moved.items()]
                check_moved(subject, arguments, dtype, grads, changes, layout)
                checked = True
        if not checked:
            pytest.skip(f"no incoming gradient can be {state(layout)}")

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
        backward = f"{subject.op.namespace}::{subject.op.passes['backward'].name}"
        for name in subject.differentiable:
            if arguments[name] is None:
                continue
            with Recorder() as recorder:
                results(subject, subject.function, arguments, grads, wrt=[name])
            made = [as_tuple(y) for func, _, y in recorder.calls if func.name() == backward]
            if not made and (subject.folder / "derivatives.py").exists():
                pytest.skip("derivatives.py makes the gradients, with no backward kernel")
            counts = [sum(x is not None for x in result) for result in made]
            assert counts == [1], f"when only {name} needs a gradient"

    @pytest.mark.parametrize("mode", FINITE_DIFFERENCES)
    def test_finite_differences(self, subject, device, mode):
        skip_without_gradients(subject)
        if torch.float64 not in subject.op.dtypes:
            pytest.skip("gradcheck needs float64")
        arguments = ordinary(subject, device)
        call, inputs = subject.closure(subject.with_grad(arguments))
        checker, options = FINITE_DIFFERENCES[mode]
        # Fast mode tries one random direction. The other tests compare every element.
        with unless_the_reference_fails_too(subject, arguments), unless_refused(subject):
            assert checker(call, inputs, fast_mode=True, nondet_tol=1e-9, **options)

    def test_deterministic_mode(self, subject, device, dtype):
        """The same bits on every run, or an error."""
        largest = max(subject.cases, key=subject.numel)
        arguments = subject.arguments(largest, dtype, device)
        grads = random_grads(subject, arguments)
        with deterministic(warn_only=True), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            first = check_call(subject, arguments, dtype, grads, "in deterministic mode")
        with deterministic(warn_only=False):
            if any(self.name in str(warning.message) for warning in caught):
                with pytest.raises(RuntimeError, match="does not have a deterministic"):
                    results(subject, subject.function, arguments, grads)
                return
            for name, again in results(subject, subject.function, arguments, grads).items():
                same = torch.allclose(again, first[name], rtol=0, atol=0, equal_nan=True)
                assert same, f"{name} differs between runs, with no call of nondeterministic()"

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
        arguments = ordinary(subject, device)
        mistakes = list(wrong_shapes(subject, arguments))
        if not mistakes:
            pytest.skip("the op takes any shape")
        for name, x, message in mistakes:
            with pytest.raises(RuntimeError, match=message):
                subject.function(**{**arguments, name: x})
