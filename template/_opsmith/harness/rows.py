"""What is checked only of an op that reduces over rows."""

import pytest
import torch

from .compare import check_call

OFFSET = 4096


class RowChecks:
    def test_a_large_offset(self, subject, device):
        """Maths such as x - logsumexp(x) loses digits there that a softmax keeps."""
        if torch.float32 not in subject.op.dtypes:
            pytest.skip(f"the op has no kernel for {torch.float32}")
        first = next((spec.name for spec in subject.op.inputs if spec.is_floating), None)

        def edit(name, x):
            # Whole numbers are exact, so the rounding of inputs excuses nothing.
            return (2 * x).round() + OFFSET if name == first else x

        arguments = subject.arguments(subject.first_case, torch.float32, device, edit)
        check_call(subject, arguments, torch.float32, context=f"with {first} near {OFFSET}")
