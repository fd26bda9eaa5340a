"""Every check that an op gets."""

from .huge import HugeChecks
from .integration import IntegrationChecks
from .kernels import KernelChecks


# Pytest runs the last base first, so the first failure is the plainest.
class Suite(HugeChecks, IntegrationChecks, KernelChecks):
    package: str
    name: str
