"""A function's name has a verb and a noun, unless something outside the source fixes it.

Special methods, properties and click commands follow their own conventions, and are not checked.
"""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ["actors", "protocols", "scenarios"]
EXEMPT_DECORATOR = re.compile(r"(.*property|.*\.setter|.*\.?(command|group)(\(.*\))?)")

# Each table maps the start of a path to the one-word names that are allowed there.
FIXED_BY_PYTHON_OR_LIBRARY = {
    "scenarios/": "main",
    "scenarios/cli/__init__.py": "invoke",  # click.Group
    "scenarios/rendering/display.py": "render",  # rich.Console
    "scenarios/process/streams.py": "write flush",  # io.TextIOBase
}
NAMED_AFTER_NUMPY = {
    "protocols/arrays/": (
        "add astype clip copy divide dot flatten invert matmul multiply reshape select shuffle "
        "sort square subtract take transpose"
    ),
    "protocols/crypto/": "concatenate stack sum zeros",
    "protocols/sharing/": (
        "concatenate divide matmul multiply reshape select shuffle sort square stack sum transpose"
    ),
}
SHOWN_IN_USER_DOCS = {
    "actors/block.py": "role",
    "actors/party.py": "branches broadcast gather nonce parallel recv send span stream",
    "actors/runner.py": "run",
    "actors/runtime/branch.py": "count note",
    "actors/tape.py": "below bits bytes flips sample seeded words",
    "actors/view.py": "values",
    "protocols/arrays/": "connect evaluate program rescale reveal share sigmoid step",
    "protocols/circuits/builder.py": "build",
    "protocols/circuits/integers.py": (
        "add argmin constant divide equal less minimum select subtract"
    ),
    "protocols/crypto/paillier.py": "ciphertexts decrypt encrypt generate rerandomized",
    "protocols/dataset/fixed_point.py": "decode",
    "protocols/encrypted/": "assistant calculator connect open publish receive",
    "protocols/lessons/": (
        "alice bgw bob deal dealer distances evaluate evaluator garble garbler holder ideal "
        "interpolate kmeans less multiply nearest pad receive reveal row scalar send share "
        "simulator step total"
    ),
    "protocols/ot/extension.py": "chosen connect correlated random",
    "protocols/sharing/": (
        "a2b a2y argmin b2a b2y connect constant make map of resize reveal run share y2a y2b"
    ),
    "protocols/sharing/schemes/": "finalize",
    "protocols/toolbox/": "commit decode draw evaluate interpolate invert reconstruct share",
    "protocols/yao/": "inputs reveal run",
    "scenarios/analysis/plots.py": "clusters reachability sequence spans timeline topology",
    "scenarios/api.py": "audit load run view",
    "scenarios/clustering/prediction.py": "predict",
    "scenarios/course/": "check grade show",
    "scenarios/course/exercises/macs.py": "send",  # in place of Party.send
    "scenarios/deployment/api.py": "certs party",
    "scenarios/estimation/api.py": "estimate",
    "scenarios/result.py": "report save topology",
    "scenarios/results/record.py": "on",
    "scenarios/sweeps/api.py": "sweep",
}
ALLOWED_NAMES = [
    (prefix, name)
    for table in (FIXED_BY_PYTHON_OR_LIBRARY, NAMED_AFTER_NUMPY, SHOWN_IN_USER_DOCS)
    for prefix, names in table.items()
    for name in names.split()
]


def list_one_word_functions(source):
    return [
        node.name
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        and "_" not in node.name.strip("_")
        and not node.name.endswith("__")
        and not any(EXEMPT_DECORATOR.fullmatch(ast.unparse(item)) for item in node.decorator_list)
    ]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def get_status():\n  async def _poll(): ...", ["_poll"]),
        ("@functools.cache\ndef status(): ...", ["status"]),
        ("@functools.cached_property\ndef status(self): ...", []),
        ("@click.command()\ndef status(): ...", []),
        ("def __len__(self): ...", []),
    ],
)
def test_one_word_functions_are_found(source, expected):
    assert list_one_word_functions(source) == expected


@pytest.mark.parametrize("package", PACKAGES)
def test_one_word_functions_are_in_allow_list(package):
    violations = []
    for file in sorted((ROOT / package).rglob("*.py")):
        path = file.relative_to(ROOT).as_posix()
        allowed = {name for prefix, name in ALLOWED_NAMES if path.startswith(prefix)}
        if names := sorted(set(list_one_word_functions(file.read_text("utf-8"))) - allowed):
            violations.append(f"{path}: {' '.join(names)}")
    assert not violations, "\n".join(violations)
