"""Label new rows with a saved model, in this process alone."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import structs
from rich.console import Group, RenderableType
from rich.text import Text

from actors import BadInput
from protocols.dataset.quantization import describe_dominant_column
from protocols.dataset.table import WIDEN_ADVICE
from scenarios.clustering.model_file import ModelFile, read_model
from scenarios.clustering.summary import build_cluster_table
from scenarios.config.validation import check_known_keys, validate_value
from scenarios.data import DataSpec, Table, load_data
from scenarios.files.output import check_output_path, open_output, write_csv
from scenarios.rendering.display import Displayable
from scenarios.rendering.formatting import format_count, make_text_line, truncate_text

_FIXED_KEYS = "file", "files", "seed", "bounds", "decimals", "scale"  # of [data]
_UNNAMED_COLUMN = re.compile(r"(\w+\.)?x\d+")


@dataclass(frozen=True, repr=False)
class Prediction(Displayable):
    labels: list[int]  # for each of `rows`, the index of its cluster
    rows: list[int]  # the numbers, from 0, of the source rows that were used
    columns: tuple[str, ...]
    centers: list[list[float] | None]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def __rich__(self) -> RenderableType:
        counts = Counter(self.labels)
        sizes = {"new rows": [counts[index] for index in range(len(self.centers))]}
        return Group(
            Text(f"Labelled {format_count(len(self.labels), 'row')}", "bold"),
            build_cluster_table(self.centers, self.columns, sizes),
            make_text_line(f"labels: {truncate_text(self.labels, 200)}"),
            *(make_text_line(f"Note: {note}", "yellow") for note in self.notes),
        )


def predict(
    model: str | Path,
    data: Any,
    *,
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Prediction:
    """Give each row of `data` the index of its nearest centre in the file `model`.

    `data` is a path, a DataFrame or an array. `settings` sets keys of [data] that say how to read
    it, as in `{"data.outside_bounds": "clip"}`. `out` is a CSV file for the labels.
    """
    model_path = Path(model).expanduser()
    document, protected = read_model(model_path), {model_path: "model"}
    if isinstance(data, str | Path):
        data = Path(data).expanduser()
        protected[data] = "data"
    elif data is None:
        raise BadInput("there are no rows to label. Add --data FILE.")
    if out is not None:
        check_output_path(Path(out), protected, "labels")
    table = _load_table(document, data, settings or {})
    labels = document.build_model().label_points(table.dataset.points).tolist()
    if out is not None:
        with open_output(Path(out), protected, private=True) as file:
            write_csv(file, {**table.keys, "label": labels})
    scale_advice = describe_dominant_column(table.dataset, table.columns)  # a model's is fixed
    notes = [note for note in table.notes if note not in scale_advice]
    if withheld_count := document.centers.count(None):
        notes.append(
            f"The run withheld {withheld_count} of {len(document.centers)} centres. Each row has "
            "the label of the nearest other centre."
        )
    rows = table.source_rows.tolist()
    return Prediction(labels, rows, document.columns, document.centers, tuple(notes))


def _load_table(document: ModelFile, data: Any, settings: Mapping[str, Any]) -> Table:
    check_known_keys(settings, (f"data.{key}" for key in DataSpec.__struct_fields__), "")
    if fixed := [key for key in settings if key.removeprefix("data.") in _FIXED_KEYS]:
        raise BadInput(f"{fixed[0]} cannot be set: predict encodes --data as the model says.")
    keys = {
        key: getattr(document, key) for key in ("bounds", "decimals", "scale", "outside_bounds")
    }
    keys |= {key.removeprefix("data."): value for key, value in settings.items()}
    spec = validate_value(keys, DataSpec, "data")
    try:
        return _load_features(document, data, spec)
    except BadInput as error:
        advice = "Correct it, since the model has the bounds of its run."
        raise BadInput(str(error).replace(WIDEN_ADVICE, advice)) from None


def _load_features(document: ModelFile, data: Any, spec: DataSpec) -> Table:
    """Select the features by name, or in their order if the model or the table has no names."""
    from scenarios.data.inference.columns import classify_columns
    from scenarios.data.readers.dispatch import read_sheet

    sheet = read_sheet(data, spec)
    header = [name.casefold() for name in sheet.header or ()]
    if spec.id is None and document.id and document.id.casefold() in header:
        spec = structs.replace(spec, id=document.id)
    are_positions = all(re.fullmatch(r"x\d+", name) for name in document.columns)
    has_names = not any(map(_UNNAMED_COLUMN.fullmatch, document.columns))
    is_in_header = all(name.casefold() in header for name in document.columns)
    if spec.columns is None and (is_in_header or (has_names if header else are_positions)):
        spec = structs.replace(spec, columns=document.columns)
    features = classify_columns(sheet, spec.id, spec.columns).require_features(sheet)
    if len(features) != len(document.columns):
        raise BadInput(
            f"{sheet.name} has {format_count(len(features), 'feature')}, but the model has "
            f"{truncate_text(', '.join(document.columns), 300)}. Select those with data.columns."
        )
    return load_data(spec, sheet)
