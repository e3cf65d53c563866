"""How the holders of both shared forms share their table, and which outputs each one gets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from actors import Party
from protocols.arrays import Input, Session
from protocols.dataset.partitioning import (
    HolderInput,
    Partition,
)
from protocols.intersection.id_check import align_rows
from protocols.intersection.reference import (
    PlainJoin,
    intersect_plain_inputs,
    join_plain_inputs,
    restore_row_order,
)
from protocols.kmeans import lloyd
from protocols.kmeans.lloyd import SharedTable
from protocols.kmeans.outputs import LabelRows, OutputOptions
from protocols.kmeans.plan import (
    KMeansPlan,
)
from protocols.sharing.schemes import Scheme
from protocols.sharing.schemes.interface import OptimizationGoal


@dataclass(frozen=True)
class Sharing:
    """Who holds which cells, and how they share them."""

    partition: Partition
    scheme_class: type[Scheme]
    optimize: OptimizationGoal = "auto"
    is_intersection: bool = False

    async def open_session(self, me: Party) -> Session:
        parties = self.scheme_class.list_parties(self.partition.parties)
        return await Session.connect(me, self.scheme_class, parties, self.optimize)

    async def share_table(
        self, me: Party, holder_input: HolderInput | None, plan: KMeansPlan
    ) -> SharedTable:
        """Set the scheme up, check the row ids, and share every holder's cells."""
        partition, holders = self.partition, self.partition.parties
        session, local_rows = await self.open_session(me), None
        if partition.has_id_check:
            with me.span("row check"):
                local_rows = await align_rows(me, session, holders, holder_input)

        async def share_block(me: Party, rows: slice) -> Any:
            # Column-major order keeps the long axis contiguous in every product.
            columns = None if table is None else table[rows].T.copy()
            owners, spec = partition.cell_owners[rows].T, Input(0, plan.max_value)
            highs = np.array(plan.ranges)[:, None]
            return (await session.share_cells(me, holders, owners, columns, spec, highs)).T

        with me.span("share"):
            table = None
            if me.name in holders:
                table = partition.build_local_table(me.name, holder_input, plan.ranges)
                table = table if local_rows is None else table[local_rows]
            blocks = await me.stream(share_block, lloyd.split_blocks(plan))
            return SharedTable(session, blocks, local_rows)

    def join_inputs(self, inputs: Mapping[str, HolderInput]) -> PlainJoin:
        join = intersect_plain_inputs if self.is_intersection else join_plain_inputs
        return join(self.partition, inputs)

    def resize_table(self, row_count: int) -> "Sharing":
        """Return the sharing of the joined table, which has `row_count` rows."""
        if not self.is_intersection:
            return self
        return replace(self, partition=self.partition.resize_columns(row_count))

    def get_label_rows(self, options: OutputOptions) -> LabelRows:
        holders = self.partition.parties if options.labels else ()
        return {holder: self.partition.get_row_indices(holder) for holder in holders}

    def distribute_output(
        self, output: dict[str, Any], join: PlainJoin
    ) -> dict[str, dict[str, Any]]:
        """Return each holder's part of `output`: all of it, but only its own rows' labels."""
        if "labels" not in output:
            return dict.fromkeys(self.partition.parties, output)
        outputs = {}
        for holder in self.partition.parties:
            labels = output["labels"][self.partition.get_row_indices(holder)]
            local_rows = join.local_rows.get(holder)
            outputs[holder] = output | {"labels": restore_row_order(labels, local_rows)}
            if self.is_intersection and local_rows is not None:
                outputs[holder]["matched_rows"] = np.sort(local_rows)
        return outputs
