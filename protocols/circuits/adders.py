"""Adders with few layers of AND gates, for GMW, where every layer is a round.

They work on two bits for each position of a + b: p = a ⊕ b says that it propagates a carry, and
where it does not, g is its carry. So g may be a ∧ b, or just a, which costs nothing.
"""

from protocols.circuits.builder import ZERO, Bit, Word


def add_parallel_prefix(g: Word, p: Word) -> Word:
    """Return the sum by Sklansky's adder. If only the top bit is used, a binary tree remains."""
    carries = _compute_prefix_carries([(ZERO, ZERO), *zip(g[:-1], p[:-1], strict=True)])
    return [bit ^ carry for bit, (carry, _) in zip(p, carries, strict=True)]


def _compute_prefix_carries(spans: list[tuple[Bit, Bit]]) -> list[tuple[Bit, Bit]]:
    if len(spans) < 2:
        return spans
    low, high = (
        _compute_prefix_carries(spans[: len(spans) // 2]),
        _compute_prefix_carries(spans[len(spans) // 2 :]),
    )
    carry, propagate = low[-1]
    return low + [(g ^ (p & (g ^ carry)), p & propagate) for g, p in high]
