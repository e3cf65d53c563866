import numpy as np
import pytest

import actors
import scenarios
from actors import Tape
from actors.metrics import costs
from protocols.arrays import Input, Session, divide_or
from protocols.sharing import comparison, division, multiparty_comparison, setup
from protocols.sharing.multiparty_and import AndPads
from protocols.sharing.multiparty_masks import generate_masks
from protocols.sharing.schemes.conformance import check_conformance
from protocols.sharing.schemes.dealerless import DealerlessScheme


async def run_holders(holder_count, compute, values, bits):
    """Return a run in which `compute(me, group, share)` is revealed, for shares of `values`."""

    async def run_holder(me):
        group = await setup.connect(me)
        share = group.share(me, values * group.leader, bits)
        return await group.reveal(me, await compute(me, group, share))

    names = [f"P{index}" for index in range(holder_count)]
    return await actors.run(dict.fromkeys(names, run_holder), seed=1)


async def generate_all_masks(holder_count, bits, size):
    """Return the run in which each holder outputs its share of `size` masks."""

    async def run_holder(me):
        group = await setup.connect(me)
        return await generate_masks(me, group.holders, group.links, bits, size)

    return await actors.run({f"P{index}": run_holder for index in range(holder_count)}, seed=1)


def test_four_holders_pass_conformance():
    check_conformance(DealerlessScheme, 4)


@pytest.mark.parametrize(("holder_count", "bits"), [(3, 2), (3, 5), (3, 64), (4, 19), (5, 38)])
async def test_masks_agree_in_all_three_sharings(holder_count, bits):
    run = await generate_all_masks(holder_count, bits, 50)
    additive, words, tables = map(np.array, zip(*run.outputs.values(), strict=True))
    masks = np.bitwise_xor.reduce(words).tolist()
    assert [number % 2**bits for number in additive.sum(axis=0).tolist()] == masks
    expected_tables = [
        [1 << (mask % 2 ** (bits - 1) >> shift) % 16 for mask in masks]
        for shift in range(0, bits - 1, 4)
    ]
    assert np.bitwise_xor.reduce(tables).tolist() == expected_tables


@pytest.mark.parametrize("holder_count", [3, 5, 7])
async def test_sign_is_exact_for_every_value_of_a_small_ring(holder_count):
    values = np.arange(64, dtype=np.uint64).repeat(5)
    run = await run_holders(holder_count, comparison.is_negative, values, 6)
    np.testing.assert_array_equal(run.outputs["P0"], values >= 32)


@pytest.mark.parametrize("bits", [2, 9, 10, 33, 64])
async def test_sign_is_exact_beside_both_boundaries(bits):
    numbers = [(base + step) % 2**bits for base in (0, 2 ** (bits - 1)) for step in range(-2, 2)]
    values = np.array(numbers * 80, np.uint64)  # two chunks at 64 bits, in opposite orders
    run = await run_holders(3, comparison.is_negative, values, bits)
    np.testing.assert_array_equal(run.outputs["P0"], values >> bits - 1)


@pytest.mark.parametrize("holder_count", [3, 6])
async def test_comparison_ots_are_proportional_to_the_pairs_of_holders(holder_count):
    run = await run_holders(holder_count, comparison.is_negative, np.zeros(64, np.uint64), 33)
    ot_count = sum(
        count
        for (_, span, operation), count in run.trace.operations.items()
        if (span, operation) == ("random OT", "OT send")
    )
    assert ot_count == 64 * (32 + 2 * 7) * holder_count * (holder_count - 1) // 2


async def test_an_ot_refuses_a_third_and_gate():
    async def multiply_three(me, group, _):
        pads = await AndPads.generate_pads(me, group.links, 64)
        await pads.multiply_shares(me, np.ones((1, 8), bool), np.ones((3, 1, 8), bool))

    with pytest.raises(actors.RunFailed, match="at most 2 AND gates"):
        await run_holders(2, multiply_three, np.zeros(1, np.uint64), 8)


