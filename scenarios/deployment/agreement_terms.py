"""What the parties must agree on, as text. All of it is public."""

import dataclasses
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

from protocols.circuits import Circuit
from scenarios.config import source_files
from scenarios.config.introspection import get_declared_parameters
from scenarios.config.parameters import match_code_reference
from scenarios.config.scenario import Scenario
from scenarios.config.schema import FILE_REFERENCE
from scenarios.data import DataSpec
from scenarios.values.hashing import hash_value
from scenarios.values.json_conversion import to_json_value

_HASH_DIGITS = 32


def build_scenario_terms(scenario: Scenario, parties: Sequence[str]) -> dict[str, str]:
    suffix = " (from a file)" if _match_protocol_reference(scenario) else ""
    return {
        "version": version("mpclab"),
        "protocol": scenario.protocol.name + suffix,
        "parties": format_term(list(parties)),
    }


def find_code_references(scenario: Scenario) -> dict[str, re.Match[str]]:
    """Return the parameters that name code as "file.py:Name"."""
    return {
        name: reference
        for name, parameter in get_declared_parameters(scenario).items()
        if (reference := match_code_reference(parameter, scenario.spec.params.get(name)))
    }


def build_code_terms(scenario: Scenario, imported_modules: Iterable[str]) -> dict[str, str]:
    """Return a hash of each user file. `imported_modules` were imported while loading them."""
    references = {f"params.{name}": match for name, match in find_code_references(scenario).items()}
    if protocol_reference := _match_protocol_reference(scenario):
        references["protocol"] = protocol_reference
    terms = {}
    for key, reference in references.items():
        main = scenario.paths.resolve_path(key, reference[1])
        sources = source_files.collect_source_files(main, imported_modules)
        prefix = "code" if key == "protocol" else f"{key} code"
        terms[prefix] = _hash_term(sources.pop(main)) + (reference[2] or "")
        modules = {file.relative_to(main.parent).as_posix(): file for file in sorted(sources)}
        # A term that only one party has is not compared, so the list of modules is a term too.
        terms[f"{prefix}.imports"] = format_term(list(modules))
        terms |= {
            f"{prefix} of {name}": _hash_term(sources[file]) for name, file in modules.items()
        }
    return terms


def _match_protocol_reference(scenario: Scenario) -> re.Match[str] | None:
    protocol = scenario.spec.protocol
    return FILE_REFERENCE.fullmatch(protocol) if isinstance(protocol, str) else None


def build_parameter_terms(values: Mapping[str, Any]) -> dict[str, str]:
    return {f"params.{name}": format_term(value) for name, value in values.items()}


def build_data_terms(spec: DataSpec, columns: Sequence[object] | None) -> dict[str, str]:
    pairs = spec.get_column_bounds(len(spec.bounds or ()) if _is_by_column(spec) else 1) or ()
    bounds = [f"[{low.normalize():f}, {high.normalize():f}]" for low, high in pairs]
    terms = {
        "data.bounds": ", ".join(bounds if len(set(bounds)) > 1 else bounds[:1]),
        "data.decimals": format_term(spec.decimals),
        "data.scale": spec.scale,
    }
    if columns:
        terms["data.columns"] = ", ".join(str(name).strip().casefold() for name in columns)
    return terms


def _is_by_column(spec: DataSpec) -> bool:
    return any(isinstance(pair, tuple) for pair in spec.bounds or ())


def format_term(value: Any) -> str:
    """The value, or a hash of it if it is large or not plain data."""
    if isinstance(value, Circuit) or dataclasses.is_dataclass(value) or callable(value):
        return f"{type(value).__name__} {_hash_term(value)}"
    text = json.dumps(to_json_value(value), ensure_ascii=False)
    return text if len(text) <= 150 else f"{text[:120]}… {_hash_term(value)}"


def _hash_term(value: Any) -> str:
    return hash_value(value)[:_HASH_DIGITS]
