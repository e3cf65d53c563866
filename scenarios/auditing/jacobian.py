"""Find which values of a view are affine in which coins, by finite differences."""

import random
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from scenarios.auditing.coins import Integers

CHECK_COUNT = 2  # random points at which a slope must predict the value
MAX_UNGROUPED_COINS = 3  # fewer runs perturb these one at a time than by a binary code
MAX_SPLIT_AXIS = 16
MAX_SPLIT_COINS = 128
Indices = NDArray[np.intp]


@dataclass
class Jacobian:
    """The slopes of `evaluate` at `coins`, where it has the result `values`.

    Coin i is below `bounds[i]`, and row j is taken modulo `moduli[j]`. Rows with the same entry
    in `owners` are the bits of one number, and are affine in a coin together or not at all.
    """

    evaluate: Callable[[Integers], Awaitable[Integers]]
    coins: Integers
    bounds: Integers
    values: Integers
    moduli: Integers
    generator: random.Random
    is_modeled: NDArray[np.bool_]  # by row
    owners: Indices | None = None
    slopes: defaultdict[int, dict[int, int]] = field(default_factory=lambda: defaultdict(dict))
    nonlinear_rows: set[int] = field(default_factory=set)
    nonlinear_coins: set[int] = field(default_factory=set)
    probed_coin_count: int = 0

    async def probe_groups(self, groups: Iterable[tuple[Indices, bool]]) -> None:
        """Probe each (indices, whether its coins may be perturbed one at a time)."""
        for indices, is_separable in groups:
            await self._probe_group(indices.squeeze(), is_separable)
            self.probed_coin_count += indices.size

    async def _probe_group(self, indices: Indices, is_separable: bool) -> None:
        """Assume that each row depends on one coin of the group, and split the group otherwise."""
        parts: Iterable[Indices] = []
        if indices.ndim > 1 and min(indices.shape) <= MAX_SPLIT_AXIS:
            axis = int(np.argmin(indices.shape)) if is_separable else 0
            parts = list(np.moveaxis(indices, axis, 0))
        elif is_separable and 1 < indices.size <= MAX_SPLIT_COINS:
            parts = list(indices.reshape(-1, 1))
        is_probed_whole = not parts or indices.size > MAX_UNGROUPED_COINS
        if not (is_probed_whole and await self._fit_slopes(indices.reshape(-1), bool(parts))):
            for part in parts:
                await self._probe_group(part, is_separable)

    async def _measure_change(self, indices: Indices, shifts: Integers) -> Integers:
        coins = self.coins.copy()
        coins[indices] += shifts
        return await self.evaluate(coins) - self.values

    async def _fit_slopes(self, indices: Indices, can_split: bool) -> bool:
        """Record the slopes. If `can_split` and some row has none, return False instead."""
        coins, bounds = self.coins[indices], self.bounds[indices]
        steps = np.where(coins + 1 < bounds, 1, -1).astype(object)
        step_change = await self._measure_change(indices, steps)
        checks = []
        for _ in range(CHECK_COUNT):
            shifts = np.array(list(map(self.generator.randrange, bounds)), object) - coins
            checks.append((shifts, await self._measure_change(indices, shifts)))
        changes = [step_change, *(change for _, change in checks)]
        rows = np.flatnonzero(np.any([change != 0 for change in changes], axis=0) & self.is_modeled)
        if not rows.size:
            return True

        # Run b perturbs the coins whose index has bit b set, so a row spells out its coin's index.
        codes = np.zeros(rows.size, np.intp)
        for bit in range((indices.size - 1).bit_length()):
            is_selected = np.arange(indices.size) >> bit & 1
            change = await self._measure_change(indices, steps * is_selected.astype(object))
            codes |= (change[rows] != 0).astype(np.intp) << bit
        codes = codes.clip(max=indices.size - 1)
        slopes = step_change[rows] * steps[codes]
        errors = [change[rows] - slopes * shifts[codes] for shifts, change in checks]

        # A value may be reduced modulo its mask's range, and then sent with a larger modulus.
        moduli = np.zeros(rows.size, object)
        for candidates in (bounds[codes] + 1, bounds[codes], self.moduli[rows]):
            is_exact = np.all([error % candidates == 0 for error in errors], axis=0)
            is_plausible = (candidates == self.moduli[rows]) | (self.values[rows] < candidates)
            moduli = np.where(is_exact & is_plausible, candidates, moduli)
        is_affine = moduli != 0
        if self.owners is not None:
            is_affine &= ~np.isin(self.owners[rows], self.owners[rows[~is_affine]])
        if not is_affine.all():
            if can_split:
                return False
            self.nonlinear_rows.update(rows[~is_affine].tolist())
            self.nonlinear_coins.update(indices.tolist())
        self.moduli[rows[is_affine]] = moduli[is_affine]
        columns = (rows, indices[codes], slopes)
        for row, coin, slope in zip(*(c[is_affine].tolist() for c in columns), strict=True):
            self.slopes[row][coin] = slope
        return True
