"""Find a class's files, and load an answer from one without running its demonstrations."""

import ast
import linecache
import os
import re
import symtable
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from actors import BadInput
from scenarios.config import user_code
from scenarios.course.check_calls import (
    ANSWER_NAME,
    find_execution_index,
    iter_check_calls,
    list_answer_statements,
)
from scenarios.course.program_slicing import Statement, get_name_usage, slice_statements
from scenarios.files.decoding import decode_text

SUFFIXES = (".py", ".ipynb")
# Finder's archives and Python's caches. Names that start with a dot are skipped too.
_GENERATED_DIRECTORIES = ("__MACOSX", "__pycache__")
_IPYTHON_COMMAND = re.compile(r"^([ \t]*)(?:[%!?].*|[\w.]+\?\??)$", re.MULTILINE)
_TIME_PREFIX = re.compile(r"^([ \t]*)%time +", re.MULTILINE)
_NON_PYTHON_CELL = re.compile(r"\s*%%(?!time|capture|prun)")  # such as %%bash or %%script false
# Finds definitions in a cell that cannot be parsed.
_DEFINED_NAME = re.compile(r"^(?:(?:async def|def|class) +|(?=\w+ *=))(\w+)", re.MULTILINE)


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str]


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


class _InvalidCell(NamedTuple):
    source: str
    error: BadInput
    statement_index: int  # the number of valid statements above the cell


def list_submissions(paths: Iterable[str | Path]) -> list[Path]:
    """Expand directories, and drop repeated paths. Raise `BadInput` if a path has no file."""
    submissions: dict[str, Path] = {}
    for path in (Path(os.path.expanduser(path)) for path in paths):
        if not os.path.lexists(path):
            raise BadInput(f"the submission {path} does not exist.")
        if not (files := sorted(_list_code_files(path)) if path.is_dir() else [path]):
            raise BadInput(f"the directory {path} has no .py or .ipynb file.")
        for file in files:
            submissions.setdefault(os.path.abspath(file), file)
    if not submissions:
        raise BadInput("there is no submission to grade. Name a file or a directory.")
    return list(submissions.values())


def _list_code_files(directory: Path) -> Iterator[Path]:
    try:
        children = list(directory.iterdir())
    except OSError as error:
        raise BadInput(f"cannot read {directory}: {error.strerror}.") from None
    for child in children:
        if child.name.startswith(".") or child.name in _GENERATED_DIRECTORIES:
            continue
        if child.is_dir() and not child.is_symlink():
            yield from _list_code_files(child)
        elif child.suffix.lower() in SUFFIXES:
            yield child


def load_protocol(path: Path, name: str) -> Any:
    """Return the object `name`. Without one, a module's only protocol, or else `protocol`."""
    if path.suffix.lower() == ".py":
        return user_code.load_user_object(path, name)
    name = name or "protocol"
    statements, invalid_cells = _parse_cells(path)
    namespace = _execute_slice(path, statements, name, invalid_cells)
    return user_code.select_user_object(path, namespace, name)


def load_exercise_answer(path: Path, exercise: str) -> Any:
    """Evaluate `answer` in the file's last `check(exercise, answer)`, or else `exercise`'s name."""
    statements, invalid_cells = _parse_cells(path)
    for call in iter_check_calls(statements, exercise):
        _raise_later_invalid_check(invalid_cells, exercise, call.statement_index)
        answer_statements = list_answer_statements(statements, call)
        if call.condition and not _mentions_exercise(answer_statements, call.condition, exercise):
            continue  # so a loop over other exercises is not run
        index = find_execution_index(statements, call)
        earlier_cells = [cell for cell in invalid_cells if cell.statement_index <= index]
        namespace = _execute_slice(path, answer_statements, ANSWER_NAME, earlier_cells)
        if ANSWER_NAME in namespace:
            return namespace[ANSWER_NAME]
    _raise_later_invalid_check(invalid_cells, exercise, -1)
    name = exercise.replace("-", "_")
    namespace = _execute_slice(path, statements, name, invalid_cells)
    if name not in namespace:
        raise BadInput(f'{path.name} has no call check("{exercise}", answer), and no {name!r}.')
    return namespace[name]


