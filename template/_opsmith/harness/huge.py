"""Checks past 2^31 elements. They need some 40 GB on the GPU, so they run only with --huge."""

import pytest
import torch

from .calls import largest, on_cpu, ordinary, random_grads, results, tensors_of
from .compare import check_call


def far_apart(x, elements):
    """The same values, with the last slice over so many elements from the first."""
    stride = max(elements // (len(x) - 1) + 8, x[0].numel())
    return x.new_empty(stride * len(x)).as_strided(x.shape, (stride, *x.stride()[1:])).copy_(x)


def repeated(tensors, names, times):
    return {
        n: x.repeat(times, *[1] * (x.dim() - 1)) if n in names else x for n, x in tensors.items()
    }


class HugeChecks:
    def test_a_small_view_with_a_huge_stride(self, subject, huge):
        dtype = subject.op.dtypes[0]
        arguments = ordinary(subject, huge.device, dtype)
        names = [name for name, x in tensors_of(arguments).items() if x.dim() and len(x) > 1]
        if not names:
            pytest.skip("no input has two slices to set apart")
        for name in names:
            changed = {**arguments, name: far_apart(arguments[name], huge.elements)}
            check_call(subject, changed, dtype, context=f"when {name} spans a huge range")

    def test_a_huge_batch(self, subject, huge):
        """Repeats a small batch, if the reference shows that its examples do not interact."""
        dtype = subject.op.dtypes[0]
        arguments = subject.arguments(subject.layout_cases[0], dtype, huge.device)
        first, *_ = subject.op.inputs
        specs = [spec for spec in subject.op.inputs if arguments[spec.name] is not None]
        names = {
            s.name
            for s in specs
            if s.batched == first.batched and (s.batched or s.dims[:1] == first.dims[:1])
        }
        # Repeated offsets or indices would no longer be what reference.py built.
        indices = {name for name in names & subject.built if name not in subject.differentiable}
        if indices or not all(arguments[name].dim() for name in names):
            pytest.skip("the op has no batch dimension to repeat")
        wrt = names & set(subject.differentiable)
        grads = random_grads(subject, arguments)
        try:
            plain = on_cpu(arguments, torch.float64)
            once, twice = (subject.reference(**repeated(plain, names, times)) for times in (1, 2))
            torch.testing.assert_close(
                list(twice), [torch.cat([y, y]) for y in once], equal_nan=True
            )
        except (AssertionError, RuntimeError, IndexError, ValueError):
            pytest.skip("the op has no batch dimension to repeat")

        small = check_call(subject, arguments, dtype, grads, wrt=wrt)
        times = huge.elements // max(x.numel() for x in small.values()) + 2
        large = repeated(arguments, names, times), repeated(grads, grads, times)
        for name, x in results(subject, subject.function, *large, wrt).items():
            noise = 0.01 * largest(small[name])
            for part in (x[: len(small[name])], x[-len(small[name]) :]):
                torch.testing.assert_close(part, small[name], rtol=0, atol=noise, equal_nan=True)
