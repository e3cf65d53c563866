"""Give each column mean 0 and variance 1, on secret arrays or in the clear, with equal bits.

Each column is first multiplied by the public power of two that fills `VALUE_BITS` bits. Then

    mean = floor(sum(x) / n)
    variance = floor(sum((x - mean)^2) / n)
    deviation = isqrt(variance) + 1
    z = round((x - mean) * floor(2^shift * 10^decimals / deviation) / 2^shift)

so z counts units of 10^-decimals standard deviations. Since sum((x - mean)^2) < n * deviation^2,
no row is sqrt(n) deviations from the mean. That bounds z, however loose the table's bounds are.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from actors import BadInput, Party
from protocols.arrays import Session, assume_bounds, divide_or, rescale, step
from protocols.dataset.dataset import PointArray, TableSchema
from protocols.dataset.fixed_point import Encoding

VALUE_BITS = 30
MAX_VALUE = (1 << VALUE_BITS) - 1
MAX_VARIANCE = 1 << 2 * VALUE_BITS - 2
MAX_DECIMALS = 4
MAX_DEVIATIONS = 1 << 15  # this many times 2^_FACTOR_BITS fits int64
MAX_BOUNDS_WIDTH = Decimal("1e150")  # its square fits a float
_FACTOR_BITS = 46


class Moments(NamedTuple):
    """Each column's integer mean and variance, and the resolution of its standardized values."""

    means: Any
    variances: Any
    decimals: int


