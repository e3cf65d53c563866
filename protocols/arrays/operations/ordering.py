"""Sorting, order statistics and the secret shuffle."""

import math
from typing import Any

import numpy as np

from protocols.arrays import linear, primitives
from protocols.arrays.fixed_point import round_on_overflow, to_number
from protocols.arrays.intervals import Interval
from protocols.arrays.operations.reductions import Axes, reduce_columns
from protocols.arrays.secret_array import SecretArray, register_handler
from protocols.arrays.tracing import raise_unsupported


@register_handler(np.sort)
@round_on_overflow
def sort_entries(x: Any, axis: int | None = -1, kind: str | None = None) -> Any:
    numbers: Any = to_number(x)
    rows = numbers.reshape(-1) if axis is None else np.moveaxis(numbers, axis, 0)
    matrix = linear.reshape(rows.node, len(rows), math.prod(rows.shape[1:]))
    ordered = x.with_node(linear.reshape(primitives.sort(matrix), *rows.shape))
    return np.moveaxis(ordered, 0, axis or 0).astype(x.dtype)


@register_handler(np.argsort)
@round_on_overflow
def sort_indices(x: SecretArray, axis: int | None = -1, kind: str | None = None) -> SecretArray:
    """Sort keys that end in their index, so that the order is stable whatever `kind` says."""
    keys = SecretArray(to_number(x).node)
    keys, axis = (keys.reshape(-1), 0) if axis is None else (keys, axis)
    length = keys.shape[axis]
    index_bits = max(length - 1, 0).bit_length()
    positions = np.moveaxis(np.arange(length).reshape(-1, *[1] * (keys.ndim - 1)), 0, axis)
    ordered = sort_entries((keys << index_bits) + positions, axis)
    return SecretArray(
        linear.narrow_interval((ordered % (1 << index_bits)).node, Interval(0, max(length - 1, 0)))
    )


@register_handler(np.quantile)
def compute_quantiles(x: SecretArray, q: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    """Interpolate linearly between the two nearest ranks, as NumPy does by default."""
    if isinstance(q, SecretArray) or not np.all((np.asarray(q) >= 0) & (np.asarray(q) <= 1)):
        raise_unsupported("np.quantile takes public fractions from 0 to 1.")
    ordered: list[SecretArray] = []

    def interpolate_ranks(fraction: float, matrix: SecretArray) -> Any:
        if not ordered:
            ordered.append(sort_entries(to_number(matrix), 0))
        rank, weight = divmod(fraction * (len(matrix) - 1), 1)
        lower, upper = ordered[0][int(rank)], ordered[0][min(int(rank) + 1, len(matrix) - 1)]
        return lower * (1 - weight) + upper * weight

    results = [
        reduce_columns(lambda matrix, q=fraction: interpolate_ranks(q, matrix), x, axis, keepdims)  # type: ignore[misc]
        for fraction in np.ravel(q).astype(float)
    ]
    return np.stack(results).reshape((*np.shape(q), *results[0].shape))


@register_handler(np.percentile)
def compute_percentiles(
    x: SecretArray, q: Any, axis: Axes = None, *, keepdims: bool = False
) -> Any:
    return compute_quantiles(x, np.divide(q, 100), axis, keepdims=keepdims)


@register_handler(np.median)
def compute_median(x: SecretArray, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return compute_quantiles(x, 0.5, axis, keepdims=keepdims)


def shuffle(x: SecretArray) -> Any:
    """Return `x` with axis 0 in a uniformly random order that no party knows."""
    columns = to_number(x).reshape(len(x), math.prod(x.shape[1:])).T
    return x.with_node(primitives.shuffle(columns.node)).T.reshape(x.shape).astype(x.dtype)