async def test_exhausted_pads_send_no_gate():
    async def multiply_too_many(me, group, _):
        pads = await AndPads.generate_pads(me, group.links, 64)
        await pads.multiply_shares(me, np.ones((1, 128), bool), np.ones((1, 1, 128), bool))

    with pytest.raises(actors.RunFailed, match="cannot take 128 OTs from pads with 64 left"):
        await run_holders(2, multiply_too_many, np.zeros(1, np.uint64), 8)


def divide_by_itself(me, group, x):
    return division.divide(me, group, x, x, quotient_bits=3, divisor_bits=3, otherwise=x)


@pytest.mark.parametrize("holder_count", [2, 3])
@pytest.mark.parametrize(
    "compute", [comparison.is_negative, comparison.a2b, comparison.argmin, divide_by_itself]
)
async def test_empty_arrays_give_empty_results(compute, holder_count):
    run = await run_holders(holder_count, compute, np.zeros((3, 0), np.uint64), 8)
    assert run.outputs["P0"].shape[-2:] == (3, 0)


async def test_calls_of_one_graph_share_a_batch_of_silent_ots(monkeypatch):
    monkeypatch.setattr(multiparty_comparison, "MIN_SILENT_COUNT", 1)
    values = np.random.default_rng(0).integers(-(2**40), 2**40, 5000)

    async def compare_parts(me):
        session = await Session.connect(me)
        own = values if me.name == "A" else None
        x = await session.share(me, "A", own, values.shape, Input(-(2**40), 2**40))
        return await session.reveal(me, [x[:1000] < 0, x[1000:1010] < 0, x[1010:] < 0])

    run = await actors.run(dict.fromkeys("ABC", compare_parts))
    np.testing.assert_array_equal(np.concatenate(run.outputs["B"]), values < 0)
    assert "OT tree sums" in {message.label for message in run.trace.messages}


async def test_tournament_takes_one_batch_of_silent_ots(monkeypatch):
    monkeypatch.setattr(multiparty_comparison, "MIN_SILENT_COUNT", 1)
    values = Tape.seeded(0).words((3, 3500), 30)
    run = await run_holders(3, comparison.argmin, values, 31)
    np.testing.assert_array_equal(run.outputs["P0"], np.arange(3)[:, None] == values.argmin(axis=0))
    labels = [message.label for message in run.trace.messages]
    assert 3 <= labels.count("OT tree sums") <= 6


async def test_division_takes_one_batch_of_ots_for_all_digits():
    def divide_by_seven(me, group, x):
        seven, zero = group.constant(7, 32), group.constant(0, 32)
        return division.divide(
            me, group, x, seven, quotient_bits=20, divisor_bits=3, otherwise=zero
        )

    values = np.array([0, 6, 7, 7 * 2**20 - 1], np.uint64)
    run = await run_holders(3, divide_by_seven, values, 32)
    np.testing.assert_array_equal(run.outputs["P0"], values // 7)
    assert costs.compute_span_costs(run.trace)["random OT"].calls == 1


async def test_division_in_a_graph_gets_its_ots_before_its_operands():
    async def divide_product(me):
        session = await Session.connect(me)
        own = np.arange(6) if me.name == "A" else None
        x = await session.share(me, "A", own, (6,), Input(0, 1000))
        return await session.reveal(me, divide_or(x * 7, x, x + 9, max_quotient=1000))

    run = await actors.run(dict.fromkeys("ABC", divide_product))
    assert run.outputs["B"].tolist() == [9, 7, 7, 7, 7, 7]
    spans = [span for span in costs.compute_span_costs(run.trace) if span.endswith("random OT")]
    assert spans == ["random OT"]


@pytest.mark.parametrize("partition", ["rows", "columns"])
def test_kmeans_is_exact_when_holders_own_cells(partition):
    parameters = {"k": 4, "iterations": 1, "holders": 3, "partition": partition}
    points = np.random.default_rng(0).integers(0, 50, (700, 3))
    bounds = {"data.bounds": [0, 50], "data.decimals": 0}
    result = scenarios.run("shared-kmeans", data=points, init=[0, 1, 2, 3], **parameters, **bounds)
    assert result.correct
