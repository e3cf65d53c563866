"""Commands that give a scenario to start from."""

import json
from pathlib import Path

import click

from scenarios.cli.common import exit_on_error, print_text, scenario_argument


@click.command("list")
def list_scenarios() -> None:
    """List the bundled scenarios."""
    from scenarios.config import catalog

    library = catalog.list_bundled_scenarios()
    for name, path in library.items():
        click.echo(f"{name:{max(map(len, library))}}  {catalog.read_description(path)}")


@click.command()
@scenario_argument
def show(scenario: str) -> None:
    """Print a scenario, to read or to copy."""
    from scenarios.config import catalog
    from scenarios.config.scenario import read_scenario_text

    with exit_on_error():
        print_text(read_scenario_text(catalog.find_scenario_file(scenario)), nl=False)


@click.command()
@click.argument("name", type=click.Path(path_type=Path))
def new(name: Path) -> None:
    """Write a working protocol, NAME.py, and its scenario, NAME.toml."""
    from scenarios.cli import scaffolding

    with exit_on_error():
        scenario = scaffolding.write_starter_files(name)
    print_text(f"Wrote {scenario.with_suffix('.py')} and {scenario}. Try: mpclab run {scenario}")


@click.command()
def schema() -> None:
    """Print the JSON Schema of scenario files, for editors."""
    from scenarios.config.json_schema import build_scenario_schema

    click.echo(json.dumps(build_scenario_schema(), indent=1))
