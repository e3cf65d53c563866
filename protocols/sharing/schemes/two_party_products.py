"""Products between two parties, by OT on the shares themselves. They need no triples."""

import numpy as np

from actors import Party
from protocols.crypto.bits import to_bits
from protocols.crypto.block_arrays import BlockArray
from protocols.dataset.tiling import split_rows
from protocols.ot import gilboa
from protocols.sharing.bit_vector_product import BitMultiplier
from protocols.sharing.digit_matrix_product import DigitMultiplier, RowIndices
from protocols.sharing.schemes.additive_ot import CellShare, find_blocks
from protocols.sharing.schemes.shared_array import Array, Shared
from protocols.sharing.schemes.two_party_shares import TwoPartyShares, get_follower_keys, get_labels
from protocols.sharing.values import Share

MAX_TILE_LENGTH = 1 << 12  # along the long axis of a tile, and entries of its left factor
MAX_TILE_TERMS = 1 << 19  # scalar products in a tile
_MIN_VECTOR_COST = 8  # the keys of one OT take as much memory as a vector of this length


class TwoPartyProducts(TwoPartyShares):
    async def prepare_multiplier(self, me: Party, x: Shared) -> Shared:
        if get_follower_keys(x) is not None:
            return x
        keys = await self._transfer_follower_bits(me, x.local.array, x.bits)
        return self.wrap_keyed(x.local.array, x.bits, keys)

    async def square(self, me: Party, x: Shared) -> Shared:
        """(a + b)² = a² + 2ab + b², and the bits of the follower's b choose multiples of a."""
        if isinstance(x.local, CellShare) or len(x.local.owners) == 1 or x.bits == 1:
            return x.map(np.square)
        words, width, known_keys = x.local.array.reshape(-1), x.bits - 1, get_follower_keys(x)

        async def square_chunk(me: Party, part: slice) -> Array:
            own = words[part]
            if known_keys is None:
                keys = await self._transfer_follower_bits(me, own, width)
            else:
                keys = known_keys[:width].reshape(width, -1, 2)[:, part]
            if self.group.leader:
                multiples = (own << np.arange(1, x.bits, dtype=np.uint64)[:, None])[..., None]
                terms = await gilboa.send_product(me, self.link.sender, keys, multiples, x.bits)
            else:
                choices = to_bits(own, width)
                terms = await gilboa.receive_product(me, self.link.receiver, keys, choices, x.bits)
            return np.asarray(own * own + terms[..., 0].sum(axis=0, dtype=np.uint64))

        squares = await me.stream(square_chunk, split_rows(len(words), MAX_TILE_LENGTH))
        return self.wrap_array(np.concatenate(squares).reshape(x.shape), x.bits)

    async def matmul(self, me: Party, x: Shared, y: Shared) -> Shared:
        """The digits of the smaller factor choose, since each of its bits costs an OT."""
        if x.size > y.size:
            return self.transpose(await self.matmul(me, self.transpose(y), self.transpose(x)))
        (row_count, inner_size), column_count = x.shape, y.shape[1]
        value_bits, keys = min(x.value_bits or x.bits, x.bits), get_follower_keys(x)
        height = min(row_count, MAX_TILE_LENGTH)
        depth = min(inner_size, MAX_TILE_LENGTH // height)
        product = np.zeros((row_count, column_count), np.uint64)

        async def add_tile(me: Party, tile: tuple[slice, slice, slice]) -> None:
            rows, inner, columns = tile
            own_rows, peer_rows = self._find_nonzero_rows(y, inner, columns)
            terms = await DigitMultiplier(
                self.link,
                Share(x.local.array[rows, inner], self.group.leader, x.bits),
                value_bits,
                None if keys is None else keys[:, rows, inner],
            ).multiply_shared(
                me,
                np.ascontiguousarray(y.local.array[inner, columns]),
                own_rows if self.link.peer in x.local.owners else own_rows[:0],
                peer_rows if me.name in x.local.owners else peer_rows[:0],
            )
            product[rows, columns] += terms.own

        tiles = (
            (rows, inner, columns)
            for rows in split_rows(row_count, height)
            for inner in split_rows(inner_size, depth)
            for columns in split_rows(column_count, get_tile_length(height, depth))
        )
        await me.stream(add_tile, tiles)
        return self.wrap_array(product, x.bits)

    async def sum_selected(self, me: Party, flags: Shared, y: Shared) -> Shared:
        """One OT for each flag selects a whole row of `y`, less its publicly zero entries."""
        (row_count, inner_size), column_count = flags.shape, y.shape[1]
        columns, totals = self.transpose(y), np.zeros((row_count, column_count + 1), np.uint64)

        async def add_chunk(me: Party, part: slice) -> None:
            own_columns, peer_columns = self._find_nonzero_rows(columns, slice(None), part)
            vectors = y.local.array[part][:, own_columns]
            # One party appends ones, which count the flags: the leader, unless it has no entry.
            if len(own_columns) if self.group.leader else not len(peer_columns):
                vectors = np.hstack([vectors, np.ones((len(vectors), 1), np.uint64)])
                own_columns = np.append(own_columns, column_count)
            else:
                peer_columns = np.append(peer_columns, column_count)
            products = await self._create_bit_multiplier(flags[:, part]).multiply_private(
                me,
                np.ascontiguousarray(vectors) if len(own_columns) else None,
                y.bits,
                peer_has_vectors=bool(len(peer_columns)),
            )
            for indices, product in zip((own_columns, peer_columns), products, strict=True):
                if len(indices):
                    totals[:, indices] += np.einsum("ijk->ik", product)

        await me.stream(add_chunk, split_rows(inner_size, get_tile_length(row_count, column_count)))
        return self.wrap_array(totals, y.bits)

    async def select(self, me: Party, flags: Shared, x: Shared) -> Shared:
        vectors = self.to_share(x)[..., None]
        product = await self._create_bit_multiplier(flags).multiply_shared(me, vectors)
        return self.wrap_array(product.own[..., 0], x.bits)

    async def convert_bits(self, me: Party, flags: Shared, bits: int) -> Shared:
        is_leader, multiplier = self.group.leader, self._create_bit_multiplier(flags)
        own_product, peer_product = await multiplier.multiply_private(
            me, np.ones(1, np.uint64) if is_leader else None, bits, peer_has_vectors=not is_leader
        )
        numbers = own_product if is_leader else peer_product
        return self.wrap_array(numbers[..., 0].astype(np.uint64), bits)

    async def select_rows(self, me: Party, flags: Shared, rows: Shared) -> tuple[Shared, Shared]:
        ones = np.full((1, *rows.shape[1:]), self.group.leader, np.uint64)
        vectors = np.moveaxis(np.concatenate([ones, rows.local.array]), 0, -1)
        product = await self._create_bit_multiplier(flags).multiply_shared(
            me, Share(vectors, self.group.leader, rows.bits)
        )
        products = self.wrap_array(np.moveaxis(product.own, -1, 0), rows.bits)
        return products[0], products[1:]

    def _create_bit_multiplier(self, flags: Shared) -> BitMultiplier:
        return BitMultiplier(self.link, self.to_bit_share(flags), get_labels(flags))

    async def _transfer_follower_bits(self, me: Party, own: Array, bits: int) -> BlockArray:
        """Return correlated OTs on the low `bits` bits of the follower's `own`."""
        if self.group.leader:
            return await self.link.sender.correlated(me, (bits, *own.shape))
        return await self.link.receiver.correlated(me, to_bits(own, bits))

    def _find_nonzero_rows(
        self, matrix: Shared, rows: slice, columns: slice
    ) -> tuple[RowIndices, RowIndices]:
        """Return the rows of a tile in which this party's share may be non-zero, and the peer's."""
        blocks, no_rows = find_blocks(matrix, rows, columns), np.arange(0)
        own_rows, peer_rows = (
            blocks[name][0] if name in blocks else no_rows
            for name in (self.group.name, self.link.peer)
        )
        return own_rows, peer_rows


def get_tile_length(row_count: int, vector_length: int) -> int:
    """Return the length of a tile's long axis, given the lengths of its two other axes."""
    term_count = row_count * max(_MIN_VECTOR_COST, vector_length)
    return max(1, min(MAX_TILE_LENGTH, MAX_TILE_TERMS // term_count))
