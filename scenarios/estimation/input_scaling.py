"""Two sizes of an [inputs] table: the length of its arrays, and the number of its parties."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from actors import BadInput
from scenarios.config import introspection
from scenarios.config.scenario import Scenario
from scenarios.estimation.measurement import SizeValues
from scenarios.execution.job import Job, prepare_job

INPUT_LENGTH, PARTY_COUNT = "input_length", "party_count"
_FAMILY = "party"


def extract_input_sizes(
    scenario: Scenario, scale: Sequence[str] | None
) -> tuple[Scenario, dict[str, Any]]:
    """Return `scenario` without the parameters that are sizes of [inputs], and their values.

    One is a size if it is set or is in `scale`. `input_length` is also the size of a protocol that
    builds its instance from [inputs], as an array program does.
    """
    protocol, inputs, params = scenario.protocol, scenario.spec.inputs, dict(scenario.spec.params)
    declared = introspection.get_declared_parameters(scenario)
    requested = {*params, *(scale or ())} - declared.keys()
    sizes = {}
    length = max(_iter_axis_lengths(inputs), default=0)
    is_default = protocol.builder and scale is None and INPUT_LENGTH not in declared
    if length and (INPUT_LENGTH in requested or is_default):
        sizes[INPUT_LENGTH] = params.pop(INPUT_LENGTH, length)
    if inputs and PARTY_COUNT in requested:
        if protocol.builder or isinstance(protocol.roles, Mapping) or scenario.roles:
            raise BadInput(f"{PARTY_COUNT} needs a protocol in which all parties play one role.")
        sizes[PARTY_COUNT] = params.pop(PARTY_COUNT, len(inputs))
    for name, size in sizes.items():
        if not hasattr(size, "__index__") or size < 1:
            raise BadInput(f"{name} = {size!r} must be an integer of at least 1.")
    return introspection.replace_spec(scenario, params=params), sizes


def prepare_with_input_sizes(scenario: Scenario, sizes: SizeValues) -> Job:
    """Prepare `scenario` with its inputs repeated or truncated to `sizes`."""
    inputs = scenario.spec.inputs
    if INPUT_LENGTH in sizes:
        inputs = _resize_arrays(inputs, max(_iter_axis_lengths(inputs)), sizes[INPUT_LENGTH])
    if PARTY_COUNT not in sizes:
        return prepare_job(introspection.replace_spec(scenario, inputs=inputs))
    values = list(inputs.values())
    inputs = {f"{_FAMILY}{i + 1}": values[i % len(values)] for i in range(sizes[PARTY_COUNT])}
    # The parties form a family, so that their messages are counted together. A family shares its
    # links, so the network model does not apply.
    job = prepare_job(introspection.replace_spec(scenario, inputs=inputs, network=None))
    return replace(job, instance=replace(job.instance, families=dict.fromkeys(inputs, _FAMILY)))


def _get_shape(value: Any) -> tuple[int, ...]:
    return np.asarray(value, object).shape


def _iter_axis_lengths(value: Any) -> Iterator[int]:
    if isinstance(value, Mapping):
        for item in value.values():
            yield from _iter_axis_lengths(item)
    else:
        yield from _get_shape(value)


def _resize_arrays(value: Any, old_length: int, new_length: int) -> Any:
    """Resize every axis of `old_length` to `new_length`, cycling through its entries."""
    if isinstance(value, Mapping):
        return {key: _resize_arrays(item, old_length, new_length) for key, item in value.items()}
    if old_length not in (shape := _get_shape(value)):
        return value
    indices = [np.arange(new_length if size == old_length else size) % size for size in shape]
    return np.asarray(value, object)[np.ix_(*indices)].tolist()
