"""Ask whether honest coins exist that reproduce one experiment's view in the other.

Reproducing a view uses only that view and independent coins, so it is a distinguisher that the
coalition could run. It is confirmed on fresh runs: a weak solver misses leaks, and invents none.
"""

import random
from dataclasses import dataclass

import numpy as np

from scenarios.auditing.coins import CoinSpace, Integers
from scenarios.auditing.confirmation import CheckContext
from scenarios.auditing.detection import Detection, format_relation
from scenarios.auditing.mask_ranges import estimate_mask_distance
from scenarios.auditing.observation import Observation, Observer
from scenarios.auditing.view_model import ViewModel, record_draws

TRAINING_RUN_COUNT = 8
MIN_TRAINING_RUN_COUNT = 2
MAX_COIN_COUNT = 200_000
MAX_SOURCE_PROBES = 24


@dataclass
class SolverReport:
    """What the solver achieved on the pairs so far."""

    pair_count: int = 0
    coin_count: int = 0
    probed_coin_count: int = 0
    value_count: int = 0  # received from honest parties
    reproduced_value_count: int = 0  # of those, in their own world
    mask_distance: float = 0.0

    @property
    def estimated_distance(self) -> float | None:
        """None if nothing was measured, and some values could not be reproduced."""
        is_complete = self.pair_count and self.reproduced_value_count == self.value_count
        return self.mask_distance if self.mask_distance or is_complete else None


async def solve_pair(
    context: CheckContext, first: Observer, second: Observer, report: SolverReport
) -> Detection | None:
    """Solve in each experiment for the other's views, and add the coverage to `report`.

    Derived tapes are first left to follow from their keys, which may be public, and then freed.
    """
    for own, other in [(first, second), (second, first)]:
        seed = context.draw_seed()
        reference, draws = await record_draws(context, own, seed, {})
        if sum(draw.values.size for draw in draws.values()) > MAX_COIN_COUNT:
            return None
        spaces = [
            CoinSpace(draws, own.experiment.corrupt, include_derived=include_derived)
            for include_derived in (False, True)
        ]
        if len(spaces[0].bounds) == len(spaces[1].bounds):
            spaces.pop()
        for space in spaces:
            model = ViewModel(context, own, seed, reference, space, space.read_coins(draws))
            await model.linearize_view()
            is_reported = own is first and space is spaces[-1]
            if detection := await _find_unreachable_value(
                context, model, other, report if is_reported else SolverReport()
            ):
                return detection
            if not (own.experiment.is_simulated or other.experiment.is_simulated):
                values = await model.compute_view(model.jacobian.coins, other)
                distance, detection = await estimate_mask_distance(context, model, other, values)
                report.mask_distance = max(report.mask_distance, distance)
                if detection:
                    return detection
    return None


async def _find_unreachable_value(
    context: CheckContext, model: ViewModel, other: Observer, report: SolverReport
) -> Detection | None:
    """Find a column that the model always reproduces for its own views, but not for `other`'s."""
    is_reproduced = np.ones(model.layout.column_count, bool)
    failure_counts = np.zeros(model.layout.column_count, int)
    own_views: list[Integers] = []

    async def train_until(run_count: int) -> bool:
        """Return whether a column is still a candidate after `run_count` runs of each side."""
        while len(own_views) < run_count:
            seed = context.draw_seed()
            own_view = model.flatten_view(await context.observe_run(model.observer, seed))
            solution = await model.reproduce_view(own_view)
            if not own_views and model.detect_products(own_view, solution):
                solution = await model.reproduce_view(own_view)
            is_reproduced[solution != own_view] = False
            other_view = model.flatten_view(await context.observe_run(other, seed))
            failure_counts[await model.reproduce_view(other_view) != other_view] += 1
            own_views.append(own_view)
            max_failure_count = failure_counts[is_reproduced].max(initial=0)
            if len(own_views) >= MIN_TRAINING_RUN_COUNT and 2 * max_failure_count < len(own_views):
                return False
        return True

    has_candidate = await train_until(MIN_TRAINING_RUN_COUNT)
    if has_candidate:
        with context.budget.extend_to_deadline():
            has_candidate = await train_until(TRAINING_RUN_COUNT)
    if not has_candidate:
        _add_coverage(report, model, is_reproduced)
        return None
    column = int(np.where(is_reproduced, failure_counts, 0).argmax())

    async def is_column_reproduced(observation: Observation) -> bool:
        view = model.flatten_view(observation)
        return bool((await model.reproduce_view(view))[column] == view[column])

    confirmation = await context.confirm_predicate(is_column_reproduced, model.observer, other)
    if confirmation is None:
        _add_coverage(report, model, is_reproduced)
        return None
    distinguisher, statement, columns = _describe_column(model, column, own_views)
    return Detection(
        (model.observer.experiment, other.experiment),
        distinguisher,
        statement,
        model.layout.find_last_origin(columns),
        confirmation,
        model.layout.locate_column(column),
        confirmation.advantage,
    )


