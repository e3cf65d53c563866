"""Hash Python values, independently of the process, object identity and install paths."""

import copyreg
import dataclasses
import dis
import functools
import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from decimal import Decimal
from types import CodeType, FunctionType, ModuleType
from typing import Any

import msgspec
import numpy as np

from actors.source_location import is_user_file

Definition = FunctionType | type | ModuleType


def hash_value(value: Any, *, include_code: bool = False) -> str:
    """Return the SHA-256 of `value` in hex. Tuples hash as lists, and mappings are unordered.

    Functions, classes and modules hash by name. With `include_code`, the user's own also hash by
    their bytecode and the globals they load, so the result depends on the Python version.
    Raises `TypeError`, naming only the type, for an object that does not support pickling.
    """
    return _Hasher(include_code).compute_digest(value).hex()


def is_user_defined(definition: Any) -> bool:
    """Whether a function, class or module is outside mpclab and the installed libraries."""
    if isinstance(definition, functools.partial):
        return is_user_defined(definition.func)
    if isinstance(definition, FunctionType):
        return is_user_file(file := definition.__code__.co_filename) and not file.startswith(
            "<frozen"
        )
    is_module = isinstance(definition, ModuleType)
    module = definition if is_module else sys.modules.get(definition.__module__)
    if module is None or module.__name__ == "__main__":
        return True
    return bool(source := getattr(module, "__file__", None)) and is_user_file(str(source))


class _Hasher:
    def __init__(self, include_code: bool) -> None:
        self._include_code = include_code
        self._ancestors: dict[int, int] = {}  # object id -> depth, to encode reference cycles
        self._visited_definitions: set[Definition] = set()

    def compute_digest(self, value: Any) -> bytes:
        return hashlib.sha256(self._encode_value(value)).digest()

    def _encode_value(self, value: Any) -> bytes:
        """Return a prefix-free encoding of `value`."""
        if isinstance(value, np.generic) and value.dtype.kind in "biuU":
            value = value.item()
        if type(value) is int:
            return b"i%x;" % value
        if value is None or type(value) in (bool, float, complex, str, Decimal):
            return b"s%a;" % (value,)
        if isinstance(value, bytes | bytearray):
            return b"b" + hashlib.sha256(value).digest()
        if id(value) in self._ancestors:
            return b"r%x;" % self._ancestors[id(value)]
        self._ancestors[id(value)] = len(self._ancestors)
        try:
            if isinstance(value, list | tuple):
                return b"[" + b"".join(map(self._encode_value, value)) + b"]"
            return b"o" + self.compute_digest(self._decompose_value(value))
        finally:
            del self._ancestors[id(value)]

    def _decompose_value(self, value: Any) -> tuple[Any, ...]:
        """Return a type tag followed by the components that determine `value`."""
        if isinstance(value, Definition):
            return self._decompose_definition(value)
        if isinstance(value, Mapping):
            items = [(self._encode_value(key), item) for key, item in value.items()]
            return "mapping", sorted(items, key=lambda pair: pair[0])
        if isinstance(value, set | frozenset):
            return "set", sorted(map(self._encode_value, value))
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject:
                return "array", value.shape, value.tolist()
            return "array", value.shape, str(value.dtype), value.tobytes()
        if dataclasses.is_dataclass(value) or isinstance(value, msgspec.Struct):
            return "record", type(value), get_non_default_fields(value)
        if (pandas := sys.modules.get("pandas")) and isinstance(value, pandas.DataFrame):
            return "frame", [(name, column.to_numpy()) for name, column in value.items()]
        if isinstance(value, CodeType):
            return "code", value.co_code, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, msgspec.Meta):
            return "constraints", repr(value)
        if isinstance(value, property):
            return "property", value.fget, value.fset
        if inspect.ismethod(value):
            return "method", value.__func__, value.__self__
        if hasattr(type(value), "__get__"):  # classmethod, cached_property, lru_cache and others
            wrapped = getattr(value, "__wrapped__", None) or getattr(value, "func", None)
            return "descriptor", wrapped or getattr(value, "__name__", None)
        return "object", _reduce_object(value)

    def _decompose_definition(self, definition: Definition) -> tuple[Any, ...]:
        name = getattr(definition, "__qualname__", definition.__name__)
        is_first_visit = definition not in self._visited_definitions
        self._visited_definitions.add(definition)
        if self._include_code and is_first_visit and is_user_defined(definition):
            return "definition", name, _get_contents(definition)
        return "definition", name


def get_non_default_fields(record: Any) -> dict[str, Any]:
    """Omit defaults, so that a field added in a later release leaves existing hashes unchanged."""
    is_struct = isinstance(record, msgspec.Struct)
    fields: Any = msgspec.structs.fields(record) if is_struct else dataclasses.fields(record)
    non_default = {}
    for field in fields:
        value = getattr(record, field.name, field.default)
        is_comparable = type(value) is type(field.default) and isinstance(value, int | str)
        if not (value is field.default or (is_comparable and value == field.default)):
            non_default[field.name] = value
    return non_default


def _reduce_object(value: Any) -> Any:
    """Return the components that the pickle protocol would rebuild `value` from."""
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:
        raise TypeError(f"an object of type {type(value).__name__} cannot be pickled") from None
    if isinstance(reduced, str):
        return reduced
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _get_contents(definition: Definition) -> Any:
    if not isinstance(definition, FunctionType):
        members = {
            name: member
            for name, member in vars(definition).items()
            if not name.startswith(("__", "_abc")) or inspect.isfunction(member)
        }
        return members, getattr(definition, "__bases__", ())
    code = definition.__code__
    loaded = {name: definition.__globals__.get(name) for name in _find_global_names(code)}
    enclosed = [cell.cell_contents for cell in definition.__closure__ or ()]
    return code, definition.__defaults__, definition.__kwdefaults__, enclosed, loaded


def _find_global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _find_global_names(constant)
