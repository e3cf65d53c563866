"""Commands for one party on its own machine."""

import sys
from typing import Any

import click

import scenarios
from scenarios.cli.common import (
    EXIT_CHECK_FAILED,
    add_scenario_options,
    exit_on_error,
    print_text,
    run_and_print,
    scenario_argument,
)
from scenarios.cli.run_commands import disclose_option, model_option, report_option

_party_option = click.option(
    "--as", "name", required=True, metavar="NAME", help="The party to act as."
)


@click.command()
@scenario_argument
@_party_option
@click.option(
    "--days",
    default=365,
    show_default=True,
    type=click.IntRange(1, 36500),
    help="How long the certificate is valid.",
)
def certs(**options: Any) -> None:
    """Make one party's key and certificate."""
    with exit_on_error():
        credentials = scenarios.certs(**options)
    print_text(f"Wrote the key {credentials['key']}. Keep it to yourself.")
    print_text(f"Wrote the certificate {credentials['certificate']}. Give it to the other parties.")
    print_text(f"Its SHA-256 fingerprint:\n{credentials['fingerprint']}")


@click.command()
@add_scenario_options
@_party_option
@click.option("--check", is_flag=True, help="Show what was read and what becomes public, offline.")
@click.option("--out", metavar="FILE.csv", help="Write the labels of this party's rows.")
@click.option("--save", metavar="FILE.json", help="Save this party's costs, for scenarios.load.")
@model_option
@report_option
@disclose_option
@click.option(
    "--wait", type=float, metavar="SECONDS", help="For the others to connect.  [default: 300]"
)
@click.option(
    "--silence", type=float, metavar="SECONDS", help="Until a silent peer is lost.  [default: 20]"
)
def party(**options: Any) -> None:
    """Run one party over the network, with --data as its own table."""
    given = {name: value for name, value in options.items() if value is not None}
    result = run_and_print(scenarios.party, **given)
    if not (options["check"] or result.passed):
        sys.exit(EXIT_CHECK_FAILED)
