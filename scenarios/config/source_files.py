"""Which files make up a user's protocol: the one named, and what it imports from its directory."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import all_suffixes
from pathlib import Path
from typing import Any

from actors import BadInput

_OWN_PACKAGES = "actors", "protocols", "scenarios"  # the version stands for these


class _ImportRecorder:
    def __init__(self, names: set[str]) -> None:
        self.names = names

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        self.names.add(name)


@contextmanager
def record_imports(names: set[str]) -> Iterator[None]:
    """Add to `names` the modules that are imported inside the block, dynamic imports included."""
    sys.meta_path.insert(0, recorder := _ImportRecorder(names))
    try:
        yield
    finally:
        sys.meta_path.remove(recorder)


def collect_source_files(main: Path, imported: Iterable[str]) -> dict[Path, bytes]:
    """Follow import statements too, since a module may be cached already or imported later."""
    directory, files = main.parent, dict[Path, bytes]()
    pending = [main, *(file for name in imported for file in _find_module_files(directory, name))]
    while pending:
        if (file := pending.pop()) not in files:
            files[file] = _read_source(file)
            for name in _list_imports(files[file], file.relative_to(directory)):
                pending += _find_module_files(directory, name)
    return files


def _read_source(file: Path) -> bytes:
    try:
        return file.read_bytes().replace(b"\r\n", b"\n")
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}.") from None


def _find_module_files(directory: Path, module: str) -> Iterator[Path]:
    """Yield the files of `module` and of its parent packages that are in `directory`."""
    names = module.split(".")
    for depth in range(len(names) if names[0] not in _OWN_PACKAGES else 0):
        stem = directory.joinpath(*names[: depth + 1])
        bases = stem / "__init__", stem
        files = (Path(f"{base}{suffix}") for base in bases for suffix in all_suffixes())
        if file := next(filter(Path.is_file, files), None):
            yield file


def _list_imports(source: bytes, relative_path: Path) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # compiled, or never run
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = [*relative_path.parts[: -node.level], *filter(None, [node.module])]
            yield from (".".join([*package, alias.name]) for alias in node.names)
