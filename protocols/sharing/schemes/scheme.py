"""The base class of every sharing scheme."""

from protocols.sharing.schemes.division import DivisionKernels
from protocols.sharing.schemes.ordering import OrderingKernels


class Scheme(OrderingKernels, DivisionKernels):
    """The abstract methods of `RequiredOperations`, with a default for every other kernel.

    A subclass may override any kernel with a faster one that has the same result.
    """
