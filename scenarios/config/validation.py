"""Check values against types, with errors that name the key and what would be right."""

import re
import reprlib
from collections.abc import Collection, Iterable
from typing import Any

import msgspec
import numpy as np
from msgspec import inspect as types

from actors.errors import BadInput, find_closest_match, format_suggestion
from scenarios.config.schema import ScenarioSpec
from scenarios.values.json_conversion import to_builtin_types

_TOP_LEVEL_HINT = "It belongs at the top of the file, above every [table]."


def validate_value(value: Any, annotation: Any, key: str) -> Any:
    """`value` as an instance of `annotation`. `key` is its dotted name in the scenario."""
    if not _is_checked(annotation):
        return to_builtin_types(value) if isinstance(value, np.generic) else value
    try:
        return msgspec.convert(value := _convert_to_builtins(value, annotation), annotation)
    except (msgspec.ValidationError, UnicodeError):
        raise _create_error(value, annotation, key) from None


def _is_checked(annotation: Any) -> bool:
    """A scenario file cannot express other types, so their values are passed as they come."""
    try:
        info = _unwrap_type(types.type_info(annotation))
    except TypeError:
        return False
    return not isinstance(info, types.AnyType | types.CustomType)


def _convert_to_builtins(value: Any, annotation: Any) -> Any:
    """`to_builtin_types`, except within a table's keys of any type, such as a user's inputs."""
    info = _unwrap_type(types.type_info(annotation))
    if isinstance(info, types.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in msgspec.structs.fields(info.cls)}
        return {
            key: _convert_to_builtins(item, fields.get(key, Any)) for key, item in value.items()
        }
    is_open = isinstance(getattr(info, "value_type", info), types.AnyType)
    return value if is_open else to_builtin_types(value)


def check_known_keys(given: Iterable[str], known: Iterable[str], table: str) -> None:
    known = dict.fromkeys(known)
    for key in given:
        if key not in known:
            raise BadInput(
                f"unknown key {_join_key(table, key)}. {format_suggestion(str(key), known)}"
            )


def check_key_placement(given: Iterable[str], known: Collection[str], table: str) -> None:
    """Name the right table for a key of a scenario that is in the wrong one."""
    for key in given:
        if key not in known and (tables := _find_key_tables(key)) and table not in tables:
            keys = (repr(f"{name}.{key}") for name in tables if name)
            fix = f"Did you mean {' or '.join(keys)}?" if all(tables) else _TOP_LEVEL_HINT
            raise BadInput(f"unknown key {_join_key(table, key)}. {fix}")


def _find_key_tables(key: str) -> list[str]:
    """The tables that have this key. The top of the file is ""."""
    tables = {"": types.type_info(ScenarioSpec)}
    tables |= {field.name: _unwrap_type(field.type) for field in getattr(tables[""], "fields", ())}
    return [
        name
        for name, info in tables.items()
        if isinstance(info, types.StructType) and key in info.cls.__struct_fields__
    ]


def _create_error(value: Any, annotation: Any, key: str) -> BadInput:
    """Descend into tables and lists of tables, to the key that is wrong."""
    info = _unwrap_type(types.type_info(annotation))
    if isinstance(info, types.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field for field in msgspec.structs.fields(info.cls)}
        check_key_placement(value, fields, key)
        check_known_keys(value, fields, key)
        for name, field in fields.items():
            if name in value:
                validate_value(value[name], field.type, _join_key(key, name))
            elif field.required:
                return create_missing_key_error(_join_key(key, name), field.type)
    if isinstance(info, types.ListType) and isinstance(value, list):
        _check_tables(info.item_type, {f"{key}[{i}]": item for i, item in enumerate(value)})
    if isinstance(info, types.DictType) and isinstance(value, dict):
        _check_tables(info.value_type, {f"{key}.{name}": item for name, item in value.items()})
    fix = f"Give {describe_annotation(annotation)}."
    fix += _suggest_spelling(value, info) + _suggest_digits(value, info)
    if isinstance(value, dict) and isinstance(info, types.ListType):
        fix += f" A table in a list is headed [[{key}]]." if _is_table(info.item_type) else ""
    return BadInput(f"{key} = {_format_value(value)} is not allowed. {fix}")


