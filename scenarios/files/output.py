"""All file output: path checks, atomic replacement, exclusive creation and CSV."""

import csv
import os
import re
import secrets
import stat
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, TextIO

from actors import BadInput

ProtectedFiles = Mapping[Path, str]  # path -> its role, as in "PATH is this run's ROLE"

_PRIVATE_MODE, _DEFAULT_MODE = 0o600, 0o666
_PRIVATE_KEY = re.compile(rb"^[ \t]*-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----", re.MULTILINE)
_KEY_SCAN_BYTES = 1 << 16


class OutputError(BadInput):
    """A file cannot be written. `result` is the finished result, if the run had completed."""

    result: Any = None


def check_output_path(
    path: Path, protected: ProtectedFiles | None = None, content: str = "output"
) -> None:
    """Raise `OutputError` unless `path` is writable, and neither `protected` nor a private key.

    Symbolic and hard links are followed. `content` names what would be written, for the message.
    """
    with _convert_os_errors(path):
        status = _stat_if_exists(path)
        if _get_standard_stream(path):
            return
        for other, role in (protected or {}).items():
            if _is_same_file(path, status, other):
                raise OutputError(
                    f"{path} is this run's {role}. Write the {content} to another file."
                )
        if status and stat.S_ISDIR(status.st_mode):
            raise OutputError(f"cannot write {path}: it is a directory. Name a file.")
        if status and not (status.st_mode & 0o222 and os.access(path, os.W_OK)):
            raise OutputError(f"cannot write {path}: it is read-only. Name another file.")
        if status and not stat.S_ISREG(status.st_mode):
            return
        if status and _contains_private_key(path):
            raise OutputError(f"{path} holds a private key. Write the {content} to another file.")
        target = Path(os.path.realpath(path))
        if status and target.suffix == ".py":  # any module may be imported during a run
            raise OutputError(f"{path} is Python code. Write the {content} to another file.")
        directory = target.parent
        if not directory.is_dir():
            raise OutputError(f"cannot write {path}: its directory does not exist.")
        if not os.access(directory, os.W_OK | os.X_OK):
            raise OutputError(f"cannot write {path}: its directory is not writable.")


@contextmanager
def open_output(
    path: Path, protected: ProtectedFiles | None = None, *, private: bool = False
) -> Iterator[TextIO]:
    """Check `path`, and yield a UTF-8 stream whose content replaces the file atomically.

    An existing file keeps its mode, and a symbolic link its target. A pipe or a device is written
    directly. A new file has mode 0600 if `private` is true.
    """
    check_output_path(path, protected)
    with _convert_os_errors(path):
        status = _stat_if_exists(path)
        if stream := _get_standard_stream(path):
            yield stream
        elif status and not stat.S_ISREG(status.st_mode):
            with _open_text(path, "w") as file:
                yield file
        else:
            with _replace_atomically(Path(os.path.realpath(path)), status, private) as file:
                yield file


def append_text(path: Path, text: str) -> None:
    """Append `text` to a file that `open_output` wrote."""
    with _convert_os_errors(path), _open_text(path, "a") as file:
        file.write(text)


def create_files(contents: Mapping[Path, bytes], private: Collection[Path] = ()) -> None:
    """Create all the files or none, and replace nothing. Those in `private` have mode 0600."""
    with ExitStack() as rollback:
        for path, content in contents.items():
            opener = partial(os.open, mode=_PRIVATE_MODE if path in private else _DEFAULT_MODE)
            with _convert_os_errors(path), open(path, "xb", opener=opener) as file:
                rollback.callback(path.unlink, missing_ok=True)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        rollback.pop_all()


def escape_formula(value: Any) -> Any:
    """Prefix a quote to text that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula and not value[1:].replace(".", "", 1).isdecimal() else value


def write_csv(file: TextIO, columns: Mapping[str, Any]) -> None:
    """Write a header and the rows of `columns`, which must have equal lengths."""
    writer = csv.writer(file)
    writer.writerow(map(escape_formula, columns))
    writer.writerows(zip(*(map(escape_formula, cells) for cells in columns.values()), strict=True))


@contextmanager
def _replace_atomically(
    target: Path, status: os.stat_result | None, private: bool
) -> Iterator[TextIO]:
    # The name has a fixed length, since `target.name` may already be at the file system's limit.
    temporary = target.with_name(f".mpclab-{secrets.token_hex(8)}.part")
    try:
        mode = _PRIVATE_MODE if private or status else _DEFAULT_MODE
        with _open_text(temporary, "x", mode) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if status:
            _copy_permissions(status, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_permissions(status: os.stat_result, path: Path) -> None:
    if sys.platform != "win32":
        with suppress(OSError):  # only root may change the owner, and only a member the group
            os.chown(path, -1, status.st_gid)
            os.chown(path, status.st_uid, -1)
    path.chmod(stat.S_IMODE(status.st_mode))


def _open_text(
    path: Path, mode: Literal["w", "x", "a"], permissions: int = _DEFAULT_MODE
) -> TextIO:
    opener = partial(os.open, mode=permissions)
    return open(path, mode, encoding="utf-8", errors="replace", newline="", opener=opener)


def _get_standard_stream(path: Path) -> TextIO | None:
    """Reopening /dev/stdout would truncate a redirected file and bypass the stream's buffer."""
    return {"/dev/stdout": sys.stdout, "/dev/stderr": sys.stderr}.get(str(path))


def _stat_if_exists(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _is_same_file(path: Path, status: os.stat_result | None, other: Path) -> bool:
    try:
        if status:
            return os.path.samestat(status, other.stat())
        return os.path.realpath(path) == os.path.realpath(other)
    except (OSError, ValueError):  # `other` is missing or inaccessible, unlike `path`
        return False


def _contains_private_key(path: Path) -> bool:
    with path.open("rb") as file:
        return _PRIVATE_KEY.search(file.read(_KEY_SCAN_BYTES)) is not None


@contextmanager
def _convert_os_errors(path: Path) -> Iterator[None]:
    if "\0" in str(path):
        raise OutputError(f"cannot write {str(path)!r}: a path cannot contain NUL.")
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}.") from None
