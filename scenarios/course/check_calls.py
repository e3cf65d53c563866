"""Find a submission's `check` calls for an exercise, and the statements that give their answers."""

import ast
import builtins
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scenarios.course.program_slicing import (
    DEFINITIONS,
    IMPORTS,
    Statement,
    get_name_usage,
    slice_statements,
)

ANSWER_NAME = "mpclab_answer"


class CheckCall(NamedTuple):
    answer: ast.expr
    condition: ast.Compare | None  # that a computed name is the exercise's; None for a literal one
    statement_index: int  # of the top-level statement that contains the call


def iter_check_calls(statements: Sequence[Statement], exercise: str) -> Iterator[CheckCall]:
    """Yield the calls that may check `exercise`, from the last to the first."""
    for index, (statement, _) in reversed(list(enumerate(statements))):
        calls = filter(None, (_match_call(node, exercise, index) for node in ast.walk(statement)))
        yield from sorted(calls, key=lambda c: (c.answer.lineno, c.answer.col_offset), reverse=True)


def _match_call(node: ast.AST, exercise: str, statement_index: int) -> CheckCall | None:
    """Match `check("exercise", answer)`, `check(name, answer)` and `exercise.check(answer)`."""
    match node:
        case ast.Call(ast.Name("check") | ast.Attribute(attr="check") as function):
            keywords = {item.arg: item.value for item in node.keywords}
            named = (keywords[key] for key in ("name", "answer") if key in keywords)
            match function, [*node.args, *named]:
                case _, [ast.Constant(name), answer]:
                    return CheckCall(answer, None, statement_index) if name == exercise else None
                case _, [expression, answer]:
                    condition = ast.Compare(expression, [ast.Eq()], [ast.Constant(exercise)])
                    return CheckCall(answer, condition, statement_index)
                case ast.Attribute(ast.Name(name) | ast.Attribute(attr=name)), [answer] if (
                    name == exercise.replace("-", "_")
                ):
                    return CheckCall(answer, None, statement_index)
    return None


def find_execution_index(statements: Sequence[Statement], call: CheckCall) -> int:
    """Return the number of top-level statements that run before `call`.

    A call inside a function runs at the last use of that function, or else after the whole file.
    """
    container = statements[call.statement_index].node
    if not isinstance(container, DEFINITIONS):
        return call.statement_index
    use_indices = (
        index
        for index in range(call.statement_index + 1, len(statements))
        if container.name in get_name_usage(statements[index].node).read
    )
    return max(use_indices, default=len(statements))


def list_answer_statements(statements: Sequence[Statement], call: CheckCall) -> list[Statement]:
    """Return the statements that `call` may depend on, and one that assigns `ANSWER_NAME`.

    Cells can be run in any order, so these include later definitions and imports of a name that is
    new, or that is an unsolved stub and is not used by another exercise's `check`.
    """
    index = find_execution_index(statements, call)
    earlier, later = statements[:index], statements[index:]
    container, file = statements[call.statement_index]
    *nested, assignment = (Statement(node, file) for node in _rewrite_block([container], call))
    later_usages = (get_name_usage(node) for node, _ in later if node is not container)
    checked_later = set().union(*(usage.read for usage in later_usages if "check" in usage.read))
    bound_names = set(dir(builtins))
    for node, _ in [*earlier, *nested]:
        names = get_name_usage(node).bound
        bound_names |= names & checked_later if _is_stub(node) else names
    additions = [
        statement
        for statement in later
        if isinstance(statement.node, DEFINITIONS + IMPORTS)
        and (names := get_name_usage(statement.node).bound)
        and names.isdisjoint(bound_names)
    ]
    return [*earlier, *nested, *additions, assignment]


def _is_stub(node: ast.stmt) -> bool:
    match node:
        case ast.FunctionDef(body=[statement]) | ast.AsyncFunctionDef(body=[statement]):
            return ast.unparse(statement) == "raise NotImplementedError"
    return False


def _rewrite_block(block: Sequence[ast.AST], call: CheckCall) -> list[ast.stmt]:
    """Return the statements before `call` in each enclosing block, and then its assignment.

    That assignment stays inside each `for` loop or comprehension whose variables it depends on.
    """
    index, parent = next((i, x) for i, x in enumerate(block) if call.answer in ast.walk(x))
    preceding = [node for node in block[:index] if isinstance(node, ast.stmt)]
    if parent is call.answer:
        assignment: ast.stmt = ast.Assign([ast.Name(ANSWER_NAME, ast.Store())], call.answer)
        if call.condition:
            assignment = ast.If(call.condition, [assignment], [])
        return [_copy_location(assignment, call)]
    blocks = (value if isinstance(value, list) else [value] for _, value in ast.iter_fields(parent))
    inner_block = next(
        nodes
        for nodes in ([x for x in items if isinstance(x, ast.AST)] for items in blocks)
        if any(call.answer in ast.walk(node) for node in nodes)
    )
    body = _rewrite_block(inner_block, call)
    loops = [parent] if isinstance(parent, ast.For) else getattr(parent, "generators", [])
    for loop in reversed(loops):
        selected, required = slice_statements([Statement(x, "") for x in body], [ANSWER_NAME])
        if any(isinstance(x, ast.Name) and x.id in required for x in ast.walk(loop.target)):
            nodes = [statement.node for statement in selected]
            body = [_copy_location(ast.For(loop.target, loop.iter, nodes, []), call)]
    return preceding + body


def _copy_location(statement: ast.stmt, call: CheckCall) -> ast.stmt:
    return ast.fix_missing_locations(ast.copy_location(statement, call.answer))
