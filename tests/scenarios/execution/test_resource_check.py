from types import SimpleNamespace

import pytest

from actors import BadInput, Sizes
from scenarios.config.scenario import load_scenario
from scenarios.execution import resource_check
from scenarios.execution.job import prepare_job


def prepare_instance(name, **params):
    return prepare_job(load_scenario(name, params)).instance


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("outsourced-kmeans-paper", {"n": 500, "k": 10}),
        ("outsourced-kmeans", {"n": 20_000, "iterations": 500, "owners": 2}),
        ("shared-kmeans", {"n": 20_000, "holders": 16}),
        ("shared-kmeans", {"n": 20_000, "holders": 2, "iterations": 1000}),
        ("shared-kmeans-dealer", {"iterations": 10_000}),
        ("shared-kmeans-paper", {"n": 20_000, "holders": 8, "triples": "ot"}),
        ("optics", {"n": 5000}),
        ("optics-paper", {"n": 1000}),
        ("outsourced-optics", {"n": 5000}),
    ],
)
def test_long_run_announces_time_and_memory(monkeypatch, capsys, name, params):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10**12))
    resource_check.check_resources(prepare_instance(name).forecast, Sizes())
    assert capsys.readouterr().err == ""
    resource_check.check_resources(prepare_instance(name, **params).forecast, Sizes())
    message = capsys.readouterr().err
    assert "of CPU time" in message
    assert "B of memory" in message


def test_sixteen_holders_are_refused_in_one_process_but_not_as_parties(monkeypatch):
    instance = prepare_instance("shared-kmeans", n=10_000, holders=16)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=2 * 10**9))
    with pytest.raises(BadInput, match="GB of memory"):
        resource_check.check_resources(instance.forecast, Sizes())
    resource_check.check_one_party(instance, Sizes())
