"""Pin the seeded transcript digest, rounds and bytes of every bundled scenario.

After an intended change to what a protocol sends, regenerate the expected values with

    python -m tests.golden.test_transcripts
"""

import json
from pathlib import Path

import pytest

import scenarios
from scenarios.config import catalog

EXPECTED_PATH = Path(__file__).with_name("transcripts.json")
SEED = 1
SMALL_KMEANS = {"n": 40, "k": 3, "iterations": 2}
PARAMETER_OVERRIDES = {
    # Without `fixed`, these two use randomness or state that the seed does not determine.
    "leaky-outside-coins": {"fixed": True},
    "leaky-outside-state": {"fixed": True},
    # Reduced sizes, for scenarios that otherwise take more than a second.
    "optics": {"n": 16},
    "optics-paper": {"n": 8, "min_samples": 3},
    "outsourced-kmeans": SMALL_KMEANS,
    "outsourced-kmeans-paper": {"key_bits": 512},
    "outsourced-optics": {"n": 16},
    "shared-kmeans": SMALL_KMEANS,
    "shared-kmeans-dealer": SMALL_KMEANS,
    "shared-kmeans-paper": SMALL_KMEANS,
    "shared-kmeans-tuning": SMALL_KMEANS,
}
CASES = {
    name: (name, PARAMETER_OVERRIDES.get(name, {})) for name in catalog.list_bundled_scenarios()
}
# Two holders without a dealer use a backend that no bundled scenario reaches.
CASES["shared-kmeans, two holders"] = (
    "shared-kmeans",
    SMALL_KMEANS | {"holders": 2, "labels": True, "inertia": True, "adversary": []},
)
CASES["outsourced-kmeans, Paillier"] = ("outsourced-kmeans", SMALL_KMEANS | {"key_bits": 1024})
# Enough transfers for both of Ferret's parameter sets.
CASES["ot, silent"] = ("ot", {"batch": 420_000})


def measure_transcript(case):
    scenario, parameters = CASES[case]
    result = scenarios.run(scenario, seed=SEED, expect={"trials": 0}, **parameters)
    assert result.correct, result.misses
    return {"digest": result.digest, "rounds": result.rounds, "bytes": result.bytes}


@pytest.fixture(scope="module")
def expected_transcripts():
    return json.loads(EXPECTED_PATH.read_text("utf-8"))


def test_expected_values_cover_exactly_the_cases(expected_transcripts):
    assert expected_transcripts.keys() == CASES.keys()


@pytest.mark.parametrize("case", CASES)
def test_seeded_transcript_is_unchanged(case, expected_transcripts):
    assert measure_transcript(case) == expected_transcripts[case]


if __name__ == "__main__":
    transcripts = {case: measure_transcript(case) for case in CASES}
    EXPECTED_PATH.write_text(json.dumps(transcripts, indent=2) + "\n", "utf-8")
