"""Convert NumPy and other values to built-in types, and to JSON-compatible values."""

import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import gmpy2
import numpy as np

MAX_JSON_INTEGER_BITS = 14_000  # Python refuses to parse or format more than 4,300 digits


def _encode_special_number(number: int | float) -> str | None:
    return gmpy2.digits(number) if isinstance(number, int) else None


def to_builtin_types(value: Any) -> Any:
    """Convert NumPy scalars and arrays, tuples, ranges and paths to numbers, lists and `str`."""
    if isinstance(value, np.floating):
        return float(str(value))  # a cast would lengthen float32's 0.1
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and not value.ndim):
        return value.item()
    if isinstance(value, np.ndarray | list | tuple | range):
        return [to_builtin_types(item) for item in value]
    if isinstance(value, dict):
        return {key: to_builtin_types(item) for key, item in value.items()}
    return str(value) if isinstance(value, Path) else value


def to_json_value(
    value: Any, encode_special: Callable[[int | float], Any] = _encode_special_number
) -> Any:
    """Convert to JSON types: bytes become hex, and other objects their repr.

    `encode_special` converts non-finite floats and integers over `MAX_JSON_INTEGER_BITS`. By
    default they become null and a string of decimal digits.
    """
    value = to_builtin_types(value)
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item, encode_special) for key, item in value.items()}
    if isinstance(value, list):
        return [to_json_value(item, encode_special) for item in value]
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else encode_special(value)
    if isinstance(value, bytes):
        return value.hex()
    if value is None or isinstance(value, bool | str):
        return value
    if not hasattr(value, "__index__"):
        return repr(value)
    integer = int(value)
    return integer if integer.bit_length() <= MAX_JSON_INTEGER_BITS else encode_special(integer)
