"""A protocol's parameters are its functions' keyword-only arguments."""

import inspect
import re
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta

from actors import BadInput
from actors.runtime.keyword_binding import get_signature
from protocols.circuits import Circuit
from scenarios.config.catalog import BUNDLED_CIRCUITS
from scenarios.config.scenario import Scenario
from scenarios.config.schema import FILE_REFERENCE
from scenarios.config.user_code import load_user_object
from scenarios.config.validation import (
    check_key_placement,
    check_known_keys,
    create_missing_key_error,
    validate_value,
)
from scenarios.files.circuit_reader import read_circuit

PositiveInt = Annotated[int, Meta(ge=1)]

_REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Parameter:
    annotation: Any
    default: Any = _REQUIRED


def get_annotations(function: Callable[..., Any]) -> dict[str, Any]:
    try:
        return typing.get_type_hints(function, include_extras=True)
    except (NameError, TypeError):  # annotations that cannot be resolved just go unchecked
        return {}


def collect_parameters(*functions: Callable[..., Any]) -> dict[str, Parameter]:
    """The first function to give a parameter a default decides it. `tape` is the runner's."""
    parameters: dict[str, Parameter] = {}
    for function in functions:
        hints = get_annotations(function)
        for name, keyword in get_signature(function).keywords.items():
            known = parameters.get(name, Parameter(Any))
            parameters[name] = Parameter(
                hints.get(name, Any) if known.annotation is Any else known.annotation,
                keyword.default if known.default is _REQUIRED else known.default,
            )
    parameters.pop("tape", None)
    return parameters


def match_code_reference(parameter: Parameter, value: Any) -> re.Match[str] | None:
    """Match `value` as "file.py:Name", if the annotation has `Meta(extra={"is_code": True})`."""
    metadata = getattr(parameter.annotation, "__metadata__", ())
    is_code = any(isinstance(item, Meta) and (item.extra or {}).get("is_code") for item in metadata)
    return FILE_REFERENCE.fullmatch(value) if is_code and isinstance(value, str) else None


def resolve_parameters(scenario: Scenario, parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    """Every parameter's value, checked against its annotation."""
    given = scenario.spec.params
    for key in given:
        if key not in parameters and key in scenario.spec.inputs:
            raise BadInput(f"unknown key params.{key}. Did you mean 'inputs.{key}'?")
    check_key_placement(given, parameters, "params")
    check_known_keys(given, parameters, "params")
    params = {}
    for name, parameter in parameters.items():
        key = f"params.{name}"
        if name not in given:
            if parameter.default is _REQUIRED:
                raise create_missing_key_error(key, parameter.annotation)
            params[name] = parameter.default
        elif parameter.annotation is Circuit and not isinstance(given[name], Circuit):
            file = validate_value(given[name], str, key)
            params[name] = read_circuit(
                BUNDLED_CIRCUITS.get(file) or scenario.paths.resolve_path(key, file)
            )
        elif reference := match_code_reference(parameter, given[name]):
            path = scenario.paths.resolve_path(key, reference[1])
            params[name] = load_user_object(path, reference[2] or "")
        else:
            params[name] = validate_value(given[name], parameter.annotation, key)
    return params