def _format_value(value: Any) -> str:
    try:
        return reprlib.repr(value)
    except ValueError:  # Python will not write out thousands of digits
        return "…"


def _suggest_spelling(value: Any, info: types.Type) -> str:
    options = map(_unwrap_type, info.types if isinstance(info, types.UnionType) else [info])
    words = [
        str(w) for option in options if isinstance(option, types.LiteralType) for w in option.values
    ]
    return (
        f" {format_suggestion(value, words)}"
        if isinstance(value, str) and find_closest_match(value, words)
        else ""
    )


def _suggest_digits(value: Any, info: types.Type) -> str:
    """For an integer written as 1e6 or as 1,000,000."""
    if not isinstance(info, types.IntType):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return f" Write it in digits alone: {value:.0f}."
    if isinstance(value, str) and re.fullmatch(r"\d{1,3}(,\d{3}){1,6}", value):
        return f" Write it in digits alone: {value.replace(',', '')}."
    return ""


def _is_table(info: types.Type) -> bool:
    return isinstance(_unwrap_type(info), types.StructType)


def _check_tables(info: types.Type, items: dict[str, Any]) -> None:
    if isinstance(table := _unwrap_type(info), types.StructType):
        for key, item in items.items():
            validate_value(item, table.cls, key)


def create_missing_key_error(key: str, annotation: Any) -> BadInput:
    return BadInput(f"{key} is missing. Give {describe_annotation(annotation)}.")


def describe_annotation(annotation: Any) -> str:
    return _describe_type(types.type_info(annotation)) if _is_checked(annotation) else "a value"


def _unwrap_type(info: types.Type) -> types.Type:
    """Without descriptions, and without None, which TOML cannot express."""
    if isinstance(info, types.Metadata):
        return _unwrap_type(info.type)
    if isinstance(info, types.UnionType):
        options = tuple(option for option in info.types if not isinstance(option, types.NoneType))
        return _unwrap_type(options[0]) if len(options) == 1 else types.UnionType(options)
    return info


def _get_custom_description(info: types.Type) -> str | None:
    """Return the description in `Meta(extra={"give": ...})`, if the type has one."""
    if isinstance(info, types.Metadata):
        return (info.extra or {}).get("give") or _get_custom_description(info.type)
    options = info.types if isinstance(info, types.UnionType) else ()
    return next(filter(None, map(_get_custom_description, options)), None)


def _describe_type(info: types.Type) -> str:
    if isinstance(_unwrap_type(info), types.UnionType | types.CollectionType) and (
        description := _get_custom_description(info)
    ):
        return description
    match info := _unwrap_type(info):
        case types.IntType() | types.FloatType():
            kind = "a number" if isinstance(info, types.FloatType) else "an integer"
            kind = "an even integer" if info.multiple_of == 2 else kind
            if info.ge is not None and info.le is not None:
                return f"{kind} from {info.ge:,} to {info.le:,}"
            if info.ge is not None:
                return f"{kind} of at least {info.ge}"
            return kind if info.gt is None else f"{kind} above {info.gt}"
        case types.LiteralType():
            return " or ".join(msgspec.json.encode(value).decode() for value in info.values)
        case types.UnionType():
            return " or ".join(dict.fromkeys(map(_describe_type, info.types)))
        case types.CollectionType():
            kind = "a non-empty list" if info.min_length else "a list"
            return f"{kind} in brackets, each item {_describe_type(info.item_type)}"
        case types.TupleType():
            return f"a list of {len(info.item_types)} values"
        case types.StructType() | types.DictType():
            return "a table"
        case types.BoolType():
            return "true or false"
        case types.StrType():
            return "text in quotes"
    return "a value"


def _join_key(table: str, key: str) -> str:
    return f"{table}.{key}" if table else key
