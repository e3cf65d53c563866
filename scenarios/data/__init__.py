"""Read a scenario's data from a file, a DataFrame or an array, or generate it."""

from protocols.dataset.table import Table
from scenarios.data.loading import load_data
from scenarios.files.data_schema import DataSpec

__all__ = ["DataSpec", "Table", "load_data"]
