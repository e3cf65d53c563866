"""Read the arrays in a scenario's [inputs] table, each of which may be a table file."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from os import PathLike
from typing import TYPE_CHECKING, Any

from actors import BadInput, Instance
from scenarios import data
from scenarios.config.scenario import Scenario
from scenarios.config.validation import check_known_keys, validate_value
from scenarios.execution.errors import wrap_protocol_errors

if TYPE_CHECKING:
    from scenarios.execution.array_files import ArrayFile

# Keys of [data] that `Input` replaces.
_ENCODING_KEYS = {"files", "bounds", "outside_bounds", "decimals", "scale", "seed"}


def assign_array_inputs(
    scenario: Scenario, instance: Instance, local_party: str | None = None
) -> Instance:
    """Read and assign the input of every party, or only that of `local_party`."""
    declared, given = scenario.protocol.input_arrays, scenario.spec.inputs
    assert declared is not None
    check_known_keys(given, declared.names, "inputs")
    parties = [party for party in declared.names if local_party in (None, party)]
    if missing := [party for party in parties if given.get(party) is None]:
        raise BadInput(f"inputs.{missing[0]} is missing. Give an array, or the name of a file.")
    notes: list[str] = []
    row_ids: list[tuple[str, Sequence[Hashable]]] = []
    array_count = sum(len(names) or 1 for names in declared.names.values())

    def read_input(key: str, value: Any, array_names: Collection[str]) -> Any:
        if array_names and isinstance(value, Mapping):
            return {name: read_input(f"{key}.{name}", item, ()) for name, item in value.items()}
        if hasattr(value, "to_numpy") and hasattr(value, "index"):  # a Series or a DataFrame
            row_ids.append((key, value.index))
        if array_names or not isinstance(value, str | PathLike | Mapping):
            return value
        file = _read_input_file(scenario, key, value, can_drop_rows=array_count == 1)
        notes.append(f"{key} was read from a file, with the shape {file.values.shape}.")
        notes.extend(f"{key}: {note}" for note in file.notes)
        row_ids.extend((key, ids) for ids in file.id_columns)
        return file.values

    inputs = {
        name: read_input(f"inputs.{name}", given[name], declared.names[name]) for name in parties
    }
    _check_row_order(row_ids)
    with wrap_protocol_errors("the protocol's program"):
        assigned: Instance = declared.assign(instance, inputs)
    return replace(assigned, notes=(*notes, *assigned.notes))


def _check_row_order(row_ids: Sequence[tuple[str, Sequence[Hashable]]]) -> None:
    """Raise `BadInput` if two inputs have the same unique row ids in different orders."""
    if len({key for key, _ in row_ids}) < 2:
        return
    texts = [(key, list(map(str, ids))) for key, ids in row_ids]
    unique = [(key, ids, id_set) for key, ids in texts if len(id_set := set(ids)) == len(ids)]
    for (key, ids, id_set), (other_key, other_ids, other_set) in combinations(unique, 2):
        if key != other_key and ids != other_ids and id_set == other_set:
            raise BadInput(
                f"{key} and {other_key} have the same row ids in different orders, but a program "
                "pairs rows by position. Sort both by id (in pandas, with sort_index). If the rows "
                "are unrelated, remove the ids (in pandas, with to_numpy)."
            )


def _read_input_file(scenario: Scenario, key: str, value: Any, can_drop_rows: bool) -> "ArrayFile":
    from scenarios.execution.array_files import read_array_file  # it imports pandas

    options = dict(value) if isinstance(value, Mapping) else {"file": value}
    check_known_keys(
        options, [k for k in data.DataSpec.__struct_fields__ if k not in _ENCODING_KEYS], key
    )
    if not isinstance(file := options.get("file"), str | PathLike):
        raise BadInput(f"{key}.file is missing. Give the name of a table file.")
    spec = validate_value({**options, "file": str(file)}, data.DataSpec, key)
    path = scenario.paths.resolve_path(f"{key}.file", spec.file)
    try:
        return read_array_file(path, spec, can_drop_rows)
    except BadInput as error:
        raise BadInput(
            f'{key}: {error} For this input, write a key of [data] as in {key} = {{ file = "…", '
            "header = true }."
        ) from None
