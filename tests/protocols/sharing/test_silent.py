"""The two-party kernels on silent OT and BFV, against NumPy and against their cost bounds."""

import numpy as np
import pytest

import actors
from actors import Tape
from actors.errors import JointBadInput
from actors.metrics import costs
from protocols.arrays import Input, Session, mark_minimum
from protocols.crypto.bits import to_bits
from protocols.ot.extension import Link
from protocols.sharing import lookup_comparison
from protocols.sharing.schemes import silent_matrices
from protocols.sharing.schemes.shared_array import to_words


async def run_on_shares(job, arrays, spec, optimize="auto"):
    """Run `job(me, session, *secret arrays)` in the span "job", on uniform shares of `arrays`."""
    masks = [Tape.seeded(index).words(array.shape) for index, array in enumerate(arrays)]

    async def run_role(me):
        session = await Session.connect(me, optimize=optimize)
        shares = masks if me.name == "A" else map(np.subtract, map(to_words, arrays), masks)
        secrets = [session.wrap_share(session.scheme.wrap_array(own, 64), spec) for own in shares]
        await me.broadcast("ready", None)
        await me.gather("ready")
        with me.span("job"):
            return await job(me, session, *secrets)

    return await actors.run({"A": run_role, "B": run_role}, seed=1)


async def run_function(function, arrays, spec, optimize="auto"):
    def reveal_result(me, session, *secrets):
        return session.reveal(me, function(*secrets))

    return await run_on_shares(reveal_result, arrays, spec, optimize)


def count_messages(run, label):
    return sum(message.label == label for message in run.trace.messages)


def draw_integers(high, shape):
    return np.random.default_rng(high).integers(0, high, shape, endpoint=True)


@pytest.mark.parametrize(("ot_cost", "round_cost"), [(4, 8), (32, 512), (64, 10**6)])
@pytest.mark.parametrize("bits", [1, 2, 7, 8, 20, 36, 64])
async def test_lookup_tree_propagates_every_carry(bits, ot_cost, round_cost):
    plan, tape = lookup_comparison.plan_comparison(bits, ot_cost, round_cost), Tape.seeded(bits)
    powers = np.uint64(1) << np.arange(64, dtype=np.uint64)
    sums = np.concatenate([tape.words(200), powers, powers - 1, 0 - powers, ~powers])
    masks = tape.words(sums.shape)

    async def run_role(me):
        link, is_first = await Link.connect(me, *me.peers), me.name == "A"
        ot_counts = np.multiply(plan.ot_counts[:: -1 if is_first else 1], len(sums))
        pool = await link.reserve_pool(me, *ot_counts.tolist())
        await me.broadcast("ready", None)
        await me.gather("ready")
        with me.span("job"):
            own = masks if is_first else sums - masks
            return await lookup_comparison.extract_msb(me, pool, own, bits, plan, is_first=is_first)

    run = await actors.run({"A": run_role, "B": run_role}, seed=1)
    np.testing.assert_array_equal(run.outputs["A"] ^ run.outputs["B"], sums >> bits - 1 & 1)
    if bits > 1:
        assert costs.compute_span_costs(run.trace)["job"].rounds == plan.level_count + 1


async def test_lookup_view_is_uniform_for_constant_shares():
    plan, own = lookup_comparison.plan_comparison(20, 32, 512), np.zeros(2000, np.uint64)

    async def run_role(me):
        link, is_first = await Link.connect(me, *me.peers), me.name == "A"
        await lookup_comparison.extract_msb(me, link, own, 20, plan, is_first=is_first)

    run = await actors.run({"A": run_role, "B": run_role}, seed=1, watch=["A", "B"])
    labels = {"digit flips", "carry tables", "carry shares"}
    entries = [entry for view in run.views.values() for entry in view.entries]
    entries = [entry for entry in entries if entry.label in labels and entry.kind != "sent"]
    assert {entry.label for entry in entries} == labels
    for entry in entries:
        bits = to_bits(entry.value.reshape(len(own), -1), entry.mod.bit_length() - 1)
        signs = 1 - 2.0 * bits.swapaxes(0, 1).reshape(len(own), -1)
        assert np.abs(signs.mean(axis=0)).max() < 0.12
        assert np.abs(signs.T @ signs / len(own) - np.eye(signs.shape[1])).max() < 0.12


