"""Reductions along axes: sums, moments, extremes and logic."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from protocols.arrays import linear, primitives
from protocols.arrays.fixed_point import drop_extra_bits, round_on_overflow, to_number
from protocols.arrays.intervals import Interval
from protocols.arrays.operations.comparison import to_flags
from protocols.arrays.secret_array import SecretArray, register_handler
from protocols.arrays.tracing import raise_unsupported
from protocols.sharing.schemes.shared_array import Array, Shape

Axes = int | tuple[int, ...] | None


def _normalize_axes(x: SecretArray, axis: Axes) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)


def _get_reduced_shape(x: SecretArray, axes: tuple[int, ...], keepdims: bool) -> Shape:
    sizes = enumerate(x.shape)
    return tuple(1 if i in axes else size for i, size in sizes if keepdims or i not in axes)


def _count_entries(x: SecretArray, axis: Axes) -> int:
    return math.prod(x.shape[index] for index in _normalize_axes(x, axis))


def reduce_columns(reduce: Callable[[SecretArray], Any], x: Any, axis: Axes, keepdims: bool) -> Any:
    """Reduce `x` along `axis`, by a function from a matrix to one value for each column."""
    axes = _normalize_axes(x, axis)
    shape = _get_reduced_shape(x, axes, keepdims)
    if not (row_count := _count_entries(x, axis)):
        raise_unsupported(
            f"axis {axis} of a secret array of shape {x.shape} is empty, so it has no result."
        )
    matrix = np.moveaxis(x, axes, range(len(axes))).reshape(row_count, math.prod(shape))
    return reduce(matrix).reshape(shape).copy()


@register_handler(np.sum)
@round_on_overflow
def sum_entries(x: SecretArray, axis: Axes = None, *, keepdims: bool = False) -> SecretArray:
    axes = _normalize_axes(x, axis)
    shape = _get_reduced_shape(x, axes, keepdims)
    if axes == (1,) and (counts := primitives.get_row_counts(x.node)):
        return SecretArray(linear.reshape(counts, *shape))
    node = to_number(x).node
    bounds = node.interval.scale_by(_count_entries(x, axis))
    total = linear.map_linear(lambda x: np.sum(x, axes, keepdims=keepdims), [node], shape, bounds)
    return x.with_node(total)


@register_handler(np.count_nonzero)
def count_nonzero(x: SecretArray, axis: Axes = None, *, keepdims: bool = False) -> SecretArray:
    return sum_entries(x.astype(bool), axis, keepdims=keepdims)


@register_handler(np.trace)
def sum_diagonal(x: SecretArray) -> SecretArray:
    return sum_entries(np.diagonal(x), -1)


@register_handler(np.cumsum)
@round_on_overflow
def sum_cumulatively(x: SecretArray, axis: int | None = None) -> SecretArray:
    node = to_number(x).node
    shape = (x.size,) if axis is None else x.shape
    bounds = node.interval | node.interval.scale_by(_count_entries(x, axis))
    return x.with_node(linear.map_linear(lambda array: array.cumsum(axis), [node], shape, bounds))


@register_handler(np.diff)
def subtract_neighbors(x: Any, *, axis: int = -1) -> Any:
    rows = np.moveaxis(x, axis, 0)
    return np.moveaxis(rows[1:] ^ rows[:-1] if x.is_boolean else rows[1:] - rows[:-1], 0, axis)


@register_handler(np.mean)
def compute_mean(x: SecretArray, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return sum_entries(x, axis, keepdims=keepdims) / _count_entries(x, axis)


@register_handler(np.var)
def compute_variance(
    x: SecretArray, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False
) -> Any:
    """Use (n * sum(x^2) - sum(x)^2) / n^2 if its numerator fits, as that is exact."""
    x, count = to_number(drop_extra_bits(x)), _count_entries(x, axis)
    spread = x.node.interval.high - x.node.interval.low
    bounds = Interval(0, (count * spread) ** 2 // 4)
    if bounds.fits_int64:
        integers = SecretArray(x.node)
        totals, squares = (sum_entries(v, axis, keepdims=keepdims) for v in (integers, integers**2))
        numerator = linear.narrow_interval((count * squares - totals**2).node, bounds)
        return SecretArray(numerator, 2 * x.fraction_bits, x.precision) / (count * (count - ddof))
    deviations = x - drop_extra_bits(compute_mean(x, axis, keepdims=True))
    return sum_entries(deviations**2, axis, keepdims=keepdims) / (count - ddof)


@register_handler(np.std)
def compute_deviation(
    x: SecretArray, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False
) -> Any:
    return np.sqrt(compute_variance(x, axis, ddof=ddof, keepdims=keepdims))


def _register_tree_reduction(function: Any, combine: np.ufunc) -> None:
    def combine_rows(rows: Any) -> Any:
        while len(rows) > 1:
            half = len(rows) // 2
            rows = np.concatenate([combine(rows[:half], rows[half : 2 * half]), rows[2 * half :]])
        return rows[0]

    @register_handler(function)
    def reduce_by_tree(x: SecretArray, axis: Axes = None, *, keepdims: bool = False) -> Any:
        return reduce_columns(combine_rows, x, axis, keepdims)


for _function in (np.min, np.amin):
    _register_tree_reduction(_function, np.minimum)
for _function in (np.max, np.amax):
    _register_tree_reduction(_function, np.maximum)
_register_tree_reduction(np.prod, np.multiply)


@register_handler(np.all)
def and_entries(x: SecretArray, axis: Axes = None, *, keepdims: bool = False) -> Any:
    def and_rows(rows: SecretArray) -> SecretArray:
        return SecretArray(primitives.and_rows(rows.node))

    return reduce_columns(and_rows, SecretArray(to_flags(x)), axis, keepdims)


@register_handler(np.any)
def or_entries(x: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return ~and_entries(np.logical_not(x), axis, keepdims=keepdims)


@round_on_overflow
def mark_minimum(x: Any, axis: int = 0, *, max_gap: int | None = None) -> Any:
    """Return bools of `x`'s shape, set at the first minimum along `axis`: a one-hot argmin.

    `max_gap`, for integers, is an assumed bound on the difference of two entries along `axis`.
    It narrows the comparisons, and a simulation checks it.
    """
    if max_gap is not None and x.precision:
        raise_unsupported("mark_minimum takes max_gap for integers only. Use assume_bounds.")
    if x.ndim == 2 and normalize_axis_index(axis, 2) == 0:
        return SecretArray(primitives.mark_minimum(to_number(x).node, max_gap))
    rows = np.moveaxis(x, axis, 0)
    marks = mark_minimum(rows.reshape(len(rows), math.prod(rows.shape[1:])), max_gap=max_gap)
    return np.moveaxis(marks.reshape(rows.shape), 0, axis).copy()


def find_marked_rows(marks: SecretArray) -> SecretArray:
    """Return the index of the one set bool in each column of `marks`.

    Each bit of the index is an XOR of marks, so only those few bits are converted to numbers.
    """
    row_count, column_count = marks.shape
    weights = 1 << np.arange(max(1, (row_count - 1).bit_length()))

    def xor_marks(array: Array) -> Array:
        has_bit = np.arange(row_count) & weights[:, None] != 0
        return np.stack([np.bitwise_xor.reduce(array[rows]) for rows in has_bit])

    digits = linear.map_linear(
        xor_marks, [marks.node], (len(weights), column_count), Interval(0, 1)
    )
    indices = weights @ to_number(SecretArray(digits))
    return SecretArray(linear.narrow_interval(indices.node, Interval(0, row_count - 1)))


@register_handler(np.argmin)
def find_minimum(x: SecretArray, axis: int | None = None, *, keepdims: bool = False) -> Any:
    return reduce_columns(lambda rows: find_marked_rows(mark_minimum(rows)), x, axis, keepdims)


@register_handler(np.argmax)
def find_maximum(x: SecretArray, axis: int | None = None, *, keepdims: bool = False) -> Any:
    return find_minimum(-to_number(x), axis, keepdims=keepdims)
