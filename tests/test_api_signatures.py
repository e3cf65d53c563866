"""Every signature in docs/api.md matches the code, and is called in an example."""

import dataclasses
import inspect
import re
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace

import pytest

import actors
from protocols import circuits
from protocols.circuits import integers
from protocols.crypto import bits, paillier
from protocols.encrypted import dist, div, keys, minmark, mult, servers
from protocols.ot import extension
from protocols.sharing import beaver, comparison, conversions, division, gmw, group, setup, values
from protocols.yao import roles

API_TEXT = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
CODE_BLOCK = re.compile(r"^```.*?^```", re.M | re.S)
PROSE, EXAMPLES = CODE_BLOCK.sub("", API_TEXT), "\n".join(CODE_BLOCK.findall(API_TEXT))
SIGNATURES = list(re.finditer(r"\*\*`(await |with )?([\w.]+)\(([^`]*)\)`\*\*", PROSE))
MODULES = [dist, div, keys, minmark, mult, beaver, comparison, division, gmw, setup, integers]
SCOPES = [bits, circuits, paillier, servers, extension, roles, beaver, conversions, values, actors]
CLASS_BY_VARIABLE = {
    "me": actors.Party,
    "tape": actors.Tape,
    "public_key": paillier.PublicKey,
    "private_key": paillier.PrivateKey,
    "ciphertexts": paillier.Ciphertexts,
    "sender": extension.Sender,
    "receiver": extension.Receiver,
    "link": extension.Link,
    "yao": roles.Yao,
    "group": group.HolderGroup,
}
NAMESPACE = SimpleNamespace(
    **{name: member for scope in SCOPES for name, member in vars(scope).items()}
    | {module.__name__.rpartition(".")[2]: module for module in [*MODULES, actors]}
    | CLASS_BY_VARIABLE
)


def parse_signature(parameters):
    """Return the signature spelled by `parameters`, where a final `...` elides optional ones."""
    source = re.sub(r"(, \*)?, \.\.\.$", "", parameters)
    return inspect.signature(eval(f"lambda {source}: None"))


@pytest.mark.parametrize("match", SIGNATURES, ids=lambda match: match[2])
def test_documented_signature_matches_the_code(match):
    function = attrgetter(match[2])(NAMESPACE)
    actual = dict(inspect.signature(function).parameters)
    actual.pop("self", None)
    documented = parse_signature(match[3]).parameters
    for index, (name, parameter) in enumerate(documented.items()):
        assert name in actual
        if actual[name].kind is parameter.POSITIONAL_ONLY:
            assert parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        else:
            assert parameter.kind is actual[name].kind
        if parameter.kind is not parameter.KEYWORD_ONLY:
            assert list(actual).index(name) == index
        if parameter.default is not ...:
            assert parameter.default == actual[name].default
    omitted = [actual[name] for name in actual.keys() - documented.keys()]
    for parameter in omitted:
        assert (
            parameter.default is not parameter.empty or parameter.kind is parameter.VAR_POSITIONAL
        )
    if inspect.iscoroutinefunction(function):
        assert match[1] == "await "


def test_every_documented_name_is_called_in_an_example():
    called_names = set(re.findall(r"(\w+)\(", EXAMPLES))
    documented_names = {match[2].rpartition(".")[2] for match in SIGNATURES}
    assert {"Protocol", "send", "argmin"} <= documented_names
    assert documented_names <= called_names


@pytest.mark.parametrize(
    "dataclass", [actors.Protocol, actors.Instance, actors.Sizes, actors.Outputs]
)
def test_every_field_is_documented(dataclass):
    table = PROSE.partition(f"`{dataclass.__name__}(")[2].partition("|---|\n")[2].split("\n\n")[0]
    documented = set(re.findall(r"`(\w+)", " ".join(re.findall(r"^\| (.*?) \|", table, re.M))))
    assert documented == {field.name for field in dataclasses.fields(dataclass)} - {"roles"}
