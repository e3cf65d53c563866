"""The kernels of `MultipartyScheme` on trivial shares, where only their own masks hide an input."""

import itertools

import numpy as np
import pytest

import actors
from actors import Tape
from protocols.sharing import comparison, setup
from protocols.sharing.multiparty_and import AndPads
from protocols.sharing.values import Share

HOLDERS = "A", "B", "C"
SAMPLE_COUNT = 4096
MAX_BIAS = 0.05  # 6.4 standard deviations of the mean of `SAMPLE_COUNT` fair bits


async def run_holders(compute):
    async def run_holder(me):
        return await compute(me, await setup.connect(me))

    return await actors.run(dict.fromkeys(HOLDERS, run_holder), seed=1, watch=HOLDERS)


def split_bit_planes(words, bits):
    """Return a row for each of the low `bits` bits of each row of `words`."""
    return np.vstack([words >> bit & 1 for bit in range(bits)])


def assert_pairwise_uniform(rows):
    """Assert that each row of bits is balanced, and so is the XOR of each two rows."""
    assert len(rows) > 1
    assert rows.shape[1] == SAMPLE_COUNT
    for row in [*rows, *itertools.starmap(np.bitwise_xor, itertools.combinations(rows, 2))]:
        assert abs(row.mean() - 0.5) < MAX_BIAS


@pytest.mark.parametrize("kernel", [comparison.is_negative, comparison.a2b])
async def test_corrections_and_opened_shares_of_zeros_are_uniform(kernel):
    bits = 5  # so that every packed correction fills its word
    zeros = np.zeros(SAMPLE_COUNT, np.uint64)
    run = await run_holders(lambda me, group: kernel(me, group, Share(zeros, group.leader, bits)))
    view = run.views["C"]  # the last holder receives corrections from both others
    shares = np.array([*view.values("masked"), run.views["A"].values("masked")[-1]])
    planes = [
        split_bit_planes(np.vstack(view.values("mask corrections")), bits),
        split_bit_planes(np.vstack(view.values("table corrections")), 8),
        split_bit_planes(shares, bits),
        split_bit_planes(shares.sum(axis=0), bits),
    ]
    assert_pairwise_uniform(np.vstack(planes).astype(np.uint8))


async def test_and_messages_for_zeros_are_uniform_across_links_and_layers():
    zeros = np.zeros((2, 1, SAMPLE_COUNT // 64), np.uint64)

    async def multiply_twice(me, group):
        pads = await AndPads.generate_pads(me, group.links, 2 * SAMPLE_COUNT)
        for _ in range(2):
            await pads.multiply_shares(me, zeros[0], zeros)

    run = await run_holders(multiply_twice)
    messages = np.vstack([run.views[name].values("masked wires") for name in HOLDERS])
    assert_pairwise_uniform(np.unpackbits(messages.view(np.uint8)).reshape(-1, SAMPLE_COUNT))


@pytest.mark.parametrize("shape", [(), (1,), (257,)])
async def test_bits_and_signs_of_trivial_shares_are_exact(shape):
    values, ring_sizes = np.asarray(Tape.seeded(0).words(shape)), (1, 2, 64)

    async def reveal_bits_and_signs(me, group):
        own = values if me.name == "B" else np.zeros_like(values)
        return [
            await group.reveal(me, await kernel(me, group, Share(own, group.leader, bits)))
            for bits in ring_sizes
            for kernel in (comparison.a2b, comparison.is_negative)
        ]

    outputs = (await run_holders(reveal_bits_and_signs)).outputs["A"]
    for bits, actual_bits, signs in zip(ring_sizes, outputs[::2], outputs[1::2], strict=True):
        expected_bits = [values >> bit & 1 for bit in range(bits)]
        np.testing.assert_array_equal(actual_bits, expected_bits)
        np.testing.assert_array_equal(signs, expected_bits[-1])