def _add_coverage(report: SolverReport, model: ViewModel, is_reproduced: Integers) -> None:
    """Count the pair. The report keeps the counts of the first pair."""
    report.pair_count += 1
    if report.pair_count == 1:
        is_received = model.layout.repeat_per_column(
            bool(feature.origin) and key.kind == "received" and not key.transform
            for key, feature in model.reference.features.items()
        ).astype(bool)
        report.value_count = int(is_received.sum())
        report.reproduced_value_count = int((is_received & is_reproduced).sum())
        report.coin_count = len(model.space.bounds)
        report.probed_coin_count = model.jacobian.probed_coin_count


def _describe_column(
    model: ViewModel, column: int, own_views: list[Integers]
) -> tuple[str, str, list[int]]:
    """Return the distinguisher's name, a statement about `column`, and the columns that it uses."""
    mod = model.jacobian.moduli[column]
    factors = model.echelon.expand_row(column, mod)
    totals = {
        sum(view[row] * factor for row, factor in factors.items()) % mod for view in own_views
    }
    if len(totals) == 1:
        names = list(map(model.layout.format_column, factors))
        relation = format_relation(names, list(factors.values()), totals.pop(), mod)
        return "ring relation", relation, list(factors)
    statement = (
        f"{model.layout.format_column(column)} can be recomputed from the rest of the view and a "
        "guess that the inputs are those of the first world"
    )
    return "coin solver", statement, list(factors)


async def find_mask_source(context: CheckContext, detection: Detection) -> str | None:
    """Return the sender's last line whose coins change the leaking value."""
    experiment = next(side for side in detection.pair if not side.is_simulated)
    observer, seed, origin = Observer(experiment, None), context.draw_seed(), detection.origin
    reference, draws = await record_draws(context, observer, seed, {})
    space = CoinSpace(draws, experiment.corrupt, include_derived=False)
    model = ViewModel(context, observer, seed, reference, space, space.read_coins(draws))
    is_watched = model.layout.repeat_per_column(
        origin is not None and feature.origin == origin and not key.transform
        for key, feature in reference.features.items()
    ).astype(bool)
    if detection.element and detection.element[0] in reference.features:
        key, index = detection.element
        is_leaking = model.layout.repeat_per_column(other == key for other in reference.features)
        if not key.transform:
            is_watched[:] = False
            is_watched[np.flatnonzero(is_leaking)[index : index + 1]] = True
    generator = random.Random(seed)
    groups = [group for group in reversed(space.groups) if origin and group.party == origin.sender]
    for group in groups[:MAX_SOURCE_PROBES]:
        coins = model.jacobian.coins.copy()
        for coin in group.indices.flat:
            coins[coin] += generator.randrange(1, space.bounds[coin])
        if (await model.compute_view(coins) != model.jacobian.values)[is_watched].any():
            return str(group.source.called_from or group.source)
    return None
