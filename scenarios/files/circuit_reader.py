"""Read a Bristol circuit file, plain or gzipped."""

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from actors import BadInput
from protocols.circuits import Circuit, bristol
from scenarios.files.decoding import decode_text

MAX_LINE_LENGTH = 1 << 24
MAX_BYTES = 1 << 27
MAX_PACKING_RATIO = 50  # real circuits are packed some 4 to 1
_RATIO_EXEMPT_BYTES = 1 << 20


def read_circuit(path: Path) -> Circuit:
    raw = _read_decompressed(path)
    try:
        return bristol.parse_bristol(_iterate_lines(decode_text(raw, errors="replace")))
    except BadInput as error:
        raise BadInput(f"{path}, {error}") from None
    except UnicodeError:
        raise BadInput(f"{path} is not text. A gzipped file's name ends in .gz.") from None


def _read_decompressed(path: Path) -> bytes:
    is_packed, max_size = path.suffix.lower() == ".gz", MAX_BYTES
    too_large = BadInput(
        f"{path} is too large. A circuit has at most {MAX_BYTES >> 20} MiB of text, and a gzipped "
        f"one unpacks to at most {MAX_PACKING_RATIO} times its size."
    )
    try:
        if (size := path.stat().st_size) > max_size:
            raise too_large
        if is_packed:
            max_size = min(max_size, max(_RATIO_EXEMPT_BYTES, MAX_PACKING_RATIO * size))
        with gzip.open(path) if is_packed else path.open("rb") as file:
            raw = file.read(max_size + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from None
    if len(raw) > max_size:
        raise too_large
    return raw


def _iterate_lines(text: str) -> Iterator[str]:
    for number, match in enumerate(re.finditer("(?m)^.*", text), 1):
        if len(line := match[0]) >= MAX_LINE_LENGTH:
            raise BadInput(f"line {number}: the limit is {MAX_LINE_LENGTH >> 20} MiB a line.")
        yield line
