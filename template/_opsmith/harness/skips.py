"""The reasons for a check not to apply that several checks share."""

import contextlib
import re

import pytest
import torch
from torch.autograd.gradcheck import GradcheckError

from .calls import on_cpu


def skip_without_gradients(subject):
    if not subject.differentiable:
        pytest.skip("the op has no gradients")


def case_with(subject, name):
    """The first case in which a tensor is present."""
    for case in subject.cases:
        if subject.shapes(case)[name] is not None:
            return case
    pytest.skip(f"no case has {name}")


@contextlib.contextmanager
def unless_refused(subject):
    """An op with hand-written derivatives may lack one, if it says so."""
    try:
        yield
    except (NotImplementedError, GradcheckError) as error:
        text = f"{error}\n{error.__cause__}"
        refusal = re.search(rf"{subject.op.name} has no .*derivatives\.py.*", text)
        if not refusal:
            raise
        pytest.skip(refusal[0])


@contextlib.contextmanager
def unless_the_reference_fails_too(subject, arguments):
    """gradcheck fails on a step or a kink, and on a gradient that is not meant to be the slope,
    such as a straight-through one. The reference then fails it too."""
    torch.manual_seed(0)  # of gradcheck's directions
    try:
        yield
    except GradcheckError as error:
        if "mismatch" not in str(error) or subject.borrows_gradients:
            raise
        leaves = subject.with_grad(on_cpu(arguments, torch.float64))
        call, inputs = subject.closure(leaves, subject.reference)
        if torch.autograd.gradcheck(call, inputs, fast_mode=True, raise_exception=False):
            raise
        pytest.skip("the reference fails gradcheck too, as it would on a step or a kink")
