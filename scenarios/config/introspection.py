"""What can be known of a scenario's job without building it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from msgspec import structs

from actors.protocol import list_roles
from protocols.dataset.fixed_point import Encoding
from scenarios.config.parameters import Parameter, PositiveInt, collect_parameters
from scenarios.config.scenario import Scenario
from scenarios.values.json_conversion import to_json_value


def requires_table(scenario: Scenario) -> bool:
    return scenario.protocol.reads_table


def has_data_source(scenario: Scenario) -> bool:
    spec = scenario.spec.data
    return any(source is not None for source in (scenario.data, spec.file, spec.files))


def get_declared_parameters(scenario: Scenario) -> dict[str, Parameter]:
    """The parameters that the scenario's protocol takes."""
    protocol = scenario.protocol
    if protocol.builder:
        names = protocol.sizes.table_parameters if protocol.reads_table else ()
        sizes = dict.fromkeys(names, Parameter(PositiveInt | None, None))
        return sizes | collect_parameters(protocol.builder)
    functions = [*list_roles(protocol.roles), *filter(None, [protocol.ideal, protocol.domain])]
    return collect_parameters(*functions, *scenario.roles.values())


def get_parameter_values(scenario: Scenario) -> dict[str, Any]:
    """Each parameter as it is given, or else its default. Nothing is checked."""
    defaults = {
        name: parameter.default for name, parameter in get_declared_parameters(scenario).items()
    }
    return defaults | scenario.spec.params


def replace_spec(scenario: Scenario, **fields: Any) -> Scenario:
    return replace(scenario, spec=structs.replace(scenario.spec, **fields))


def get_encoding_settings(encoding: Encoding) -> Mapping[str, Any]:
    """The keys of [data] that give this encoding, whatever the rows."""
    bounds = tuple(map(tuple, to_json_value(encoding.bounds)))
    return {"bounds": bounds, "decimals": encoding.decimals, "scale": encoding.scale}
