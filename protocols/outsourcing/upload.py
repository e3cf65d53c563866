"""What every kind of upload has in common: its parameters, its roles and the absent owners."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from actors import Party
from actors.errors import PeerAborted
from actors.view import View
from protocols.dataset.dataset import PointArray
from protocols.dataset.partitioning import MAX_OWNERS, Partition
from protocols.sharing.values import Share

UploadMethod = Annotated[
    Literal["sealed", "paillier"], Meta(description="how owners encrypt their rows")
]
MinOwners = Annotated[
    int, Meta(ge=1, le=MAX_OWNERS, description="the fewest owners with which the servers go on")
]


@dataclass(frozen=True)
class Upload(ABC):
    """The public layout of an n × l table, and the steps that share it between C and AS.

    The servers' shares are mod 2^64, of shape (n, l). An absent owner's rows are shares of zero.
    """

    ownership: Partition
    ranges: tuple[int, ...]  # column j holds 0..ranges[j]
    min_owners: int | None = None  # None requires every owner

    @property
    def l(self) -> int:
        return len(self.ranges)

    @abstractmethod
    async def publish_key(self, me: Party) -> Any:
        """Run as C. Send a new public key to those who need it, and return the private key."""

    @abstractmethod
    async def send_rows(self, me: Party, rows: PointArray) -> None:
        """Run as an owner. Encrypt the validated `rows` under C's key, and send them to AS."""

    @abstractmethod
    async def forward_uploads(self, me: Party, uploads: Mapping[str, Any]) -> Share:
        """Run as AS, on each present owner's message. Send C its part, and return AS's share."""

    @abstractmethod
    async def decrypt_share(self, me: Party, key: Any, absent_owners: Collection[str]) -> Share:
        """Run as C, with the `key` from `publish_key`. Return C's share."""

    @abstractmethod
    def recover_rows(self, views: Mapping[str, View]) -> PointArray:
        """Return all rows from the `views` of colluding servers, after a run with every owner."""

    @abstractmethod
    def forecast_seconds(self) -> float:
        """Estimate the CPU time of the upload, with all parties in one process."""

    async def receive_uploads(self, me: Party) -> dict[str, Any]:
        """Return each present owner's message. An owner is absent once its transport reports it."""
        owners = self.ownership.parties
        if self.min_owners is None:
            return dict(zip(owners, await me.gather("rows", senders=owners), strict=True))
        uploads: dict[str, Any] = {}
        for owner in owners:  # with no timeout, so a delivered upload is never left out
            with suppress(PeerAborted):
                uploads |= await me.gather_available("rows", senders=[owner], min_count=1)
        return uploads


def get_present_rows(ownership: Partition, absent_owners: Collection[str]) -> NDArray[np.intp]:
    """Return the indices of the rows that do not belong to `absent_owners`."""
    is_present = np.ones(ownership.row_count, np.bool_)
    for owner in absent_owners:
        is_present[ownership.get_row_slice(owner)] = False
    return np.flatnonzero(is_present)


def join_present_inputs(
    ownership: Partition, inputs: Mapping[str, Any]
) -> tuple[PointArray, list[str]]:
    """Return the rows in `inputs` as one table, and the owners that `inputs` lacks."""
    present_rows = [inputs[owner] for owner in ownership.parties if owner in inputs]
    absent_owners = [owner for owner in ownership.parties if owner not in inputs]
    return np.concatenate(present_rows), absent_owners
