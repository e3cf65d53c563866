"""The CPU time and peak memory of a k-means run, with all parties in one process.

The iterations' seconds are fitted to runs that vary one size at a time. Those of k-means++ follow
from the cost of a comparison, and the bytes from the arrays that each party holds.
"""

from typing import NamedTuple

from actors import Forecast
from protocols.kmeans.lloyd import MAX_BLOCK_SCORES
from protocols.kmeans.plan import KMeansPlan, count_candidates
from protocols.sharing.schemes import Scheme
from protocols.sharing.schemes.additive_ot import OTScheme
from protocols.sharing.schemes.interface import OptimizationGoal
from protocols.sharing.schemes.spdz2k.scheme import Spdz2kScheme
from protocols.sharing.schemes.two_party import MAX_GARBLED_SIZES

_PROCESS_BYTES = 150e6
_BLOCKS_IN_FLIGHT = 2  # the default window of `Party.stream`


class _UnitCosts(NamedTuple):
    """The costs for one party or, with OT, for one pair of parties."""

    setup_seconds: float
    pass_seconds: float  # for each assignment of all rows
    score_seconds: float  # for each row and centre
    term_seconds: float  # for each row, centre and column
    coordinate_seconds: float  # for each centre and column
    candidate_seconds: float  # for each row and k-means++ candidate, besides its terms
    standardization_seconds: float  # for each cell
    buffer_bytes: float  # of the kernels, on a large job
    coordinate_bytes: float
    ciphertext_bytes: float = 0  # for each cell


_GARBLED = _UnitCosts(0.08, 0.04, 10.5e-6, 0.75e-6, 0.3e-3, 25e-6, 100e-6, 100e6, 3e3)
_SILENT = _UnitCosts(0.08, 0.06, 8.5e-6, 0.05e-6, 0.3e-3, 12e-6, 80e-6, 100e6, 3e3, 130)
_PAIRWISE_OT = _UnitCosts(0.05, 0.025, 10e-6, 0.8e-6, 0.2e-3, 35e-6, 110e-6, 40e6, 3e3)
_WITHOUT_OT = _UnitCosts(0, 0.006, 0.1e-6, 0.003e-6, 30e-6, 0.5e-6, 2e-6, 25e6, 250)
_AUTHENTICATED = _WITHOUT_OT._replace(pass_seconds=0.012, score_seconds=1.5e-6, term_seconds=0.1e-6)


def forecast_shared(
    plan: KMeansPlan,
    scheme_class: type[Scheme],
    holder_count: int,
    optimize: OptimizationGoal,
    pass_count: int,
) -> Forecast:
    """`pass_count` counts the iterations and any final assignments, over all starts.

    A user's scheme is forecast as one without OT.
    """
    party_count = len(scheme_class.list_parties([str(index) for index in range(holder_count)]))
    costs = _AUTHENTICATED if issubclass(scheme_class, Spdz2kScheme) else _WITHOUT_OT
    unit_count = party_count
    if issubclass(scheme_class, OTScheme):
        is_small = plan.n * plan.k <= MAX_GARBLED_SIZES["mark_minimum"]
        is_garbled = optimize == "rounds" or (optimize == "auto" and is_small)
        costs = _PAIRWISE_OT if holder_count > 2 else _GARBLED if is_garbled else _SILENT
        unit_count = holder_count * (holder_count - 1) // 2
    n, k, l, start_count = plan.n, plan.k, plan.l, len(plan.starts)
    row_seconds = k * (costs.score_seconds + l * costs.term_seconds)
    seconds = costs.setup_seconds + pass_count * (
        costs.pass_seconds + n * row_seconds + k * l * costs.coordinate_seconds
    )
    if plan.standardizer:
        seconds += n * l * costs.standardization_seconds
    scores_in_flight = min(n * k * start_count, _BLOCKS_IN_FLIGHT * MAX_BLOCK_SCORES)
    party_bytes = 30 * n * l + 30 * scores_in_flight
    if plan.starts[0].fractions is not None and k > 1:
        candidate_count = start_count * count_candidates(k)
        row_seconds = candidate_count * (costs.candidate_seconds + l * costs.term_seconds)
        seconds += (k - 1) * (costs.pass_seconds + n * row_seconds)
        party_bytes = max(party_bytes, n * (40 * l + 40 * candidate_count))
    buffer_bytes = costs.buffer_bytes * min(1, n * k / 1e5) + costs.coordinate_bytes * k * l
    buffer_bytes += costs.ciphertext_bytes * n * l
    memory = _PROCESS_BYTES + party_count * party_bytes + unit_count * buffer_bytes
    return Forecast(unit_count * seconds, memory)


def forecast_paillier(plan: KMeansPlan, owner_count: int, key_bits: int) -> Forecast:
    """The published form. Its time is proportional to the number of AS's encryptions."""
    term_count = plan.n * plan.k * plan.l
    per_iteration = 4 * term_count + plan.n * plan.k + 3 * plan.k * plan.l
    encryption_count = plan.iterations * per_iteration + plan.n * plan.l
    return Forecast(
        encryption_count * 0.025 * _scale_paillier(key_bits),
        _PROCESS_BYTES + 11e3 * owner_count + 12 * term_count * (key_bits / 4 + 100),
    )


def _scale_paillier(key_bits: int) -> float:
    """Return the cost of a modular exponentiation, relative to that under a 2,048-bit key."""
    return float((key_bits / 2048) ** 2.5)
