"""The patent's new centre, sum / corrected count: on secret arrays, and in the clear.

With ε = p/q every step is exact integer arithmetic. Coordinates count from each column's lower
bound, so that is the origin to which an empty cluster goes.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from actors.errors import JointBadInput
from protocols.arrays import assume_bounds, divide_or
from protocols.dataset.dataset import PointArray
from protocols.kmeans.plan import KMeansPlan

CountMode = Literal["open", "shared"]
CorrectionMode = Literal["add", "ratio"]


@dataclass(frozen=True)
class CorrectionRule:
    plan: KMeansPlan
    counts: CountMode
    correction: CorrectionMode
    epsilon: Fraction

    @property
    def max_quotient(self) -> int:
        """The bound on a centre's magnitude or, with shared counts, on a scaled reciprocal."""
        if self.counts == "shared":  # these many bits leave a centre at most 1 too low
            return 1 << self.plan.sum_bits
        return self.plan.center_range_factor * self.plan.max_value

    @property
    def ring_bits(self) -> int:
        """The ring for the sums and counts."""
        divisor_bits = int(self.compute_divisor(self.plan.n)).bit_length()
        factor_bits = self.plan.value_bits if self.counts == "shared" else 0
        return self.max_quotient.bit_length() + max(divisor_bits, factor_bits) + 1

    def compute_divisor(self, counts: Any) -> Any:
        return counts * self.epsilon.denominator + self.epsilon.numerator

    def compute_factor(self, counts: Any) -> Any:
        """Return f such that sum / corrected count = sum × f / `compute_divisor(counts)`."""
        return self.epsilon.denominator * (1 if self.correction == "add" else 1 - counts)

    def check_counts(self, counts: PointArray) -> None:
        if self.correction == "ratio" and (counts == 1).any():
            raise JointBadInput(
                f"cluster {int(np.argmax(counts == 1))} has one member, where the corrected count "
                '(count + ε) / (1 − count) has a pole. Use correction = "add".'
            )

    def compute_plain_centers(self, sums: PointArray, counts: PointArray) -> PointArray:
        """Return the centres in the clear, from `sums` (k, l) and `counts` (k, 1)."""
        self.check_counts(counts)
        if self.counts == "open":
            return np.asarray(sums * self.compute_factor(counts) // self.compute_divisor(counts))
        fraction_bits, divisors = self.plan.sum_bits, self.compute_divisor(np.maximum(counts, 1))
        reciprocals = (self.epsilon.denominator << fraction_bits) // divisors
        return np.asarray(sums * reciprocals >> fraction_bits)

    def compute_secret_centers(self, sums: Any, counts: Any) -> Any:
        """As `compute_plain_centers`. Dividing each share alone would fail, so this is joint."""
        plan, divisors = self.plan, self.compute_divisor(counts)

        def divide_counts(dividends: Any) -> Any:
            return divide_or(dividends, divisors, 0, max_quotient=self.max_quotient)

        if self.counts == "shared":
            # Claim 5. An empty cluster's reciprocal overflows, but it only multiplies a sum of 0.
            reciprocals = divide_counts(self.epsilon.denominator << plan.sum_bits)
            scaled = (np.eye(plan.k, dtype=np.int64) * reciprocals) @ sums
            return assume_bounds(scaled, 0, plan.max_value << plan.sum_bits) >> plan.sum_bits
        dividends = sums * self.compute_factor(counts)
        if self.correction == "add":
            return divide_counts(dividends)
        # No dividend is positive here, and ⌊−x / d⌋ = −⌊(x + d − 1) / d⌋.
        return -divide_counts(divisors - 1 - dividends)
