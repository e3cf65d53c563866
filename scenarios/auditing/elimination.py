"""Sparse Gaussian elimination on a Jacobian whose rows each have their own modulus."""

import heapq
import math
from collections import Counter
from typing import NamedTuple

from scenarios.auditing.coins import Integers
from scenarios.auditing.detection import center_residue
from scenarios.auditing.jacobian import Jacobian


class Pivot(NamedTuple):
    """A row, less multiples of earlier pivots, and the coin that is solved for in it."""

    row: int
    coin: int
    mod: int
    slopes: dict[int, int]  # by coin; none is an earlier pivot's
    divisor: int  # the gcd of `mod` and the slope of `coin`
    inverse: int  # of that slope / `divisor`, modulo `period`

    @property
    def period(self) -> int:
        return self.mod // self.divisor

    def divide_by_slope(self, value: int) -> int:
        return value % self.mod // self.divisor * self.inverse % self.period


class EchelonForm:
    """Eliminates in causal order, but takes affine rows that can determine a coin first."""

    def __init__(self, jacobian: Jacobian) -> None:
        self.pivots: list[Pivot] = []
        self._bounds = jacobian.bounds
        self._reductions: dict[int, list[tuple[int, int]]] = {}  # row -> (pivot's row, factor)
        self._pivot_indices: dict[int, int] = {}  # by coin

        def rank_row(row: int) -> tuple[bool, bool, bool, int]:
            is_narrow = all(jacobian.moduli[row] < self._bounds[c] for c in jacobian.slopes[row])
            return row in jacobian.nonlinear_rows, is_narrow, len(jacobian.slopes[row]) > 1, row

        for row in sorted(jacobian.slopes, key=rank_row):
            self._add_row(row, jacobian.slopes[row], jacobian.moduli[row])

    def _add_row(self, row: int, original_slopes: dict[int, int], mod: int) -> None:
        slopes, reductions = dict(original_slopes), self._reductions.setdefault(row, [])
        pending = sorted(self._pivot_indices[c] for c in slopes if c in self._pivot_indices)
        while pending:
            pivot = self.pivots[heapq.heappop(pending)]
            slope = slopes.pop(pivot.coin, 0) % mod
            # Where a pivot cannot cancel its coin, the solver's next step corrects for it.
            if slope and pivot.mod % mod == 0 and slope % pivot.divisor == 0:
                factor = pivot.divide_by_slope(slope)
                reductions.append((pivot.row, factor))
                for coin, pivot_slope in pivot.slopes.items():
                    if coin != pivot.coin:
                        if coin not in slopes and coin in self._pivot_indices:
                            heapq.heappush(pending, self._pivot_indices[coin])
                        slopes[coin] = (slopes.get(coin, 0) - factor * pivot_slope) % mod
        if slopes := {coin: slope % mod for coin, slope in slopes.items() if slope % mod}:
            coin = min(slopes, key=lambda c: (math.gcd(slopes[c], mod), -self._bounds[c], -c))
            divisor = math.gcd(slopes[coin], mod)
            inverse = pow(slopes[coin] // divisor, -1, mod // divisor)
            self._pivot_indices[coin] = len(self.pivots)
            self.pivots.append(Pivot(row, coin, mod, slopes, divisor, inverse))

    def reduce_residual(self, residual: Integers) -> dict[int, int]:
        """Apply the row operations to `residual`, and return the result for each pivot's row."""
        reduced: dict[int, int] = {}
        for pivot in self.pivots:
            cancelled = sum(factor * reduced[row] for row, factor in self._reductions[pivot.row])
            reduced[pivot.row] = (residual[pivot.row] - cancelled) % pivot.mod
        return reduced

    def correct_coins(self, coins: Integers, residual: Integers) -> Integers:
        """Return coins that move each pivot's row by its `residual`, if they are within bounds."""
        reduced, corrected = self.reduce_residual(residual), coins.copy()
        shifts: dict[int, int] = {}
        for pivot in reversed(self.pivots):
            explained = sum(slope * shifts.get(coin, 0) for coin, slope in pivot.slopes.items())
            shift = pivot.divide_by_slope(reduced[pivot.row] - explained)
            shifts[pivot.coin] = center_residue(shift, pivot.period)
            value, bound = coins[pivot.coin] + shifts[pivot.coin], self._bounds[pivot.coin]
            if not 0 <= value < bound and value % pivot.period < bound:
                value %= pivot.period
            corrected[pivot.coin] = value % bound
        return corrected

    def expand_row(self, row: int, mod: int) -> dict[int, int]:
        """Return the reduced `row` as factors of the original rows, in ascending row order."""
        factors = Counter({row: 1})
        for source in [row, *(p.row for p in reversed(self.pivots) if p.row != row)]:
            if factors[source]:
                for target, factor in self._reductions.get(source, []):
                    factors[target] = (factors[target] - factors[source] * factor) % mod
        return {source: factors[source] for source in sorted(factors) if factors[source]}