@pytest.mark.parametrize("row_count", [1, 2, 3, 5, 8, 50])
@pytest.mark.parametrize("high", [3, 2**40])
async def test_tournament_marks_the_first_minimum(row_count, high):
    x = draw_integers(high, (row_count, 37))
    run = await run_function(mark_minimum, [x], Input(0, high), "bytes")
    expected = np.equal.outer(np.arange(row_count), x.argmin(axis=0))
    np.testing.assert_array_equal(run.outputs["A"], expected)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: x < y,
        lambda x, y: np.where((x < y) & (x > 100), x, y),
        lambda x, y: x * y + x * x,
        lambda x, y: (x >> 3) + (x < y),
        lambda x, y: np.sort(x.reshape(4, -1), axis=0),
    ],
)
async def test_large_arrays_use_silent_ot(function):
    x, y = draw_integers(1023, (2, 20_000))
    run = await run_function(function, [x, y], Input(0, 1023))
    np.testing.assert_array_equal(run.outputs["B"], function(x, y))
    assert count_messages(run, "OT tree sums")


async def test_concurrent_evaluations_have_separate_pools():
    arrays = draw_integers(1023, (3, 8000))

    async def compare_all(me, session, *secrets):
        first = await session.reveal(me, secrets[0] * 2**20 < 5**12)
        others = await me.stream(lambda me, x: session.reveal(me, x * 2**20 < 5**12), secrets[1:])
        return [first, *others]

    run = await run_on_shares(compare_all, arrays, Input(0, 1023))
    np.testing.assert_array_equal(run.outputs["A"], arrays * 2**20 < 5**12)
    assert count_messages(run, "OT tree sums") == 2 * len(arrays)


@pytest.mark.parametrize("is_transposed", [False, True])
async def test_large_factor_is_encrypted_once_for_all_products(is_transposed):
    points, factors = draw_integers(2**17, (3000, 6)), draw_integers(2**17 - 1, (3, 2, 6))

    async def multiply_repeatedly(me, session, points, factors):
        products = (points @ x.T if is_transposed else (x @ points.T).T for x in factors)
        return [await session.reveal(me, product) for product in products]

    run = await run_on_shares(multiply_repeatedly, [points, factors], Input(0, 2**17))
    np.testing.assert_array_equal(run.outputs["A"], points @ factors.transpose(0, 2, 1))
    assert (count_messages(run, "BFV entries"), count_messages(run, "BFV c0")) == (2, 6)


async def test_results_under_all_keys_count_toward_the_flood_limit(monkeypatch):
    monkeypatch.setattr(silent_matrices, "MAX_RESULT_COUNT", 2 * 6000)
    points, factor = draw_integers(2**17, (3000, 6)), draw_integers(2**17 - 1, (2, 6))

    async def multiply_past_limit(me, session, factor, first, second):
        await session.reveal(me, factor @ first.T)
        await session.reveal(me, factor @ second.T)
        with pytest.raises(JointBadInput, match="more than 12,000 entries"):
            await session.reveal(me, factor @ second.T)

    run = await run_on_shares(multiply_past_limit, [factor, points, points], Input(0, 2**17))
    assert (count_messages(run, "BFV entries"), count_messages(run, "BFV c0")) == (4, 4)


async def test_assignment_step_meets_its_round_and_byte_bounds():
    points, centers = draw_integers(10**5, (10_000, 2)), draw_integers(10**5 - 1, (5, 2))

    def sum_clusters(points, centers):
        scores = (centers * centers).sum(axis=1, keepdims=True) - 2 * (centers @ points.T)
        members = mark_minimum(scores, max_gap=2 * 10**10)
        return members @ points, members.sum(axis=1)

    async def run_twice(me, session, points, centers):
        await session.reveal(me, sum_clusters(points, centers))
        with me.span("second"):
            return await session.reveal(me, sum_clusters(points, centers))

    run = await run_on_shares(run_twice, [points, centers], Input(0, 10**5))
    labels = ((points[:, None] - centers) ** 2).sum(axis=2).argmin(axis=1)
    sums, counts = run.outputs["A"]
    np.testing.assert_array_equal(sums, [points[labels == j].sum(axis=0) for j in range(5)])
    np.testing.assert_array_equal(counts, np.bincount(labels, minlength=5))
    cost = costs.compute_span_costs(run.trace)["job/second"]
    assert cost.rounds <= 18
    assert cost.bytes < 6.8e6


async def test_rounds_goal_uses_neither_silent_ot_nor_bfv():
    x, y = draw_integers(1023, (3000, 20)), draw_integers(1022, (20, 3))
    run = await run_function(lambda x, y: x @ y < 5 * 10**6, [x, y], Input(0, 1023), "rounds")
    np.testing.assert_array_equal(run.outputs["A"], x @ y < 5 * 10**6)
    assert count_messages(run, "OT tree sums") == count_messages(run, "BFV c0") == 0
