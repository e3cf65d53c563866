"""The public parameters of a k-means job, and the bit widths that follow from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from actors import BadInput, Tape
from actors.algorithm_choice import choose_algorithm
from protocols.dataset.dataset import PointArray, TableSchema
from protocols.dataset.fixed_point import BadValue, Encoding, find_max_decimals
from protocols.kmeans.reference import FRACTION_BITS, select_kmeans_pp_rows
from protocols.sharing.schemes.shared_array import MAX_RING_BITS
from protocols.standardization import Standardizer, plan_standardizer

MAX_COORDINATES = 10**6  # of all centres
MAX_TERMS = 10**10  # in one iteration's distances
ClusterCount = Annotated[int, Meta(ge=1, le=4096, description="the number of clusters")]
IterationCount = Annotated[
    int, Meta(ge=1, le=10_000, description="the number of iterations of Lloyd's algorithm")
]
InitSeed = Annotated[int, Meta(ge=0, description="the public seed of init")]
StartCount = Annotated[
    int, Meta(ge=1, le=100, description="the number of starts, of which only the best is opened")
]
InitValue = list[int | list[int | float]] | Literal["random", "k-means++"]
Init = Annotated[
    InitValue,
    Meta(
        extra={"give": 'rows as in [0, 5], points as in [[1, 2], [3, 4]], "random" or "k-means++"'}
    ),
]


class Start(NamedTuple):
    """One set of initial centres: public `points`, or `rows` and any that k-means++ adds."""

    rows: list[int]
    points: PointArray | None = None
    fractions: PointArray | None = None  # (k − 1, candidates), as `select_kmeans_pp_rows` takes


@dataclass(frozen=True, eq=False)
class KMeansPlan:
    n: int
    k: int
    iterations: int
    ranges: tuple[int, ...]  # column j holds 0..ranges[j]
    starts: tuple[Start, ...] = ()
    init_method: str | None = None  # None if `init` lists row numbers or points
    center_range_factor: int = 1  # how many times a column's range separates a point and a centre
    standardizer: Standardizer | None = None  # if set, Lloyd's algorithm runs on `working_plan`

    @property
    def working_plan(self) -> "KMeansPlan":
        """The plan with the ranges of the table after any standardization."""
        if self.standardizer is None:
            return self
        return replace(self, ranges=self.standardizer.encoding.ranges, standardizer=None)

    def map_initial_points(self, function: Callable[[PointArray], PointArray]) -> "KMeansPlan":
        """Return the plan with `function` applied to the points that `init` lists, if any."""
        starts = (
            start if start.points is None else start._replace(points=function(start.points))
            for start in self.starts
        )
        return replace(self, starts=tuple(starts))

    @property
    def public_params(self) -> dict[str, str]:
        """`init` if it names a method. Listed points may be copies of private rows."""
        return {"init": self.init_method} if self.init_method else {}

    @property
    def l(self) -> int:
        return len(self.ranges)

    @property
    def max_value(self) -> int:
        return max(1, *self.ranges)

    @property
    def max_distance(self) -> int:
        """The greatest squared distance between a point and a centre."""
        return max(1, self.center_range_factor**2 * sum(steps**2 for steps in self.ranges))

    @property
    def max_inertia(self) -> int:
        return self.n * self.max_distance

    @property
    def value_bits(self) -> int:
        return self.max_value.bit_length()

    @property
    def distance_bits(self) -> int:
        return self.max_distance.bit_length()

    @property
    def count_bits(self) -> int:
        return self.n.bit_length()

    @property
    def sum_bits(self) -> int:
        """The width of a column's sum, and of a count."""
        return (self.n * self.max_value).bit_length()

    @property
    def inertia_bits(self) -> int:
        return self.distance_bits + self.count_bits

    @property
    def division_bits(self) -> int:
        """The ring for the comparisons that divide a sum by a count."""
        return self.value_bits + self.count_bits + 1

    @property
    def ring_bits(self) -> int:
        """The ring for a division, and for the signed difference of two squared distances."""
        return max(self.distance_bits + 1, self.division_bits)

    @property
    def coarse_shift(self) -> int:
        """The low bits of each coordinate that k-means++ drops, so that its total weight fits."""
        return self._choose_draw_shifts()[0]

    @property
    def coarse_plan(self) -> "KMeansPlan":
        return self._shift_ranges(self.coarse_shift)

    @property
    def total_weight_shift(self) -> int:
        """The low bits that k-means++ drops from its total weight, so that a multiple fits."""
        return self._choose_draw_shifts()[1]

    def _choose_draw_shifts(self) -> tuple[int, int]:
        def compute_shifts(row_count: int) -> tuple[int, int]:
            plan, shift = replace(self, n=row_count), 0
            while (bits := plan._shift_ranges(shift).inertia_bits) >= MAX_RING_BITS:
                shift += 1
            return shift, max(0, bits + FRACTION_BITS + 1 - MAX_RING_BITS)

        return choose_algorithm("k-means++ truncation", self.n, compute_shifts)

    def _shift_ranges(self, shift: int) -> "KMeansPlan":
        ranges = tuple(steps >> shift for steps in self.ranges)
        return replace(self, ranges=ranges, center_range_factor=1)

    def list_initial_centers(self, points: PointArray) -> list[PointArray]:
        """Return the initial centres of each start, in the clear."""

        def select_centers(start: Start) -> PointArray:
            if start.fractions is None:
                return points[start.rows] if start.points is None else start.points
            coarse_points, shift = points >> self.coarse_shift, self.total_weight_shift
            rows = select_kmeans_pp_rows(coarse_points, start.rows[0], start.fractions, shift)
            return points[rows]

        return [select_centers(start) for start in self.starts]


