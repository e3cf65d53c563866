"""The default kernel for exact division: long division with large digits.

A digit is the number of multiples of the divisor that fit the remainder. Those comparisons run
side by side, so a few dividends take only two or three steps. The digit's bits are XORs of their
results, and only those bits select from the divisor.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from actors import Party
from actors.algorithm_choice import choose_algorithm
from protocols.sharing.schemes.comparison import ComparisonKernels
from protocols.sharing.schemes.shared_array import (
    MAX_RING_BITS,
    Array,
    Shared,
    broadcast_shapes,
    concatenate,
)

MAX_DIGIT_BITS = 9


class DivisionWidths(NamedTuple):
    """Bounds on floor(dividend * 2^`shift` / divisor), for non-negative operands."""

    quotient_bits: int
    divisor_bits: int
    shift: int = 0

    @property
    def min_ring_bits(self) -> int:
        return max(self.quotient_bits - self.shift, 1) + self.divisor_bits + 1

    @property
    def ring_bits(self) -> int:
        """The operands' ring, with room for the largest digit."""
        widest_digit_bits = min(MAX_DIGIT_BITS, self.quotient_bits) + self.divisor_bits + 1
        return max(self.min_ring_bits, min(widest_digit_bits, MAX_RING_BITS))


class DigitStep(NamedTuple):
    """One step of a long division. The true remainder is the shared one times 2^`scale`."""

    position: int  # of the digit's lowest bit in the quotient
    scale: int
    multiple_count: int  # the multiples of the divisor that are compared with the remainder
    gap_bits: int  # the ring of those comparisons


def iter_digit_steps(widths: DivisionWidths, digit_bits: int) -> Iterator[DigitStep]:
    """Yield the steps of a division with digits of up to `digit_bits` bits, the highest first."""
    digit_count = -(-widths.quotient_bits // digit_bits)
    # Digits of nearly equal widths have the fewest multiples.
    bounds = [-(-widths.quotient_bits * i // digit_count) for i in range(digit_count, -1, -1)]
    for top, position in itertools.pairwise(bounds):
        scale = min(widths.shift, position)
        gap_bits = top - scale + widths.divisor_bits + 1
        yield DigitStep(position, scale, (1 << top - position) - 1, gap_bits)


class DivisionKernels(ComparisonKernels):
    rounds_per_digit = 3  # of a comparison and a selection

    async def divide(
        self, me: Party, operands: tuple[Shared, ...], widths: DivisionWidths, bits: int
    ) -> Shared:
        """Return floor(dividend * 2^`widths.shift` / divisor) modulo 2^`bits`.

        `operands` are the dividend and the divisor, in a ring of at least `widths.min_ring_bits`,
        and optionally the result where the divisor is 0, modulo 2^`bits`. They broadcast.
        """
        element_count = math.prod(broadcast_shapes(*[operand.shape for operand in operands]))
        digit_bits = self.plan_digits(widths, operands[0].bits, element_count)
        return await self.stream_elements(
            me,
            lambda me, *chunks: self.divide_chunk(me, widths, digit_bits, bits, *chunks),
            *operands,
            element_cost=(1 << digit_bits) - 1,
        )

    def plan_digits(self, widths: DivisionWidths, ring_bits: int, element_count: int) -> int:
        """Return the cheapest digit size in bits, for `element_count` operands of `ring_bits`."""
        max_digit_bits = min(MAX_DIGIT_BITS, ring_bits - widths.divisor_bits - 1)

        def find_cheapest_digit(element_count: int) -> int:
            round_cost = self.rounds_per_digit * self.comparisons_per_round
            costs = {
                size: -(-widths.quotient_bits // size)
                * (2 * element_count * (2**size - 1) + round_cost)
                for size in range(1, max_digit_bits + 1)
            }
            return min(costs, key=costs.__getitem__)

        return choose_algorithm("division digit bits", element_count, find_cheapest_digit)

    async def divide_chunk(
        self,
        me: Party,
        widths: DivisionWidths,
        digit_bits: int,
        bits: int,
        remainder: Shared,
        divisor: Shared,
        otherwise: Shared | None = None,
    ) -> Shared:
        """Run `divide` on one-dimensional operands of one length."""
        quotient = self.make_zeros(remainder.shape, bits)
        previous_scale = widths.shift
        zero_flags: list[Shared] = []  # whether the divisor is 0, once that is known

        async def find_digit(me: Party, gaps: Shared) -> Shared:
            if otherwise is None or zero_flags:
                return (~await self.is_negative(me, gaps)).map(_encode_count)
            # The test for 0 shares the rounds of the first digit.
            signs = await self.is_negative(me, concatenate([gaps, divisor[None] - 1]))
            zero_flags.append(signs[-1])
            return (~signs[:-1]).map(_encode_count)

        for position, scale, multiple_count, gap_bits in iter_digit_steps(widths, digit_bits):
            if scale < previous_scale:
                remainder, previous_scale = remainder * (1 << previous_scale - scale), scale
            multiples = np.arange(1, multiple_count + 1) << position - scale
            gaps = (remainder - divisor * multiples[:, None]).with_bits(gap_bits)
            # The next step reads position - scale + divisor_bits + 1 bits of the remainder.
            rows = divisor[None, None].with_bits(max(bits - position, widths.divisor_bits + 1))
            weights = 1 << np.arange(multiple_count.bit_length())[:, None]
            digit, subtracted = await self.select_computed(
                me,
                functools.partial(find_digit, gaps=gaps),
                (len(weights), *remainder.shape),
                rows if position else rows[:0].with_bits(bits),
            )
            if position:
                remainder -= (subtracted[0] * (weights << position - scale)).sum(axis=0)
            quotient += (digit * (weights << position)).sum(axis=0)
        if otherwise is None:
            return quotient
        change = (otherwise - quotient).with_bits(bits)
        return quotient + await self.select(me, zero_flags[0], change)


def _encode_count(fits: Array) -> Array:
    """Return the bits of the number of set `fits` in each column, which precede all others.

    Bit t of a count is the parity of the number of multiples of 2^t up to it.
    """
    strides = (1 << position for position in range(len(fits).bit_length()))
    return np.array([np.bitwise_xor.reduce(fits[stride - 1 :: stride]) for stride in strides])
