"""Shared matrix products on BFV, and their checks of the peer's messages."""

import numpy as np
import pytest

import actors
from actors.errors import PartyFailed
from protocols.crypto.matrix_bfv import MatrixParameters
from protocols.sharing.bfv_product import EncryptedFactor

SIZES = MatrixParameters(row_count=2, inner_size=65, column_count=512, bits=20)


def get_whole_block(sizes):
    return {"A": (np.arange(sizes.inner_size), np.arange(sizes.column_count))}


async def run_product(key_holder_sizes, evaluator_sizes):
    """Return each party's shares of the left matrix, the right matrix and their product."""

    async def run_role(me):
        sizes = key_holder_sizes if me.name == "A" else evaluator_sizes
        left = me.tape.words((sizes.row_count, sizes.inner_size))
        right = np.zeros((sizes.inner_size, sizes.column_count), np.uint64)
        if me.name == "A":
            right = me.tape.words(right.shape)
        factor = await EncryptedFactor.exchange_shares(
            me, *me.peers, right, sizes, get_whole_block(sizes)
        )
        return left, right, await factor.multiply_shared(me, left)

    return (await actors.run({"A": run_role, "B": run_role}, seed=1)).outputs.values()


async def test_shares_sum_to_the_product():
    left, right, product = map(np.add, *await run_product(SIZES, SIZES))
    np.testing.assert_array_equal(product % 2**SIZES.bits, left @ right % 2**SIZES.bits)


@pytest.mark.parametrize("axis", [0, 1])
async def test_each_party_encrypts_only_its_own_block(axis):
    shape = SIZES.inner_size, SIZES.column_count
    is_first = np.indices(shape)[axis] % 3 == 0
    masks = {"A": is_first, "B": ~is_first}
    blocks = {
        name: (np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0)))
        for name, mask in masks.items()
    }

    async def run_role(me):
        left, right = me.tape.words((2, shape[0])), me.tape.words(shape) * masks[me.name]
        factor = await EncryptedFactor.exchange_shares(me, *me.peers, right, SIZES, blocks)
        return left, right, await factor.multiply_shared(me, left)

    run = await actors.run({"A": run_role, "B": run_role}, seed=1)
    left, right, product = map(np.add, *run.outputs.values())
    np.testing.assert_array_equal(product % 2**SIZES.bits, left @ right % 2**SIZES.bits)
    sizes = [sent.payload_size for sent in run.trace.messages if sent.label == "BFV entries"]
    assert sum(sizes) <= right.size * SIZES.modulus_bits // 8


@pytest.mark.parametrize(
    ("key_holder_sizes", "evaluator_sizes", "message"),
    [
        (SIZES._replace(inner_size=64), SIZES, "'BFV entries' from A is not a uint16 array"),
        (SIZES._replace(bits=40), SIZES, "'BFV public_keys' from A is not a uint16 array"),
        (SIZES, SIZES._replace(row_count=1), "'BFV c1' from B is not a uint64 array"),
    ],
)
async def test_message_of_another_size_is_rejected(key_holder_sizes, evaluator_sizes, message):
    with pytest.raises(PartyFailed, match=message):
        await run_product(key_holder_sizes, evaluator_sizes)


async def test_seed_of_another_length_is_rejected():
    async def send_seed(me):
        await me.send("B", "BFV seed", bytes(15))

    async def receive_share(me):
        await EncryptedFactor.exchange_shares(
            me, "A", np.zeros((65, 512), np.uint64), SIZES, get_whole_block(SIZES)
        )

    with pytest.raises(PartyFailed, match="'BFV seed' from A is not 16 bytes"):
        await actors.run({"A": send_seed, "B": receive_share}, seed=1)
