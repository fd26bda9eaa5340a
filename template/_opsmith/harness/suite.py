"""Every check that an op gets."""

from .huge import HugeChecks
from .integration import IntegrationChecks
from .kernels import KernelChecks
from .rows import RowChecks
from .variants import VariantChecks


# Pytest runs the last base first, so the first failure is the plainest.
class Suite(HugeChecks, IntegrationChecks, KernelChecks):
    package: str
    name: str


class PlannedSuite(VariantChecks, Suite):
    """For a gather or a scatter."""


class RowSuite(RowChecks, Suite):
    """For a rowwise op."""
