"""One party's shares of an array of secrets. Linear operators need no message."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actors import Misuse
from protocols.crypto.bits import BoolArray, WordArray


@dataclass(frozen=True, eq=False)
class _BaseShare:
    own: NDArray[Any] = field(repr=False)
    leader: bool  # exactly one party is, and it alone adds public constants

    __array_ufunc__ = None  # so that `array + share` comes here

    @property
    def shape(self) -> tuple[int, ...]:
        return self.own.shape

    def __len__(self) -> int:
        return len(self.own)

    def __getitem__(self, index: Any) -> Self:
        return self.map(lambda own: own[index])

    def map(self, linear: Callable[[NDArray[Any]], NDArray[Any]]) -> Self:
        """Return shares of `linear(secret)`, where `linear` only moves, copies or adds entries."""
        return replace(self, own=np.asarray(linear(self.own)))

    def _reject_comparison(self, *_: object) -> NoReturn:
        raise Misuse(
            "a share says nothing about its secret, so `if`, `==` and `<` cannot use it. "
            "Open the value first, or compare it inside a circuit"
        )

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __int__ = _reject_comparison


@dataclass(frozen=True, eq=False)
class Share(_BaseShare):
    """Additive shares mod 2^bits. The bits of a word above those are meaningless."""

    own: WordArray = field(repr=False)
    bits: int

    def __post_init__(self) -> None:
        if not 0 < self.bits <= 64:
            raise Misuse(f"shares live in rings of 1 to 64 bits, not {self.bits}")

    @staticmethod
    def concatenate(parts: Sequence["Share"], axis: int = 0) -> "Share":
        return parts[0].map(
            lambda _: np.concatenate([parts[0].coerce_words(part) for part in parts], axis)
        )

    def __wire__(self) -> tuple[WordArray, int]:
        return self.own, 1 << self.bits

    def share_constant(self, public: ArrayLike) -> "Share":
        """Return shares of a public value, in the same ring."""
        return replace(self, own=self.coerce_words(public))

    def narrow_ring(self, bits: int) -> "Share":
        """Return shares of the same secret in a smaller ring."""
        if bits > self.bits:
            raise Misuse(f"shares mod 2^{self.bits} cannot be widened to {bits} bits locally")
        return replace(self, bits=bits)

    def sum(self, axis: int = 0) -> "Share":
        return self.map(lambda own: own.sum(axis))

    def __add__(self, other: "Share | ArrayLike") -> "Share":
        return self.map(lambda own: np.add(own, self.coerce_words(other)))

    def __sub__(self, other: "Share | ArrayLike") -> "Share":
        return self.map(lambda own: np.subtract(own, self.coerce_words(other)))

    def __rsub__(self, public: ArrayLike) -> "Share":
        return -self + public

    def __neg__(self) -> "Share":
        # np.negative misreads some strided arrays in numpy 2.4.
        return self.map(lambda own: np.subtract(np.uint64(0), own))

    def __mul__(self, public: ArrayLike) -> "Share":
        if isinstance(public, _BaseShare):
            raise Misuse("multiplying two shared values takes a protocol, not `*`")
        return self.map(lambda own: np.multiply(own, to_ring_words(public)))

    __radd__ = __add__
    __rmul__ = __mul__

    def coerce_words(self, other: "Share | ArrayLike") -> WordArray:
        """Return this party's words of `other`. Raises `Misuse` for a share in another ring."""
        if not isinstance(other, Share):
            return to_ring_words(other) if self.leader else np.zeros_like(to_ring_words(other))
        if other.bits != self.bits:
            raise Misuse(f"these shares are in different rings: 2^{self.bits} and 2^{other.bits}")
        return other.own


@dataclass(frozen=True, eq=False)
class Bits(_BaseShare):
    """XOR shares. If they encode numbers, the first axis is the bit position."""

    own: BoolArray = field(repr=False)

    def __wire__(self) -> tuple[BoolArray, int]:
        return self.own, 2

    def __xor__(self, other: "Bits | ArrayLike") -> "Bits":
        flags = other.own if isinstance(other, Bits) else np.asarray(other, np.bool_) & self.leader
        return self.map(lambda own: own ^ flags)

    def __invert__(self) -> "Bits":
        return self ^ True


def to_ring_words(values: ArrayLike) -> WordArray:
    """Return integer `values` of any sign and size, modulo 2^64."""
    array = values if isinstance(values, np.ndarray) else np.array(values, object)
    if array.dtype == object and all(hasattr(value, "__index__") for value in array.flat):
        return np.array([int(value) % 2**64 for value in array.flat], np.uint64).reshape(
            array.shape
        )
    if array.dtype.kind not in "uib":
        raise Misuse("shares hold integers. Scale fractions to integers first")
    return array.astype(np.uint64, copy=False)
