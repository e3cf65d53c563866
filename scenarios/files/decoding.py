"""Decode the bytes of a scenario, table or circuit."""

import io

import chardet

# Detection among all code pages fails on a few accented letters. PowerShell redirects as UTF-16.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def decode_text(raw: bytes, encoding: str | None = None, errors: str = "strict") -> str:
    """Decode `raw` with `encoding`, which is detected by default, and normalize its newlines.

    `errors` is the codec's error handler. Binary data raises `UnicodeError` regardless of it.
    """
    encoding = encoding or chardet.detect(raw, include_encodings=_ENCODINGS)["encoding"]
    stream = io.TextIOWrapper(io.BytesIO(raw), encoding or "utf-8", errors if encoding else None)
    return stream.read().removeprefix("\ufeff")


def transcode_to_utf8(raw: bytes, encoding: str | None = None) -> bytes:
    """Return `decode_text(raw, encoding)` as UTF-8, without copying `raw` if it is plain ASCII.

    An undecodable byte becomes U+FFFD, which can corrupt a name but cannot become a digit.
    """
    if encoding is None and raw.isascii() and b"\r" not in raw and b"\0" not in raw:
        return raw
    return decode_text(raw, encoding, errors="replace").encode()
