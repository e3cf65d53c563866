"""Indexing by public indices, which is free, and by secret ones, which reads every entry."""

import copy
from typing import Any

import numpy as np

from protocols.arrays import linear
from protocols.arrays.fixed_point import align_operands, round_on_overflow, to_secret
from protocols.arrays.operations.shapes import rearrange_array
from protocols.arrays.secret_array import SecretArray, register_handler
from protocols.arrays.tracing import raise_unsupported
from protocols.sharing.schemes.shared_array import Array


@register_handler(SecretArray.__getitem__)
def get_items(x: SecretArray, index: Any) -> Any:
    parts = index if isinstance(index, tuple) else (index,)
    secret_axes = [axis for axis, part in enumerate(parts) if isinstance(part, SecretArray)]
    if secret_axes:
        axis = secret_axes[0]
        other_parts = (*parts[:axis], *parts[axis + 1 :])
        if not all(isinstance(part, slice) for part in other_parts):
            raise_unsupported(
                "beside a secret index, every other index is a slice. For a column of the rows i, "
                "write x[i][:, 2], or x[i][2] if i is a scalar. For the entry j of each row, write "
                "(x * (j[:, None] == np.arange(x.shape[1]))).sum(axis=1)."
            )
        return take(x[(*parts[:axis], slice(None), *parts[axis + 1 :])], parts[axis], axis)
    frozen_index = copy.deepcopy(index)
    items = rearrange_array(lambda array: array[frozen_index], x)
    is_view = items.shape and not any(isinstance(part, list | tuple | np.ndarray) for part in parts)
    return items.mark_as_view(x, index) if is_view else items


@register_handler(np.take)
def take(x: Any, indices: Any, axis: int | None = None) -> Any:
    if not isinstance(indices, SecretArray):
        positions = np.array(indices)
        return rearrange_array(lambda array: array.take(positions, axis), x)
    rows = x.reshape(-1) if axis is None else np.moveaxis(x, axis, 0)
    marks = _mark_indices(indices.reshape(-1), len(rows))
    selected = marks @ rows.reshape(len(rows), -1).astype(int if x.is_boolean else x.dtype)
    bounds = (
        selected.node.interval if selected.fraction_bits != x.fraction_bits else x.node.interval
    )
    selected = selected.with_node(linear.narrow_interval(selected.node, bounds))
    selected = selected.reshape(*indices.shape, *rows.shape[1:]).astype(x.dtype)
    index_axes = range(indices.ndim)
    first_axis = (axis or 0) % max(x.ndim, 1)
    return np.moveaxis(selected, index_axes, [first_axis + i for i in index_axes]).copy()


def _mark_indices(indices: SecretArray, length: int) -> Any:
    """Return a bool matrix with a row for each of `indices`, set at that index."""
    if indices.is_boolean or indices.precision:
        raise_unsupported(
            "a secret index is an integer. For a secret mask, use np.where(mask, x, 0)."
        )
    bounds = indices.node.interval
    if bounds.low < -length or bounds.high >= length:
        raise_unsupported(
            f"a secret index may range from {bounds.low} to {bounds.high}, but the axis has "
            f"{length} entries. Narrow it with np.clip or assume_bounds."
        )
    is_below = indices[:, None] < np.arange(-length if bounds.low < 0 else 0, length + 1)
    marks = is_below[:, :-1] ^ is_below[:, 1:]
    return marks[:, :length] ^ marks[:, length:] if bounds.low < 0 else marks


@register_handler(SecretArray.__setitem__)
@round_on_overflow
def replace_items(x: SecretArray, index: Any, values: Any) -> Any:
    """Return a copy of `x` after `x[index] = values`."""
    values = values if isinstance(values, SecretArray) else np.asarray(values, x.dtype)
    if isinstance(values, SecretArray) and values.dtype != x.dtype:
        values = values.astype(x.dtype)
    if isinstance(index, SecretArray) and index.is_boolean and not np.ndim(values):
        return np.where(index.reshape(*index.shape, *[1] * (x.ndim - index.ndim)), values, x)
    if isinstance(index, SecretArray) and not index.is_boolean and not index.ndim:
        marks = _mark_indices(index.reshape(1), len(x))
        return np.where(marks.reshape(-1, *[1] * (x.ndim - 1)), values, x)
    if any(
        isinstance(part, SecretArray) for part in (index if isinstance(index, tuple) else [index])
    ):
        raise_unsupported(
            "assignment takes one secret index, or a secret mask and a scalar. Use np.where."
        )
    frozen_index = copy.deepcopy(index)

    def assign_items(array: Array, items: Array) -> Array:
        result = array.copy()
        result[frozen_index] = items
        return result

    x, values = align_operands(
        [x, to_secret(values, max(x.precision, x.fraction_bits))], keeps_booleans=True
    )
    return x.with_node(linear.rearrange_entries(assign_items, x.node, values.node))
