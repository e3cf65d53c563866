"""What OPTICS needs of all pairs of rows, computed before the first step.

An n × n matrix is kept as XOR shares, one 64-bit word a pair. Wire labels would take about 100
times as much memory.
"""

from typing import NamedTuple

import numpy as np

from actors import Party
from actors.algorithm_choice import count_sequential_chunks
from protocols.crypto.bits import BoolArray, WordArray, to_bits, to_words
from protocols.dataset.tiling import Tile, split_rows
from protocols.optics import circuits
from protocols.optics.engines import CircuitEngine, Wires
from protocols.optics.plan import OpticsPlan
from protocols.optics.reference import IntArray


class DistanceShares(NamedTuple):
    """One party's shares of the squared distances on and above the diagonal, mod `modulus`.

    The leader's shares are distance + r, and the follower's are r. On the diagonal both are 0.
    """

    words: WordArray
    modulus: int

    def fill_tile(self, tile: Tile, shares: IntArray | WordArray) -> None:
        """Store the `shares` of `tile.pairs`."""
        rows, columns = np.add(tile.pairs, [[tile.rows.start], [tile.columns.start]])
        self.words[rows, columns] = shares


async def convert_distances(
    me: Party, engine: CircuitEngine, plan: OpticsPlan, distances: DistanceShares
) -> WordArray:
    """Overwrite `distances.words` with XOR shares of the whole matrix, and return it.

    A distance that exceeds `reach_bits` bits becomes the largest value that does not.
    """
    words, modulus = distances.words, distances.modulus
    circuit = circuits.build_distance_circuit(modulus, plan.distance_bits, plan.reach_bits)
    for chunk in split_rows(plan.n - 1, engine.pairs_per_chunk // plan.n):
        rows, columns = np.nonzero(np.less.outer(range(plan.n - 1)[chunk], range(plan.n)))
        rows += chunk.start
        bits = to_bits(words[rows, columns], (modulus - 1).bit_length())
        (wires,) = await engine.run_circuit(me, circuit, *await engine.load_operands(me, bits))
        words[rows, columns] = words[columns, rows] = to_words(engine.get_shares(wires))
    return words


async def raise_to_core_distances(
    me: Party, engine: CircuitEngine, plan: OpticsPlan, matrix: WordArray
) -> BoolArray:
    """Return shares of the core distances, and raise each row of `matrix` to at least its own.

    Entry (i, j) is then the reachability of j from i. On the diagonal it is at least `infinity`.
    """
    core_distances = []
    chunk_count = count_sequential_chunks(
        plan.n, lambda n: -(-n // max(1, engine.pairs_per_chunk // n))
    )
    for chunk in split_rows(plan.n, -(-plan.n // chunk_count)):
        distances = await engine.load_shares(me, to_bits(matrix[chunk].T, plan.reach_bits))
        core, is_below = await select_by_rank(me, engine, distances, plan.min_samples)
        (raised,) = await engine.run_circuit(
            me,
            circuits.build_select_circuit(plan.reach_bits),
            is_below[None],
            np.broadcast_to(core[:, None], distances.shape),
            distances,
        )
        matrix[chunk] = to_words(engine.get_shares(raised)).T
        core_distances.append(engine.get_shares(core))
    np.fill_diagonal(matrix, plan.infinity if engine.is_leader else 0)
    return np.concatenate(core_distances, axis=1)


async def select_by_rank(
    me: Party, engine: CircuitEngine, values: Wires, rank: int
) -> tuple[Wires, Wires]:
    """Return the `rank`-th smallest, from 1, of `values` of shape (bits, candidates, instances).

    The second result marks the smaller candidates. This is radix selection, from the highest bit:
    `is_tied` marks the candidates whose higher bits equal the result's, and the result's next bit
    is 0 if at least `rank` candidates are below it or tied with a 0.
    """
    _, candidate_count, instance_count = values.shape[:3]
    is_tied = engine.encode_bits(np.ones((candidate_count, instance_count), np.bool_))
    is_below, one, digits = is_tied ^ is_tied, is_tied[:1], []
    for plane in values[::-1]:
        (zeros,) = await engine.run_circuit(
            me, circuits.build_tied_zeros_circuit(candidate_count), is_tied, plane
        )
        digit = one ^ await engine.compare_count(me, is_below ^ zeros, rank)
        still_tied, newly_below = await engine.run_circuit(
            me, circuits.build_radix_update_circuit(candidate_count), digit, is_tied, zeros
        )
        is_tied, is_below = still_tied, is_below ^ newly_below
        digits.append(digit)
    return np.concatenate(digits[::-1]), is_below
