"""Report an exception in a protocol's synchronous functions as a failed run."""

from collections.abc import Iterator
from contextlib import contextmanager

from actors import BadInput, RunFailed
from actors.source_location import format_exception


@contextmanager
def wrap_protocol_errors(function_description: str) -> Iterator[None]:
    """Convert any exception other than `BadInput` to `RunFailed`."""
    try:
        yield
    except (BadInput, RunFailed):
        raise
    except (Exception, SystemExit) as error:
        raise RunFailed(f"{function_description} raised {format_exception(error)}") from error
