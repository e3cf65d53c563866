"""Reject a run that cannot fit in memory, and warn of a long one."""

import sys

import psutil
from rich.filesize import decimal as format_size

from actors import BadInput, Forecast, Instance, Sizes

MIN_WARNING_SECONDS = 120


def check_resources(forecast: Forecast, sizes: Sizes) -> None:
    required = format_size(int(forecast.memory))
    if forecast.memory > (memory := psutil.virtual_memory().total):
        raise BadInput(
            f"this run needs about {required} of memory, and the machine has "
            f"{format_size(memory)}. Take fewer rows with {sizes.rows}, or fewer columns with "
            "data.columns."
        )
    if forecast.seconds > MIN_WARNING_SECONDS:
        minutes = forecast.seconds / 60
        duration = f"{minutes:.0f} minutes" if minutes < 120 else f"{minutes / 60:,.0f} hours"
        print(
            f"This run may take about {duration} of CPU time and {required} of memory. "
            f"Set {sizes.rows} to take fewer rows.",
            file=sys.stderr,
        )


def check_one_party(instance: Instance, sizes: Sizes) -> None:
    """`check_resources` for one computing party, which has an equal part of the forecast."""
    party_count = max(1, len(instance.inputs) - len(instance.families))
    seconds, memory = instance.forecast
    check_resources(Forecast(seconds / party_count, memory / party_count), sizes)
