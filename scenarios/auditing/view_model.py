"""Model the view of one experiment as a function of the honest coins, and invert that function."""

import random
from collections.abc import Iterator, Mapping

import numpy as np

from actors import BadInput, RunFailed
from scenarios.auditing.coins import (
    CoinSpace,
    Draw,
    DrawKey,
    DrawRecorder,
    Integers,
    Replacements,
    intercept_draws,
)
from scenarios.auditing.confirmation import CheckContext
from scenarios.auditing.elimination import EchelonForm
from scenarios.auditing.jacobian import Indices, Jacobian
from scenarios.auditing.observation import Observation, Observer
from scenarios.auditing.view_features import FeatureLayout

INTEGER_MODULUS = 1 << 512  # stands in for the integers, where a value has no modulus
MAX_NEWTON_STEPS = 4
MAX_RELINEARIZATIONS = 2
MAX_RELINEARIZED_COINS = 24
MAX_SEPARABLE_BYTES = 12  # a longer string is a key or a salt, not the digits of a mask
MAX_SEPARATE_DRAWS = 4
MAX_MODELED_BITS = 1 << 14  # of the coins, and of the view


async def record_draws(
    context: CheckContext, observer: Observer, seed: int, replacements: Replacements
) -> tuple[Observation, Mapping[DrawKey, Draw]]:
    with intercept_draws(recorder := DrawRecorder(replacements)):
        return await context.observe_run(observer, seed), recorder.draws


class ViewModel:
    """Linearizes the view around the run `reference`, which has the seed `seed`."""

    def __init__(
        self,
        context: CheckContext,
        observer: Observer,
        seed: int,
        reference: Observation,
        space: CoinSpace,
        coins: Integers,
    ) -> None:
        self.observer, self.seed, self.reference, self.space = observer, seed, reference, space
        self.layout = FeatureLayout(reference.features)
        self._context, self._generator = context, random.Random(seed)
        moduli = (feature.mod or INTEGER_MODULUS for feature in reference.features.values())
        is_raw = (not key.transform for key in reference.features)
        self._is_modeled = self.layout.repeat_per_column(is_raw).astype(bool)
        self.jacobian = Jacobian(
            self.compute_view,
            coins,
            space.bounds,
            self.flatten_view(reference),
            self.layout.repeat_per_column(moduli),
            self._generator,
            self._is_modeled,
        )
        self.echelon = EchelonForm(self.jacobian)
        self.has_products = False  # whether slopes depend on coins, and so must be measured again
        self._bit_model: _BitModel | None = None

    def flatten_view(self, observation: Observation) -> Integers:
        return self.layout.flatten_features(observation.features, object)

    async def compute_view(self, coins: Integers, observer: Observer | None = None) -> Integers:
        """Return the view for `coins`, or all zeros if the protocol fails on such rare ones."""
        replacements = self.space.build_replacements(coins)
        try:
            observation, _ = await record_draws(
                self._context, observer or self.observer, self.seed, replacements
            )
        except (RunFailed, BadInput):
            return np.zeros(self.layout.column_count, object)
        return self.flatten_view(observation)

    async def linearize_view(self) -> None:
        """Probe as many coins as the budget allows, in rings and then over GF(2)."""
        with self._context.budget.limit_step(0.6):
            await self._probe_coins(self.jacobian)
        self.echelon = EchelonForm(self.jacobian)
        with self._context.budget.limit_step(0.5):
            bit_model = _BitModel(self)
            await bit_model.linearize_bits()
            self._bit_model = bit_model

    async def _probe_coins(self, jacobian: Jacobian) -> None:
        await jacobian.probe_groups(
            (group.indices, not group.is_bytes or group.indices[0].size <= MAX_SEPARABLE_BYTES)
            for group in self.space.groups
        )

    async def reproduce_view(self, target: Integers) -> Integers:
        """Return the view for the coins that come closest to reproducing `target`."""
        jacobian, echelon = self.jacobian, self.echelon
        coins, values = jacobian.coins, jacobian.values
        for attempt in range(1 + MAX_RELINEARIZATIONS if self.has_products else 1):
            if attempt:
                if not self.count_unsolved_pivots(target, values):
                    break
                jacobian = Jacobian(
                    self.compute_view,
                    coins,
                    jacobian.bounds,
                    values,
                    jacobian.moduli.copy(),
                    self._generator,
                    self._is_modeled,
                )
                await self._probe_coins(jacobian)
                echelon = EchelonForm(jacobian)
            for _ in range(MAX_NEWTON_STEPS):
                corrected = echelon.correct_coins(coins, target - values)
                if self._bit_model:
                    corrected = self._bit_model.correct_coins(coins, corrected, target ^ values)
                if (corrected == coins).all():
                    break
                coins, values = corrected, await self.compute_view(corrected)
        return values

    def count_unsolved_pivots(self, target: Integers, values: Integers) -> int:
        """Count the affine rows with a pivot in which `values` still differs from `target`."""
        rows = {pivot.row for pivot in self.echelon.pivots} - self.jacobian.nonlinear_rows
        return sum(target[row] != values[row] for row in rows)

    def detect_products(self, target: Integers, values: Integers) -> bool:
        """Set `has_products` if `values` fails to reproduce `target`, a view of this experiment."""
        is_small = len(self.space.bounds) <= MAX_RELINEARIZED_COINS
        self.has_products = is_small and self.count_unsolved_pivots(target, values) > 0
        return self.has_products


