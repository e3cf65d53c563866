"""Predict the byte width of values whose modulus grows with the job's size.

Values are sent in whole bytes, so their cost is a step function, and the small runs may show no
step. Their moduli determine where the steps will be.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from actors.codec import (
    Frame,
    IntegerFormat,
    SequenceFormat,
    ValueFormat,
    WordArrayFormat,
    decode_header,
    get_modulus,
)

_MAX_BITS_PER_DOUBLING = 3
_WORD_BITS = 64


class ValueWidth(NamedTuple):
    bits: int  # 0 for a byte that is not part of a number
    is_word: bool = False  # whether the width is capped at a machine word

    def count_bytes(self, extra_bits: int = 0) -> int:
        bits = self.bits + extra_bits
        return max(1, math.ceil((min(bits, _WORD_BITS) if self.is_word else bits) / 8))


WidthHistogram = Counter[ValueWidth]  # how many values have each width


def count_value_widths(header: bytes, length: int) -> WidthHistogram:
    frame = Frame(header, np.broadcast_to(np.uint8(0), length).data)  # only its length is read
    histogram: WidthHistogram = Counter()
    for width, count in _iter_value_widths(decode_header(frame).value_format):
        histogram[width] += count
    histogram[ValueWidth(0)] = length - sum(
        width.count_bytes() * histogram[width] for width in histogram
    )
    return +histogram


def _iter_value_widths(value_format: ValueFormat) -> Iterator[tuple[ValueWidth, int]]:
    if isinstance(value_format, SequenceFormat):
        for part in value_format.parts:
            yield from _iter_value_widths(part)
    elif isinstance(value_format, IntegerFormat | WordArrayFormat):
        bits = ((get_modulus(value_format) or 0) - 1).bit_length()
        yield (
            ValueWidth(bits, isinstance(value_format, WordArrayFormat)),
            math.prod(value_format.shape),
        )


def are_values_widening(histograms: Sequence[WidthHistogram]) -> bool:
    """Return whether the last run has a numeric width that the run before it lacks.

    A change of format alone, such as from packed bits to words, is not a widening.
    """
    previous, last = ({width.bits for width in histogram} - {0} for histogram in histograms[-2:])
    return bool(previous and last - previous)


def predict_mean_value_bytes(
    sizes: Sequence[int], histograms: Sequence[WidthHistogram], target: int
) -> float:
    """Return the mean bytes of a flow's values at size `target`, from the last runs' trend."""
    last, previous_bits = histograms[-1], {width.bits for width in histograms[-2]}
    # A width follows either the size's bit length or its ⌈log₂⌉, which differ at powers of two.
    widest = [max(histogram, default=ValueWidth(0)).bits for histogram in histograms]
    is_depth = _is_linear_in_log(sizes, widest, True) and not _is_linear_in_log(
        sizes, widest, False
    )
    previous_log, last_log, target_log = (
        _compute_log(size, is_depth) for size in (*sizes[-2:], target)
    )

    def predict_bytes(width: ValueWidth) -> int:
        slopes = range(_MAX_BITS_PER_DOUBLING + 1)
        slope = next(
            (
                candidate
                for candidate in slopes
                if width.bits - candidate * (last_log - previous_log) in previous_bits
            ),
            0,
        )
        return width.count_bytes(slope * (target_log - last_log))

    return (
        sum(count * predict_bytes(width) for width, count in last.items()) / last.total()
        if last
        else 1
    )


def _compute_log(size: int, is_depth: bool) -> int:
    return (size - is_depth).bit_length()


def _is_linear_in_log(sizes: Sequence[int], bits: Sequence[int], is_depth: bool) -> bool:
    return any(
        len(
            {
                width - slope * _compute_log(size, is_depth)
                for size, width in zip(sizes, bits, strict=True)
            }
        )
        == 1
        for slope in range(1, _MAX_BITS_PER_DOUBLING + 1)
    )
