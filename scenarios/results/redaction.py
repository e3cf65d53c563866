"""Decide which values are public, and redact the rest from whatever is written to a file."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal, get_args

from actors import BadInput, Instance, Protocol
from actors.errors import format_suggestion
from actors.runtime.keyword_binding import get_signature
from actors.source_location import extract_protocol_frames, is_user_file
from protocols.circuits import Circuit
from scenarios.config.catalog import LIBRARY_DIRECTORY
from scenarios.config.scenario import Scenario
from scenarios.values.hashing import is_user_defined
from scenarios.values.json_conversion import to_builtin_types

DisclosureLevel = Literal["costs", "outputs", "everything"]

_INPUT_NOTE = re.compile(r"inputs\.[^:]+: ")
_DIRECTORIES = re.compile(r"(?<![\w/.])(?:[A-Za-z]:|~|\.\.?)?[/\\](?:[^\s/\\][^/\\\n,;:]*[/\\])+")


@dataclass(frozen=True)
class Disclosure:
    public_params: frozenset[str] = frozenset()
    has_example_inputs: bool = False  # bundled or generated, and therefore not secret
    withheld_params: tuple[str, ...] = ()
    outputs_withheld: bool = False
    has_private_bounds: bool = False  # derived from private rows
    has_private_decimals: bool = False  # likewise
    private_notes: tuple[str, ...] = ()  # written by code that could read the inputs
    unused_params: tuple[str, ...] = ()  # they have no effect on this job


def find_public_params(
    protocol: Protocol, params: Mapping[str, Any], instance: Instance
) -> frozenset[str]:
    """Return the names in `params` that `protocol` declares public or passes to every party."""
    if protocol.builder is None:
        return frozenset(params)
    declared = {protocol.public} if isinstance(protocol.public, str) else set(protocol.public)
    # The remaining parameters are the table's shape, which the data loader takes.
    protocol_params = {*get_signature(protocol.builder).keywords, *instance.resolved}
    return frozenset(
        name
        for name, value in params.items()
        if name in declared
        or name not in protocol_params
        or (name in instance.public and _is_same_value(value, instance.public[name]))
    )


def _is_same_value(given: Any, published: Any) -> bool:
    if given is published or (isinstance(published, Circuit) and isinstance(given, str | PurePath)):
        return True
    try:
        return bool(to_builtin_types(given) == to_builtin_types(published))
    except (TypeError, ValueError):  # an elementwise comparison has no truth value
        return False


def build_disclosure(
    scenario: Scenario, params: Mapping[str, Any], instance: Instance
) -> Disclosure:
    """Classify a job's values. `params` includes defaults and resolved values."""
    protocol, data = scenario.protocol, scenario.spec.data
    public = find_public_params(protocol, params, instance)
    has_own_table = any(source is not None for source in (data.file, data.files, scenario.data))
    has_private_bounds = has_own_table and data.bounds is None
    if has_private_bounds:
        # A resolved integer is a count, and a string is an option's name. Any other resolved value
        # may be in the units of the data.
        public -= {
            name
            for name, value in instance.resolved.items()
            if name not in scenario.spec.params
            and value is not None
            and not (name in protocol.public and isinstance(value, int | str))
        }
    private = {name for name, value in params.items() if name not in public and value is not None}
    clusters = protocol.sizes.clusters
    is_unused = protocol.builder and clusters not in get_signature(protocol.builder).keywords
    return Disclosure(
        public_params=public,
        has_example_inputs=not has_own_table and _has_example_inputs(scenario, private),
        has_private_bounds=has_private_bounds,
        has_private_decimals=has_own_table and data.decimals is None,
        private_notes=instance.notes if _has_user_builder(protocol) else list_input_notes(instance),
        unused_params=(clusters,) if has_own_table and is_unused else instance.unused_params,
    )


def list_input_notes(instance: Instance) -> tuple[str, ...]:
    """Return the notes on the contents of array input files, which may quote their cells."""
    return tuple(note for note in instance.notes if _INPUT_NOTE.match(note))


def _has_user_builder(protocol: Protocol) -> bool:
    return protocol.builder is not None and is_user_defined(protocol.builder)


def _has_example_inputs(scenario: Scenario, private_params: set[str]) -> bool:
    """Decide for a scenario that reads no table of the user's."""
    protocol, overridden = scenario.protocol, scenario.paths.overridden_keys
    if protocol.reads_table:
        # The rows are generated, and a built-in protocol has no other input.
        return not (_has_user_builder(protocol) and private_params)
    is_bundled = scenario.path is not None and scenario.path.parent == LIBRARY_DIRECTORY
    prefixes = ("protocol.", "inputs.", *(f"params.{name}." for name in private_params))
    return is_bundled and not any(f"{key}.".startswith(prefixes) for key in overridden)


def check_disclosure_level(level: str | None) -> None:
    if level is not None and level not in get_args(DisclosureLevel):
        hint = format_suggestion(str(level), get_args(DisclosureLevel))
        raise BadInput(f"disclose = {level!r} is not allowed. {hint}")


def select_level(
    disclosure: Disclosure, requested: DisclosureLevel | None, default: DisclosureLevel
) -> DisclosureLevel:
    """Return `requested`; failing that, "everything" for example inputs and else `default`."""
    check_disclosure_level(requested)
    return requested or ("everything" if disclosure.has_example_inputs else default)


def redact_params(
    params: Mapping[str, Any], disclosure: Disclosure, level: DisclosureLevel
) -> dict[str, Any]:
    """Keep the parameters that `level` allows. None means unset, and is never secret."""
    return {
        name: strip_directories(str(value)) if isinstance(value, str | PurePath) else value
        for name, value in params.items()
        if level == "everything" or name in disclosure.public_params or value is None
    }


def redact_error(error: BaseException) -> str:
    """Return the type of `error` and the user's line that raised it. Its text may quote inputs."""
    cause = error.__cause__ or error
    locations = [
        f" at {os.path.basename(frame.filename)}:{frame.lineno}"
        for frame in extract_protocol_frames(cause)
        if is_user_file(frame.filename)
    ]
    location = locations[-1] if locations else ""
    return f"{type(cause).__name__}{location}. Its message is withheld, as it may quote inputs."


def strip_directories(text: str) -> str:
    return _DIRECTORIES.sub("", text)
