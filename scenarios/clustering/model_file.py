"""The file that `--model` writes and `mpclab predict` reads. docs/kmeans.md gives its format."""

from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from actors import BadInput
from protocols import standardization
from protocols.dataset.fixed_point import MAX_DECIMALS, Encoding, Scale, to_decimal
from protocols.dataset.limits import MAX_COLUMNS
from protocols.kmeans.model import ClusterModel
from protocols.standardization import Moments
from scenarios.config.introspection import get_encoding_settings
from scenarios.files.data_schema import DataSpec
from scenarios.files.output import OutputError, open_output
from scenarios.results.record import RunRecord

FORMAT, VERSION = "mpclab model", 1
MAX_BYTES = 64 << 20

_Number = int | float
_Coordinate = Annotated[int, Meta(ge=-(2**62), le=2**62)]


class _Header(Struct, frozen=True):
    format: str
    version: int


class _EncodedMoments(Struct, frozen=True, forbid_unknown_fields=True):
    means: list[Annotated[int, Meta(ge=0, le=standardization.MAX_VALUE)]]
    variances: list[Annotated[int, Meta(ge=0, le=standardization.MAX_VARIANCE)]]
    decimals: Annotated[int, Meta(ge=1, le=standardization.MAX_DECIMALS)]


class ModelFile(_Header, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    written_by: str
    columns: Annotated[tuple[str, ...], Meta(min_length=1, max_length=MAX_COLUMNS)]
    id: str | None
    bounds: tuple[tuple[_Number, _Number], ...]
    decimals: Annotated[int, Meta(ge=-MAX_DECIMALS, le=MAX_DECIMALS)]
    scale: Scale
    outside_bounds: Literal["error", "clip"]
    centers: list[list[float] | None]
    means: list[float] | None = None
    variances: list[float] | None = None
    encoded_centers: list[list[_Coordinate] | None]
    encoded_moments: _EncodedMoments | None = None

    def build_model(self) -> ClusterModel:
        bounds: Any = tuple(tuple(map(to_decimal, pair)) for pair in self.bounds)
        encoding, moments = Encoding(self.decimals, bounds, self.scale), None
        encoding.check_step_count()
        if stored := self.encoded_moments:
            moments = Moments(np.array(stored.means), np.array(stored.variances), stored.decimals)
        return ClusterModel(encoding, self.encoded_centers, moments)


def write_model(path: Path, result: RunRecord, spec: DataSpec) -> None:
    model: ClusterModel | None = result.model
    if model is None or result.table is None or not model.opened_indices:
        raise OutputError(f"{path} was not written: this run opened no centre to this party.")
    stored, moments = None, model.moments
    if moments:
        stored = _EncodedMoments(
            moments.means.tolist(), moments.variances.tolist(), moments.decimals
        )
    document = ModelFile(
        FORMAT,
        VERSION,
        written_by=f"mpclab {version('mpclab')}",
        columns=result.table.columns,
        id=spec.id if isinstance(spec.id, str) else None,
        outside_bounds=spec.outside_bounds,
        encoded_centers=model.centers,
        encoded_moments=stored,
        **get_encoding_settings(model.encoding),
        **_decode_model(model),
    )
    text = msgspec.json.format(msgspec.json.encode(document))
    _parse_model(text)  # a file that would not load is not written
    with open_output(path, result.protected_files, private=True) as file:
        file.write(f"{text.decode()}\n")


def read_model(path: Path) -> ModelFile:
    """Return the validated content of `path`, or raise `BadInput`. Nothing in it is executed."""
    try:
        with path.open("rb") as file:
            return _parse_model(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}.") from None
    except BadInput as error:
        raise BadInput(f"cannot load {path}: {error}") from None


def _decode_model(model: ClusterModel) -> dict[str, Any]:
    """Return the fields that repeat the encoded ones in the data's units."""
    moments = standardization.decode_moments(model.moments, model.encoding) if model.moments else {}
    return {"centers": model.decode_centers(), "means": None, "variances": None} | moments


def _parse_model(text: bytes) -> ModelFile:
    if len(text) > MAX_BYTES:
        raise BadInput(f"it is over {MAX_BYTES >> 20} MiB, the limit for a model.")
    try:
        header = msgspec.json.decode(text, type=_Header)
    except (ValueError, RecursionError, msgspec.DecodeError):
        header = None
    if header is None or header.format != FORMAT:
        raise BadInput("it is not a whole model. `mpclab run --model FILE` writes one.")
    if header.version != VERSION:
        raise BadInput(
            f"its format is version {header.version}, and this mpclab reads version {VERSION}."
        )
    try:
        document = msgspec.json.decode(text, type=ModelFile)
        _check_consistency(document)
    except (ValueError, OverflowError, msgspec.DecodeError, BadInput) as error:
        raise BadInput(f"it is damaged: {str(error).rstrip('.')}.") from None
    return document


def _check_consistency(document: ModelFile) -> None:
    moments = document.encoded_moments
    centers = [center for center in document.encoded_centers if center is not None]
    rows = [document.bounds, *centers, *((moments.means, moments.variances) if moments else ())]
    if not centers:
        raise BadInput("encoded_centers has no centre")
    if any(len(row) != len(document.columns) for row in rows):
        raise BadInput("its bounds, centres and moments must have an entry for each column")
    if (document.scale == "standard") != (moments is not None):
        raise BadInput('it must have encoded_moments if and only if scale is "standard"')
    decoded = _decode_model(document.build_model())
    if changed := [name for name in decoded if getattr(document, name) != decoded[name]]:
        raise BadInput(f"its {changed[0]} differ from what its encoded values decode to")
