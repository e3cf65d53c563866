"""Check on shares that all holders have the same row ids, and whether in the same order."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from actors import Party
from actors.errors import JointBadInput
from protocols.arrays import Input, Session, step
from protocols.dataset.partitioning import HolderInput, compute_digest

_WORD_COUNT, _WORD_DTYPE = 4, np.dtype("<u4")  # a digest has 128 bits


def sort_by_id(ids: Sequence[str]) -> NDArray[np.intp]:
    """Return the indices that put `ids` in code point order."""
    return np.array(sorted(range(len(ids)), key=ids.__getitem__), np.intp)


async def align_rows(
    me: Party, session: Session, holders: Sequence[str], holder_input: HolderInput | None
) -> NDArray[np.intp] | None:
    """Return the order in which this holder must share its rows, or None to keep theirs.

    The holders learn only whether their ids are equal in the given order, and after sorting.

    Raises:
        JointBadInput: if neither holds. A holder with no `ids` cannot sort.
    """
    owners = np.indices((len(holders), 2, _WORD_COUNT))[0]
    table, ids = np.zeros(owners.shape, np.int64), holder_input and holder_input.ids
    if holder_input and (digest := holder_input.id_digest):
        both = digest + (compute_digest(sorted(ids)) if ids else digest)
        table[holders.index(me.name)] = np.frombuffer(both, _WORD_DTYPE).reshape(2, _WORD_COUNT)
    digests = await session.share_cells(me, holders, owners, table, Input(0, 2**32 - 1))
    with step("compare"):
        mismatches = (digests[1:] != digests[0]).any(axis=(0, 2))
    opened = await session.reveal(me, mismatches, holders)
    if opened is None or not opened[0]:
        return None
    if opened[1] or not ids:
        raise JointBadInput(
            "the holders' rows do not match: their data.id columns differ. To use the rows that "
            'all files have, set join = "intersection" with partition = "columns". With '
            'partition = "cells", or rows that data.missing drops, the ids must also be in the '
            "same order. If the files have no ids, their headers differ: name the features in "
            "data.columns."
        )
    return sort_by_id(ids)
