"""AND gates among any number of holders in one round, from random OTs and without triples.

The AND of XOR-shared x and y is the XOR of the terms x_i ∧ y_j. For i ≠ j, holder i has a random
OT's choice r and pad p_r, and holder j has p_0 and p_1. In one round i sends d = x_i ⊕ r and j
sends c = y_j ⊕ p_0 ⊕ p_1. Then p_r ⊕ (r ∧ c) and p_0 ⊕ (d ∧ y_j) are shares of x_i ∧ y_j. This is
GMW with Beaver's precomputed OT (1995). A pad has two bits, so one OT serves two gates with one x.

Privacy. d is masked by r, which j does not know, and c by p_(1−r), which i does not know. Each OT
serves one x on one link, and each pad bit one gate. So every message from an honest holder to any
coalition is uniform.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import NDArray

from actors import Misuse, Party, note
from protocols.crypto import bit_slicing
from protocols.crypto.bit_slicing import BitSlices
from protocols.dataset.tiling import split_rows
from protocols.ot.extension import OTS_PER_MESSAGE, Link

_PAD_MASKS = np.array([[1], [2]], np.uint8)
# The rows of an OT in each direction: r, then two bits each of p_r, of p_0 ⊕ p_1 and of p_0.
_CHOICE, _CHOSEN_PAD, _PAD_DIFFERENCE, _ZERO_PAD, _ROW_COUNT = 0, 1, 3, 5, 7


def count_layer_ots(row_count: int, instance_count: int) -> int:
    """Return the OTs on each link for slices of that size. A layer takes whole words of pads."""
    like = bit_slicing.create_empty_slices(instance_count)
    return 64 * _count_words(like.dtype, row_count * like.shape[1])


def _count_words(dtype: np.dtype, size: int) -> int:
    return -(-size // 64) if dtype == np.bool_ else size


class AndPads:
    """One holder's random OTs from and to each peer. Each is removed when it is used."""

    def __init__(self, peers: tuple[str, ...], rows: NDArray[np.uint8]) -> None:
        """`rows` has shape (peers, `_ROW_COUNT`, bytes), with a bit for each OT."""
        self._peers, self._rows = peers, rows

    @classmethod
    async def generate_pads(cls, me: Party, links: Mapping[str, Link], ot_count: int) -> Self:
        """Return `ot_count` OTs, a multiple of 64, on each link and direction, in one round."""
        rows = np.empty((len(links), _ROW_COUNT, ot_count // 8), np.uint8)
        parts = split_rows(ot_count // 8, OTS_PER_MESSAGE // 8) if ot_count else []
        for link_rows, (_, _, receiver) in zip(rows, links.values(), strict=True):
            for part_rows in (link_rows[:, part] for part in parts):
                choices, keys = await receiver.draw_correlated(me, (8 * part_rows.shape[1],))
                (pads,) = receiver.extract_pads(me, keys, np.uint8)
                part_rows[_CHOICE] = np.packbits(choices)
                part_rows[_CHOSEN_PAD:_PAD_DIFFERENCE] = np.packbits(pads & _PAD_MASKS, axis=1)
        for link_rows, (_, sender, _) in zip(rows, links.values(), strict=True):
            for part_rows in (link_rows[:, part] for part in parts):
                keys = await sender.draw_correlated(me, (8 * part_rows.shape[1],))
                zero_pads, one_pads = sender.extract_pads(me, keys, np.uint8)[0]
                bits = np.vstack([(zero_pads ^ one_pads) & _PAD_MASKS, zero_pads & _PAD_MASKS])
                part_rows[_PAD_DIFFERENCE:] = np.packbits(bits, axis=1)
        return cls(tuple(links), rows)

    def split_off(self, ot_count: int) -> "AndPads":
        """Move the next `ot_count` OTs to a new object. Raises `Misuse` if fewer are left."""
        if ot_count > (remaining_count := 8 * self._rows.shape[2]):  # a gate would go unmasked
            raise Misuse(f"cannot take {ot_count:,} OTs from pads with {remaining_count:,} left")
        rows, self._rows = self._rows[..., : ot_count // 8], self._rows[..., ot_count // 8 :]
        return AndPads(self._peers, rows)

    async def multiply_shares(self, me: Party, x: BitSlices, y: BitSlices) -> BitSlices:
        """Return a share of x ∧ y[0], and of x ∧ y[1] if present. Raises `Misuse` for a y[2]."""
        if (gate_count := len(y)) > len(_PAD_MASKS):  # a pad would hide two values
            raise Misuse(f"an OT serves at most {len(_PAD_MASKS)} AND gates, not {gate_count}")
        rows = self.split_off(64 * _count_words(x.dtype, x.size))._rows
        if x.dtype == np.bool_:
            rows = np.unpackbits(rows, axis=2, count=x.size)
        rows = rows.view(x.dtype).reshape(*rows.shape[:2], *x.shape)
        choices = rows[:, _CHOICE, None]
        messages = np.concatenate([x ^ choices, y ^ rows[:, _PAD_DIFFERENCE:][:, :gate_count]], 1)
        for peer, message in zip(self._peers, messages, strict=True):
            await me.send(peer, "masked wires", message)
        messages = np.array(await me.gather("masked wires", senders=self._peers))
        terms = messages[:, 1:] & choices ^ rows[:, _CHOSEN_PAD:][:, :gate_count]
        note("AND shares", terms)
        terms ^= messages[:, :1] & y ^ rows[:, _ZERO_PAD:][:, :gate_count]
        return np.asarray(x & y ^ np.bitwise_xor.reduce(terms))
