"""How far a result may be from the reference's. Every allowance is measured on the reference."""

import contextlib
import functools
import itertools

import torch

from .calls import largest, on_cpu, tensors_of
from .rounding import distance, other_roundings, random_signs

SAMPLES = 16  # of the reference's error in 16 bits, since a few elements may be lucky in one


def without_jumps(error, exact, dtype):
    """Marks the errors that are plain rounding. One step must not loosen a whole tensor's check."""
    counted = error[(exact != 0) | (error > 0)]
    median = counted.median().item() if counted.numel() else 0.0
    return error <= max(100 * median, torch.finfo(dtype).eps ** 0.5 * largest(exact))


class Remembered:
    """A generator that can be read again from its start, and runs only as far as it is read."""

    def __init__(self, generator):
        self.rest = generator

    def __iter__(self):
        self.rest, copy = itertools.tee(self.rest)
        return copy


class Expected:
    """The reference's results for one call.

    `run(convert)` computes them, where `convert` takes a dict of the call's tensors to the device
    and precision to use. `uncancelled()` gives results like them, in which terms do not cancel.
    """

    def __init__(self, subject, run, dtype, exact=None, uncancelled=None):
        self.subject, self.run, self.dtype = subject, run, dtype
        self.exact = exact or run(lambda values: on_cpu(values, torch.float64))
        # ATen's own kernels then set the standard, and they round more often.
        self._follows_aten = subject.op.aten and dtype != torch.float64
        self._uncancelled = uncancelled and functools.cache(uncancelled)
        self._own_errors = Remembered(self._sample_own_errors())
        self._roundings = Remembered(other_roundings(subject, run, on_cpu))

    @functools.cached_property
    def _rough(self):
        if self._follows_aten:
            return self.run(lambda values: values)
        return self.run(lambda values: on_cpu(values, torch.float32))

    def _sample_own_errors(self):
        """Yields the reference's errors in the call's own dtype: on its inputs, then near them."""

        def moved(values, seed):
            generator = torch.Generator().manual_seed(seed)
            values, eps = on_cpu(values), torch.finfo(self.dtype).eps
            return values | {
                name: torch.where(x == x.round(), x, x + eps * x * random_signs(x, generator))
                for name, x in tensors_of(values).items()
                if seed and x.dtype == self.dtype and name not in self.subject.built
            }

        for seed in range(SAMPLES):
            errors = None
            # Not every reference runs in 16 bits.
            with contextlib.suppress(Exception):
                own = self.run(lambda values, seed=seed: moved(values, seed))
                exact = self.run(
                    lambda values, seed=seed: on_cpu(moved(values, seed), torch.float64)
                )
                errors = {name: distance(own[name], x) for name, x in exact.items()}
            if errors is not None:
                yield errors
            elif seed == 0:
                return

    def _allowances(self, name, actual, error, terms):
        """Yields ever wider allowances, and so ever more runs of the reference."""
        exact = self.exact[name].double()
        allowed = torch.zeros_like(exact)
        narrowed = 2**-24 if self.dtype == torch.float64 else 1  # from float32's errors
        if actual.is_floating_point():
            stored = torch.finfo(actual.dtype)
            last_place = stored.eps * (exact.abs().nan_to_num(0, 0) + stored.tiny)
            # A running sum may round once for each of its terms.
            summing = narrowed * 2**-24 * max(32, terms)
            yield last_place + summing * largest(exact)

            # The error of float32 shows how the op magnifies rounding on these inputs.
            rough = distance(self._rough[name], exact)
            plain = without_jumps(rough, exact, self.dtype if self._follows_aten else torch.float32)
            allowed = last_place + 8 * narrowed * rough.clamp(min=largest(rough[plain]))
            scale = largest(self._uncancelled()[name]) if self._uncancelled else 0
            allowed += summing * max(scale, largest(exact))
        yield allowed

        jumps = torch.zeros_like(exact)
        for found in self._roundings:
            moved = distance(found[name], exact)
            if self.dtype == torch.float64:  # far too coarse a nudge for anything but a step
                moved *= ~without_jumps(moved, exact, torch.float32)
            jumps = jumps.maximum(2 * moved)
            yield allowed + jumps
        if self.dtype.itemsize == 2:
            yield from self._as_accurate(name, actual, error, allowed + jumps)

    def _as_accurate(self, name, actual, error, allowed):
        """Twice the reference's own error in 16 bits, if the result is as good on the whole."""
        exact, worst, norm, steps = self.exact[name].double(), 0.0, 0.0, None
        for errors in self._own_errors:
            own = errors[name]
            plain = without_jumps(own, exact, self.dtype)
            if not actual.is_floating_point():
                yield allowed + own
                return
            steps = 2 * own * ~plain if steps is None else steps
            worst, norm = max(worst, largest(own[plain])), max(norm, own[plain].norm().item())
            # A bias of 1% is within twice the worst error, but it shows in the norm.
            if (error - allowed - steps).nan_to_num(0).clamp(min=0).norm() <= norm:
                yield allowed + steps + 2 * worst

    def compare(self, name, actual, terms):
        """Marks the wrong elements of a result, and gives the error that each was allowed.

        `terms` is how many values an element may sum.
        """
        got, exact = actual.cpu().double(), self.exact[name].double()
        # The unchosen side of a where() gives PyTorch a NaN gradient, but not the op.
        nan_is_free = all(spec.name != name for spec in self.subject.op.returns)
        right = (got == exact) | (exact.isnan() & (got.isnan() | nan_is_free))
        if actual.is_floating_point():
            right |= got == exact.to(actual.dtype)  # overflow
        error = torch.where(right, 0, got - exact).abs()
        for allowed in self._allowances(name, actual, error, terms):
            wrong = ~(error <= allowed)
            if not wrong.any():
                break
        return wrong, allowed
