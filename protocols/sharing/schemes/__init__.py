"""Sharing schemes for secure arrays. To add one, subclass `Scheme`."""

from protocols.sharing.schemes.scheme import Scheme
from protocols.sharing.schemes.shared_array import BOOLEAN, Shared

__all__ = ["BOOLEAN", "Scheme", "Shared"]
