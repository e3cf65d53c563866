"""The largest table that is read, generated or combined from parts."""

from actors.errors import BadInput

MAX_ROWS = 10**7
MAX_COLUMNS = 10**4
MAX_CELLS = 5 * 10**7


def check_shape(name: str, rows: int, columns: int) -> None:
    """Raise `BadInput` if the table `name` has too many rows, columns or cells."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise BadInput(
            f"{name}: {rows:,} × {columns:,} is too large. The limits are {MAX_ROWS:,} rows, "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells."
        )
