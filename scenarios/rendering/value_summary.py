"""Abbreviate the inputs, messages and outputs in a view."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from itertools import islice
from typing import Any

import numpy as np

from scenarios.rendering.formatting import truncate_text

MAX_VALUES_SHOWN = 6
MAX_INPUT_VALUES_SHOWN = 32  # of an input or an output, which has a line to itself


def summarize_value(value: Any, max_items: int = MAX_VALUES_SHOWN) -> str:
    """Abbreviate `value`. A long number, array or byte string shows its size and a prefix."""
    if hasattr(value, "__wire__"):
        value = value.__wire__()[0]
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    elif is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value) if field.repr}
    if isinstance(value, bytes):
        return f"{len(value):,} B: {value[:8].hex()}{'…' if len(value) > 8 else ''}"
    if isinstance(value, np.ndarray):
        leading_items = value.reshape(-1)[: max_items + 1]
        shape_text = " × ".join(f"{length:,}" for length in value.shape)
        items_text = summarize_value(
            (leading_items.astype(int) if value.dtype == bool else leading_items).tolist(),
            max_items,
        )
        return (
            items_text
            if value.ndim == 1 and "…]" not in items_text
            else f"{shape_text}: {items_text}"
        )
    if isinstance(value, list | tuple):
        parts = [summarize_value(item, max_items) for item in value[:max_items]]
        return f"[{_join_parts(parts, len(value), 6 * max_items)}]"
    if isinstance(value, Mapping):
        parts = [
            f"{key} = {summarize_value(item, max_items)}"
            for key, item in islice(value.items(), max_items)
        ]
        return f"{{{_join_parts(parts, len(value), 32 * max_items)}}}"
    if hasattr(value, "__index__") and (bits := int(value).bit_length()) > 40:
        return f"{hex(int(value))[:6]}… ({bits} bits)"
    return "none" if value is None else truncate_text(value, 10 * max_items)


def _join_parts(parts: list[str], total_count: int, max_width: int) -> str:
    """Join the leading `parts` that fit in `max_width`, with an ellipsis if any is omitted."""
    while len(parts) > 1 and len("".join(parts)) > max_width:
        parts.pop()
    return ", ".join([*parts, "…"] if total_count > len(parts) else parts)
