"""Compare pairs of experiments exactly, enumerating each experiment's coins only once."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from scenarios.auditing import exact_distribution
from scenarios.auditing.budget import Budget
from scenarios.auditing.detection import Detection
from scenarios.auditing.exact_distribution import ViewDistribution
from scenarios.auditing.experiments import Experiment, ExperimentPair

MAX_CACHED_VIEWS = 200_000


@dataclass
class ExactComparison:
    budget: Budget
    distance: Fraction = Fraction(0)  # the largest so far
    detection: Detection | None = None
    _distributions: dict[Any, ViewDistribution | None] = field(default_factory=dict)
    _compared: set[frozenset[Any]] = field(default_factory=set)
    _cached_view_count: int = 0

    @property
    def pair_count(self) -> int:
        return len(self._compared)

    async def _get_distribution(self, experiment: Experiment) -> ViewDistribution | None:
        if (key := _get_key(experiment)) not in self._distributions:
            if self._cached_view_count > MAX_CACHED_VIEWS:
                self._distributions, self._cached_view_count = {}, 0
            distribution = await exact_distribution.compute_distribution(experiment, self.budget)
            self._distributions[key] = distribution
            self._cached_view_count += len(distribution or ())
        return self._distributions[key]

    async def compare_pair(self, pair: ExperimentPair) -> bool:
        """Return False if the pair has too many outcomes. Raises `BudgetExhausted`."""
        if (key := frozenset(map(_get_key, pair))) in self._compared:
            return True
        first, second = [await self._get_distribution(experiment) for experiment in pair]
        if first is None or second is None:
            return False
        self._compared.add(key)
        distance = exact_distribution.compute_statistical_distance(first, second)
        if distance > self.distance:
            origin = exact_distribution.find_first_divergence(first, second)
            statement = f"the views are at statistical distance {distance}"
            self.distance, self.detection = (
                distance,
                Detection(pair, "enumeration", statement, origin),
            )
        return True


def _get_key(experiment: Experiment) -> tuple[Any, ...]:
    return experiment.input_key, experiment.is_simulated, experiment.includes_honest_outputs
