"""Fit a formula to a series of counts, to extrapolate it to a larger size.

Counts have no noise, so a formula that fits more sizes than it has terms is very likely the true
one. Padding and chunking can hide the formula, and then only the degree of growth is used.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_DEGREE, MAX_TERMS = 3, 4


class Term(NamedTuple):
    """size^degree · log^log_power. The log is ⌈log₂ size⌉ if `is_depth`, else the bit length."""

    degree: int
    log_power: int = 0
    is_depth: bool = False

    def evaluate_at(self, size: int) -> float:
        return float(size**self.degree * (size - self.is_depth).bit_length() ** self.log_power)


TermSet = tuple[Term, ...]  # from the slowest term to the fastest
SizeSeries = tuple[int, ...]


class CountFit(NamedTuple):
    terms: TermSet
    coefficients: tuple[float, ...]

    def evaluate_at(self, size: int) -> float:
        return float(np.dot([term.evaluate_at(size) for term in self.terms], self.coefficients))

    def multiply_by(self, factor: float) -> "CountFit":
        return CountFit(self.terms, tuple(factor * value for value in self.coefficients))


def _enumerate_term_sets() -> list[TermSet]:
    """Return the simplest first. Logarithms are last, as ⌈log₂⌉ is linear at 1, 2 and 3."""
    powers = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (2, 0), (2, 1), (3, 0)]
    term_sets = {
        tuple(Term(degree, log_power, is_depth and log_power > 0) for degree, log_power in chosen)
        for count in range(1, MAX_TERMS + 1)
        for chosen in combinations(powers, count)
        for is_depth in (False, True)
    }
    return sorted(
        term_sets,
        key=lambda terms: (len(terms), sum(term.log_power for term in terms), terms[::-1]),
    )


_TERM_SETS = _enumerate_term_sets()


@lru_cache(maxsize=1 << 14)
def fit_counts(sizes: SizeSeries, counts: tuple[float, ...]) -> CountFit:
    """Fit `counts` as a function of `sizes`, which are in ascending order."""
    if len(set(counts)) == 1:
        return CountFit((Term(0),), counts[:1])
    terms = _find_exact_terms(sizes, counts) or _find_approximate_terms(sizes, counts)
    return _fit_terms(terms, sizes, counts)


@lru_cache(maxsize=1 << 12)
def fit_rounds(sizes: SizeSeries, counts: tuple[float, ...]) -> CountFit:
    """Like `fit_counts`, but an isolated jump is a constant step and not the start of growth.

    Rounds jump where a circuit gains a layer, whereas traffic jumps where a packed message fills.
    """
    if len(set(counts)) == 1:
        return fit_counts(sizes, counts)
    # A fit needs two confirming counts. One may be a second count after the step.
    for end, min_spare_count in ((len(sizes) - 2, 1), (len(sizes) - 1, 2)):
        prefix = sizes[:end], counts[:end]
        if end > 1 and (terms := _find_exact_terms(*prefix, min_spare_count)):
            fit = _fit_terms(terms, *prefix)
            steps = np.subtract(counts[end:], [fit.evaluate_at(size) for size in sizes[end:]])
            if np.ptp(steps) < 1e-6:
                return CountFit((Term(0), *terms), (float(steps[-1]), *fit.coefficients))
    if _is_increasing(counts[-3:]) or _find_exact_terms(sizes, counts, min_spare_count=2):
        return fit_counts(sizes, counts)
    return _fit_terms((Term(0),), sizes, counts)


def _is_increasing(counts: Sequence[float]) -> bool:
    return all(before < after for before, after in pairwise(counts))


def _fit_terms(terms: TermSet, sizes: SizeSeries, counts: Sequence[float]) -> CountFit:
    return CountFit(terms, tuple(_solve_coefficients(terms, sizes, counts).tolist()))


def estimate_growth_degree(sizes: Sequence[int], counts: Sequence[float]) -> int:
    """Return the polynomial degree of the last `counts`, ignoring any constant offset."""
    if counts[-1] <= counts[-2]:
        return 0
    degrees = []
    for end in range(len(sizes), max(len(sizes) - 2, 2), -1):
        first, second = np.diff(counts[end - 3 : end])
        if first > 0 and second > 0:
            residuals = [
                abs(
                    math.log(
                        second / first / _compute_increment_ratio(sizes[end - 3 : end], degree)
                    )
                )
                for degree in range(MAX_DEGREE + 1)
            ]
            degrees.append(residuals.index(min(residuals)))
    is_steady = len(degrees) == 2 or (len(degrees) == 1 and len(sizes) == 3)
    # A step function, such as that of packed ciphertexts, counts as linear if it grows fast.
    is_steep = counts[-1] >= counts[-2] * (sizes[-1] / sizes[-2]) ** (0.6 if is_steady else 0.4)
    # A slower last step after two proportional ones is a lower cost per item, not a plateau.
    was_proportional = len(sizes) > 3 and all(
        counts[index] >= counts[index - 1] * (sizes[index] / sizes[index - 1]) ** 0.9 > 0
        for index in (-3, -2)
    )
    slopes = np.diff(counts[-3:]) / np.diff(sizes[-3:])
    is_collinear = len(slopes) == 2 and math.isclose(*slopes)
    return max(min(degrees) if is_steady else 0, int(is_steep or was_proportional or is_collinear))


def _compute_increment_ratio(sizes: Sequence[int], degree: int) -> float:
    first, second = np.diff(np.array(sizes, float) ** degree if degree else np.log(sizes))
    return float(second / first)


def _find_exact_terms(
    sizes: SizeSeries, counts: Sequence[float], min_spare_count: int = 1
) -> TermSet | None:
    """Return the terms that match the most trailing counts beyond those that determine them."""
    best, best_score = None, (0, False)
    degree = estimate_growth_degree(sizes, counts)
    tolerance = 1e-6 + 1e-11 * abs(counts[-1])
    for terms in _TERM_SETS:
        if len(sizes) - len(terms) < max(min_spare_count, best_score[0]):
            break
        residuals = _compute_residuals(terms, sizes, counts)
        spare_count = int(np.cumprod(residuals[::-1] < tolerance).sum()) - len(terms)
        # One match may be chance, which must not make a linear cost quadratic.
        is_likely = spare_count > 1 or (
            terms[-1].degree <= degree
            and (terms[-1] < Term(0, 2) or _is_increasing(counts[-len(terms) - 1 :]))
        )
        # A bit length and ⌈log₂⌉ + 1 differ only at the first size, which is not a power of two.
        # So a logarithmic fit loses a tie to one of the same growth that matches every size.
        is_refinement = (
            best is not None and best[-1].log_power > 0 and best[-1][:2] == terms[-1][:2]
        )
        score = spare_count, is_refinement and spare_count + len(terms) == len(sizes)
        if (
            spare_count >= min_spare_count
            and score > best_score
            and is_likely
            and _solve_coefficients(terms, sizes, counts)[-1] > 0
            # Terms that are linearly dependent at the earlier sizes match any last count.
            and _compute_holdout_error(terms, sizes, counts, len(sizes) - 1) < 1000 * tolerance
        ):
            best, best_score = terms, score
    return best


def _find_approximate_terms(sizes: SizeSeries, counts: Sequence[float]) -> TermSet:
    """Return a polynomial, with each logarithm that halves its holdout errors."""
    degree = estimate_growth_degree(sizes, counts)
    best = tuple(map(Term, range(degree + 1)))[-len(sizes) :]
    for log_power in (1, 2):
        terms = (*best[-2:], Term(degree, log_power))
        indices = range(max(len(terms), len(best)), len(sizes))[-2:]
        is_better = all(
            _compute_holdout_error(terms, sizes, counts, index)
            < _compute_holdout_error(best, sizes, counts, index) / 2
            for index in indices
        )
        if not (indices and is_better and _solve_coefficients(terms, sizes, counts)[-1] > 0):
            break
        best = terms
    return best


def _compute_holdout_error(
    terms: TermSet, sizes: SizeSeries, counts: Sequence[float], index: int
) -> float:
    """Return the error at `index` of a fit to the counts before it."""
    fit = _fit_terms(terms, sizes[:index], counts[:index])
    return round(abs(fit.evaluate_at(sizes[index]) - counts[index]), 6)


def _solve_coefficients(
    terms: TermSet, sizes: SizeSeries, counts: Sequence[float]
) -> NDArray[np.float64]:
    """Return the coefficients with which `terms` interpolate the last `counts`."""
    return _invert_design_matrix(terms, sizes) @ counts[-len(terms) :]


def _compute_residuals(
    terms: TermSet, sizes: SizeSeries, counts: Sequence[float]
) -> NDArray[np.float64]:
    return np.abs(
        _build_design_matrix(terms, sizes) @ _solve_coefficients(terms, sizes, counts) - counts
    )


@lru_cache(maxsize=1 << 13)
def _build_design_matrix(terms: TermSet, sizes: SizeSeries) -> NDArray[np.float64]:
    return np.array([[term.evaluate_at(size) for term in terms] for size in sizes])


@lru_cache(maxsize=1 << 13)
def _invert_design_matrix(terms: TermSet, sizes: SizeSeries) -> NDArray[np.float64]:
    square = _build_design_matrix(terms, sizes)[-len(terms) :]
    scales = np.maximum(square[-1], 1)
    return np.asarray(np.linalg.pinv(square / scales) / scales[:, None])
