"""Small things that many checks share."""

import contextlib
import re

import pytest
import torch
from torch.autograd.gradcheck import GradcheckError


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
        refusal = re.search(f"{subject.op.name} has no .*", f"{error}\n{error.__cause__}")
        if subject.op.pattern != "custom" or not refusal:
            raise
        pytest.skip(refusal[0])
