"""Where a NaN in an input must go."""

import torch

from .calls import on_cpu, results
from .compare import check
from .tolerance import Expected

# In place of the NaN: far and near, and on both sides of any threshold near 0.
STAND_INS = (None, -100.0, -1.5, 0.25, 1.5, 100.0)


def check_nan(subject, name, dtype, device):
    """Puts a NaN in the middle of one input. Returns whether that made a call to check."""
    __tracebackhide__ = True

    def with_middle(value):
        def edit(key, x):
            if key == name and value is not None and x.numel():
                x.view(-1)[x.numel() // 2] = value
            return x

        return subject.arguments(subject.first_case, dtype, device, edit)

    def values(function, arguments):
        return results(subject, function, arguments, {}, wrt=[])

    def reference_on(arguments):
        """None if the reference refuses these values, as it may in an index."""
        try:
            return values(subject.reference, on_cpu(arguments, torch.float64))
        except (RuntimeError, IndexError, ValueError, AssertionError):
            return None

    usual, *others = filter(None, (reference_on(with_middle(value)) for value in STAND_INS))
    arguments = with_middle(torch.nan)
    if arguments[name] is None or not arguments[name].isnan().any() or not reference_on(arguments):
        return False
    actual = values(subject.function, arguments)

    def run(convert):
        """A reference that pads or masks makes NaN * 0, where a kernel may skip the term. So an
        output that no finite value of this element changes may also keep its usual value."""
        found = values(subject.reference, convert(arguments))
        for key, y in found.items():
            same = [torch.isclose(other[key], usual[key], rtol=1e-13, atol=0) for other in others]
            unreached = torch.stack([~actual[key].isnan().cpu(), *same]).all(0).to(y.device)
            found[key] = torch.where(y.isnan() & unreached, usual[key].to(y), y)
        return found

    expected, context = Expected(subject, run, dtype), f"with a NaN in {name}"
    check(subject, lambda: values(subject.function, arguments), expected, arguments, context)
    return True
