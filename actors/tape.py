"""Random tapes: where every coin of every party comes from."""

import builtins
import hashlib
import math
import operator
import os
from collections.abc import Callable
from contextvars import ContextVar
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes
from numpy.typing import NDArray

from actors.errors import Misuse

T = TypeVar("T")
ShapeLike = int | tuple[int, ...]
_ZEROS = memoryview(bytes(1 << 18))
# A tape that cannot be replayed reads such short draws from the OS, which saves an AES key setup.
_MAX_DIRECT_BYTES = 64
_COUNTER_MODE = modes.CTR(bytes(16))
# The audit sets this. It maps (tape, value, modulus) to the value that a draw returns.
draw_interceptor: ContextVar[Callable[["Tape", Any, int | None], Any] | None] = ContextVar(
    "draw_interceptor", default=None
)


def derive_key(key: bytes, *context: object) -> bytes:
    """An independent 128-bit key for each context, by keyed BLAKE2b."""
    return hashlib.blake2b(repr(context).encode(), key=key, digest_size=16).digest()


class Tape:
    """An AES-CTR stream of coins, keyed by the operating system unless a key is given."""

    def __init__(self, key: bytes | None = None) -> None:
        self._key = key
        self.is_replayable = key is not None
        self._fork_count = 0
        self._cipher: CipherContext | None = None
        self.on_draw: Callable[[Any, int | None], None] | None = None

    @classmethod
    def seeded(cls, seed: int, *context: object) -> Self:
        """A tape that anyone who knows the seed can replay."""
        return cls(derive_key(b"mpclab seed", operator.index(seed), *context))

    def fork_child(self) -> "Tape":
        """A new tape, independent of this one and of every other fork."""
        if not self.is_replayable:
            return type(self)()
        self._fork_count += 1
        return type(self)(derive_key(self._get_key(), "fork", self._fork_count))

    def _get_key(self) -> builtins.bytes:
        """Most tapes draw nothing, so a key from the operating system is read at its first use."""
        if self._key is None:
            self._key = os.urandom(16)
        return self._key

    @cached_property
    def stream_id(self) -> builtins.bytes:
        """Equal for tapes with the same key, which it does not reveal."""
        return derive_key(self._get_key(), "stream id")

    def below(self, bound: int) -> int:
        """A uniform integer in 0..bound-1."""
        if not hasattr(bound, "__index__") or bound < 1:
            raise Misuse(f"tape.below needs an integer of at least 1, not {bound!r}")
        bound = operator.index(bound)
        return self._finish_draw(self.generate_below(bound), bound)

    def bits(self, count: int) -> int:
        """A uniform integer of `count` bits."""
        return self.below(1 << count)

    def bytes(self, count: int) -> builtins.bytes:
        """Uniform bytes, as for a key."""
        return self._finish_draw(self.generate_bytes(count), None)

    def words(self, shape: ShapeLike, bits: int = 64) -> NDArray[np.uint64]:
        """An array of uniform integers of `bits` bits, at most 64."""
        if not 0 < bits <= 64:
            raise Misuse(f"tape.words draws 1 to 64 bits, not {bits}; for more use tape.bits")
        return self._finish_draw(self.generate_words(shape, bits), 1 << bits)

    def flips(self, shape: ShapeLike) -> NDArray[np.bool_]:
        """An array of fair coins."""
        return self._finish_draw(self.generate_flips(shape), 2)

    def sample(self, population: int, count: int) -> list[int]:
        """`count` distinct integers below `population`, in uniform order (Fisher and Yates)."""
        moved: dict[int, int] = {}
        chosen = []
        for position in range(count):
            pick = position + self.below(population - position)
            chosen.append(moved.get(pick, pick))
            moved[pick] = moved.get(position, position)
        return chosen

    def _finish_draw(self, value: T, mod: int | None) -> T:
        if intercept := draw_interceptor.get():
            value = intercept(self, value, mod)
        if self.on_draw:
            self.on_draw(value, mod)
        return value

    def _get_stream(self) -> CipherContext:
        if self._cipher is None:
            key = derive_key(self._get_key(), "stream")
            self._cipher = Cipher(algorithms.AES(key), _COUNTER_MODE).encryptor()
        return self._cipher

    def generate_bytes(self, count: int) -> builtins.bytes:
        if count <= _MAX_DIRECT_BYTES and not self.is_replayable:
            return os.urandom(count)
        return self._get_stream().update(bytes(count))

    def generate_below(self, bound: int) -> int:
        bits = (bound - 1).bit_length()
        while True:
            value = int.from_bytes(self.generate_bytes((bits + 7) // 8), "little") >> (-bits % 8)
            if value < bound:
                return value

    def generate_flips(self, shape: ShapeLike) -> NDArray[np.bool_]:
        size = math.prod(shape) if isinstance(shape, tuple) else shape
        octets = np.frombuffer(self.generate_bytes((size + 7) // 8), np.uint8)
        return np.unpackbits(octets, count=size).view(np.bool_).reshape(shape)

    def generate_words(self, shape: ShapeLike, bits: int) -> NDArray[np.uint64]:
        words = np.empty(shape, "<u8")
        raw, stream = words.reshape(-1).view(np.uint8).data, self._get_stream()
        for start in range(0, len(raw), len(_ZEROS)):
            stream.update_into(_ZEROS[: len(raw) - start], raw[start:])
        if bits < 64:
            words >>= 64 - bits
        return words
