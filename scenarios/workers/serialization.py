"""Serialize a job for our own worker processes, even if its code exists only in a notebook cell.

This is for processes that the user starts. Nothing that a party sends is ever pickled.
"""

import inspect
import io
import marshal
import pickle
from functools import partial
from types import CodeType
from typing import Any

import cloudpickle
from msgspec import Meta

from actors import BadInput


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    last_type: type = object

    def reducer_override(self, value: Any) -> Any:
        self.last_type = type(value)
        if isinstance(value, CodeType):  # cloudpickle drops the file name, which evidence needs
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, Meta):
            names = inspect.signature(Meta).parameters
            return partial(Meta, **{name: getattr(value, name) for name in names}), ()
        return super().reducer_override(value)


def serialize_job(job: Any) -> bytes:
    """Pickle `job`. A failure names only a type, since pickle's messages can quote values."""
    pickler = _Pickler(file := io.BytesIO())
    try:
        pickler.dump(job)
    except MemoryError:
        raise
    except Exception:
        raise BadInput(
            "the protocol cannot be copied to a worker: an object of type "
            f"{pickler.last_type.__name__} cannot be pickled."
        ) from None
    return file.getvalue()


def deserialize_job(job: bytes) -> Any:
    return cloudpickle.loads(job)


def write_message(pipe: Any, message: Any) -> None:
    pipe.write(serialize_job(message))
    pipe.flush()


def read_message(pipe: Any) -> Any:
    try:
        return cloudpickle.load(pipe)
    except pickle.UnpicklingError:
        raise EOFError from None
