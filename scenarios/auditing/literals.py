"""Find the files of a protocol's roles, and the integer constants in their code."""

import functools
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from actors.protocol import list_roles
from actors.source_location import is_user_file
from scenarios.execution.job import Job

MAX_CONSTANT_LENGTH = 64  # of a list or tuple whose elements are searched


def _list_role_functions(job: Job) -> list[Any]:
    return [*list_roles(job.protocol.roles), *job.scenario.roles.values()]


def find_role_files(job: Job) -> frozenset[str]:
    functions = map(inspect.unwrap, _list_role_functions(job))
    return frozenset(f.__code__.co_filename for f in functions if isinstance(f, FunctionType))


def find_literals(job: Job) -> list[int]:
    """Return the integers in the roles, in the protocol's functions that they use, and in the
    public parameters."""
    role_files, visited = find_role_files(job), set[int]()

    def search_value(value: Any) -> Iterator[int]:
        if type(value) is int:
            yield value
        elif id(value) not in visited:
            visited.add(id(value))
            for child in list_children(value):
                yield from search_value(child)

    def list_children(value: Any) -> list[Any]:
        if isinstance(value, list | tuple | set | frozenset | dict):
            return list(value)[:MAX_CONSTANT_LENGTH]
        if isinstance(value, functools.partial):
            return [value.func, *value.args, *value.keywords.values()]
        if isinstance(value, CodeType):
            return list(value.co_consts)
        if isinstance(value, FunctionType):
            file = value.__code__.co_filename
            if file in role_files or is_user_file(file):
                enclosed = inspect.getclosurevars(value).nonlocals.values()
                loaded = map(value.__globals__.get, _iter_names(value.__code__))
                return [value.__code__, *enclosed, *loaded, *(value.__kwdefaults__ or {}).values()]
        return []

    roots = [*map(inspect.unwrap, _list_role_functions(job)), *job.instance.public.values()]
    return list(dict.fromkeys(number for root in roots for number in search_value(root)))


def _iter_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_names(constant)
