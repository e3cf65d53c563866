"""With `scale = "standard"`, no output completes a withheld centre."""

from dataclasses import replace

import numpy as np
import pytest

import scenarios
from protocols.dataset.partitioning import HolderInput
from protocols.kmeans import lloyd
from protocols.kmeans.shared import shared_kmeans

SETTINGS = {"data.scale": "standard", "data.decimals": 0, "data.bounds": [0, 10**6]}
DEALER = {"triples": "dealer", "iterations": 1, "settings": SETTINGS}


def make_rows():
    """Rows 0 to 5 are one cluster, and rows 6 to 11 another."""
    noise = np.random.default_rng(0).integers(0, [9, 9000], (12, 2))
    return noise + np.repeat([[20, 30_000], [60, 70_000]], 6, axis=0)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("shared-kmeans", {"triples": "dealer", "labels": True}),
        ("shared-kmeans", {"scheme": "replicated", "partition": "cells"}),
        ("outsourced-kmeans", {"owners": 2}),
    ],
)
def test_outputs_are_those_of_the_opened_rows_alone(name, params):
    rows, job = make_rows(), {"k": 2, "init": [0, 12], "iterations": 1, "sizes": True}
    table = [*rows.tolist(), [58, 487_321]]
    result = scenarios.run(name, data=table, inertia=True, settings=SETTINGS, **job, **params)
    output = result.output
    assert result.correct
    assert output["centers"] == [pytest.approx(rows.mean(axis=0), rel=1e-3), None]
    assert output["means"] == pytest.approx(rows.mean(axis=0), abs=1e-3)
    assert output["variances"] == pytest.approx(rows.var(axis=0), rel=1e-6)
    assert (output["sizes"], output["inertia"]) == ([12, 1], None)
    assert any("inertia is withheld" in note for note in result.notes)


def test_opened_values_and_model_do_not_depend_on_the_withheld_row(tmp_path, monkeypatch):
    monkeypatch.setattr(lloyd, "MAX_BLOCK_SCORES", 48)  # two blocks
    job = DEALER | {"k": 3, "n_init": 2, "inertia": True, "labels": True}
    paths = tmp_path / "first.json", tmp_path / "second.json"
    first, second = (
        scenarios.run("shared-kmeans", data=[*make_rows().tolist(), row], model=path, **job)
        for row, path in zip([[58, 887_321], [11, 999_999]], paths, strict=True)
    )
    assert (first.correct, second.correct) == (True, True)
    assert first.output == second.output
    assert paths[0].read_text() == paths[1].read_text()
    assert scenarios.predict(paths[0], make_rows()).labels == first.output["labels"][:12]


@pytest.mark.parametrize(
    ("values", "init", "expected"),
    [
        # Cluster 1 averages 10 and 22 in iteration 1, and is empty in iteration 2.
        (
            [8, 8, 8, 10, 22, 24, 24, 24, 900],
            [[3], [15], [31], [500], [900]],
            [[8.5], None, [23.5], [500], None],
        ),
        ([1, 900], [0, 1], [None, None]),
    ],
)
def test_empty_cluster_shows_only_a_public_center(values, init, expected):
    job = DEALER | {"iterations": 2, "k": len(init), "init": init}
    result = scenarios.run("shared-kmeans", data=values, **job)
    assert result.correct
    assert result.output["centers"] == [x and pytest.approx(x, abs=0.01) for x in expected]
    assert ("means" in result.output) == any(expected)


@pytest.mark.parametrize("coalition", ["H1", "dealer"])
def test_audit_cannot_tell_withheld_rows_apart(coalition):
    """The dealer cannot even tell whether a centre is withheld."""
    first = [0, 1, 2, 40]
    second = [0, 1, 2, 63] if coalition == "H1" else [0, 1, 62, 63]

    def generate_worlds(inputs, corrupt):
        yield [{"H2": HolderInput(np.array(x[2:]))} for x in (first, second)]

    settings = SETTINGS | {"data.bounds": [0, 63], "audit": {"runs": 64, "pairs": 1}}
    job = DEALER | {"settings": settings, "k": 2, "init": [0, 3], "inertia": True, "seed": 1}
    protocol = replace(shared_kmeans, worlds=generate_worlds)
    (adversary,) = scenarios.audit(protocol, coalition, data=first, **job).adversaries
    assert adversary.verdict == "no leak found", adversary.evidence
    assert "two worlds" in adversary.finding.checks
