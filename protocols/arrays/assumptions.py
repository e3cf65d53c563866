"""List a program's assumptions without tracing it, which needs every shape."""

import ast
import inspect
import os
import textwrap
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

from actors.block_discovery import walk_references
from protocols.arrays.operations.comparison import assume_bounds

_ASSUMING_KEYWORDS = frozenset({"max_quotient", "max_gap"})


def describe_assumptions(function: Callable[..., Any]) -> list[str]:
    """Return a note for each call in `function` and in the functions that it refers to."""
    functions = (
        item
        for item in walk_references(function)
        if isinstance(item, FunctionType)
        and not str(item.__module__).startswith("protocols.arrays.")
    )
    calls = sorted({call for item in functions for call in _find_calls(item)})
    return [f"Assumed at {os.path.basename(file)}:{line}: {text}." for file, line, text in calls]


def _find_calls(function: FunctionType) -> Iterator[tuple[str, int, str]]:
    """Yield the file, line and source text of each call."""
    variables = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
    names = {name for name, value in variables.items() if value is assume_bounds}
    names.add(assume_bounds.__name__)
    file, first_line = function.__code__.co_filename, function.__code__.co_firstlineno
    try:
        lines, _ = inspect.getsourcelines(function.__code__)
        tree = ast.parse(textwrap.dedent("".join(lines)))
    except (OSError, SyntaxError):  # no source, or a lambda inside a longer expression
        if names.intersection(function.__code__.co_names):
            yield file, first_line, "a call of assume_bounds"
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and (
            ast.unparse(node.func).rpartition(".")[2] in names
            or any(keyword.arg in _ASSUMING_KEYWORDS for keyword in node.keywords)
        ):
            yield file, first_line + node.lineno - 1, ast.unparse(node)
