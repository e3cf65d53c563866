import pytest

from scenarios.workers import process_pool


@pytest.fixture(autouse=True)
def disable_worker_processes(monkeypatch):
    monkeypatch.setattr(process_pool, "MIN_SECONDS_FOR_PROCESSES", float("inf"))
