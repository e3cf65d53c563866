"""The command that labels new rows with a saved model."""

from typing import Any

import click

import scenarios
from scenarios.cli.common import add_input_options, run_and_print


@click.command()
@click.argument("model", type=click.Path())
@add_input_options(
    data_help="The rows to label.",
    settings_help="Set how the table is read, such as data.outside_bounds=clip. May be repeated.",
)
@click.option("--out", metavar="FILE.csv", help="Write each row's label, by source row.")
def predict(**options: Any) -> None:
    """Label new rows locally, with a MODEL that --model wrote."""
    run_and_print(lambda progress, **arguments: scenarios.predict(**arguments), **options)
