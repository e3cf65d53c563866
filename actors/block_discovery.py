"""Find the blocks that a protocol's code can call, without running it."""

import contextlib
import dis
import functools
import importlib
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType

from actors.block import Block
from actors.protocol import Protocol
from actors.source_location import is_user_file


def find_block_names(*roots: object) -> set[str]:
    """Return the names of the blocks with an ideal functionality that `roots` refer to.

    `roots` are roles and public parameters. The search follows the global names, closures and
    attributes that their code mentions, so the result does not depend on what else was imported.
    """
    blocks = (item for item in walk_references(*roots) if isinstance(item, Block | Protocol))
    return {block.name for block in blocks if block.ideal is not None}


def walk_references(*roots: object) -> Iterator[object]:
    """Yield each object that `roots` refer to, directly or indirectly, once."""
    visited: dict[int, object] = {}  # holds each object, so that its id is not reused
    pending = list(roots)
    while pending:
        if id(value := pending.pop()) not in visited:
            visited[id(value)] = value
            yield value
            pending.extend(_get_referents(value))


def _get_referents(value: object) -> Iterable[object]:
    match value:
        case Block():
            return ()
        case ModuleType():  # passed as a value, so the code may call any of its functions
            functions = [item for item in vars(value).values() if isinstance(item, FunctionType)]
            return [function for function in functions if function.__module__ == value.__name__]
        case Protocol():
            return [value.roles]
        case FunctionType():
            return _get_function_referents(value)
        case MethodType():
            return value.__func__, value.__self__
        case functools.partial():
            return value.func, value.args, value.keywords
        case property():
            return [value.fget]
        case Mapping():
            return value.values()
        case list() | tuple() | set() | frozenset():
            return value
        case type():
            return *vars(value).values(), *value.__bases__
    return type(value), getattr(value, "__dict__", None), getattr(value, "__wrapped__", None)


def _get_function_referents(function: FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # the variable is not assigned yet
            yield cell.cell_contents
    yield from (function.__defaults__, function.__kwdefaults__)
    package = function.__module__.partition(".")[0] if function.__module__ else ""
    if package != "protocols" and not is_user_file(function.__code__.co_filename):
        return
    codes = list(_walk_code(function.__code__))
    names = {name for code in codes for name in code.co_names}
    pending = [function.__globals__.get(name) for name in names]
    pending += [module for code in codes for module in _run_imports(code)]
    modules: set[ModuleType] = set()
    while pending:
        if not isinstance(value := pending.pop(), ModuleType):
            yield value
        elif value not in modules:
            modules.add(value)
            pending.extend(vars(value).get(name) for name in names)


def _walk_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _walk_code(constant)


def _run_imports(code: CodeType) -> Iterator[ModuleType]:
    """Import the modules that `code` imports inside its body, as calling it would."""
    from_list = None
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME" and instruction.argval:
            with contextlib.suppress(ImportError):
                yield importlib.__import__(instruction.argval, fromlist=from_list or ())
        from_list = instruction.argval
