"""Distance(E(X), E(Y)) = E(Σ(xᵢ − yᵢ)²). The server computes it alone, with no message.

X and Y are lists with an encrypted array for each coordinate. For all pairs of a table, the client
lays each block of rows out both down and across a square of slots.
"""

import functools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from actors import Block, Party, Tape
from protocols.bfv_blocks.roles import BfvClient, BfvServer, get_block_peers, split_ideal_inputs
from protocols.crypto.bfv import SLOT_COUNT, BfvCiphertexts, Residues
from protocols.dataset.tiling import Tile

TILE_SIDE = math.isqrt(SLOT_COUNT)
EncryptedPoint = Sequence[BfvCiphertexts]


def compute_plaintext(x: Residues, y: Residues) -> Residues:
    return np.asarray(((x - y) ** 2).sum(axis=0))


def _compute_ideal_outputs(inputs: Mapping[str, Any], *, tape: Tape) -> dict[str, BfvCiphertexts]:
    side, _, operands = split_ideal_inputs(inputs)
    x, y = (side.key.decrypt_array(BfvCiphertexts.stack(point)) for point in operands)
    return {
        side.peer: side.scheme.deserialize_ciphertexts(
            side.key.encrypt_array(compute_plaintext(x, y), tape)
        )
    }


DISTANCE = Block("distance", _compute_ideal_outputs, among=get_block_peers)


@DISTANCE.role
async def run_server(
    me: Party, side: BfvServer, x: EncryptedPoint, y: EncryptedPoint, /
) -> BfvCiphertexts:
    return functools.reduce(
        operator.add, ((a - b).square_slots() for a, b in zip(x, y, strict=True))
    )


@DISTANCE.role
async def run_client(me: Party, side: BfvClient, /) -> None:
    """Send nothing. The call supplies the key when the block is replaced by its functionality."""


def iter_tiles(n: int) -> Iterator[Tile]:
    """Yield the tiles on and above the diagonal of an `n` × `n` matrix."""
    blocks = [range(n)[start : start + TILE_SIDE] for start in range(0, n, TILE_SIDE)]
    return (Tile(rows, columns) for index, rows in enumerate(blocks) for columns in blocks[index:])


async def upload_points(me: Party, side: BfvClient, points: Residues) -> None:
    """Send each coordinate of each block of rows twice: repeated along rows and along columns."""
    for start in range(0, len(points), TILE_SIDE):
        for coordinate in points[start : start + TILE_SIDE].T:
            tiled = np.tile(np.resize(coordinate, TILE_SIDE), (TILE_SIDE, 1))
            await side.send_encrypted(me, "coordinates down", tiled.T)
            await side.send_encrypted(me, "coordinates across", tiled)


@dataclass(frozen=True)
class EncryptedTable:
    """The server's copy of the uploaded points, by block and coordinate."""

    down: list[EncryptedPoint]
    across: list[EncryptedPoint]

    @classmethod
    async def receive_points(cls, me: Party, side: BfvServer, n: int, l: int) -> "EncryptedTable":
        async def receive_blocks(label: str) -> list[EncryptedPoint]:
            return [
                [await side.receive_ciphertexts(me, label) for _ in range(l)]
                for _ in range(0, n, TILE_SIDE)
            ]

        return cls(
            await receive_blocks("coordinates down"), await receive_blocks("coordinates across")
        )

    async def compute_distances(self, me: Party, side: BfvServer, tile: Tile) -> BfvCiphertexts:
        """Return the encrypted squared distances between the rows and the columns of `tile`."""
        x, y = self.down[tile.rows.start // TILE_SIDE], self.across[tile.columns.start // TILE_SIDE]
        return (await run_server(me, side, x, y))[: len(tile.rows), : len(tile.columns)]
