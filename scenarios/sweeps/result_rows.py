"""Build a cell's row from redacted values: its description here, its measurements on a worker."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import Any

from actors import BadInput, RunFailed
from actors.errors import TimedOut
from actors.metrics import costs
from actors.metrics.phase_time import PHASES
from actors.runtime.sync_bridge import run_blocking
from actors.source_location import format_exception
from scenarios.api import compute_result
from scenarios.clustering.quality import SCORE_NAMES
from scenarios.config.schema import ScenarioSpec
from scenarios.execution.job import Job
from scenarios.rendering.formatting import truncate_text
from scenarios.results.record import RunRecord
from scenarios.results.record_redaction import redact_result
from scenarios.results.redaction import (
    Disclosure,
    DisclosureLevel,
    redact_error,
    redact_params,
)
from scenarios.sweeps.axes import strip_params_prefix
from scenarios.sweeps.grid import SweepCell, get_display_name
from scenarios.values.json_conversion import to_json_value
from scenarios.workers.serialization import deserialize_job

ResultRow = dict[str, Any]
METRIC_COLUMNS = (
    *("rounds", "bytes", "seconds", "correct", "payload", "messages"),
    *("network_seconds", "predicted_seconds"),
)
_PHASE_METRICS = ("rounds", "bytes", "network_seconds")
PHASE_COLUMNS = tuple(f"{metric}_{phase}" for metric in _PHASE_METRICS for phase in PHASES)
TRAILING_COLUMNS = ("workers", "input_hash", "cell", "error")
VERSION_COLUMN = "mpclab_version"
PLACEHOLDER_PREFIX = "withheld #"
_RESERVED = {
    "scenario",
    "repeat",
    VERSION_COLUMN,
    *SCORE_NAMES,
    *METRIC_COLUMNS,
    *PHASE_COLUMNS,
    *TRAILING_COLUMNS,
}
_PUBLIC_SECTIONS = set(ScenarioSpec.__struct_fields__) - {"params", "inputs", "seed"}
_MAX_PARAM_CHARS, _MAX_OUTPUT_CHARS, _MAX_ERROR_CHARS = 200, 10_000, 2000
_MAX_OUTPUT_COLUMNS = 100


@dataclass(frozen=True)
class CellOutcome:
    row: ResultRow  # redacted
    full_error: str | None = None  # for the caller, never for the file


@cache
def get_version() -> str:
    return version("mpclab")


def get_column_name(key: str) -> str:
    """Return the column of a swept `key`. A parameter named like a metric keeps its prefix."""
    name = strip_params_prefix(key)
    return f"params.{name}" if name in _RESERVED or name.startswith("seconds_") else name


def format_placeholder(cell: SweepCell, key: str) -> str:
    """Stand in for a private swept value with its position on the axis, from 1."""
    return f"{PLACEHOLDER_PREFIX}{cell.indices[key] + 1}"


def get_coordinates(cell: SweepCell) -> ResultRow:
    """Return the columns that locate `cell` in the grid, unredacted."""
    values = {
        get_column_name(key): get_display_name(value, value) for key, value in cell.values.items()
    }
    return {"scenario": cell.name, **values, "repeat": cell.repeat}


def redact_coordinates(
    cell: SweepCell, disclosure: Disclosure, level: DisclosureLevel
) -> ResultRow:
    row = get_coordinates(cell)
    params = {} if isinstance(cell.scenario, BadInput) else cell.scenario.spec.params
    for key in cell.values:
        name = strip_params_prefix(key).partition(".")[0]
        public_names = disclosure.public_params if name in params else _PUBLIC_SECTIONS
        if level != "everything" and name not in public_names:
            row[get_column_name(key)] = format_placeholder(cell, key)
    return row


def describe_job(prepared: Job, disclosure: Disclosure, level: DisclosureLevel) -> ResultRow:
    params = redact_params(prepared.params, disclosure, level)
    row: ResultRow = {"protocol": prepared.protocol.name}
    for name, value in params.items():
        if len(str(to_json_value(value))) <= _MAX_PARAM_CHARS:
            row[get_column_name(name)] = value
    if prepared.table and (level == "everything" or not disclosure.has_private_decimals):
        encoding = prepared.table.dataset.encoding
        row["data.decimals"] = encoding.decimals
        if level == "everything" or not disclosure.has_private_bounds:
            row["value_bits"] = max(encoding.ranges).bit_length()
    return row


def describe_failure(error: BaseException, level: DisclosureLevel) -> CellOutcome:
    text = truncate_text(
        error if isinstance(error, BadInput | RunFailed) else format_exception(error),
        _MAX_ERROR_CHARS,
    )
    is_shown = level == "everything" or isinstance(error, TimedOut)
    return CellOutcome({"error": text if is_shown else redact_error(error)}, text)


def measure_job(
    job: bytes, disclosure: Disclosure, level: DisclosureLevel, timeout: float | None
) -> CellOutcome:
    """Run on a worker. The outcome holds only built-in types."""
    try:
        prepared = deserialize_job(job)
        result = replace(
            run_blocking(lambda: compute_result(prepared), timeout), disclosure=disclosure
        )
        redacted = redact_result(result, level)
        row = {
            **{name: getattr(redacted, name) for name in METRIC_COLUMNS},
            **_get_phase_columns(result),
            **{f"seconds_{name}": cost.seconds for name, cost in result.party_costs.items()},
            **(redacted.quality or {}),
            **_select_scalar_outputs(redacted.output),
        }
        if result.passed:
            return CellOutcome(row)
        row["error"] = truncate_text(" ".join(redacted.misses), _MAX_ERROR_CHARS)
        return CellOutcome(row, truncate_text(" ".join(result.misses), _MAX_ERROR_CHARS))
    except Exception as error:
        return describe_failure(error, level)


def _get_phase_columns(result: RunRecord) -> ResultRow:
    row: ResultRow = {}
    for phase in PHASES:
        cost = result.phase_costs.get(phase, costs.SectionCost())
        row[f"rounds_{phase}"], row[f"bytes_{phase}"] = cost.rounds, cost.bytes
        row[f"network_seconds_{phase}"] = result.get_phase_network_seconds(phase)
    return row


def _select_scalar_outputs(output: Mapping[str, Any]) -> ResultRow:
    row: ResultRow = {}
    for name, value in output.items():
        is_scalar = isinstance(value, int | float | str) or getattr(value, "ndim", None) == 0
        if is_scalar and len(row) < _MAX_OUTPUT_COLUMNS:
            scalar = value if type(value) is float else to_json_value(value)
            if len(str(scalar)) <= _MAX_OUTPUT_CHARS:
                row[f"output.{name}"] = scalar
    return row
