"""Rank predicates on training runs, and test the chosen ones on fresh runs."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray


def compute_g_statistic(first: Any, second: Any, run_count: int) -> NDArray[np.float64]:
    """Return the G statistic of `first` against `second` successes in `run_count` runs each."""
    counts = np.arange(2 * run_count + 1)
    x_log_x = counts * np.log(np.maximum(counts, 1))
    separate = x_log_x[: run_count + 1] + x_log_x[run_count::-1] - x_log_x[run_count]
    pooled = x_log_x + x_log_x[::-1] - x_log_x[-1]
    statistic: NDArray[np.float64] = separate[first] + separate[second] - pooled[first + second]
    return 2 * statistic


def compute_fisher_p_value(first: int, second: int, run_count: int) -> float:
    """Fisher's exact test, one-sided, that `first` successes in `run_count` exceed `second`."""
    total = first + second
    terms = (
        math.comb(run_count, count) * math.comb(run_count, total - count)
        for count in range(first, min(total, run_count) + 1)
    )
    return sum(terms) / math.comb(2 * run_count, total)


def compute_detectable_bias(run_count: int, level: float) -> float:
    """Return the gap between two probabilities near ½ that the test confirms 9 times in 10.

    That assumes the right predicate. The search for predicates can miss a larger gap.
    """
    quantile = NormalDist().inv_cdf
    return min(1.0, (quantile(1 - level) + quantile(0.9)) * math.sqrt(0.5 / run_count))