def _raise_later_invalid_check(
    invalid_cells: Sequence[_InvalidCell], exercise: str, statement_index: int
) -> None:
    """Raise the error of the last invalid cell after `statement_index` that checks `exercise`."""
    pattern = rf"check\(\s*[\"']{re.escape(exercise)}[\"']"
    later_cells = (cell for cell in invalid_cells if cell.statement_index > statement_index)
    if errors := [cell.error for cell in later_cells if re.search(pattern, cell.source)]:
        raise errors[-1]


def _mentions_exercise(
    statements: Sequence[Statement], condition: ast.Compare, exercise: str
) -> bool:
    """Whether the code that gives the answer has `exercise` as a literal, outside `condition`."""
    selected, _ = slice_statements(statements, [ANSWER_NAME])
    return any(
        isinstance(node, ast.Constant)
        and node.value == exercise
        and node not in condition.comparators
        for statement in selected
        for node in ast.walk(statement.node)
    )


def _execute_slice(
    path: Path, statements: Sequence[Statement], name: str, invalid_cells: Sequence[_InvalidCell]
) -> dict[str, Any]:
    """Raise the error of an invalid cell that has the last definition of a required name."""
    selected, required = slice_statements(statements, [name])
    for cell in reversed(invalid_cells):
        redefined = (get_name_usage(node).bound for node, _ in statements[cell.statement_index :])
        if required.intersection(_DEFINED_NAME.findall(cell.source)).difference(*redefined):
            raise cell.error
    code_objects = (compile(ast.Module([node], []), file, "exec") for node, file in selected)
    return user_code.execute_as_module(path, code_objects)


def _parse_cells(path: Path) -> tuple[list[Statement], list[_InvalidCell]]:
    statements: list[Statement] = []
    invalid_cells = []
    for file, source in _read_cells(path).items():
        try:
            statements += [Statement(node, file) for node in _parse_source(source)]
        except (SyntaxError, ValueError) as error:
            line = getattr(error, "lineno", None) or 1
            failure = BadInput(f"{file}, line {line}: {error.args[0]}.")
            if path.suffix.lower() == ".py":
                raise failure from None
            invalid_cells.append(_InvalidCell(source, failure, len(statements)))
    return statements, invalid_cells


def _parse_source(source: str) -> list[ast.stmt]:
    if _NON_PYTHON_CELL.match(source):
        return []
    try:
        tree = ast.parse(source)
    except SyntaxError:  # only now, since a continuation line of valid Python may start with %
        source = _TIME_PREFIX.sub(r"\1", textwrap.dedent(source))
        tree = ast.parse(source := _IPYTHON_COMMAND.sub(r"\1pass", source))
    symtable.symtable(source, "<cell>", "exec")  # raises the errors in scopes, which `ast` does not
    return tree.body


def _read_cells(path: Path) -> dict[str, str]:
    """Map the file name of each code cell to its source. A .py file is one cell."""
    if path.suffix.lower() not in SUFFIXES:
        raise BadInput(f"{path.name} is neither a .py file nor an .ipynb notebook.")
    try:
        text = decode_text(path.read_bytes())
        if path.suffix.lower() == ".py":
            return {str(path.absolute()): text}
        notebook = msgspec.json.decode(text, type=_Notebook)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}.") from None
    except (UnicodeError, msgspec.DecodeError) as error:
        raise BadInput(f"{path.name} is not a valid {path.suffix} file: {error}.") from None
    cells = {
        f"{path.name}, cell {number}": "".join(cell.source)
        for number, cell in enumerate(notebook.cells, 1)
        if cell.cell_type == "code"
    }
    for file, source in cells.items():  # as IPython does, so that evidence can quote a line
        linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    return cells
