"""Screen many pairs of worlds with a few runs each, guided by the lines that the runs cover."""

from collections import deque
from dataclasses import dataclass, field

from scenarios.auditing.confirmation import CheckContext
from scenarios.auditing.declared_worlds import WorldPairs
from scenarios.auditing.detection import Detection
from scenarios.auditing.experiments import Experiment, ExperimentPair
from scenarios.auditing.invariants import RunCache, draw_seeds, search_invariants
from scenarios.auditing.observation import Observer
from scenarios.auditing.role_tracing import LineKey

MAX_CACHED_WORLDS = 16


@dataclass
class ScreeningResult:
    pair_count: int = 0
    detection: Detection | None = None
    # One pair for each set of lines that the honest roles cover in only one of its worlds.
    divergent_pairs: dict[frozenset[LineKey], ExperimentPair] = field(default_factory=dict)


async def screen_pairs(
    context: CheckContext, worlds: WorldPairs, coalition_seed: int | None, result: ScreeningResult
) -> None:
    """Look for a value that is constant in one world only, until `BudgetExhausted` is raised.

    The neighbours of a world that covers new lines are screened next.
    """
    seeds, queue = draw_seeds(context), deque(worlds.pairs)
    caches: dict[int, RunCache] = {}
    covered_lines: set[LineKey] = set()

    def get_cache(experiment: Experiment) -> RunCache:
        cache = caches.pop(id(experiment), None) or RunCache(
            Observer(experiment, coalition_seed), seeds
        )
        caches[id(experiment)] = cache
        if len(caches) > MAX_CACHED_WORLDS:
            del caches[next(iter(caches))]
        return cache

    while queue and not result.detection:
        pair = queue.popleft()
        first, second = map(get_cache, pair)
        result.detection = await search_invariants(context, first, second, only_constants=True)
        result.pair_count += 1
        first_lines, second_lines = (c.runs[0].tracer.covered_lines for c in (first, second))
        if first_lines != second_lines:
            result.divergent_pairs.setdefault(frozenset(first_lines ^ second_lines), pair)
        for experiment, lines in zip(pair, (first_lines, second_lines), strict=True):
            if covered_lines and lines - covered_lines and not result.detection:
                queue.extendleft(reversed(worlds.find_neighbor_pairs(experiment)))
            covered_lines |= lines
