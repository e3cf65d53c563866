"""SHA-256 of structured values, under an injective encoding."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from actors.errors import Misuse


def hash_values(domain: str, *values: object) -> bytes:
    """Return 32 bytes that depend on `domain` and on the types, order and content of `values`.

    `domain` names the purpose, so that a hash for one purpose is useless for another. `values` are
    what a message can hold, and integers of any size.
    """
    return hashlib.sha256(b"".join(_encode_value((domain, *values)))).digest()


def _encode_value(value: Any) -> Iterator[bytes]:
    """Yield a type tag, a length and the content, so that no encoding is a prefix of another."""
    match value:
        case None:
            yield b"N"
        case bool() | np.bool_():
            yield b"T" if value else b"F"
        case int() | np.integer():
            yield b"I%x;" % int(value)
        case bytes():
            yield b"B%d:%b" % (len(value), value)
        case str():
            yield b"S"
            yield from _encode_value(value.encode())
        case list() | tuple():
            yield b"%b%d:" % (b"L" if isinstance(value, list) else b"U", len(value))
            for element in value:
                yield from _encode_value(element)
        case np.ndarray():
            yield b"A"
            content = value.tobytes() if value.dtype.kind in "biu" else value.tolist()
            yield from _encode_value((value.dtype.str, value.shape, content))
        case _ if hasattr(value, "__wire__"):
            yield from _encode_value(value.__wire__()[0])
        case _:
            raise Misuse(
                f"cannot hash a {type(value).__name__}. Pass integers, bytes, text, points, or "
                "lists, tuples or arrays of them"
            )
