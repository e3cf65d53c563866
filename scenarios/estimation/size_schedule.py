"""Choose and meter the small runs: an ascending series of values for each size."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from actors import BadInput, RunFailed
from scenarios.estimation.measurement import (
    CpuBudgetExceeded,
    Measurement,
    SizeMapper,
    SizeValues,
    measure_job,
)
from scenarios.estimation.scalable_job import MAX_UNSCALED_SIZE, ScalableJob
from scenarios.rendering.progress import ProgressCallback

# Powers of two fill every word and block. Starting at 3 separates ⌈log₂⌉ from a bit length.
INITIAL_SIZES = (3, 5, 7, 8, *(size << shift for shift in range(2, 14) for size in (3, 4)))
MIN_SERIES_LENGTH = 5
MAX_RUN_SIZE, MAX_RUN_BYTES = 1 << 16, 1 << 30
MIN_UNPADDED_SIZE = 128  # from about here on, padding no longer hides how a cost grows
_MAX_FAILURES = 6


@dataclass(frozen=True)
class MeasurementSet:
    # The main size's series is first. The others start from one of its runs, the anchor.
    series_by_axis: dict[str, list[Measurement]]
    joint_measurement: Measurement | None  # in which several sizes are raised at once

    @property
    def measurements(self) -> list[Measurement]:
        main, *others = self.series_by_axis.values()
        return [*main, *(run for series in others for run in series[1:])]

    @property
    def all_runs(self) -> list[Measurement]:
        return [*self.measurements, *filter(None, [self.joint_measurement])]

    def map_runs(self, function: Callable[[Measurement], Measurement]) -> "MeasurementSet":
        return MeasurementSet(
            {axis: list(map(function, series)) for axis, series in self.series_by_axis.items()},
            self.joint_measurement and function(self.joint_measurement),
        )


class SizeScheduler:
    def __init__(
        self, job: ScalableJob, budget: float, largest: int | None, show: ProgressCallback | None
    ) -> None:
        self._job, self._budget, self._largest, self._show = job, budget, largest, show
        self._axis = next(iter(job.sizes))

    def collect_measurements(self) -> MeasurementSet:
        """Meter every series. Small secondary sizes keep their values unless that is too slow."""
        others = {name: size for name, size in self._job.sizes.items() if name != self._axis}
        base = {name: size if size <= MAX_UNSCALED_SIZE else 4 for name, size in others.items()}
        if self._job.has_named_sizes:  # each gets a series, so that the formulas contain it
            base = {
                name: min(size, 2) if size == others[name] else size for name, size in base.items()
            }
        declared = self._job.declared_sizes.estimate
        minimums = {name: min(size, declared.get(name, size)) for name, size in base.items()}
        is_fixed = base == minimums or self._largest is not None
        try:
            first = self._measure_smallest(base, math.inf if is_fixed else self._budget / 5 + 2)
        except CpuBudgetExceeded:
            first = self._measure_smallest(base := minimums, math.inf)
        shrunk = [name for name in others if base[name] != others[name]]
        share = self._budget / (1 + len(shrunk))
        series_by_axis = {self._axis: self._measure_series(first, self._axis, share)}
        anchor = self._select_anchor(
            series_by_axis[self._axis], share, [base[name] for name in shrunk]
        )
        series_by_axis |= {name: self._measure_series(anchor, name, share) for name in shrunk}
        return MeasurementSet(
            series_by_axis, self._measure_joint(anchor, series_by_axis) if shrunk else None
        )

    def _select_anchor(
        self, main: list[Measurement], budget: float, bases: list[int]
    ) -> Measurement:
        """Return the run where secondary series start: larger than `bases`, unpadded if cheap."""
        for sample, next_run in pairwise(main):
            size = sample.sizes[self._axis]
            has_room = size >= 4 * max(bases, default=0)
            if has_room and (size >= MIN_UNPADDED_SIZE or next_run.total_cpu_seconds > budget / 4):
                return sample
        return main[-1]

    def measure_at(
        self,
        sizes: SizeValues,
        max_cpu_seconds: float = math.inf,
        map_size: SizeMapper = lambda _, size: size,
    ) -> Measurement:
        if self._show:
            shrunk = {name: size for name, size in sizes.items() if size != self._job.sizes[name]}
            self._show(f"metering {format_sizes(shrunk) or 'the job itself'}", "")
        return measure_job(self._job.prepare_with_sizes, sizes, max_cpu_seconds, map_size)

    def _measure_smallest(self, base: SizeValues, max_cpu_seconds: float) -> Measurement:
        """The smallest run that the protocol accepts."""
        target = self._job.sizes[self._axis]
        errors: list[Exception] = []
        candidates = [size for size in INITIAL_SIZES if size < target]
        if target < MAX_RUN_SIZE:
            candidates.append(target)
        for size in candidates:
            try:
                return self.measure_at({self._axis: size, **base}, max_cpu_seconds)
            except CpuBudgetExceeded:
                raise
            except (BadInput, RunFailed) as error:
                errors.append(error)
                if sum(isinstance(earlier, RunFailed) for earlier in errors) == _MAX_FAILURES:
                    break
        last = errors[-1]
        if size == target or (str(last) == str(errors[0]) and isinstance(last, BadInput)):
            raise last  # the error does not depend on the size
        raise _add_small_run_context(last, {self._axis: size, **base}) from last.__cause__

    def _measure_series(self, first: Measurement, axis: str, budget: float) -> list[Measurement]:
        series = [first]
        for size in self._iter_sizes(series, axis, budget):
            try:
                series.append(self.measure_at({**first.sizes, axis: size}))
            except BadInput as error:
                if len(series) < 3:
                    raise _add_small_run_context(error, {**first.sizes, axis: size}) from None
                break  # as when k would pass the small run's n
        return series

    def _iter_sizes(self, series: list[Measurement], axis: str, budget: float) -> Iterator[int]:
        """Yield the next size of `series`, to which the caller appends each run."""
        is_main = axis == self._axis
        stated_max = self._largest if is_main else None
        max_size = min(self._job.sizes[axis], stated_max or MAX_RUN_SIZE)
        # With a stated end, no timing has a say, so the estimate is the same every time.
        min_length, budget = (
            (MIN_SERIES_LENGTH if is_main else 3),
            (math.inf if stated_max else budget),
        )
        while (size := series[-1].sizes[axis]) < max_size:
            remaining_seconds = budget - sum(run.total_cpu_seconds for run in series[not is_main :])
            degree, doubled = _estimate_last_degree(series, axis), 1 << size.bit_length()
            if len(series) >= min_length - (is_main and remaining_seconds < 0) and not stated_max:
                is_large = series[-1].trace.bytes * 2**degree > MAX_RUN_BYTES
                if (
                    is_large
                    or _predict_run_seconds(series, 2 ** max(1, degree)) > remaining_seconds
                ):
                    return
            if not is_main:
                is_slow = series[0].total_cpu_seconds > budget / 4
                yield min(size + 1 if is_slow else doubled, max_size)
            elif (
                degree < 1
                and 16 * size <= max_size
                and _predict_run_seconds(series, 4) < remaining_seconds / 2
            ):
                yield 2 * doubled  # a larger step while setup dominates the run
            else:
                yield min(doubled, max_size)

    def _measure_joint(
        self, anchor: Measurement, series_by_axis: dict[str, list[Measurement]]
    ) -> Measurement | None:
        raised = {
            name: min(2 * anchor.sizes[name], self._job.sizes[name]) for name in series_by_axis
        }
        if len(raised) > 2 and anchor.total_cpu_seconds > self._budget / 10:
            del raised[self._axis]
        with suppress(BadInput):
            return self.measure_at({**anchor.sizes, **raised})
        return None


def _add_small_run_context(error: Exception, sizes: SizeValues) -> Exception:
    return type(error)(
        f"{error} That was with {format_sizes(sizes)}, in one of the estimate's small runs. "
        "--scale names the sizes to shrink. Inputs that depend on a parameter must come from the "
        "protocol's `prepare`."
    )


def _estimate_last_degree(series: list[Measurement], axis: str) -> float:
    """The power of the size by which bytes grew in the last step."""
    if len(series) < 2:
        return 0
    before, last = series[-2:]
    growth = max(1, last.trace.bytes) / max(1, before.trace.bytes)
    return math.log(growth, last.sizes[axis] / before.sizes[axis])


def _predict_run_seconds(series: list[Measurement], factor: float) -> float:
    """Predict the CPU time of a run with `factor` times the last one's work after setup."""
    setup_seconds = min(run.total_cpu_seconds for run in series)
    return setup_seconds + factor * max(
        series[-1].total_cpu_seconds - setup_seconds, setup_seconds / 20
    )


def format_sizes(sizes: SizeValues) -> str:
    return ", ".join(f"{name} = {size:,}" for name, size in sizes.items())
