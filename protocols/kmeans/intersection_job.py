"""k-means on the rows that all holders have. The job is planned once their number is opened."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from actors import BadInput, Party
from actors.errors import JointBadInput
from protocols.arrays import Input
from protocols.dataset.dataset import TableSchema
from protocols.dataset.partitioning import (
    HolderInput,
)
from protocols.intersection.private_join import intersect_rows
from protocols.kmeans import clustering, lloyd
from protocols.kmeans.clustering import ClusteringJob
from protocols.kmeans.holders import Sharing
from protocols.kmeans.lloyd import SharedTable
from protocols.kmeans.outputs import OutputOptions

INTERSECTION_NOTE = "Every computing party learns how many rows all holders have."


@dataclass(frozen=True)
class IntersectionJob:
    schema: TableSchema  # of the holders' inputs
    options: OutputOptions
    settings: Mapping[str, Any]  # the keyword arguments of `clustering.plan_job`

    def plan_largest_job(self) -> ClusteringJob:
        """Return the job for the largest possible intersection, or raise `BadInput`."""
        return self._plan_job(min(self.schema.partition.count_rows_by_party().values()))

    def plan_matched_job(self, row_count: int) -> ClusteringJob:
        """Return the job for an intersection of `row_count` rows, or raise `JointBadInput`."""
        if not row_count:
            raise JointBadInput(
                "no id is in every holder's data.id column. Ids are text, so 0001 is not 1."
            )
        try:
            return self._plan_job(row_count)
        except BadInput as error:
            message = f"the holders have {row_count:,} ids in common, and {error}"
            raise JointBadInput(message) from None

    def _plan_job(self, row_count: int) -> ClusteringJob:
        schema = replace(self.schema, partition=self.schema.partition.resize_columns(row_count))
        return clustering.plan_job(schema, self.options, **self.settings)

    async def run_party(
        self, me: Party, holder_input: HolderInput | None, sharing: Sharing
    ) -> dict[str, Any] | None:
        session, ranges = await sharing.open_session(me), self.schema.encoding.ranges
        with me.span("join"):
            matches = await intersect_rows(me, session, sharing.partition, holder_input, ranges)
            job = self.plan_matched_job(matches.row_count)
            columns = await matches.join_columns(me)
            local_rows = await matches.reveal_local_rows(me) if self.options.labels else None
        spec, row_ranges = Input(0, job.plan.max_value), lloyd.split_blocks(job.plan)
        blocks = [session.wrap_share(columns[:, rows], spec).T for rows in row_ranges]
        table = SharedTable(session, blocks, local_rows)
        label_rows = sharing.resize_table(matches.row_count).get_label_rows(self.options)
        output = await job.run_on_shares(me, table, sharing.partition.parties, label_rows)
        if output is not None:
            output["matched_count"] = matches.row_count
            if local_rows is not None:
                output["matched_rows"] = np.sort(local_rows)
        return output
