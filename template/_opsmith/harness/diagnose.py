"""What is wrong with a result, and the causes that an experiment shows. Nothing here is a guess."""

import math
import os
from unittest import mock

import torch

from .calls import Recorder, largest

# An error within this many tolerances may come and go by chance, so a nearby call that passes
# shows nothing.
CLEAR = 4


class Mismatch(AssertionError):
    """`excess` is the worst error over its tolerance. `explained` says that the cause is known."""

    def __init__(self, message, excess=math.inf, explained=False):
        super().__init__(message)
        self.excess, self.explained = excess, explained

    def because(self, cause):
        """The same failure, with a cause in its second line, unless it has one."""
        if self.explained or not cause:
            return self
        first, rest = str(self).split("\n", 1)
        return Mismatch(f"{first}\n{cause}\n{rest}", self.excess, explained=True)

    def only(self, cause):
        """The same for a cause that is shown by a similar call having passed."""
        return self.because(cause) if self.excess > CLEAR else self


def _pattern(got, exact, wrong, allowed):
    """What all the wrong elements have in common."""
    if got[wrong].isnan().all():
        return "all of them are NaN"
    if exact[wrong].isnan().all():
        return "the kernel swallows a NaN"
    if (got[wrong] == 0).all():
        return "all of them are 0"
    if wrong.sum() < 4:
        return None
    factor = (got / exact)[wrong].median().item()
    if ((got - factor * exact).abs() <= allowed * max(1, abs(factor)))[exact.isfinite()].all():
        return f"it is off by a factor of {factor:.{2 + _zeros_in(factor - 1)}g}"
    error = largest(got - exact)
    in_order = got.flatten().sort()[0] - exact.flatten().sort()[0]
    # Among many values, small errors also sort away. A permutation's are as large as the values.
    if error > 0.1 * largest(exact) and (in_order.abs() <= min(largest(allowed), error / 50)).all():
        return "the right values are in the wrong places"
    return None


def _zeros_in(fraction):
    """How many digits of 1 + fraction come before those of the fraction: 3 for 0.001."""
    return max(1, -math.floor(math.log10(abs(fraction)))) if fraction else 1


def describe_errors(got, exact, wrong, allowed):
    """The facts, and the worst error over its tolerance."""
    index = tuple(wrong.nonzero()[0].tolist())
    error = (got - exact).abs()[wrong]
    excess = (error / allowed[wrong]).nan_to_num(math.inf, math.inf)
    facts = [
        f"is wrong in {wrong.sum()} of {wrong.numel()} elements, first at {list(index)}: "
        f"{got[index].item():.9g}, where the reference has {exact[index].item():.9g}"
    ]
    if error.isfinite().all():
        worst = excess.argmax()
        facts.append(f"an error of {error[worst]:.2g} where {allowed[wrong][worst]:.2g} is allowed")
    facts.append(_pattern(got, exact, wrong, allowed))
    return "; ".join(filter(None, facts)), excess.max().item()


