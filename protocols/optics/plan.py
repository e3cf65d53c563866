"""The public parameters of an OPTICS job, and the bit widths derived from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Annotated, Any

from msgspec import Meta

from actors import BadInput, Sizes
from protocols.crypto.bfv import MAX_PLAINTEXT_BITS, find_plaintext_modulus
from protocols.dataset.dataset import PointArray, TableSchema
from protocols.dataset.fixed_point import (
    MAX_SAFE_SQUARED_DISTANCE,
    Encoding,
    find_max_decimals,
    to_decimal,
)
from protocols.standardization import Moments, Standardizer, plan_standardizer

MAX_ROWS = 100_000
Eps = Annotated[float, Meta(gt=0, description="the largest distance between neighbours")]
MinSamples = Annotated[int, Meta(ge=2, description="a core point's neighbours, itself included")]
Cut = Annotated[float, Meta(gt=0, description="the distance at which labels are cut")]
Xi = Annotated[float, Meta(gt=0, lt=1, description="the steepness at which a cluster ends")]
CUT_PERCENTILE = 98
DEFAULT_XI = 0.05
SIZES = Sizes(scaled=("min_samples", "owners"))
_SCALED_UNITS = (
    'With data.scale = "bounds", eps, cut and all distances are in scaled units, in which each '
    "column spans [0, 1]"
)
_STANDARD_UNITS_NOTE = (
    'With data.scale = "standard", eps, cut and all distances are in standard deviations.'
)


@dataclass(frozen=True)
class OpticsPlan:
    """Public parameters. Distances are squared integers; `infinity` represents any above eps."""

    n: int
    encoding: Encoding  # of the table after any standardization
    min_samples: int
    eps: float
    cut: float | None  # labels come from this, or else from xi, or else from `cut_rank`
    xi: float | None
    standardizer: Standardizer | None = None

    @property
    def input_encoding(self) -> Encoding:
        return self.standardizer.input_encoding if self.standardizer else self.encoding

    @property
    def l(self) -> int:
        return len(self.encoding.ranges)

    @property
    def max_squared_distance(self) -> int:
        """The squared distance between opposite corners of the bounds."""
        return sum(steps**2 for steps in self.encoding.ranges)

    @property
    def distance_bits(self) -> int:
        return max(1, self.max_squared_distance.bit_length())

    @property
    def infinity(self) -> int:
        return self.encode_squared_distance(self.eps) + 1

    @property
    def reach_bits(self) -> int:
        return self.infinity.bit_length()

    @property
    def index_bits(self) -> int:
        """The width of a row index, or of n, which represents no predecessor."""
        return self.n.bit_length()

    @property
    def cut_rank(self) -> int:
        """The rank, from 1, of the core distance that is the cut if `cut` and `xi` are None.

        It is never the largest, so that one outlier cannot set it.
        """
        return min(self.n - 1, CUT_PERCENTILE * self.n // 100 + 1)

    @property
    def resolved_params(self) -> dict[str, Any]:
        return {"cut": self.cut, "xi": self.xi}

    @property
    def notes(self) -> tuple[str, ...]:
        if self.standardizer:
            return (_STANDARD_UNITS_NOTE,)
        return (f"{_SCALED_UNITS}.",) if self.encoding.scale == "bounds" else ()

    def standardize_points(self, points: PointArray) -> tuple[PointArray, Moments | None]:
        """Return the input `points` in `encoding`, and their moments if that standardizes them."""
        if self.standardizer is None:
            return points, None
        moments = self.standardizer.compute_moments(points)
        return self.standardizer.standardize_points(points, moments), moments

    def encode_squared_distance(self, distance: float) -> int:
        """Return the largest encoded squared distance within `distance`, read as a decimal."""
        if math.isinf(distance):
            return self.max_squared_distance
        steps = Fraction(to_decimal(distance)) * Fraction(10) ** self.encoding.decimals
        return min(self.max_squared_distance, math.floor(steps**2))


def make_plan(
    schema: TableSchema, eps: float, min_samples: int, cut: float | None, xi: float | None
) -> OpticsPlan:
    """Validate the parameters and default `cut` or `xi`. Raise `BadInput` if they conflict."""
    n = schema.row_count
    check_row_count(n, min_samples)
    if cut is not None and xi is not None:
        raise BadInput("labels come from cut or from xi, and both are set. Remove one.")
    if schema.encoding.scale == "bounds":
        _check_scaled_distance("eps", eps, schema.encoding)
        _check_scaled_distance("cut", cut, schema.encoding)
    if cut is not None and cut > eps:
        raise BadInput(f"cut = {cut} is above eps = {eps}, beyond which nothing is measured.")
    if cut is None and xi is None:
        cut, xi = (eps, None) if math.isfinite(eps) else (None, DEFAULT_XI)
    standardizer = plan_standardizer(
        schema, lambda grid: sum(steps**2 for steps in grid.ranges) <= MAX_SAFE_SQUARED_DISTANCE
    )
    encoding = standardizer.encoding if standardizer else schema.encoding
    return OpticsPlan(n, encoding, min_samples, eps, cut, xi, standardizer)


def check_row_count(n: int, min_samples: int) -> None:
    if n < 2:
        raise BadInput("OPTICS needs two rows or more.")
    if n > MAX_ROWS:
        raise BadInput(f"OPTICS compares all pairs of rows. Set n to at most {MAX_ROWS:,}.")
    if min_samples > n:
        raise BadInput(f"min_samples = {min_samples} is more than the {n} rows. Choose 2 to {n}.")


def _check_scaled_distance(name: str, distance: float | None, encoding: Encoding) -> None:
    """Refuse a finite distance above the scaled diameter: it was meant in the data's units."""
    diameter = math.sqrt(max(1, sum(low < high for low, high in encoding.bounds)))
    if distance is not None and diameter < distance < math.inf:
        raise BadInput(
            f"{name} = {distance:g} exceeds the scaled diameter {diameter:.4g}, so it covers every "
            f"pair of rows. {_SCALED_UNITS}. Divide {name} by the width of the bounds, or remove "
            "data.scale to use the data's units."
        )


def check_distance_range(
    plan: OpticsPlan, fits: Callable[[OpticsPlan], bool], limit_description: str
) -> None:
    """Raise `BadInput` unless `fits(plan)`, naming the largest `data.decimals` that fits."""
    decimals = find_max_decimals(
        plan.encoding, lambda encoding: fits(replace(plan, encoding=encoding))
    )
    if decimals == plan.encoding.decimals:
        return
    advice = "Select fewer columns."
    if decimals is not None:
        advice = f"Set data.decimals = {decimals}, or narrow data.bounds."
    raise BadInput(
        f"at data.decimals = {plan.encoding.decimals} a squared distance may not fit "
        f"{limit_description}. {advice}"
    )


def check_bfv_range(plan: OpticsPlan, get_max_value: Callable[[OpticsPlan], int]) -> None:
    """Raise `BadInput` if `get_max_value(plan)` needs too large a BFV plaintext modulus."""
    limit_description = f"BFV's plaintexts of {MAX_PLAINTEXT_BITS} bits"
    check_distance_range(
        plan,
        lambda plan: not find_plaintext_modulus(get_max_value(plan)) >> MAX_PLAINTEXT_BITS,
        limit_description,
    )
