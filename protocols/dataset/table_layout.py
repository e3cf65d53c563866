"""From the parties' public shapes to the owner of each cell, with every check between files."""

import json
from collections.abc import Callable, Container, Mapping, Set
from dataclasses import dataclass, replace
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from actors.errors import BadInput, format_suggestion
from protocols.dataset.limits import check_shape
from protocols.dataset.partitioning import NO_OWNER, Partition, check_join_mode


@dataclass(frozen=True)
class JoinRules:
    """The agreed settings by which the parties' files form one table."""

    partition: str
    join: str | None  # a `JoinMode`, if stated
    columns: tuple[str | int, ...] | None  # data.columns; only names, once the files are read
    id_column: str | int | None  # data.id
    missing: str  # data.missing

    def __post_init__(self) -> None:
        check_join_mode(self.partition, self.join)

    @property
    def is_intersection(self) -> bool:
        """Whether each holder has rows of its own, of which the protocol finds the common ones."""
        return self.join == "intersection"

    @property
    def is_prefixed(self) -> bool:
        """Whether a column without a heading is named after its holder too, as in H2.x0."""
        return self.partition == "columns"

    @property
    def is_joined_by_ids(self) -> bool:
        """Whether the holders compare their ids, if they have any."""
        return self.partition != "rows" and self.join != "position"


class FileSchema(msgspec.Struct, frozen=True):
    """All that a party announces about its file."""

    row_count: Annotated[int, msgspec.Meta(ge=1)]
    columns: tuple[str, ...]
    held_cells: bytes = b""  # from `pack_mask`
    filled_rows: bytes = b""  # likewise; a blank line counts only in a join by position
    has_ids: bool = False
    row_counters: tuple[str, ...] = ()  # columns that are a feature in no file
    is_anonymous: bool = False  # `columns` are placeholders, and the real names are compared in MPC

    def anonymize_columns(self, prefix: str = "") -> "FileSchema":
        names = tuple(f"{prefix}x{index}" for index in range(len(self.columns)))
        return msgspec.structs.replace(
            self, columns=names, row_counters=(), is_anonymous=not prefix
        )


@dataclass(frozen=True)
class Holder:
    """One party's part of the table, in the process that read it. Arrays follow `shape`'s rows."""

    shape: FileSchema
    file_name: str
    header: tuple[str, ...]
    is_header_inferred: bool  # then `header` may be a private data row
    features: Mapping[str, NDArray[Any]]  # by name in the file, in the order of `shape.columns`
    source_rows: NDArray[np.intp]  # indices among the file's data rows; -1 for a blank line
    ids: NDArray[np.object_] | None
    labels: NDArray[Any] | None
    skipped: Mapping[str, str]  # the reason to report for a column that the table does not use
    notes: tuple[str, ...]
    format_location: Callable[[int, int | None], str]  # takes a row and a feature index
    check_skipped_columns: Callable[[Set[str]], None]  # takes the folded names of all features


@dataclass(frozen=True)
class TableLayout:
    shapes: Mapping[str, FileSchema]
    columns: tuple[str, ...]
    owner: NDArray[np.int32]  # of each cell, as an index into `shapes`
    shape_rows: NDArray[np.intp]  # for each row, its index in its owners' shapes
    row_numbers: NDArray[np.intp]  # the same, not counting rows that are blank in every file
    notes: tuple[str, ...] = ()
    is_stacked: bool = False  # whether the holders have different rows
    is_reorderable: bool = False  # whether each holder has whole columns, and may reorder its rows

    @property
    def is_anonymous(self) -> bool:
        """Whether the column names are placeholders, so that the id check must cover them."""
        return next(iter(self.shapes.values())).is_anonymous

    @property
    def has_id_check(self) -> bool:
        has_ids = next(iter(self.shapes.values())).has_ids
        return len(self.shapes) > 1 and (has_ids or self.is_anonymous)

    def build_partition(self, mode: Any) -> Partition:
        return Partition(tuple(self.shapes), self.owner.shape, mode, self.owner, self.has_id_check)

    def get_cell_mask(self, parties: Container[str]) -> NDArray[np.bool_]:
        is_selected = [*(name in parties for name in self.shapes), False]  # the last is NO_OWNER's
        mask: NDArray[np.bool_] = np.array(is_selected)[self.owner]
        return mask


def fold_name(name: object) -> str:
    return str(name).strip().casefold()


def pack_mask(mask: NDArray[np.bool_]) -> bytes:
    """One bit for each element, or no bytes if all are true."""
    return b"" if mask.all() else np.packbits(mask).tobytes()