@dataclass(frozen=True)
class Standardizer:
    """The public part of the map from a table's integers to those of `encoding`."""

    input_encoding: Encoding
    max_deviations: int  # a point that is further from a column's mean is clipped
    decimals: int = MAX_DECIMALS

    @property
    def encoding(self) -> Encoding:
        """The encoding of standardized values, whose unit is one standard deviation."""
        bounds = Decimal(-self.max_deviations), Decimal(self.max_deviations)
        return Encoding(self.decimals, (bounds,) * len(self.input_encoding.bounds))

    @property
    def column_factors(self) -> PointArray:
        return _get_column_factors(self.input_encoding)

    @property
    def offset(self) -> int:
        """The standardized integer of a column's mean."""
        return int(self.max_deviations * 10**self.decimals)

    def widen_points(self, points: Any) -> Any:
        """Return plain or secret `points` times each column's power of two, as the moments are."""
        return assume_bounds(points * self.column_factors, 0, MAX_VALUE)

    def compute_moments(self, points: PointArray) -> Moments:
        """The plaintext reference of the moments that `standardize_blocks` computes."""
        values, row_count = self.widen_points(points), max(1, len(points))
        means = values.sum(axis=0) // row_count
        highs, lows = np.divmod(np.square(values - means), 1 << VALUE_BITS)
        totals = (highs.sum(axis=0).astype(object) << VALUE_BITS) + lows.sum(axis=0).astype(object)
        return Moments(means, (totals // row_count).astype(np.int64), self.decimals)

    def standardize_points(self, points: PointArray, moments: Moments) -> PointArray:
        """Return any `points` within the bounds, standardized by plain or by secret `moments`."""
        return self.standardize_widened_points(self.widen_points(points), moments)

    def standardize_widened_points(self, points: PointArray, moments: Moments) -> PointArray:
        deviations = _compute_deviations(moments.variances)
        limits = self.max_deviations * deviations
        offsets = np.minimum(np.maximum(points - moments.means, -limits), limits)
        standardized: PointArray = self._scale_offsets(offsets, self._get_multipliers(deviations))
        return standardized

    async def standardize_blocks(
        self, me: Party, session: Session, blocks: Sequence[Any]
    ) -> tuple[list[Any], Moments]:
        """Standardize the table whose rows the secret `blocks` hold. The moments stay secret."""
        row_count = sum(map(len, blocks))

        def get_columns(block: Any) -> Any:
            return self.widen_points(block).T

        with me.span("standardize"):
            with step("means"):
                means: Any = sum(get_columns(block).sum(axis=1) for block in blocks) // row_count
            await session.evaluate(me, means)
            variances = await compute_variances(
                me, session, (get_columns(block) - means[:, None] for block in blocks), row_count
            )
            with step("multipliers"):
                multipliers = self._get_multipliers(_compute_deviations(variances))
            await session.evaluate(me, variances, multipliers)
            standardized_blocks = []
            for block in blocks:
                with step("scale"):
                    offsets = get_columns(block) - means[:, None]
                    columns = self._scale_offsets(offsets, multipliers[:, None])
                await session.evaluate(me, columns)
                standardized_blocks.append(columns.T)
        return standardized_blocks, Moments(means, variances, self.decimals)

    def _get_multipliers(self, deviations: Any) -> Any:
        return _get_numerator(self.decimals) // deviations

    def _scale_offsets(self, offsets: Any, multipliers: Any) -> Any:
        shift, limit = (
            _get_shift(self.decimals),
            self.max_deviations * _get_numerator(self.decimals),
        )
        products = assume_bounds(offsets * multipliers, -limit, limit)
        return (products + limit + (1 << shift - 1)) >> shift


async def compute_variances(
    me: Party, session: Session, offset_blocks: Iterable[Any], row_count: Any
) -> Any:
    """Return floor(sum(offset^2) / `row_count`) for each column, from secret (l, rows) blocks.

    The offsets are widened values less their mean. `row_count` may be secret, and then 0.
    """

    def divide_by_count(dividends: Any, max_quotient: int) -> Any:
        if isinstance(row_count, int):
            return dividends // row_count
        return divide_or(dividends, row_count, 0, max_quotient=max_quotient)

    # A sum of squares may exceed 64 bits, so their high and low halves are added apart.
    high_sums = low_sums = 0
    for offsets in offset_blocks:
        with step("variances"):
            squares = np.square(offsets)
            highs = squares >> VALUE_BITS
            lows = assume_bounds(squares - (highs << VALUE_BITS), 0, MAX_VALUE)
            sums = highs.sum(axis=1), lows.sum(axis=1)
        await session.evaluate(me, *sums)
        high_sums, low_sums = high_sums + sums[0], low_sums + sums[1]
    max_count = row_count if isinstance(row_count, int) else row_count.bounds[1]
    with step("variances"):
        quotients = divide_by_count(high_sums, MAX_VARIANCE >> VALUE_BITS)
        remainders = assume_bounds(high_sums - quotients * row_count, 0, max_count - 1)
        low_quotients = divide_by_count((remainders << VALUE_BITS) + low_sums, 2 * MAX_VALUE + 1)
        return assume_bounds((quotients << VALUE_BITS) + low_quotients, 0, MAX_VARIANCE)


def plan_standardizer(schema: TableSchema, fits: Callable[[Encoding], bool]) -> Standardizer | None:
    """Return None unless `schema` asks for standardization.

    `decimals` is the greatest for which the standardized encoding satisfies `fits`.
    """
    encoding = schema.encoding
    if encoding.scale != "standard":
        return None
    if any(high - low > MAX_BOUNDS_WIDTH for low, high in encoding.bounds):
        raise BadInput(
            f"data.bounds are more than {MAX_BOUNDS_WIDTH:g} wide, so a variance may exceed the "
            'range of a float. Express the data in another unit, or set data.scale = "bounds".'
        )
    standardizer = Standardizer(encoding, math.isqrt(schema.row_count - 1) + 1)
    for decimals in range(MAX_DECIMALS, 0, -1):
        if fits((candidate := replace(standardizer, decimals=decimals)).encoding):
            return candidate
    raise BadInput(
        f"n = {schema.row_count:,} and l = {schema.column_count:,} are too large for data.scale = "
        '"standard" in a ring of 64 bits. Use fewer rows or columns, or set data.scale = "bounds".'
    )


def decode_moments(moments: Moments, encoding: Encoding) -> dict[str, list[float]]:
    """Return the outputs "means" and "variances", in the data's units."""
    maps = _list_affine_maps(encoding)
    return {
        "means": [float(o + s * int(x)) for (o, s), x in zip(maps, moments.means, strict=True)],
        "variances": [
            float(s * s * int(x)) for (_, s), x in zip(maps, moments.variances, strict=True)
        ],
    }


def decode_points(points: ArrayLike, moments: Moments, encoding: Encoding) -> list[list[float]]:
    """Return standardized `points`, less `Standardizer.offset`, in the data's units.

    Each coordinate is rounded to the first decimal place that resolves 1/1000 of a deviation.
    """
    multipliers = _get_numerator(moments.decimals) // _compute_deviations(moments.variances)
    columns = []
    for index, (origin, spacing) in enumerate(_list_affine_maps(encoding)):
        mean = origin + spacing * int(moments.means[index])
        unit = spacing * Fraction(1 << _get_shift(moments.decimals), int(multipliers[index]))
        deviation = unit * 10**moments.decimals
        exponent = math.log10(deviation.numerator) - math.log10(deviation.denominator)
        digits = 3 - math.floor(exponent)
        values = np.asarray(points)[:, index].tolist()
        columns.append([float(round(mean + unit * value, digits)) for value in values])
    return [list(point) for point in zip(*columns, strict=True)]


def _compute_deviations(variances: Any) -> Any:
    if isinstance(variances, np.ndarray):
        return np.array([math.isqrt(variance) + 1 for variance in variances.tolist()])
    roots: Any = np.sqrt(rescale(variances, 1))  # one fraction bit is the fewest that it computes
    return rescale(roots, 0) + 1


def _get_column_factors(encoding: Encoding) -> PointArray:
    return np.array([1 << VALUE_BITS - max(1, steps.bit_length()) for steps in encoding.ranges])


def _list_affine_maps(encoding: Encoding) -> list[tuple[Fraction, Fraction]]:
    """As `Encoding.affine_maps`, for values that are multiplied by their column's factor."""
    pairs = zip(encoding.affine_maps, _get_column_factors(encoding).tolist(), strict=True)
    return [(origin, spacing / factor) for (origin, spacing), factor in pairs]


def _get_shift(decimals: int) -> int:
    return _FACTOR_BITS - int(10**decimals).bit_length()


def _get_numerator(decimals: int) -> int:
    return int(10**decimals) << _get_shift(decimals)
