"""Save a result as JSON, and load it again. docs/analysis.md says what a file holds."""

import math
import re
import sys
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import msgspec
from msgspec import Meta, Struct

from actors import BadInput, Outputs
from actors.metrics.network_model import Network, NetworkLink
from protocols.dataset.fixed_point import Scale
from scenarios.config.schema import Milliseconds
from scenarios.files.output import check_output_path, open_output
from scenarios.results.record import RunRecord
from scenarios.results.record_redaction import redact_result
from scenarios.results.redaction import Disclosure, DisclosureLevel, select_level
from scenarios.results.trace_serialization import (
    NonNegativeInt,
    SerializedTrace,
    deserialize_trace,
    serialize_trace,
)
from scenarios.values.json_conversion import to_json_value

FORMAT, VERSION = "mpclab result", 1
MAX_BYTES = 256 << 20
MAX_NESTING = 50
_FLOAT_TAG = "$float"  # JSON has no infinity, so it is {"$float": "inf"}
_INTEGER_TAG = "$int"  # an integer too long for a JSON number is {"$int": "0x…"}

_Link = tuple[Milliseconds, Annotated[float, Meta(ge=1e-6)] | None]
_Number = int | float
_Label = Annotated[int, Meta(ge=-1, le=2**53)]


class _Header(Struct, frozen=True):
    format: str
    version: int


class _Network(Struct, frozen=True, forbid_unknown_fields=True):
    default: _Link
    links: list[tuple[str, str, _Link]]


class _Data(TypedDict):
    columns: Annotated[list[str], Meta(min_length=1)]
    skipped: dict[str, str]
    decimals: int | None  # None if it was withheld
    bounds: list[tuple[_Number, _Number]] | None
    scale: Scale


class _Clustering(TypedDict, total=False):
    """The outputs that plots and printing understand, where a protocol reads a table."""

    centers: list[list[float] | None]
    labels: list[_Label]
    ordering: list[NonNegativeInt]
    reachability: list[float]
    core_distances: list[float]


class _Saved(_Header, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    written_by: str
    protocol: str
    params: dict[str, Any]
    withheld_params: tuple[str, ...]
    has_example_inputs: bool
    data: _Data | None
    output: dict[str, Any] | None  # None if it was withheld
    quality: dict[Literal["silhouette", "f1", "adjusted_rand"], float | None] | None
    correct: bool | None
    misses: tuple[str, ...]
    trials: NonNegativeInt
    notes: tuple[str, ...]
    network: _Network | None
    trace: SerializedTrace
    output_keys: Outputs | None = None  # None for the default keys


def save_result(result: RunRecord, path: Path, disclose: DisclosureLevel | None) -> None:
    check_output_path(path, result.protected_files, "result")
    level = select_level(result.disclosure, disclose, "costs")
    original = result
    result = redact_result(result, "costs" if level == "costs" else "outputs")
    disclosure, network = result.disclosure, result.network
    saved = _Saved(
        FORMAT,
        VERSION,
        written_by=f"mpclab {version('mpclab')}",
        protocol=result.protocol,
        params=to_json_value(result.params, _tag_number),
        withheld_params=disclosure.withheld_params,
        has_example_inputs=disclosure.has_example_inputs,
        data=to_json_value(result.data),
        output=None if disclosure.outputs_withheld else to_json_value(result.output, _tag_number),
        quality=to_json_value(result.quality),
        correct=result.correct,
        misses=result.misses,
        trials=result.trials,
        notes=result.notes,
        network=_serialize_network(network) if network else None,
        trace=serialize_trace(result.trace),
        output_keys=None if result.output_keys == Outputs() else result.output_keys,
    )
    try:
        text = msgspec.json.encode(saved)
        _decode_record(text)  # a file that would not load is not written
    except ValueError as error:
        raise BadInput(f"cannot save this result as {path}: {error}.") from None
    is_private = not (disclosure.has_example_inputs or disclosure.outputs_withheld)
    with open_output(path, result.protected_files, private=is_private) as file:
        file.write(f"{text.decode()}\n")
    for omission in _list_omissions(original, disclosure, disclose):
        print(f"Note: {path} does not hold {omission}", file=sys.stderr)


def _list_omissions(
    original: RunRecord, disclosure: Disclosure, disclose: DisclosureLevel | None
) -> Iterator[str]:
    """Yield what was withheld from the user's own inputs, each with the way to keep it."""
    if original.output and disclosure.outputs_withheld and disclose is None:
        yield (
            "the output, which may be secret. To keep it, use --disclose outputs, or "
            'disclose="outputs" in Python.'
        )
    if disclosure.withheld_params and not disclosure.has_example_inputs:
        yield (
            f"{', '.join(disclosure.withheld_params)}. It keeps only the parameters that the "
            "protocol lists in `public` or passes to every party."
        )
    if original.table and original.table.is_header_inferred:
        yield "the column names, since the header was guessed. Set data.header = true to keep them."


def load_result(path: str | Path) -> RunRecord:
    try:
        with Path(path).open("rb") as file:
            return _decode_record(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}.") from None
    except BadInput as error:
        raise BadInput(f"cannot load {path}: {error}.") from None


def _decode_record(text: bytes) -> RunRecord:
    if len(text) > MAX_BYTES:
        raise BadInput(f"it is over {MAX_BYTES >> 20} MiB, the limit for a saved result")
    try:
        header = msgspec.json.decode(text, type=_Header)
    except (ValueError, RecursionError):
        header = None
    if header is None or header.format != FORMAT:
        raise BadInput("it is not a whole saved result. `mpclab run --save FILE` writes one")
    if header.version != VERSION:
        raise BadInput(
            f"its format is version {header.version}, and this mpclab reads {VERSION}. "
            "Upgrade mpclab"
        )
    try:
        return _create_record(msgspec.json.decode(text, type=_Saved))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"it is not valid: {error}") from None


