"""Commands that study how a protocol's costs change with its parameters."""

import sys
from pathlib import Path
from typing import Any

import click

import scenarios
from scenarios.cli.common import (
    EXIT_CHECK_FAILED,
    add_scenario_options,
    complete_scenario,
    exit_on_error,
    run_and_print,
)

_SECONDS = click.FloatRange(0, 10**6, min_open=True)
_MAX_ERRORS_SHOWN = 5


@click.command()
@click.argument(
    "sources", metavar="SCENARIO...", nargs=-1, required=True, shell_complete=complete_scenario
)
@click.option("--over", multiple=True, metavar="KEY=V1,V2", help="Vary a key. May be repeated.")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Set a key everywhere.")
@click.option(
    "--data", type=click.Path(path_type=Path), metavar="FILE", help="Use this table everywhere."
)
@click.option("--repeat", type=click.IntRange(1), default=1, help="Run each cell this many times.")
@click.option("--out", required=True, metavar="FILE.csv", help="Write here, or resume from here.")
@click.option(
    "--disclose",
    type=click.Choice(["costs", "outputs", "everything"]),
    help="The most that the table may hold. By default, costs unless the inputs are examples.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster, not local processes.")
@click.option(
    "--workers",
    type=click.IntRange(1),
    help="Cells to run at a time: by default, one for each core. Use 1 for the best timings.",
)
@click.option("--timeout", type=_SECONDS, metavar="SECONDS", help="Fail a cell that takes longer.")
@click.option("--latex", metavar="FILE.tex", help="Write the comparison table as a LaTeX tabular.")
@click.option("--plot", metavar="FILE.pdf", help="Plot the costs, as PDF, SVG or PNG.")
def sweep(
    sources: tuple[str, ...], over: tuple[str, ...], settings: tuple[str, ...], **options: Any
) -> None:
    """Run every combination of scenarios and values, and write a row for each."""
    from scenarios.config.scenario import parse_setting
    from scenarios.rendering.display import create_console, escape_controls
    from scenarios.sweeps.axes import parse_axes
    from scenarios.sweeps.comparison_table import render_comparison
    from scenarios.sweeps.result_store import is_stream

    with exit_on_error():
        parsed_settings = dict(map(parse_setting, settings))
        table = scenarios.sweep(
            sources, over=parse_axes(over), settings=parsed_settings, progress=True, **options
        )
    if not is_stream(Path(options["out"])):
        create_console().print(render_comparison(table))
    failed = table.dropna(subset="error")
    click.echo(f"{options['out']} has {len(table):,} rows, {len(failed):,} of them with an error.")
    for _, row in failed.drop_duplicates("error").head(_MAX_ERRORS_SHOWN).iterrows():
        cell = ", ".join(f"{key}={value}" for key, value in row.loc[:"repeat"].items())
        click.echo(escape_controls(f"  {cell}: {row['error']}"), err=True)
    if len(failed):
        click.echo("A row with an error stays as it is. Delete it to run its cell again.", err=True)
        sys.exit(EXIT_CHECK_FAILED)


@click.command()
@add_scenario_options
@click.option(
    "--scale",
    multiple=True,
    metavar="KEY",
    help="Shrink this parameter in the small runs, in place of those chosen. May be repeated.",
)
@click.option("--budget", type=_SECONDS, metavar="SECONDS", help="CPU time to aim at: 10 if unset.")
@click.option(
    "--largest", type=click.IntRange(8), help="Run sizes up to this one, however long they take."
)
@click.option("--latex", metavar="FILE.tex", help="Write the fitted formulas as a LaTeX tabular.")
def estimate(scale: tuple[str, ...], **options: Any) -> None:
    """Predict the costs of a run too large to make, from small ones."""
    run_and_print(scenarios.estimate, scale=scale or None, **options)