class Controls:
    """Looks for a cause among calls that differ from a failing one in a single way.

    `check(arguments, dtype)` raises if the op is wrong on a call.
    """

    def __init__(self, subject, device, check):
        self.subject, self.device, self.check = subject, device, check

    def failure(self, case, dtype, edit=None):
        """How the op fails on a case, or None if it passes."""
        try:
            self.check(self.subject.arguments(case, dtype, self.device, edit), dtype)
        except Exception as error:  # a control may be a call that the op or the reference refuses
            return error
        return None

    def cause(self, case, dtype, failure):
        dtypes = self.subject.op.dtypes
        if failure.explained:
            return None
        if dtype == torch.float64:
            within_float32 = failure.excess < 2**24
            if within_float32 and self._reference_narrows(case):
                return "the reference casts float64 to float32, so it is too coarse for this call"
            if torch.float32 in dtypes and not self.failure(case, torch.float32):
                return "only float64 fails: the same call passes in float32"
        elif dtype != dtypes[-1]:
            # The widest dtype shows the smallest errors, so the other controls use it.
            failure = self.failure(case, dtypes[-1])
            if not failure:
                name = str(dtype).removeprefix("torch.")
                if self._general_kernel_passes(case, dtype):
                    return (
                        "only the planned kernels are wrong: the call passes with OPSMITH_PLANNED=0"
                    )
                return f"{name} fails, but the same call passes in {str(dtypes[-1])[6:]}"
            dtype = dtypes[-1]
        if not isinstance(failure, Mismatch) or failure.excess <= CLEAR:
            return None
        experiments = (self._fast_path, self._scalars, self._sizes)
        return next(filter(None, (experiment(case, dtype) for experiment in experiments)), None)

    def _reference_narrows(self, case):
        arguments = self.subject.arguments(case, torch.float64, "cpu")
        with Recorder() as recorder:
            self.subject.reference(**arguments)
        return any(
            func is torch.ops.aten._to_copy.default
            and (args[0].dtype, result.dtype) == (torch.float64, torch.float32)
            for func, args, result in recorder.calls
        )

    def _general_kernel_passes(self, case, dtype):
        with mock.patch.dict(os.environ, OPSMITH_PLANNED="0"):
            return not self.failure(case, dtype)

    def _fast_path(self, case, dtype):
        if not self.subject.has_fast_path or os.environ["OPSMITH_FAST_PATHS"] != "1":
            return None
        os.environ["OPSMITH_FAST_PATHS"] = "0"
        failure = self.failure(case, dtype)
        os.environ["OPSMITH_FAST_PATHS"] = "1"
        return None if failure else "only the fast path is wrong: the derived kernel passes"

    def _scalars(self, case, dtype):
        defaults = self.subject.scalars_of({})
        given = self.subject.scalars_of(case)
        changed = [name for name in defaults if given[name] != defaults[name]]
        for names in [[name] for name in changed] + [changed] * (len(changed) > 1):
            usual = {name: defaults[name] for name in names}
            if self._may_run(case | usual) and not self.failure(case | usual, dtype):
                values = ", ".join(f"{name}={value}" for name, value in usual.items())
                return f"only at these scalar arguments: the same call passes with {values}"
        return None

    def _may_run(self, case):
        return self.subject.allows(case) and self.subject.affords(case)

    def _shape_matters(self, case, control, dtype):
        """Whether the control passes, and its values still fail in the shapes of `case`.

        Otherwise the control may just have drawn none of the values that the kernel gets wrong.
        """
        drawn = {}

        def remember(name, x):
            drawn[name] = x.flatten().clone()
            return x

        def repeat(name, x):
            values = drawn.get(name, x.flatten())
            return values[torch.arange(x.numel()) % max(len(values), 1)].view(x.shape)

        if not self._may_run(control) or self.failure(control, dtype, remember):
            return False
        return isinstance(self.failure(case, dtype, repeat), Mismatch)

    def _sizes(self, case, dtype):
        subject = self.subject
        if not subject.draws_cases or subject.built:
            return None  # other sizes would bring other values
        scalars = {name: x for name, x in case.items() if name in subject.scalars or x is None}
        small = subject.first_case | scalars
        if subject.shapes(case) != subject.shapes(subject.first_case):
            if self._shape_matters(case, small, dtype):
                sizes = ", ".join(f"{n}={x}" for n, x in small.items() if n not in scalars)
                return f"only at these sizes: the same values pass with {sizes}"
            return None
        sizes = [case[name] for name in subject.size_names if name in case]
        if len(set(sizes)) > 1:
            # An odd side too, or a kernel that forgets its last partial tile might pass.
            sides = sorted({max(3, min(sizes)) | 1, max(sizes)})
            equal = [case | dict.fromkeys(subject.size_names, side) for side in sides]
            if all(self._shape_matters(case, control, dtype) for control in equal):
                shown = " or all ".join(map(str, sides))
                return f"only when sizes differ: the same values pass when they are all {shown}"
        return None
