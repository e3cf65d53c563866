"""The checks that cover every element of a view, applied to one pair of experiments at a time."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from scenarios.auditing.coin_solver import SolverReport, solve_pair
from scenarios.auditing.confirmation import CheckContext
from scenarios.auditing.detection import Detection
from scenarios.auditing.experiments import ExperimentPair
from scenarios.auditing.findings import Finding
from scenarios.auditing.invariants import (
    MIN_TRAINING_RUNS,
    RunCache,
    draw_seeds,
    search_invariants,
)
from scenarios.auditing.literals import find_literals
from scenarios.auditing.observation import Observation, Observer
from scenarios.auditing.public_key_relations import derive_public_key_items
from scenarios.auditing.role_replays import RoleReplays
from scenarios.auditing.view_items import ViewItem
from scenarios.rendering.formatting import format_count

CHECK_FRACTION, KEY_SCREENING_FRACTION = 0.7, 0.25
MIN_KEY_SCREENING_RUNS = 12
MIN_SEARCH_COUNT = 4  # for invariants, by repeating pairs if there are fewer
MIN_SOLVER_RUN_COUNT = 40  # with fewer, the solver would only waste the budget


def create_observers(
    context: CheckContext,
    pair: ExperimentPair,
    *,
    records_variables: bool,
    fix_coalition: bool = True,
) -> tuple[Observer, Observer]:
    """An ideal block takes its coins from a party's tape, so with those no tape is fixed."""
    seed = context.draw_seed() if fix_coalition and not pair[0].has_ideal_blocks else None
    return Observer(pair[0], seed, records_variables), Observer(pair[1], seed, records_variables)


async def _derive_key_items(literals: Sequence[int], observation: Observation) -> list[ViewItem]:
    objects = observation.tracer.list_objects()
    return list(derive_public_key_items(observation.items, objects, literals))


@dataclass
class WholeViewChecks:
    context: CheckContext
    seconds_per_run: float
    has_secret_keys: bool
    solver_report: SolverReport = field(default_factory=SolverReport)
    searched_pairs: list[ExperimentPair] = field(default_factory=list)
    finished_search_count: int = 0  # of those; the budget ended the others with candidates left
    extended_pair_count: int = 0

    async def check_pairs(self, pairs: Sequence[ExperimentPair]) -> Detection | None:
        """Apply each check to each pair, with a part of the remaining budget."""
        with self.context.budget.limit_step(KEY_SCREENING_FRACTION):
            if detection := await self._screen_public_key_values(pairs[1:]):
                return detection
        steps = [
            (check, pair)
            for pair in pairs
            for check in (
                self._search_unsearched_views,
                self._solve_coins,
                self._search_extended_views,
            )
        ]
        # Each search fixes other coins for the coalition, and a leak may depend on those.
        repeated_pairs = itertools.islice(itertools.cycle(pairs), len(pairs), MIN_SEARCH_COUNT)
        for check, pair in [*steps, *((self.search_views, pair) for pair in repeated_pairs)]:
            with self.context.budget.limit_step(CHECK_FRACTION):
                if detection := await check(pair):
                    return detection
        return None

    def record_coverage(self, finding: Finding) -> None:
        report = self.solver_report
        scope = (
            "every element of every message, for constants and for relations between two elements"
        )
        if self.finished_search_count:
            count_text = format_count(self.finished_search_count, "comparison")
            finding.exhaustive.append(f"{scope}, in {count_text}")
        elif self.searched_pairs:
            finding.sampled.append(f"{scope}, until the time ran out with candidates untested")
        if self.extended_pair_count:
            finding.record_checks("public-key relations")
        if report.pair_count:
            finding.record_checks("coin solver")
            finding.estimated_distance = report.estimated_distance
            is_complete = report.reproduced_value_count == report.value_count
            (finding.exhaustive if is_complete else finding.sampled).append(
                f"{report.reproduced_value_count:,} of "
                f"{format_count(report.value_count, 'received value')}, reproduced by solving for "
                f"{report.probed_coin_count:,} of {format_count(report.coin_count, 'honest coin')}"
                f", in {format_count(report.pair_count, 'comparison')}"
            )
        else:
            finding.sampled.append("the masks' ranges, since the coin solver did not run")

    async def _screen_public_key_values(self, pairs: Sequence[ExperimentPair]) -> Detection | None:
        """Look only for constants, since the full search of these values reaches few pairs."""
        is_affordable = self.context.budget.allows_runs(
            MIN_KEY_SCREENING_RUNS, self.seconds_per_run
        )
        if not (pairs and self.has_secret_keys and is_affordable):
            return None
        extension = partial(_derive_key_items, find_literals(pairs[0][0].job))
        for pair in pairs:
            observers = create_observers(self.context, pair, records_variables=True)
            caches = self._create_caches([replace(o, extension=extension) for o in observers])
            if detection := await search_invariants(self.context, *caches, only_constants=True):
                return detection
        return None

    def _create_caches(self, observers: Sequence[Observer]) -> tuple[RunCache, RunCache]:
        seeds = draw_seeds(self.context)
        return RunCache(observers[0], seeds), RunCache(observers[1], seeds)

    def _is_searched(self, pair: ExperimentPair) -> bool:
        return any(pair is searched for searched in self.searched_pairs)

    async def _search_unsearched_views(self, pair: ExperimentPair) -> Detection | None:
        """Search `pair` if it is the first, or if no search of extended views will cover it."""
        is_needed = not self.searched_pairs or (
            pair[0].has_ideal_blocks and not self._is_searched(pair)
        )
        return await self.search_views(pair) if is_needed else None

    async def search_views(self, pair: ExperimentPair) -> Detection | None:
        """Search the plain views for invariants. Raises `BudgetExhausted`."""
        observers = create_observers(self.context, pair, records_variables=pair[0].has_ideal_blocks)
        first, second = self._create_caches(observers)
        if not self.searched_pairs:  # every audit searches one pair, however slow its runs
            with self.context.budget.extend_to_deadline():
                for count in range(1, MIN_TRAINING_RUNS + 1):
                    for cache in (first, second):
                        await cache.collect_runs(self.context, count)
        is_complete = False
        try:
            detection = await search_invariants(self.context, first, second)
            is_complete = True
            self.finished_search_count += 1
            return detection
        finally:
            if len(second.runs) >= MIN_TRAINING_RUNS or is_complete:
                self.searched_pairs.append(pair)

    async def _solve_coins(self, pair: ExperimentPair) -> Detection | None:
        budget = self.context.budget
        if pair[0].has_ideal_blocks or not budget.allows_runs(
            MIN_SOLVER_RUN_COUNT, self.seconds_per_run
        ):
            return None
        first, second = create_observers(self.context, pair, records_variables=self.has_secret_keys)
        return await solve_pair(self.context, first, second, self.solver_report)

    async def _search_extended_views(self, pair: ExperimentPair) -> Detection | None:
        """Search for invariants after adding public-key relations and replays of the roles."""
        if pair[0].has_ideal_blocks:
            return None
        observers = create_observers(self.context, pair, records_variables=True)
        literals = find_literals(pair[0].job)
        replays = await RoleReplays.plan_replays(self.context, observers[0])

        async def extend_view(observation: Observation) -> list[ViewItem]:
            items = await _derive_key_items(literals, observation)
            return items + await replays.derive_items(observation)

        first, second = self._create_caches([replace(o, extension=extend_view) for o in observers])
        detection = await search_invariants(self.context, first, second)
        self.extended_pair_count += 1
        if not self._is_searched(pair):
            self.searched_pairs.append(pair)
            self.finished_search_count += 1
        return detection
