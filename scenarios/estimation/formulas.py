"""Add the fits of a job's counters up to formulas: for the whole job, each phase and each span."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import sympy  # type: ignore[import-untyped]

from actors.metrics import costs
from actors.metrics.phase_time import PHASES
from scenarios.estimation import count_prediction
from scenarios.estimation.extrapolation import Term
from scenarios.estimation.measurement import (
    TOTAL_ROUNDS,
    CounterKey,
    Measurement,
    MessageFlow,
    SizeValues,
)
from scenarios.estimation.size_schedule import MeasurementSet

MIN_CHECKED_SIZE = 8  # below this, bits are padded to a whole byte
_MAX_DENOMINATOR = 4096
_SIGNIFICANT_DIGITS = 6  # of an inexact formula's coefficients
# Each size has three generators: itself, its bit length, and the depth of a tree over it.
_GENERATORS = (Term(1), Term(0, 1), Term(0, 1, is_depth=True))
_TEXT_TEMPLATES = ("%s", "ceil(log2(%s + 1))", "ceil(log2(%s))")
_LATEX_TEMPLATES = ("%s", r"{\lceil\log_2(%s + 1)\rceil}", r"{\lceil\log_2 %s\rceil}")
Section = tuple[Literal["total", "phase", "span"], str]


@dataclass(frozen=True)
class CostFormula:
    scope: str  # "total", "phase" or "span"
    name: str  # of the phase or span
    metric: str  # "rounds", "bytes", "payload" or "messages"
    text: str  # a Python expression in the sizes, `ceil` and `log2`
    latex: str  # for math mode
    exact: bool  # whether it reproduces the small runs, and they outnumber its terms


def fit_formulas(survey: MeasurementSet, target: SizeValues) -> list[CostFormula]:
    """Return the formulas in the sizes that `survey` varies. They are constants if it has none."""
    axes = [axis for axis in survey.series_by_axis if axis]
    algebra = _PolynomialAlgebra(axes)
    runs = survey.all_runs
    counts = (
        count_prediction.predict_counts(
            survey,
            target,
            algebra.fit_polynomial,
            lambda count: algebra.evaluate_at(algebra.ring(count), target),
        )
        if axes
        else runs[0].counts
    )
    header_sizes = count_prediction.get_header_sizes(survey.measurements)
    paths = [path for run in reversed(runs) for path in run.span_paths]
    sections: list[Section] = [("total", "")]
    sections += [("phase", name) for name in PHASES if CounterKey("phase_rounds", name) in counts]
    sections += [("span", path) for path in dict.fromkeys(paths)]
    fitted = _sum_by_section(
        sections, counts, {flow: algebra.to_rational(size) for flow, size in header_sizes.items()}
    )
    measured = [dict(_sum_by_section(sections, run.counts, run.mean_header_sizes)) for run in runs]
    formulas = []
    for key, total in fitted:
        polynomial = algebra.ring(total)
        matches = {
            id(run): abs(algebra.evaluate_at(polynomial, run.sizes) - totals[key]) < 1e-3
            for run, totals in zip(runs, measured, strict=True)
        }
        is_exact = not axes or _is_confirmed(polynomial, survey, matches)
        formulas.append(
            CostFormula(*key, *algebra.format_polynomial(polynomial, is_exact), is_exact)
        )
    return formulas


def _sum_by_section(
    sections: Sequence[Section],
    counts: Mapping[CounterKey, Any],
    header_sizes: Mapping[MessageFlow, Any],
) -> Iterator[tuple[tuple[str, str, str], Any]]:
    """Yield ((scope, name, metric), total), for counts that are numbers or polynomials."""
    flow_bytes = count_prediction.compute_flow_bytes(counts, header_sizes)
    for scope, name in sections:
        if scope == "phase":
            flows = [flow for flow in flow_bytes if flow.phase == name]
            rounds_key = CounterKey("phase_rounds", name)
        else:
            flows = [flow for flow in flow_bytes if costs.is_within_span(flow.span, name)]
            rounds_key = CounterKey("span_rounds", name) if name else TOTAL_ROUNDS
        yield (scope, name, "rounds"), counts.get(rounds_key, 0)
        yield (scope, name, "bytes"), sum(flow_bytes[flow] for flow in flows)
        for kind in ("payload", "messages"):
            yield (scope, name, kind), sum(counts.get(CounterKey(kind, flow), 0) for flow in flows)


def _is_confirmed(polynomial: Any, survey: MeasurementSet, matches: Mapping[int, bool]) -> bool:
    """Whether every unpadded run matches, and each series has more matches than fitted terms."""
    main_axis = next(iter(survey.series_by_axis))
    # Only the first run is not at a power of two, so it alone confirms how a logarithm rounds.
    has_logs = any(
        power
        for monomial in polynomial
        for index, power in enumerate(monomial)
        if index % len(_GENERATORS)
    )
    min_size = 0 if has_logs else MIN_CHECKED_SIZE
    for index, series in enumerate(survey.series_by_axis.values()):
        start = index * len(_GENERATORS)
        terms = {monomial[start : start + len(_GENERATORS)] for monomial in polynomial}
        if sum(matches[id(run)] for run in series) <= len(terms):
            return False
    return all(matches[id(run)] for run in survey.all_runs if run.sizes[main_axis] >= min_size)


class _PolynomialAlgebra:
    """Polynomials with rational coefficients in the sizes `axes` and their logarithms."""

    def __init__(self, axes: Sequence[str]) -> None:
        self._axes = axes
        self._latex_names = {
            sympy.Symbol(text % axis): latex % _format_latex_name(axis)
            for axis in axes
            for text, latex in zip(_TEXT_TEMPLATES, _LATEX_TEMPLATES, strict=True)
        }
        self.ring = sympy.ring(list(self._latex_names), sympy.QQ)[0]

    @staticmethod
    def to_rational(value: float) -> Any:
        """Remove the rounding error of a fit, but keep a coefficient that is no simple fraction."""
        fraction = Fraction(value).limit_denominator(_MAX_DENOMINATOR)
        if abs(fraction - value) > 1e-9 * abs(value) + 1e-7:
            fraction = Fraction(value)
        return sympy.QQ(fraction.numerator, fraction.denominator)

    def fit_polynomial(
        self, axis: str, series: Sequence[Measurement], key: CounterKey, target: int
    ) -> Any:
        start = self._axes.index(axis) * len(_GENERATORS)
        size, bit_length, depth = self.ring.gens[start : start + len(_GENERATORS)]
        fit = count_prediction.fit_axis(axis, series, key, target)
        return sum(
            size**term.degree
            * (depth if term.is_depth else bit_length) ** term.log_power
            * self.to_rational(coefficient)
            for term, coefficient in zip(fit.terms, fit.coefficients, strict=True)
        )

    def evaluate_at(self, polynomial: Any, sizes: SizeValues) -> float:
        values = [int(term.evaluate_at(sizes[axis])) for axis in self._axes for term in _GENERATORS]
        return float(polynomial(*values) if values else polynomial.const())

    def format_polynomial(self, polynomial: Any, is_exact: bool) -> tuple[str, str]:
        """Return the text and the LaTeX. An inexact formula gets decimal coefficients."""
        expression = polynomial.as_expr()
        if not is_exact:
            fractions = [value for value in expression.atoms(sympy.Rational) if value.q > 1]
            expression = expression.xreplace(
                {value: sympy.Float(value, _SIGNIFICANT_DIGITS) for value in fractions}
            )
        text = sympy.sstr(expression, full_prec=False)
        return text, sympy.latex(expression, symbol_names=self._latex_names, mul_symbol=r"\,")


def _format_latex_name(name: str) -> str:
    return name if len(name) == 1 else r"\mathit{%s}" % name.replace("_", r"\_")  # noqa: UP031