def build_layout(
    shapes: Mapping[str, FileSchema],
    rules: JoinRules,
    files: Mapping[str, Holder],
    *,
    is_partial: bool = False,
) -> TableLayout:
    """`files` are those that were read here. With `is_partial`, a cell may have `NO_OWNER`."""
    if not shapes:
        raise BadInput("no party has any data. Start the one that has it with --data FILE.")
    if any(shape.is_anonymous for shape in shapes.values()):
        shapes = {name: shape.anonymize_columns() for name, shape in shapes.items()}
    for name, shape in shapes.items():
        check_shape(f"The table of {name}", shape.row_count, len(shape.columns))
    feature_names = {fold_name(name) for shape in shapes.values() for name in shape.columns}
    for file in files.values():
        file.check_skipped_columns(feature_names)
    builder = _LayoutBuilder(shapes, rules, files, is_partial)
    return builder.stack_rows() if rules.partition == "rows" else builder.join_rows()


@dataclass(frozen=True)
class _LayoutBuilder:
    shapes: Mapping[str, FileSchema]
    rules: JoinRules
    files: Mapping[str, Holder]
    is_partial: bool

    def stack_rows(self) -> TableLayout:
        shapes = self.shapes.values()
        titles = self._collect_titles()
        counters = {fold_name(name) for shape in shapes for name in shape.row_counters}
        titles = {key: title for key, title in titles.items() if key not in counters} or titles
        self._check_same_columns(titles)
        counts = [shape.row_count for shape in shapes]
        check_shape("The parties' table", sum(counts), len(titles))
        row_owner = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        rows = np.concatenate([np.arange(count) for count in counts])
        owner = np.broadcast_to(row_owner[:, None], (len(rows), len(titles)))
        return TableLayout(self.shapes, tuple(titles.values()), owner, rows, rows, is_stacked=True)

    def join_rows(self) -> TableLayout:
        lacking = [name for name, shape in self.shapes.items() if not shape.has_ids]
        if 0 < len(lacking) < len(self.shapes):
            raise BadInput(
                f"{self._get_label(lacking[0])} has no id column, as the others do, "
                "to check its rows."
            )
        rows, titles = self._align_rows(), self._collect_titles()
        check_shape("The parties' table", len(rows), len(titles))
        owner = self._assign_cells(rows, titles)
        columns, numbers = list(titles.values()), np.arange(len(rows))
        if not self.rules.columns:  # drop the columns that are empty in every file
            is_used = (owner != NO_OWNER).any(axis=0)
            owner, columns = owner[:, is_used], [columns[i] for i in np.flatnonzero(is_used)]
        layout = TableLayout(self.shapes, tuple(columns), owner, rows, numbers)
        if self.is_partial or self.rules.is_intersection:
            return replace(layout, is_reorderable=self.rules.is_intersection)
        if not columns:
            raise BadInput("no file has a numeric feature. Name the features in data.columns.")
        is_kept, notes = self._find_complete_rows(owner, rows, columns)
        return replace(
            layout,
            owner=owner[is_kept],
            shape_rows=rows[is_kept],
            row_numbers=numbers[is_kept],
            notes=notes,
            # A row is dropped by its position, which is right only if the files are aligned.
            is_reorderable=self.rules.partition == "columns" and not lacking and not notes,
        )

    def _collect_titles(self) -> dict[str, str]:
        """Map each feature's folded name to its first spelling, in the order of the table."""
        titles: dict[str, str] = {}
        for shape in self.shapes.values():
            for name in shape.columns:
                titles.setdefault(fold_name(name), name)
        keys = self.rules.columns
        if not keys or any(shape.is_anonymous for shape in self.shapes.values()):
            return titles
        selected = {}
        for key in map(fold_name, keys):
            # A default name such as x0 also stands for H1.x0.
            names = [key, *(fold_name(f"{name}.{key}") for name in self.shapes)]
            match = next((name for name in names if name in titles), None)
            if match is None and not self.is_partial:
                known = (name for file in self.files.values() for name in file.header)
                raise BadInput(
                    f"data.columns: no file has a column {key!r}. {format_suggestion(key, known)}"
                )
            selected[match or key] = titles.get(match or key, key)
        return selected

    def _check_same_columns(self, titles: Mapping[str, str]) -> None:
        keys = {name: titles.keys() & map(fold_name, s.columns) for name, s in self.shapes.items()}
        first = next(iter(keys))
        other = next((name for name in keys if keys[name] != keys[first]), None)
        if other is None:
            return
        common = [title for key, title in titles.items() if all(key in k for k in keys.values())]
        fix = 'If they are columns of the same rows, set partition = "columns".'
        if self.shapes[first].is_anonymous:
            fix = "Name the features in data.columns."
        elif common:
            fix = (
                "Give them the same names, or keep the shared ones with "
                f"data.columns = {json.dumps(common, ensure_ascii=False)}."
            )
        descriptions = (
            f"{self._get_label(name)} has the columns {', '.join(self.shapes[name].columns)}"
            for name in (first, other)
        )
        raise BadInput(f"{', but '.join(descriptions)}. {fix}")

    def _align_rows(self) -> NDArray[np.intp]:
        """Return the indices of the rows that some file fills."""
        filled = {n: _unpack_mask(s.filled_rows, s.row_count) for n, s in self.shapes.items()}
        is_filled = np.zeros(max(map(len, filled.values())), np.bool_)
        for mask in filled.values():
            is_filled[: len(mask)] |= mask
        rows, partition = np.flatnonzero(is_filled), self.rules.partition
        if self.rules.is_intersection:
            return rows
        gaps = [
            (int(row), name)
            for name, mask in filled.items()
            for row in np.flatnonzero(is_filled[: len(mask)] & ~mask)[:1]
        ]
        if gaps and partition == "columns":
            row, name = min(gaps)
            raise BadInput(
                f"{self._format_location(name, row)} is empty, but another file has a row there, "
                "so rows "
                "cannot be matched by position. Remove the line; or, if its values are missing, "
                'write NA and set data.missing = "drop". With data.id, empty lines do not matter.'
            )
        if any(is_filled[len(mask) :].any() for mask in filled.values()):
            counts = ", ".join(
                f"{self._get_label(n)} has {len(mask):,}" for n, mask in filled.items()
            )
            advice = ""
            if partition == "columns" and next(iter(self.shapes.values())).has_ids:
                advice = ' To use the rows that all of them have, set join = "intersection".'
            raise BadInput(
                f"to be joined by {partition}, the files need the same rows, but {counts}.{advice}"
            )
        return rows

    def _assign_cells(self, rows: NDArray[np.intp], titles: Mapping[str, str]) -> NDArray[np.int32]:
        owner = np.full((len(rows), len(titles)), NO_OWNER, np.int32)
        indices, names = {key: index for index, key in enumerate(titles)}, list(self.shapes)
        column_owners: dict[int, str] = {}
        for number, (name, shape) in enumerate(self.shapes.items()):
            held = _unpack_mask(shape.held_cells, shape.row_count * len(shape.columns))
            held = held.reshape(shape.row_count, len(shape.columns))
            held = np.pad(held, [(0, max(0, len(rows) - len(held))), (0, 0)])[rows]
            for title, is_held in zip(shape.columns, held.T, strict=True):
                if (index := indices.get(fold_name(title))) is None:
                    continue
                first = column_owners.setdefault(index, name)
                if first != name and self.rules.partition == "columns":
                    raise BadInput(
                        f"{self._get_label(first)} and {self._get_label(name)} both have a "
                        f"column {title!r}. "
                        "Name it in data.id if it identifies the rows; else rename one, or leave "
                        'both out with data.columns. For different rows, set partition = "rows".'
                    )
                if (is_duplicate := is_held & (owner[:, index] != NO_OWNER)).any():
                    row = int(is_duplicate.argmax())
                    raise BadInput(
                        f"{self._format_location(name, rows[row])}, column {title!r}: "
                        f"{self._get_label(names[owner[row, index]])} has this cell too. "
                        "Empty one of "
                        "them or, if the column identifies the rows, name it in data.id."
                    )
                owner[is_held, index] = number
        return owner

    def _find_complete_rows(
        self, owner: NDArray[np.int32], rows: NDArray[np.intp], columns: list[str]
    ) -> tuple[NDArray[np.bool_], tuple[str, ...]]:
        is_complete = np.asarray((owner != NO_OWNER).all(axis=1))
        if is_complete.all():
            return is_complete, ()
        row = int(is_complete.argmin())
        location = self._format_location(next(iter(self.files or self.shapes)), rows[row])
        if self.rules.missing == "error":
            raise BadInput(
                f"{location} and that row of every other file, column "
                f"{columns[owner[row].argmin()]!r}: no file has a number there. Fill it in one "
                'file, or set data.missing = "drop" to leave out such rows.'
            )
        if not is_complete.any():
            raise BadInput("the files have no complete row. Choose fewer data.columns.")
        note = (
            f"Dropped {(~is_complete).sum():,} of {len(rows):,} rows for a missing or stray cell, "
            f"the first at {location}."
        )
        return is_complete, (note,)

    def _get_label(self, holder: str) -> str:
        file = self.files.get(holder)
        return file.file_name if file else holder

    def _format_location(self, holder: str, row: int) -> str:
        file = self.files.get(holder)
        location = file.format_location(int(row), None) if file else f"row {row} (from 0)"
        return f"{self._get_label(holder)}, {location}"


def _unpack_mask(packed: bytes, count: int) -> NDArray[np.bool_]:
    if not packed:
        return np.ones(count, np.bool_)
    return np.unpackbits(np.frombuffer(packed, np.uint8), count=count).view(np.bool_)
