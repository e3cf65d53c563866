import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import scenarios
from actors.algorithm_choice import count_sequential_chunks
from scenarios.config.scenario import load_scenario
from scenarios.estimation.extrapolation import fit_counts, fit_rounds
from scenarios.estimation.measurement import CounterKey, measure_job
from scenarios.estimation.scalable_job import ScalableJob

SIZES = (5, 8, 16, 32, 64)


async def exchange_messages(me, round_count, byte_count=1):
    for _ in range(round_count):
        await me.broadcast("data", bytes(byte_count))
        await me.gather("data")


def estimate_and_run(role, length):
    roles = {"a": role, "b": role}
    estimate = scenarios.estimate(roles, length=length, largest=64)
    return estimate, scenarios.run(roles, length=length)


@pytest.mark.parametrize(
    ("sizes", "counts", "target", "expected"),
    [
        # `optics`, with a comparison that gains a layer at n = 64, and one chunk of pairs.
        (SIZES, (233, 239, 255, 287, 417), 1280, 2849),
        # `quantiles`, whose sorting network has a depth of about log² n.
        ((3, 8, 32, 64, 128), (35, 35, 68, 89, 113), 2560, 239),
    ],
    ids=["optics", "quantiles"],
)
def test_recorded_rounds_extrapolate_to_the_real_count(sizes, counts, target, expected):
    assert fit_rounds(sizes, counts).evaluate_at(target) == pytest.approx(expected)


@settings(max_examples=40)
@given(st.integers(0, 500), st.integers(0, 5), st.integers(1, 500), st.sampled_from(SIZES[1:]))
@example(offset=0, slope=3, step=4, threshold=64)  # three terms also match this exactly
def test_step_does_not_change_the_slope_of_rounds(offset, slope, step, threshold):
    def count_rounds(n):
        return offset + slope * n + step * (n >= threshold)

    fit = fit_rounds(SIZES, tuple(map(count_rounds, SIZES)))
    assert fit.evaluate_at(10**6) == pytest.approx(count_rounds(10**6))


@pytest.mark.parametrize("counts", [(0, 0, 0, 0, 71_680), (233, 239, 255, 287, 417)])
def test_jump_in_traffic_does_not_add_a_logarithm(counts):
    assert fit_counts(SIZES, counts).terms[-1][:2] == (1, 0)


def test_lower_cost_per_item_is_still_linear():
    # Silent OT among three holders, which changes its parameters at the last size.
    sizes, counts = (5, 16, 64, 256, 512, 1024), (2880, 7776, 29_808, 121_104, 244_368, 315_840)
    assert 0.5 < fit_counts(sizes, counts).evaluate_at(20_480) / 5_181_568 < 2


def test_job_and_phase_rounds_are_the_sum_of_their_spans():
    async def run_role(me, *, length: int):
        with me.span("keys", phase="setup"):
            await exchange_messages(me, 2)
        with me.span("select"):
            await exchange_messages(me, {32: 20, 64: 50}.get(min(length, 64), 30))
        with me.span("steps"):
            await exchange_messages(me, length // 2)

    estimate, result = estimate_and_run(run_role, 512)
    assert estimate.rounds == estimate.spans["rounds"].sum() == result.rounds
    assert estimate.phases.loc["online", "rounds"] == result.phases.loc["online", "rounds"]


def test_job_has_at_least_the_rounds_of_a_concurrent_span():
    async def run_role(me, *, length: int):
        async def run_span(me, name):
            with me.span(name):
                await exchange_messages(me, length if name == "growing" else 70)

        await me.stream(run_span, ["growing", "constant"])

    estimate, result = estimate_and_run(run_role, 200)
    assert estimate.rounds == result.rounds == 200


@pytest.mark.parametrize("chunk_size", [24, 100])
def test_rounds_follow_sequential_chunks(chunk_size):
    async def run_role(me, *, length: int):
        await exchange_messages(me, 1)
        with me.span("chunks"):
            for _ in range(count_sequential_chunks(length, lambda size: -(-size // chunk_size))):
                await exchange_messages(me, 1)
                with me.span("compare"):
                    await exchange_messages(me, 2)

    estimate, result = estimate_and_run(run_role, 1001)
    assert estimate.rounds == result.rounds
    assert estimate.spans["rounds"].to_dict() == result.spans["rounds"].to_dict()
    assert estimate.formulas["rounds"] == str(result.rounds)
    assert not estimate.get_formula("rounds").exact


def test_optics_declares_its_count_width_and_its_chunks():
    job = ScalableJob(load_scenario("optics", {"n": 1280}, None), None)
    run = measure_job(job.prepare_with_sizes, {"n": 5}, map_size=lambda _, size: 256 * size)
    chunk_count = run.chunk_calls["core distances"].rule(1280)
    chunk_rounds = run.counts[CounterKey("span_rounds", "core distances")]
    assert chunk_count * chunk_rounds == pytest.approx(571, rel=0.01)  # of a real run


def test_optics_rounds_match_a_recorded_run():
    estimate = scenarios.estimate("optics", n=1280, largest=16)
    assert estimate.rounds == pytest.approx(3135, rel=0.01)  # of a real run, which takes minutes


@pytest.mark.parametrize(("threshold", "expected"), [(64, {"rounds", "bytes"}), (8, set())])
def test_totals_that_depend_on_the_largest_run_are_uncertain(threshold, expected):
    async def run_role(me, *, length: int):
        await exchange_messages(me, 9 if length >= threshold else 3, length)

    estimate, _ = estimate_and_run(run_role, 1000)
    assert set(estimate.to_dict()["uncertainties"]) == expected
    assert repr(estimate).count("(uncertain)") == len(expected)
    if expected:
        assert (estimate.rounds, estimate.uncertainties["rounds"]) == (9, 3)