def _create_record(saved: _Saved) -> RunRecord:
    output, network = _decode_tags(saved.output or {}), saved.network
    keys = saved.output_keys or Outputs()
    if saved.data:
        _check_clustering(saved.data, keys.select_clustering(output))
    if saved.quality and not (saved.data and keys.labels in output):
        raise BadInput("it scores labels that it does not hold")
    disclosure = Disclosure(
        public_params=frozenset(saved.params),
        has_example_inputs=saved.has_example_inputs,
        withheld_params=saved.withheld_params,
        outputs_withheld=saved.output is None,
    )
    return RunRecord(
        protocol=saved.protocol,
        params=_decode_tags(saved.params),
        table=None,
        output=output,
        correct=saved.correct,
        misses=saved.misses,
        trials=saved.trials,
        trace=deserialize_trace(saved.trace),
        network=_deserialize_network(network) if network else None,
        notes=saved.notes,
        disclosure=disclosure,
        output_keys=keys,
        table_summary={"data": saved.data, "quality": saved.quality},
    )


def _check_clustering(data: _Data, output: Mapping[str, Any]) -> None:
    clustering = msgspec.convert(output, _Clustering)
    rows = [data["bounds"], *clustering.get("centers", [])]
    if any(row is not None and len(row) != len(data["columns"]) for row in rows):
        raise BadInput("its bounds and centres must have an entry for each column")
    if "reachability" in clustering:
        n = len(clustering["reachability"])
        if (
            sorted(clustering.get("ordering", [])) != list(range(n))
            or len(clustering.get("labels", [])) != n
        ):
            raise BadInput("its ordering and labels must have an entry for each reachability")


def _tag_number(number: int | float) -> dict[str, str]:
    return {_INTEGER_TAG: hex(number)} if isinstance(number, int) else {_FLOAT_TAG: str(number)}


def _decode_tags(value: Any, depth: int = 0) -> Any:
    if depth > MAX_NESTING:
        raise BadInput(f"a value is nested more than {MAX_NESTING} deep")
    if isinstance(value, list):
        return [_decode_tags(item, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    if depth and len(value) == 1 and value.get(_FLOAT_TAG) in ("inf", "-inf", "nan"):
        return float(value[_FLOAT_TAG])
    if depth and len(value) == 1 and re.fullmatch("-?0x[0-9a-f]+", str(value.get(_INTEGER_TAG))):
        return int(value[_INTEGER_TAG], 16)
    return {key: _decode_tags(item, depth + 1) for key, item in value.items()}


def _serialize_network(network: Network) -> _Network:
    def serialize_link(link: NetworkLink) -> _Link:
        return link.latency_ms, to_json_value(link.bandwidth_mbps)

    links = [(*ends, serialize_link(link)) for ends, link in network.links.items()]
    return _Network(serialize_link(network.default), links)


def _deserialize_network(network: _Network) -> Network:
    def create_link(latency_ms: float, bandwidth_mbps: float | None) -> NetworkLink:
        return NetworkLink(latency_ms, bandwidth_mbps or math.inf)

    links = {(sender, receiver): create_link(*link) for sender, receiver, link in network.links}
    return Network(create_link(*network.default), links)
