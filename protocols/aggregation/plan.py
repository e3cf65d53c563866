"""The public parameters of one aggregation, and the wire format of sets of clients."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from actors import Abort, BadInput, Instance
from actors.protocol import Forecast
from protocols.aggregation.primitives import FIELD
from protocols.crypto.bits import BoolArray
from protocols.dataset.dataset import TableSchema
from protocols.toolbox import Shamir

SERVER, CLIENT = "server", "client"
MAX_CLIENTS = 1000
ClientCount = Annotated[int, Meta(ge=2, description="how many clients share the rows")]
Threshold = Annotated[int, Meta(description="how many clients must stay to the end")]
Seconds = Annotated[float, Meta(gt=0, description="how long the server waits in each round")]


@dataclass(frozen=True)
class AggregationPlan:
    """Clients are indexed from 1, and a client's index is the x of the shares that it holds."""

    schema: TableSchema
    threshold: int
    timeout: float

    @property
    def clients(self) -> dict[int, str]:
        return dict(enumerate(self.schema.partition.parties, 1))

    @property
    def length(self) -> int:
        return self.schema.column_count

    @property
    def modulus(self) -> int:
        """A power of two above every possible sum."""
        return 1 << max(1, (self.schema.row_count * max(self.schema.encoding.ranges)).bit_length())

    @property
    def sharing(self) -> Shamir:
        return Shamir(FIELD, threshold=self.threshold, share_count=len(self.clients))

    def check_threshold(self, clients: Collection[int], label: str) -> None:
        if len(clients) < self.threshold:
            raise Abort(
                f"only {len(clients)} clients remain at {label!r}, and threshold = {self.threshold}"
            )

    def encode_set(self, clients: Collection[int]) -> BoolArray:
        return np.array([index in clients for index in self.clients])

    def decode_set(self, flags: Any) -> list[int]:
        """Invert `encode_set`, in ascending order."""
        if not isinstance(flags, np.ndarray) or flags.shape != (len(self.clients),):
            raise Abort(f"a set of clients does not have {len(self.clients)} flags")
        return [int(index) + 1 for index in np.flatnonzero(flags)]

    def encode_records(self, records: Mapping[int, bytes]) -> tuple[BoolArray, bytes]:
        return self.encode_set(records), b"".join(records[index] for index in sorted(records))

    def decode_records(self, message: tuple[Any, bytes], size: int) -> dict[int, bytes]:
        """Invert `encode_records`, for records of `size` bytes."""
        clients, content = self.decode_set(message[0]), message[1]
        if len(content) != size * len(clients):
            raise Abort(f"{len(content)} bytes are not {len(clients)} records of {size}")
        return {u: content[i * size : (i + 1) * size] for i, u in enumerate(clients)}


def plan_aggregation(
    schema: TableSchema,
    *,
    clients: ClientCount | None = None,
    threshold: Threshold | None = None,
    timeout: Seconds = 30,
) -> Instance:
    n = len(schema.partition.parties)
    if not 2 <= n <= MAX_CLIENTS:
        raise BadInput(
            f"secure aggregation takes 2 to {MAX_CLIENTS:,} clients, not {n:,}. Set `clients`; "
            "by default each row has its own."
        )
    if threshold is None:
        threshold = 2 * n // 3 + 1
    if not n // 2 < threshold <= n:
        raise BadInput(
            f"threshold = {threshold} must be from {n // 2 + 1} to {n} for {n} clients. Without "
            "a majority, two disjoint groups could reveal both secrets of one client."
        )
    return Instance(
        {SERVER: None},
        public={"plan": AggregationPlan(schema, threshold, timeout)},
        families=dict.fromkeys(schema.partition.parties, CLIENT),
        resolved={"threshold": threshold},
        forecast=Forecast(seconds=n * n * (2e-4 + 5e-7 * threshold + 2e-9 * schema.column_count)),
    )
