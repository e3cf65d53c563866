"""Choose each node's ring: the narrowest from which all its consumers get what they need."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from protocols.arrays.tracing import Node
from protocols.sharing.schemes import BOOLEAN


class Rings(NamedTuple):
    """The ring of a node's result, and those in which it reads its operands."""

    bits: int
    operand_bits: Sequence[int] | None  # None if an earlier evaluation left a wide enough share


def assign_rings(nodes: Sequence[Node], required_bits: Mapping[Node, int]) -> dict[Node, Rings]:
    """Return the rings of those `nodes` that have to be computed or read, operands first.

    `nodes` is in that order too. `required_bits` gives the rings of the results.
    """
    ring_bits, rings = dict(required_bits), {}
    for node in reversed(nodes):
        if (bits := ring_bits.get(node)) is None:
            continue
        if node.share is not None and node.share.bits >= bits:
            rings[node] = Rings(bits, None)
            continue
        widths = (
            node.get_operand_bits(bits) if node.get_operand_bits else [bits] * len(node.operands)
        )
        operand_bits = []
        for operand, width in zip(node.operands, widths, strict=True):
            operand_bits.append(BOOLEAN if operand.is_boolean else width)
            ring_bits[operand] = max(operand_bits[-1], ring_bits.get(operand, BOOLEAN))
        rings[node] = Rings(bits, operand_bits)
    return dict(reversed(rings.items()))
