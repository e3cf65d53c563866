"""Receive arrays whose shape and dtype follow from public parameters."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from actors import Party
from actors.errors import BadMessage


async def receive_array(
    me: Party, peer: str, label: str, shape: tuple[int, ...], dtype: type[np.generic]
) -> NDArray[Any]:
    """Receive an array, and raise `BadMessage` unless it has `shape` and `dtype`."""
    array = await me.recv(peer, label)
    if not isinstance(array, np.ndarray) or (array.shape, array.dtype) != (shape, dtype):
        raise BadMessage(
            f"{label!r} from {peer} is not a {np.dtype(dtype)} array of shape {shape}. "
            "Both parties must pass the same sizes"
        )
    return array
