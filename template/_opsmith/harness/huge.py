"""Checks past 2^31 elements. They need some 40 GB on the GPU, so they run only with --huge."""

import pytest
import torch

from .calls import tensors_of
from .compare import check_call, on_cpu, random_grads, results


def far_apart(x):
    """The same values, with the last slice over 2^31 elements from the first."""
    stride = 2**31 // (len(x) - 1) + 8
    return x.new_empty(stride * len(x)).as_strided(x.shape, (stride, *x.stride()[1:])).copy_(x)


def repeated(tensors, names, times):
    return {
        n: x.repeat(times, *[1] * (x.dim() - 1)) if n in names else x for n, x in tensors.items()
    }


class HugeChecks:
    def test_a_small_view_with_a_huge_stride(self, subject, huge):
        dtype = subject.op.dtypes[0]
        arguments = subject.arguments(subject.cases[0], dtype, huge)
        for name, x in tensors_of(arguments).items():
            if x.dim() and len(x) > 1:
                changed = {**arguments, name: far_apart(x)}
                check_call(subject, changed, dtype, context=f"when {name} spans 2^31 elements")

    def test_more_than_2_to_the_31_elements(self, subject, huge):
        """Repeats a small batch, if the reference shows that its examples do not interact."""
        dtype = subject.op.dtypes[0]
        arguments = subject.arguments(subject.layout_cases[0], dtype, huge)
        first, *_ = subject.op.inputs
        specs = [spec for spec in subject.op.inputs if arguments[spec.name] is not None]
        names = {
            s.name
            for s in specs
            if s.batched == first.batched and (s.batched or s.dims[:1] == first.dims[:1])
        }
        wrt = names & set(subject.differentiable)
        grads = random_grads(subject, arguments)
        try:
            plain = on_cpu(arguments, torch.float64)
            once, twice = (subject.reference(**repeated(plain, names, times)) for times in (1, 2))
            torch.testing.assert_close(
                list(twice), [torch.cat([y, y]) for y in once], equal_nan=True
            )
        except (AssertionError, RuntimeError):
            pytest.skip("the op has no batch dimension to repeat")

        small = check_call(subject, arguments, dtype, grads, wrt=wrt)
        times = 2**31 // max(x.numel() for x in small.values()) + 2
        large = repeated(arguments, names, times), repeated(grads, grads, times)
        for name, x in results(subject, subject.function, *large, wrt).items():
            noise = 0.01 * small[name].double().nan_to_num(0, 0, 0).abs().max().item()
            for part in (x[: len(small[name])], x[-len(small[name]) :]):
                torch.testing.assert_close(part, small[name], rtol=0, atol=noise, equal_nan=True)
