"""Commands that run a scenario with all its parties."""

import sys
from typing import Any

import click

import scenarios
from scenarios.cli.common import EXIT_CHECK_FAILED, add_scenario_options, run_and_print

report_option = click.option(
    "--report", metavar="FILE.html", help="Write one page with diagrams, costs and verdicts."
)
model_option = click.option(
    "--model", metavar="FILE.json", help="Write the centres and scaling, for mpclab predict."
)
disclose_option = click.option(
    "--disclose",
    type=click.Choice(["costs", "outputs", "everything"]),
    help="What a report or a saved result may hold. Unless the inputs are bundled or generated, "
    "a report has outputs and a saved result has costs.",
)


@click.command()
@add_scenario_options
@click.option(
    "--timeout",
    type=click.FloatRange(0, 10**6, min_open=True),
    metavar="SECONDS",
    help="Stop a run that takes longer.",
)
@click.option("--out", metavar="FILE.csv", help="Write each row's label, by source row.")
@click.option("--save", metavar="FILE.json", help="Save the result, for scenarios.load.")
@model_option
@report_option
@disclose_option
@click.option(
    "--transport",
    type=click.Choice(["memory", "tcp"]),
    help="tcp gives each party, and each family of owners, a process on this machine.",
)
def run(transport: str | None, **options: Any) -> None:
    """Run a scenario, check its output and count its costs."""
    options |= {"transport": transport} if transport else {}
    if not run_and_print(scenarios.run, **options).passed:
        sys.exit(EXIT_CHECK_FAILED)


@click.command()
@add_scenario_options
@click.option(
    "--corrupt",
    multiple=True,
    metavar="A,B",
    help="Audit this coalition in place of the scenario's, expecting no leak. May be repeated.",
)
@click.option("--active", is_flag=True, help="Let each coalition tamper with its messages.")
@report_option
@disclose_option
def audit(corrupt: tuple[str, ...], **options: Any) -> None:
    """Look for evidence that corrupted parties learn more than they may."""
    if not run_and_print(
        scenarios.audit, corrupt=[[coalition] for coalition in corrupt], **options
    ).passed:
        sys.exit(EXIT_CHECK_FAILED)


@click.command()
@add_scenario_options
@click.option(
    "--corrupt",
    required=True,
    multiple=True,
    metavar="A,B",
    help="The parties whose views to show.",
)
def view(**options: Any) -> None:
    """Show what a coalition sees in one run."""
    run_and_print(scenarios.view, **options)
