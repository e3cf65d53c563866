"""Find the lines of code that an error or a message should point to."""

import functools
import os
import sys
import sysconfig
import traceback
from contextvars import ContextVar
from types import FrameType
from typing import NamedTuple

import trio

from actors.errors import Misuse

_ROOT = os.path.dirname(os.path.dirname(__file__))
_RUNTIME = os.path.join(_ROOT, "actors", "")
_LIBRARIES = (
    *(os.path.join(_ROOT, package, "") for package in ("actors", "protocols", "scenarios")),
    *(os.path.join(sysconfig.get_path(kind), "") for kind in ("stdlib", "purelib", "platlib")),
)
_SCHEDULER = os.path.join(os.path.dirname(trio.__file__), "")


class SourceLocation(NamedTuple):
    """A line of a protocol's code."""

    file: str
    line: int
    called_from: "SourceLocation | None" = None  # the user's line, if this one is a library's

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def short_name(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"


# The user's line that started the current branch, which is not on the stack of the branch's task.
fork_location: ContextVar[SourceLocation | None] = ContextVar("fork_location", default=None)
_create_location = functools.lru_cache(maxsize=4096)(SourceLocation)


class _FileCategories(dict[str, str]):
    """Maps a file name to "runtime", "scheduler", "library" or "user"."""

    def __missing__(self, file: str) -> str:
        prefixes = {"runtime": (_RUNTIME,), "scheduler": (_SCHEDULER,), "library": _LIBRARIES}
        matches = (category for category in prefixes if file.startswith(prefixes[category]))
        self[file] = category = next(matches, "user")
        return category


_categories = _FileCategories()


def find_caller_location(skip_frames: int = 0, *, finds_user_line: bool = True) -> SourceLocation:
    """Return the innermost calling line outside this package, with the user's line above it."""
    frame = sys._getframe(1 + skip_frames)  # documented, and faster than `inspect`
    while (category := _categories[file := frame.f_code.co_filename]) == "runtime" and frame.f_back:
        frame = frame.f_back
    is_needed = finds_user_line and category != "user"
    called_from = _find_user_location(frame.f_back) if is_needed else None
    return _create_location(file, frame.f_lineno, called_from)


def _find_user_location(frame: FrameType | None) -> SourceLocation | None:
    # The frames beyond the scheduler started the run, and are not part of the protocol.
    while frame and (category := _categories[frame.f_code.co_filename]) != "scheduler":
        if category == "user":
            return _create_location(frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return fork_location.get()


def get_user_location(source: SourceLocation) -> SourceLocation | None:
    return source if is_user_file(source.file) else source.called_from


def is_user_file(file: str) -> bool:
    return _categories[file] == "user"


def format_source_location(source: SourceLocation) -> str:
    """Format `source` as file:line, preceded by the user's calling line if it has one."""
    return (
        f"{source.called_from.short_name}, in {source.short_name}"
        if source.called_from
        else source.short_name
    )


def extract_protocol_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """Return the traceback frames of `error` that are outside this package."""
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if not frame.filename.startswith(_RUNTIME)]


def format_cause_traceback(failure: BaseException) -> str:
    """Format the traceback of the cause of `failure`, or its notes if it is a remote one."""
    if failure.__cause__ is None or isinstance(failure.__cause__, Misuse):
        return "".join(getattr(failure, "__notes__", ()))
    frames = traceback.format_list(extract_protocol_frames(failure.__cause__))
    return "".join(["Traceback (most recent call last):\n", *frames])


def format_exception(error: BaseException) -> str:
    """Format `error` with its innermost user line, or else its innermost library line."""
    frames = extract_protocol_frames(error)
    frames = [frame for frame in frames if is_user_file(frame.filename)] or frames
    location = "".join(f" ({frame.filename}:{frame.lineno})" for frame in frames[-1:])
    hint = ". Is an `await` missing?" if "'coroutine'" in str(error) else ""
    return f"{type(error).__name__}: {error}{location}{hint}"
