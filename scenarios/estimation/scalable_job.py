"""Identify a job's sizes, and prepare the same job at smaller ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from actors import BadInput
from actors.errors import format_suggestion
from scenarios.config import introspection
from scenarios.config.scenario import Scenario, prefix_errors
from scenarios.data import DataSpec, Table
from scenarios.estimation import input_scaling
from scenarios.estimation.measurement import SizeValues
from scenarios.execution.job import Job, load_table_with_overrides, prepare_job
from scenarios.values.json_conversion import to_builtin_types

MAX_SIZE = 10**12
MAX_UNSCALED_SIZE = 16  # a size up to this keeps its value, unless the budget is short
_MAX_SAMPLE_COLUMNS = 1000


class ScalableJob:
    def __init__(self, scenario: Scenario, scale: Sequence[str] | None) -> None:
        self.declared_sizes = declared = scenario.protocol.sizes
        scale = None if scale is None else [name.removeprefix("params.") for name in scale]
        self.has_named_sizes = scale is not None
        self.scenario, self.input_sizes = input_scaling.extract_input_sizes(scenario, scale)
        self.table = _load_sample(scenario) if scenario.protocol.reads_table else None
        params = introspection.get_parameter_values(self.scenario) | self.input_sizes
        self.params = {name: to_builtin_types(value) for name, value in params.items()}
        if self.table:
            shape = self.table.dataset.points.shape
            for name, size in zip((declared.rows, declared.columns), shape, strict=True):
                self.params[name] = self.params[name] or size
        with prefix_errors(scenario.name):
            self.sizes = self._select_sizes(scale)  # the main size is first

    def prepare_with_sizes(self, sizes: SizeValues) -> Job:
        """Prepare the job with `sizes` in place of its own."""
        scenario, table, declared = self.scenario, self.table, self.declared_sizes
        input_sizes = {name: sizes.get(name, size) for name, size in self.input_sizes.items()}
        params = scenario.spec.params | {
            name: size for name, size in sizes.items() if name not in input_sizes
        }
        if table is None:
            scenario = introspection.replace_spec(scenario, params=params)
            return input_scaling.prepare_with_input_sizes(scenario, input_sizes)
        shape = {
            name: sizes.get(name, self.params[name]) for name in (declared.rows, declared.columns)
        }
        row_count, column_count = shape.values()
        if sizes == self.sizes and row_count <= len(table.dataset.points):
            return prepare_job(scenario)
        params = declared.fit_initial_points(to_builtin_types(params) | shape)
        encoding = dict(introspection.get_encoding_settings(table.dataset.encoding))
        bounds = encoding["bounds"]
        encoding["bounds"] = (
            bounds[:1] * column_count if len(bounds) < column_count else bounds[:column_count]
        )
        if not introspection.has_data_source(scenario):
            data = structs.replace(scenario.spec.data, bounds=encoding["bounds"])
            return prepare_job(introspection.replace_spec(scenario, params=params, data=data))
        input_parties = scenario.protocol.input_parties
        if table.dataset.partition and input_parties and input_parties.count:
            params[input_parties.count] = len(table.dataset.partition.parties)
        small = introspection.replace_spec(scenario, params=params, data=DataSpec(**encoding))
        return prepare_job(replace(small, data=_sample_rows(table, row_count)[:, :column_count]))

    def _select_sizes(self, scale: Sequence[str] | None) -> dict[str, int]:
        integers = {name: value for name, value in self.params.items() if type(value) is int}
        if scale is None:
            scale = [
                name
                for name, value in integers.items()
                if name in self.input_sizes
                or (self.declared_sizes.is_scaled(name) and 1 <= value < 2**64)
            ]
        for name in scale:
            if name not in integers:
                raise BadInput(
                    f"there is no integer {name!r} to scale. {format_suggestion(name, integers)}"
                )
            if not 1 <= integers[name] <= MAX_SIZE:
                raise BadInput(
                    f"{name} = {integers[name]:,} cannot be estimated. Give 1 to {MAX_SIZE:,}, "
                    "or if it is not a size, name the sizes with --scale."
                )
        main_names = [self.declared_sizes.rows] if self.table else self.input_sizes
        names = sorted(scale, key=lambda name: (name not in main_names, -integers[name]))
        return {name: integers[name] for name in names}


def _load_sample(scenario: Scenario) -> Table:
    """Return the user's rows, or else the smallest generated table with the job's encoding."""
    params, declared = introspection.get_parameter_values(scenario), scenario.protocol.sizes
    for name in declared.table_parameters:
        value = params[name]
        if name in scenario.spec.params and not (hasattr(value, "__index__") and value >= 1):
            raise BadInput(f"{scenario.name}: {name} = {value!r} must be an integer of at least 1.")
    row_count, column_count = params[declared.rows], params[declared.columns]
    if not introspection.has_data_source(scenario):
        if column_count and _has_common_bounds(scenario):
            column_count = min(column_count, _MAX_SAMPLE_COLUMNS)
        row_count = row_count and 1
        return load_table_with_overrides(scenario, row_count=row_count, column_count=column_count)
    try:
        return load_table_with_overrides(scenario, row_count=row_count, column_count=column_count)
    except BadInput:  # row_count may exceed the table's; any other error is raised again
        return load_table_with_overrides(scenario, column_count=column_count)


def _has_common_bounds(scenario: Scenario) -> bool:
    return np.size(np.array(scenario.spec.data.bounds or (), object)) <= 2


def _sample_rows(table: Table, row_count: int) -> Any:
    """Return `row_count` evenly spaced rows, in the table's own units."""
    points, encoding = table.dataset.points, table.dataset.encoding
    low, high = np.array(encoding.bounds, float).T
    indices = np.arange(row_count) * len(points) // row_count
    return np.clip(encoding.decode(points[indices]), low, high)
