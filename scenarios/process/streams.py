"""Standard streams that survive a closed pipe, a full disk, a narrow encoding and children."""

import codecs
import errno
import io
import os
import shutil
import sys
import tempfile
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import TextIO

_STDOUT_FD, _STDERR_FD = 1, 2
_EXIT_WRITE_FAILED = 2  # the exit status, as for an output file
_CLOSED_PIPE_ERRNOS = (errno.EPIPE, errno.EINVAL)  # Windows gives the second
_ASCII_SUBSTITUTES = dict(zip("×→←−–—·±≈≤≥μεσ", "x><---.~~<>ues", strict=True))


class _FailSafeStream(io.TextIOWrapper):
    """Discards output after a failed write, so that the command finishes and writes its files."""

    error: OSError | None = None  # unless the reader closed the pipe, as `head` does

    def write(self, text: str) -> int:
        with self._discard_on_error():
            super().write(text)
        return len(text)

    def flush(self) -> None:
        with self._discard_on_error():
            super().flush()

    @contextmanager
    def _discard_on_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _CLOSED_PIPE_ERRNOS:
                self.error = error
            with open(os.devnull, "wb") as null_device:
                os.dup2(null_device.fileno(), self.fileno())


def _transliterate_character(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    unaccented = unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode()
    return _ASCII_SUBSTITUTES.get(character) or unaccented or "?", error.start + 1


def _duplicate_stream(stream: TextIO) -> _FailSafeStream:
    file = open(os.dup(stream.fileno()), "wb")  # noqa: SIM115 (it lasts as long as the process)
    return _FailSafeStream(file, stream.encoding, "transliterate", line_buffering=True)


@contextmanager
def guard_standard_streams(*, defer_child_stderr: bool) -> Iterator[None]:
    """Only `sys.stdout` reaches standard output: native code and children write to standard error.

    `defer_child_stderr` delays their standard error until the end. Ctrl-C reaches a pool's
    workers too, and their tracebacks are then never shown.
    """
    codecs.register_error("transliterate", _transliterate_character)
    stdout, stderr = sys.stdout, sys.stderr = (
        _duplicate_stream(sys.stdout),
        _duplicate_stream(sys.stderr),
    )
    os.dup2(_STDERR_FD, _STDOUT_FD)
    try:
        with _defer_stderr(stderr) if defer_child_stderr else nullcontext():
            yield
    finally:
        stdout.flush()
        sys.stdout = stderr  # for a user's threads and exit handlers
        if stdout.error:
            print(f"Error: cannot write standard output: {stdout.error.strerror}.", file=stderr)
            sys.exit(_EXIT_WRITE_FAILED)


@contextmanager
def _defer_stderr(stderr: TextIO) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            spool_file = stack.enter_context(
                tempfile.TemporaryFile("a+", encoding=stderr.encoding, errors="replace")
            )
        except OSError as error:
            print(f"Error: cannot create a temporary file: {error.strerror}.", file=stderr)
            sys.exit(_EXIT_WRITE_FAILED)
        os.dup2(spool_file.fileno(), _STDERR_FD)
        try:
            yield
        except (SystemExit, Exception):  # click ends every command with the first
            spool_file.seek(0)
            shutil.copyfileobj(spool_file, stderr)
            raise
