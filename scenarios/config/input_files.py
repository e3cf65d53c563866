"""The files that a run reads or its scenario names, which no output may replace."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from actors import BadInput
from scenarios.config import catalog, source_files
from scenarios.config.party_table import PartyTable
from scenarios.config.scenario import Scenario


def list_input_files(scenario: Scenario, data: object = None) -> dict[Path, str]:
    """Map each file's absolute path to its role. `data` is a table given beside the scenario."""
    files = dict(_list_files(scenario))
    if isinstance(data, str | Path):
        files[Path(os.path.expanduser(data))] = "data"
    return {path.absolute(): role for path, role in files.items()}


def _list_files(scenario: Scenario) -> Iterator[tuple[Path, str]]:
    yield from ((path, "circuit") for path in catalog.BUNDLED_CIRCUITS.values())
    for path, key in scenario.named_files.items():
        if path.suffix == ".py":
            with suppress(BadInput):  # a file that cannot be read was not imported
                yield from ((file, "code") for file in source_files.collect_source_files(path, ()))
        else:
            yield path, "data" if key.startswith("data.") else f"input ({key})"
    if scenario.path:
        yield scenario.path, "scenario"
    if scenario.spec.parties:
        yield from _list_credentials(scenario)


def _list_credentials(scenario: Scenario) -> Iterator[tuple[Path, str]]:
    table = PartyTable(scenario)
    with suppress(BadInput):  # an invalid [parties] table does not stop a simulation
        for name in table.parties:
            yield table.get_certificate_path(name), f"certificate of {name}"
            yield table.get_key_path(name), f"private key of {name}"
