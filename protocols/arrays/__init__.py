"""Secure NumPy arrays on any sharing scheme. docs/arrays.md is the manual."""

from protocols.arrays import operations
from protocols.arrays.fixed_point import rescale, to_secret
from protocols.arrays.inputs import Input
from protocols.arrays.operations.comparison import assume_bounds
from protocols.arrays.operations.division import divide_or
from protocols.arrays.operations.nonlinear import sigmoid
from protocols.arrays.operations.ordering import shuffle
from protocols.arrays.operations.reductions import find_marked_rows, mark_minimum
from protocols.arrays.programs import program
from protocols.arrays.secret_array import SecretArray
from protocols.arrays.session import Session
from protocols.arrays.tracing import step

__all__ = [
    "Input",
    "SecretArray",
    "Session",
    "assume_bounds",
    "divide_or",
    "find_marked_rows",
    "mark_minimum",
    "operations",
    "program",
    "rescale",
    "shuffle",
    "sigmoid",
    "step",
    "to_secret",
]
