"""Which party has which part of the table, and what each may know about the other parts.

Holders announce their shapes to each other. Owners never connect to each other, so the scenario
states their shapes.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec

from actors import BadInput
from actors.protocol import get_family_name, get_role
from actors.runtime.keyword_binding import get_signature
from protocols.dataset.assembly import encode_local_cells
from protocols.dataset.dataset import TableSchema
from protocols.dataset.partitioning import Partition
from protocols.dataset.table import Table, get_default_column_name
from protocols.dataset.table_layout import FileSchema, Holder, JoinRules, TableLayout, build_layout
from scenarios.data.partitions import read_holder, resolve_column_positions
from scenarios.data.readers.dispatch import read_sheet
from scenarios.deployment import agreement_terms
from scenarios.deployment.local_table import build_stated_encoding, embed_local_cells
from scenarios.deployment.party_registry import PartyRegistry
from scenarios.execution.job import resolve_data_source
from scenarios.execution.planning import get_partition_mode
from scenarios.files.paths import check_distinct_files

_PROVISIONAL_ROW_COUNT = 64


class InputAssignment:
    """The constructor reads the input of party `me`, and does every check that needs no peer."""

    def __init__(
        self, registry: PartyRegistry, me: str, params: Mapping[str, Any], data: Any
    ) -> None:
        self._scenario, self._me, self._params = registry.scenario, me, params
        self._listed, self._spec = registry.parties, registry.scenario.spec.data
        protocol = self._scenario.protocol
        self._declared, self._sizes = protocol.input_parties, protocol.sizes
        self._mode = get_partition_mode(self._declared, params)
        join = params.get(self._declared.join) if self._declared else None
        self._rules = self._spec.build_join_rules(self._mode, join)
        self._family = self._list_family()
        is_transient = self._declared is not None and self._declared.is_transient
        self._holders, self._owners = ([], self._family) if is_transient else (self._family, [])
        self.source = self._select_source(data)
        self.holder, local_rules = None, self._rules
        if self.source is not None:
            self.holder, local_rules = self._read_source(data is None)
        self._local = {me: self.holder} if self.holder else {}
        self.shape = self._build_public_shape(self.holder) if self.holder else None
        self.preview: Table | None = None  # the cells of `holder`, under their own column names
        if self.holder:
            shapes = {me: self.holder.shape}
            layout = build_layout(shapes, local_rules, self._local, is_partial=True)
            self.preview = self._encode_cells(layout)

    @property
    def party_counts(self) -> dict[str, int]:
        """The parameters that follow from the [parties] table."""
        if not (self._declared and self._family):
            return {}
        name, count = self._declared.count, len(self._family)
        if self._params[name] not in (None, count):
            raise BadInput(f"{name} = {self._params[name]}, but [parties] lists {count}.")
        return {name: count}

    @property
    def terms(self) -> dict[str, str]:
        own_columns = self.shape.columns if self.shape and self._owners else None
        agreed = agreement_terms.build_data_terms(self._spec, self._stated_columns or own_columns)
        if self._owners:
            row_counts = agreement_terms.format_term([*self._owner_row_counts.values()])
            agreed |= {f"params.{self._sizes.columns}": str(self._column_count), "rows": row_counts}
        if self._holders:  # a term that only one party has is not compared
            agreed.setdefault("data.columns", "not named")
        if self._rules.partition != "rows":
            agreed["data.missing"] = self._spec.missing
        return agreed

    @property
    def announcement(self) -> bytes:
        return msgspec.msgpack.encode(self.shape) if self.shape and not self._owners else b""

    @property
    def may_have_rows(self) -> bool:
        """False for a party, such as the dealer, that helps holders and has no rows of its own."""
        return self.holder is not None or not self._holders

    @property
    def needs_announcements(self) -> bool:
        return not self._owners and (bool(self._holders) or self.holder is None)

    def build_table(self, announcements: Mapping[str, bytes], fill_value: int = 0) -> Table:
        """Return this party's copy of the table, with `fill_value` in the other parties' cells."""
        if self._owners:
            columns = self.shape.columns if self.shape else self._placeholder_columns
            shapes = {
                name: FileSchema(count, columns) for name, count in self._owner_row_counts.items()
            }
        else:
            received = {**announcements, self._me: self.announcement}
            names = self._holders or sorted(filter(received.get, received), key=_get_natural_key)
            shapes = {name: _decode_shape(name, received[name]) for name in names}
        rules = replace(self._rules, columns=self._stated_columns or None)
        layout = build_layout(shapes, rules, self._local)
        local = self._encode_cells(layout)
        return embed_local_cells(layout, self._local, local, self._spec, self._mode, fill_value)

    def estimate_schema(self) -> TableSchema:
        """Guess the table's shape, for the checks that precede connecting."""
        assert self._declared is not None
        parties = tuple(self._family or [self._declared.name])
        row_count = self.shape.row_count if self.shape else _PROVISIONAL_ROW_COUNT
        partition = Partition(parties, (row_count * len(parties), self._column_count), self._mode)
        return TableSchema(build_stated_encoding(self._spec, self._column_count), partition)

    def _encode_cells(self, layout: TableLayout) -> Table | None:
        if self._me not in layout.shapes or not self._local:
            return None
        if not (layout.owner == list(layout.shapes).index(self._me)).any():
            return None
        return encode_local_cells(layout, self._local, self._spec.encoding_settings)

    def _list_family(self) -> list[str]:
        """Return the members of the family of input parties, if the protocol declares one."""
        if not (self._declared and self._declared.count):
            return []
        family = self._declared.name
        members = (name for name in self._listed if get_family_name(name) == family)
        names = sorted(members, key=_get_natural_key)
        if not names or names != list(self._declared.list_names(len(names))):
            raise BadInput(f"[parties] must list {family}1, {family}2 and so on, with no gap.")
        return names

    def _select_source(self, data: Any) -> Any:
        me, input_parties = self._me, self._family
        source = resolve_data_source(self._scenario)
        if self._spec.files:
            if len(source) != len(self._holders):
                raise BadInput(
                    f"data.files has {len(source)} files, but [parties] lists "
                    f"{len(self._holders)} holders. Name one file for each."
                )
            check_distinct_files(source)
            source = dict(zip(self._holders, source, strict=True)).get(me)
        takes_input = len(get_signature(get_role(self._scenario.protocol.roles, me)).positional) > 1
        if self._declared:
            takes_input = me in (input_parties or [self._declared.name])
        if not takes_input:
            if data is not None:
                raise BadInput(f"{me} has no data in this protocol. Remove --data.")
            return None
        if data is None and source is None and input_parties:
            raise BadInput(f"{me} needs a table of its own. Add --data FILE.")
        return source if data is None else data

    def _read_source(self, is_from_scenario: bool) -> tuple[Holder, JoinRules]:
        """Return this party's holder, and the rules with data.columns as its file names them."""
        is_joined = self._rules.partition != "rows"
        if is_joined and not self._stated_columns:
            if self._spec.columns:
                raise BadInput(
                    "data.columns must give names, since a party sees only its own file."
                )
            if self._bounds_pair_count > 1:
                raise BadInput("data.bounds has a pair for each column. Name them in data.columns.")
        sheet = read_sheet(self.source, self._spec)
        rules = resolve_column_positions({self._me: sheet}, self._rules)
        has_whole_table = is_from_scenario and not self._family
        max_rows = self._params[self._sizes.rows] if has_whole_table else None
        holder = read_holder(self._me, sheet, rules, max_rows)
        if max_rows and holder.shape.row_count < max_rows:
            raise BadInput(
                f"{self._sizes.rows} = {max_rows}, but {sheet.name} has only "
                f"{holder.shape.row_count:,} usable rows. Lower {self._sizes.rows}, or remove it."
            )
        if is_joined and not holder.shape.has_ids and rules.join != "position":
            raise BadInput(
                f"{sheet.name} has no id column, so nothing checks that the parties' rows match. "
                "Name that column in data.id or, if all agree that row i is the same record in "
                'every file, set join = "position" under [params].'
            )
        return holder, rules

    def _build_public_shape(self, holder: Holder) -> FileSchema:
        """An inferred header may be a private row, so its names are never announced."""
        shape = holder.shape
        if self._owners:
            actual = shape.row_count, len(shape.columns)
            expected = self._owner_row_counts[self._me], self._column_count
            if actual != expected:
                raise BadInput(
                    f"{holder.file_name} has shape {actual}; expected {expected} from "
                    f"parties.{self._me}.rows and data.columns. State both."
                )
        if self._stated_columns or not holder.is_header_inferred:
            return shape
        if self._family and not self._mode and not self._spec.columns:  # no id check is possible
            raise BadInput(
                f"the first row of {holder.file_name} may be a header or a record. Name the "
                "features in data.columns, or set data.header to true or false."
            )
        return shape.anonymize_columns(f"{self._me}." if self._rules.is_prefixed else "")

    @cached_property
    def _owner_row_counts(self) -> dict[str, int]:
        """As stated for each owner; or else n rows divided evenly, by default one each."""
        stated = {name: rows for name in self._owners if (rows := self._listed[name].rows)}
        if not stated:
            shape = self._params[self._sizes.rows] or len(self._owners), 1
            even = Partition(tuple(self._owners), shape)
            return {name: len(range(shape[0])[even.get_row_slice(name)]) for name in self._owners}
        if missing := [name for name in self._owners if name not in stated]:
            raise BadInput(
                f"parties.{missing[0]}.rows is missing. State it for every owner, or none."
            )
        return stated

    @property
    def _stated_columns(self) -> tuple[str, ...]:
        names = tuple(key for key in self._spec.columns or () if isinstance(key, str))
        return names if names == self._spec.columns else ()

    @property
    def _bounds_pair_count(self) -> int:
        return sum(isinstance(pair, tuple) for pair in self._spec.bounds or ())

    @cached_property
    def _column_count(self) -> int:
        pair_count = self._bounds_pair_count if self._bounds_pair_count > 1 else 0
        count: int = (
            len(self._spec.columns or ()) or pair_count or self._params[self._sizes.columns] or 0
        )
        if self._owners and not count:
            raise BadInput("the servers never see a file, so name its columns in data.columns.")
        return count or 1

    @property
    def _placeholder_columns(self) -> tuple[str, ...]:
        return self._stated_columns or tuple(
            map(get_default_column_name, range(self._column_count))
        )


def _get_natural_key(name: str) -> list[Any]:
    """A key that sorts H2 before H10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def _decode_shape(name: str, announcement: bytes) -> FileSchema:
    try:
        return msgspec.msgpack.decode(announcement, type=FileSchema)
    except ValueError:
        raise BadInput(f"{name} has not announced the shape of its table.") from None