class _BitModel:
    """A model over GF(2) of the coins and rows that are not affine in any ring.

    It covers XOR masks, and coins that are copied between integers and byte strings.
    """

    def __init__(self, model: ViewModel) -> None:
        self._model, jacobian, pivots = model, model.jacobian, model.echelon.pivots
        solved_coins = {p.coin for p in pivots if p.period >= jacobian.bounds[p.coin]}
        self._coin_widths: dict[int, int] = {}
        self._groups, bit_count = [], 0
        for draws in _iter_bit_groups(model.space):
            coins = draws.reshape(-1).tolist()
            bounds = set(jacobian.bounds[coins])
            width = (max(bounds) - 1).bit_length()
            is_open = solved_coins.isdisjoint(coins) and jacobian.nonlinear_coins.intersection(
                coins
            )
            size = width * len(coins)
            if is_open and bounds == {1 << width} and bit_count + size <= MAX_MODELED_BITS:
                indices = np.arange(bit_count, bit_count + size).reshape(len(draws), -1)
                self._groups.append((indices, False))
                self._coin_widths |= dict.fromkeys(coins, width)
                bit_count += size
        self._row_widths: dict[int, int] = {}
        bit_count = 0
        open_rows = jacobian.nonlinear_rows - {pivot.row for pivot in pivots}
        open_rows |= {pivot.row for pivot in pivots if pivot.coin in self._coin_widths}
        for row in sorted(open_rows)[:MAX_MODELED_BITS] if self._groups else []:
            width = (jacobian.moduli[row] - 1).bit_length()
            if model.layout.get_feature(row).origin and bit_count + width <= MAX_MODELED_BITS:
                self._row_widths[row] = width
                bit_count += width
        coin_bits = _split_into_bits(jacobian.coins, self._coin_widths)
        row_bits = _split_into_bits(jacobian.values, self._row_widths)
        self._jacobian = Jacobian(
            self._compute_bits,
            coin_bits,
            np.full(coin_bits.size, 2, object),
            row_bits,
            np.full(row_bits.size, 2, object),
            jacobian.generator,
            np.ones(row_bits.size, bool),
            owners=np.repeat(list(self._row_widths), list(self._row_widths.values()) or 0),
        )
        self._echelon = EchelonForm(self._jacobian)

    async def linearize_bits(self) -> None:
        if self._row_widths:
            await self._jacobian.probe_groups(self._groups)
            self._echelon = EchelonForm(self._jacobian)

    async def _compute_bits(self, coin_bits: Integers) -> Integers:
        coins = _join_bits(self._model.jacobian.coins, coin_bits, self._coin_widths)
        return _split_into_bits(await self._model.compute_view(coins), self._row_widths)

    def correct_coins(self, coins: Integers, corrected: Integers, errors: Integers) -> Integers:
        """Return `corrected`, with this model's `coins` changed to flip the bits in `errors`."""
        if not self._echelon.pivots:
            return corrected
        residual = _split_into_bits(errors, self._row_widths)
        bits = self._echelon.correct_coins(_split_into_bits(coins, self._coin_widths), residual)
        return _join_bits(corrected, bits, self._coin_widths)


def _iter_bit_groups(space: CoinSpace) -> Iterator[Indices]:
    """Separate the draws of a line that makes few, since their bounds may differ."""
    for group in space.groups:
        if len(group.indices) <= MAX_SEPARATE_DRAWS:
            yield from group.indices[:, None]
        else:
            yield group.indices


def _split_into_bits(numbers: Integers, widths: Mapping[int, int]) -> Integers:
    """Return the low `widths[i]` bits of each `numbers[i]`, most significant first."""
    text = "".join(f"{numbers[i] % (1 << width):0{width}b}" for i, width in widths.items())
    return (np.frombuffer(text.encode(), np.uint8) - ord("0")).astype(object)


def _join_bits(numbers: Integers, bits: Integers, widths: Mapping[int, int]) -> Integers:
    """Return a copy of `numbers` with the entries in `widths` taken from `bits`."""
    text, joined, start = (bits.astype(np.uint8) + ord("0")).tobytes(), numbers.copy(), 0
    for index, width in widths.items():
        joined[index] = int(text[start : start + width], 2)
        start += width
    return joined
