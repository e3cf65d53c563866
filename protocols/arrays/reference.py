"""Evaluate a graph in the clear. Every scheme gives the same bits."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from actors import Tape
from protocols.arrays.tracing import Node, sort_topologically
from protocols.sharing.schemes.shared_array import Array


def evaluate_plain(
    outputs: Sequence[Node], tape: Tape, *, checks_assumptions: bool = True
) -> list[Array]:
    """Return the value of each of `outputs`, as int64 or bool. A shuffle draws from `tape`.

    Raises:
        BadInput: if a value violates bounds that the program assumed.
    """
    nodes = sort_topologically(outputs)
    reader_counts = Counter([*outputs, *(operand for node in nodes for operand in node.operands)])
    values: dict[Node, Array] = {}
    for node in nodes:
        operands = [values[operand] for operand in node.operands]
        if not all(item.interval.fits_int64 for item in (node, *node.operands)):
            operands = [x if x.dtype == np.bool_ else x.astype(object) for x in operands]
        result = (
            node.compute_plain(tape, *operands) if node.is_random else node.compute_plain(*operands)
        )
        if node.check_plain and checks_assumptions:
            node.check_plain(result, *operands)
        number_dtype = np.int64 if node.interval.fits_int64 else object
        values[node] = np.asarray(result, np.bool_ if node.is_boolean else number_dtype)
        reader_counts.subtract(node.operands)
        for operand in node.operands:
            if not reader_counts[operand]:
                values.pop(operand, None)
    return [values[node] for node in outputs]