def make_plan(
    schema: TableSchema,
    k: int,
    iterations: int,
    init: InitValue,
    init_seed: int,
    *,
    start_count: int = 1,
    get_extra_bits: Callable[[KMeansPlan], int] = lambda _: 0,
    extra_bits_reason: str = "",
) -> KMeansPlan:
    """Return the plan of a job. `get_extra_bits` gives the width of any further ring it needs.

    Raises:
        BadInput: if a value could overflow, a size exceeds its limit, or `init` is invalid.
    """
    n, encoding = schema.row_count, schema.encoding
    if k > n:
        raise BadInput(f"k = {k} is more than the {n} rows. Choose k from 1 to {n}.")
    plan = KMeansPlan(n, k, iterations, encoding.ranges)
    coordinate_count = start_count * k * plan.l
    if coordinate_count > MAX_COORDINATES or n * coordinate_count > MAX_TERMS:
        starts_text = f", each times n_init = {start_count}" if start_count > 1 else ""
        raise BadInput(
            f"n = {n:,}, k = {k:,} and l = {plan.l:,} are too large together. The limits are "
            f"{MAX_COORDINATES:,} for k × l and {MAX_TERMS:,} for n × k × l{starts_text}."
        )

    def get_bits(encoding: Encoding) -> int:
        candidate = replace(plan, ranges=encoding.ranges)
        return max(candidate.ring_bits, get_extra_bits(candidate))

    if standardizer := plan_standardizer(schema, lambda grid: get_bits(grid) <= MAX_RING_BITS):
        plan = replace(plan, standardizer=standardizer)
    else:
        _check_ring(encoding, get_bits, extra_bits_reason)
    if isinstance(init, str):
        tape = Tape.seeded(init_seed, "init")
        starts = tuple(_draw_start(tape, init, n, k) for _ in range(start_count))
        return replace(plan, starts=starts, init_method=init)
    if start_count > 1:
        raise BadInput(
            f"n_init = {start_count} would repeat the one start that init lists. "
            'Remove n_init, or set init = "k-means++".'
        )
    if len(init) != k:
        raise BadInput(f"init has {len(init)} entries, but k = {k}. Give one for each centre.")
    rows = [entry for entry in init if isinstance(entry, int)]
    if len(rows) < k:
        return replace(plan, starts=(Start([], _encode_points(init, encoding)),))
    if invalid_rows := [row for row in rows if not 0 <= row < n]:
        raise BadInput(f"init names row {invalid_rows[0]}, but the rows are 0 to {n - 1}.")
    return replace(plan, starts=(Start(rows),))


def count_candidates(k: int) -> int:
    """Return how many candidates k-means++ tries for each centre, as scikit-learn does."""
    return 2 + int(math.log(k))


def _draw_start(tape: Tape, method: str, n: int, k: int) -> Start:
    if method == "random":
        return Start(tape.sample(n, k))
    first_row = n * tape.bits(64) >> 64
    fractions = tape.words((k - 1, count_candidates(k)), FRACTION_BITS).astype(np.int64)
    return Start([first_row], fractions=fractions)


def _encode_points(init: list[int | list[int | float]], encoding: Encoding) -> PointArray:
    l = len(encoding.bounds)
    if not all(isinstance(entry, list) and len(entry) == l for entry in init):
        raise BadInput(f"init must be all row numbers, or all points of {l} coordinates.")
    try:
        return encoding.encode_points(np.array(init, object))
    except BadValue as error:
        raise BadInput(
            f"init point {error.row}: {error.problem} Move the point, or widen data.bounds."
        ) from None


def _check_ring(encoding: Encoding, get_bits: Callable[[Encoding], int], reason: str) -> None:
    """Raise `BadInput` if `get_bits(encoding)` exceeds 64, naming the decimals that would fit."""
    if get_bits(encoding) <= MAX_RING_BITS:
        return
    decimals = find_max_decimals(encoding, lambda coarser: get_bits(coarser) <= MAX_RING_BITS)
    advice = f"Set data.decimals = {decimals}, or narrow data.bounds."
    if decimals is None:  # only the paper form's divisors can exceed a ring on the coarsest grid
        advice = "No data.decimals would fit. Give epsilon fewer decimals, or use fewer rows."
    raise BadInput(
        f"data.decimals = {encoding.decimals} needs a ring of {get_bits(encoding)} bits{reason}, "
        f"and 64 is the most. {advice}"
    )
