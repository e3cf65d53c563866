"""Random masks for comparison among m holders, from m(m − 1)/2 OTs for each bit and no dealer.

A mask r is the XOR of one uniform word from each holder. The holders also get additive shares of
r, which makes it an edaBit (Escudero et al., 2020), and XOR shares of a table for each 4-bit digit
of r: the 16-bit word in which only the bit at that digit's value is set.

The first holder starts with the bits and tables of its own word. Each later holder then XORs in its
word, with one OT from each earlier holder for each bit c. That OT serves two linear updates:

- A bit y becomes y + c − 2cy. At position p, cy is needed only modulo 2^(bits − 1 − p).
- A table is permuted, by swapping its entries whose indices differ only in that bit. The change is
  c times the XOR of each such pair of entries, which is 8 bits.

Privacy. A holder receives only OT messages that hide the peer's choices, and corrections under the
pad that its choice does not select. The two updates use disjoint bits of that pad, once each. So a
coalition's view is independent of an honest holder's word, and r is uniform to it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from actors import Party, count, note
from protocols.crypto.bits import BoolArray, WordArray, to_bits
from protocols.ot.extension import Link, Receiver, Sender

Tables = NDArray[np.uint16]
Octets = NDArray[np.uint8]
DIGIT_BITS = 4
# For each bit of a digit, the entries of a table whose index has that bit clear.
_LOWER_ENTRIES = 0x5555, 0x3333, 0x0F0F, 0x00FF


class Masks(NamedTuple):
    """One holder's shares of masks r, which lie along the last axis."""

    additive: WordArray  # of r, modulo 2^bits
    words: WordArray  # XOR shares of r
    tables: Tables  # XOR shares, with a row for each digit below the top bit, the lowest first


def count_digits(bits: int) -> int:
    """Return the number of tables of a mask of `bits` bits."""
    return -(-(bits - 1) // DIGIT_BITS)


def split_digits(words: WordArray, bits: int) -> Tables:
    """Return the digits of `words` below bit `bits` − 1, with a row for each."""
    shifts = np.arange(0, bits - 1, DIGIT_BITS, dtype=np.uint64)[:, None]
    low_words = words & np.uint64((1 << bits - 1) - 1)
    return (low_words >> shifts).astype(np.uint16) & np.uint16((1 << DIGIT_BITS) - 1)


async def generate_masks(
    me: Party, holders: Sequence[str], links: Mapping[str, Link], bits: int, size: int
) -> Masks:
    """Return `size` masks of `bits` bits, at least 2, in m rounds.

    This takes (`bits` − 1)·`size` OTs from each earlier holder of `holders` to each later one.
    """
    count("edaBit", size)
    position, words = holders.index(me.name), me.tape.words((size,), bits)
    choices = to_bits(words, bits - 1)
    numbers = choices.astype(np.uint64)  # a share of each bit of r
    if position == 0:
        tables = np.uint16(1) << split_digits(words, bits)
    else:
        receivers = [links[peer].receiver for peer in holders[:position]]
        tables = await _apply_own_word(me, receivers, choices, numbers)
    for peer in holders[position + 1 :]:
        await _apply_peer_word(me, links[peer].sender, numbers, tables)
    numbers <<= np.arange(bits - 1, dtype=np.uint64)[:, None]
    return Masks(numbers.sum(axis=0) + (words >> bits - 1 << bits - 1), words, tables)


async def _apply_peer_word(me: Party, sender: Sender, numbers: WordArray, tables: Tables) -> None:
    """Update this holder's `numbers` and `tables` in place, for the word of a later holder."""
    keys = await sender.correlated(me, numbers.shape)
    number_pads, table_pads = sender.extract_pads(me, keys, np.uint64, np.uint8)
    corrections = np.subtract(number_pads[0], number_pads[1], number_pads[1])
    corrections += numbers
    numbers += number_pads[0] << 1
    table_corrections = table_pads[0] ^ table_pads[1]
    for bit in range(DIGIT_BITS):
        pads = table_pads[0, bit::DIGIT_BITS]
        table_corrections[bit::DIGIT_BITS] ^= _compute_differences(tables[: len(pads)], bit)
        tables[: len(pads)] ^= _expand_differences(pads, bit)
    peer, modulus = sender.receiver, 1 << len(numbers) + 1
    await me.send(peer, "mask corrections", _pack_corrections(corrections), mod=modulus)
    await me.send(peer, "table corrections", table_corrections)


async def _apply_own_word(
    me: Party, receivers: Sequence[Receiver], choices: BoolArray, numbers: WordArray
) -> Tables:
    """Update `numbers` in place and return the tables, once the earlier holders have sent."""
    all_keys = [await receiver.correlated(me, choices) for receiver in receivers]
    differences = np.zeros(choices.shape, np.uint8)
    for receiver, keys in zip(receivers, all_keys, strict=True):
        number_pads, table_pads = receiver.extract_pads(me, keys, np.uint64, np.uint8)
        products = _unpack_corrections(await me.recv(receiver.sender, "mask corrections"), choices)
        products += number_pads
        numbers -= products << 1
        table_pads ^= await me.recv(receiver.sender, "table corrections") * choices
        note("table shares", table_pads)
        differences ^= table_pads
    tables = np.zeros((count_digits(len(choices) + 1), choices.shape[1]), np.uint16)
    for bit in range(DIGIT_BITS):
        is_swapped = choices[bit::DIGIT_BITS]
        rows = tables[: len(is_swapped)]
        own_differences = _compute_differences(rows, bit) * is_swapped
        rows ^= _expand_differences(differences[bit::DIGIT_BITS] ^ own_differences, bit)
    return tables


def _compute_differences(tables: Tables, bit: int) -> Octets:
    """Return the XOR of each two entries whose indices differ only in `bit`, in one byte."""
    distance = 1 << bit
    differences = (tables ^ tables >> distance) & _LOWER_ENTRIES[bit]
    return (differences | differences >> 8 - distance % 8).astype(np.uint8)


def _expand_differences(octets: Octets, bit: int) -> Tables:
    """Invert the packing of `_compute_differences`, with each XOR at both of its entries."""
    distance, words = 1 << bit, octets.astype(np.uint16)
    lower = (words | words << 8 - distance % 8) & _LOWER_ENTRIES[bit]
    return np.asarray(lower | lower << distance, np.uint16)


def _pack_corrections(corrections: WordArray) -> WordArray:
    """Join row p, of which n − p bits count, with row n − 1 − p, in words of n + 1 bits."""
    row_count, half = len(corrections), len(corrections) // 2
    widths = np.arange(row_count, half, -1, dtype=np.uint64)[:, None]
    packed = corrections[: len(widths)] & (np.uint64(1) << widths) - np.uint64(1)
    packed[:half] |= corrections[: -half - 1 : -1] << widths[:half]
    return packed


def _unpack_corrections(packed: WordArray, choices: BoolArray) -> WordArray:
    """Return the rows that `_pack_corrections` joined, times `choices`. High bits are arbitrary."""
    row_count, half = len(choices), len(choices) // 2
    widths = np.arange(row_count, row_count - half, -1, dtype=np.uint64)[:, None]
    corrections = np.concatenate([packed, (packed[:half] >> widths)[::-1]])
    corrections *= choices
    return corrections
