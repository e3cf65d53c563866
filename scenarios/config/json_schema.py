"""A JSON Schema of scenario files for editors, made from the definitions that check them."""

import inspect
import math
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from protocols.circuits import Circuit
from scenarios.config import catalog, introspection
from scenarios.config.parameters import Parameter
from scenarios.config.scenario import load_scenario
from scenarios.config.schema import FILE_REFERENCE, ScenarioSpec

Schema = dict[str, Any]
_CircuitFile = Annotated[str, Meta(description='a Bristol Fashion file, or "less32"')]


def build_scenario_schema() -> Schema:
    (_,), tables = msgspec.json.schema_components([ScenarioSpec])
    root = tables.pop(ScenarioSpec.__name__)
    names = [{"enum": list(catalog.BUILTIN_PROTOCOLS)}, {"pattern": f"^{FILE_REFERENCE.pattern}$"}]
    root["properties"]["protocol"]["anyOf"] = names
    schema: Schema = _adapt_to_toml(
        {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            **root,
            "title": "mpclab scenario",
            "allOf": list(map(_build_params_schema, catalog.BUILTIN_PROTOCOLS)),
            "$defs": tables,
        }
    )
    return schema


def _build_params_schema(name: str) -> Schema:
    """None is required, for `--set` may give it. A replaced role may take further ones."""
    declared = introspection.get_declared_parameters(
        load_scenario(catalog.load_builtin_protocol(name), {})
    )
    properties = {key: _build_parameter_schema(parameter) for key, parameter in declared.items()}
    return {
        "if": {"properties": {"protocol": {"const": name}, "roles": False}},
        "then": {
            "properties": {"params": {"properties": properties, "additionalProperties": False}}
        },
    }


def _build_parameter_schema(parameter: Parameter) -> Schema:
    annotation = _CircuitFile if parameter.annotation is Circuit else parameter.annotation
    has_default = parameter.default not in (inspect.Parameter.empty, math.inf)
    return msgspec.json.schema(annotation) | ({"default": parameter.default} if has_default else {})


def _adapt_to_toml(node: Any) -> Any:
    """Without null, which TOML cannot express, nor `items: false`, which older editors misread."""
    if isinstance(node, list):
        return [_adapt_to_toml(item) for item in node if item != {"type": "null"}]
    if not isinstance(node, dict):
        return node
    kept = {
        key: _adapt_to_toml(value)
        for key, value in node.items()
        if value is not None and (key, value) != ("items", False)
    }
    return kept.pop("anyOf")[0] | kept if len(kept.get("anyOf", ())) == 1 else kept
