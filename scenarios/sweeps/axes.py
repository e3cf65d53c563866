"""The keys that a sweep varies, and their values."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from actors import BadInput
from scenarios.config.scenario import parse_setting
from scenarios.values.json_conversion import to_builtin_types

MAX_CELLS = 10_000
_SYNTAX_HINT = "must have the form KEY=V1,V2, as in --over k=2,4,8"


def parse_axes(texts: Iterable[str]) -> dict[str, list[Any]]:
    axes: dict[str, list[Any]] = {}
    for key, values in map(parse_axis, texts):
        if key in axes:
            raise BadInput(f"--over names {key} twice. Give all its values at once.")
        axes[key] = values
    return axes


def parse_axis(text: str) -> tuple[str, list[Any]]:
    """Split KEY=V1,V2… at the commas that are outside brackets and quotes."""
    key, equals, values_text = (part.strip() for part in text.partition("="))
    if not equals or not all(key.split(".")):
        raise BadInput(f"--over {text!r} {_SYNTAX_HINT}.")
    values = []
    pending: list[str] = []
    for piece in values_text.split(","):
        if not pending and not piece.strip():
            raise BadInput(f"--over {text!r} has an empty value. It {_SYNTAX_HINT}.")
        pending.append(piece)
        try:
            values.append(parse_setting(f"value={','.join(pending)}")[1])
        except BadInput:
            continue  # the comma was inside the value
        pending = []
    if pending:
        raise BadInput(f"--over {key}: a value is not TOML. Check its brackets and quotes.")
    return key, values


def strip_params_prefix(key: str) -> str:
    """`params.k` and `k` are one key."""
    return key.removeprefix("params.")


def validate_axes(
    over: Mapping[str, Iterable[Any]], settings: Iterable[str]
) -> dict[str, list[Any]]:
    if not isinstance(over, Mapping):
        raise BadInput('over maps each key to its values, as in over={"k": [2, 4]}.')
    axes, used_keys = {}, set(map(strip_params_prefix, settings))
    for key, values in over.items():
        if strip_params_prefix(key) in used_keys:
            raise BadInput(f"{key} is both swept and set. Keep one of them.")
        used_keys.add(strip_params_prefix(key))
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise BadInput(f"the values of {key} must be a list, as in [{values!r}].")
        axes[key] = [to_builtin_types(value) for value in islice(values, MAX_CELLS + 1)]
        if not axes[key]:
            raise BadInput(f"{key} has no values to sweep over. Give at least one.")
        if len(set(map(repr, axes[key]))) < len(axes[key]):
            raise BadInput(f"{key} has the same value twice. To run a cell again, use repeat.")
    return axes
