"""Functions that only move entries, and so need no message."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from protocols.arrays import linear, primitives
from protocols.arrays.fixed_point import DEFAULT_PRECISION, align_operands, round_on_overflow
from protocols.arrays.secret_array import SecretArray, register_handler
from protocols.arrays.tracing import raise_unsupported


def rearrange_array(function: Callable[..., Any], x: SecretArray) -> SecretArray:
    """Return `function(x)`, for a `function` that only moves entries."""
    return x.with_node(linear.rearrange_entries(function, x.node))


def _register_unary(function: Callable[..., Any], *, returns_view: bool) -> None:
    @register_handler(function)
    def move_entries(x: Any, *arguments: Any, **keywords: Any) -> SecretArray:
        arguments, keywords = copy.deepcopy((arguments, keywords))
        for order in (*arguments, keywords.get("order")):
            if isinstance(order, str) and order.upper() not in ("C", "F"):
                raise_unsupported(
                    f"a secret array has no memory layout, so order is 'C' or 'F', not {order!r}."
                )
        moved = rearrange_array(lambda array: function(array, *arguments, **keywords), x)
        return moved.mark_as_view(x) if returns_view else moved


def _register_join(function: Callable[..., Any]) -> None:
    @register_handler(function)
    def join_arrays(arrays: Sequence[Any], *arguments: Any, **keywords: Any) -> SecretArray:
        @round_on_overflow
        def join_aligned(*arrays: Any) -> SecretArray:
            aligned = align_operands(arrays, keeps_booleans=True)
            nodes = [array.node for array in aligned]
            joined = linear.rearrange_entries(
                lambda *parts: function(parts, *arguments, **keywords), *nodes
            )
            return aligned[0].with_node(joined)

        return join_aligned(*arrays)


_function: Any
for _function in (np.reshape, np.ravel, np.squeeze, np.expand_dims, np.broadcast_to, np.flip):
    _register_unary(_function, returns_view=True)
for _function in (np.swapaxes, np.moveaxis, np.diagonal):
    _register_unary(_function, returns_view=True)
for _function in (np.roll, np.repeat, np.tile, np.delete):
    _register_unary(_function, returns_view=False)
for _function in (np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack):
    _register_join(_function)


@register_handler(np.transpose)
def transpose(x: SecretArray, axes: Sequence[int] | None = None) -> SecretArray:
    if x.ndim == 2 and axes is None:
        return x.with_node(primitives.transpose(x.node)).mark_as_view(x)
    order = None if axes is None else tuple(axes)
    return rearrange_array(lambda array: array.transpose(order), x).mark_as_view(x)


@register_handler(np.append)
def append_values(x: Any, values: Any, axis: int | None = None) -> Any:
    parts = [np.ravel(x), np.ravel(values)] if axis is None else [x, values]
    return np.concatenate(parts, axis or 0)


def _register_fill(function: Callable[..., Any]) -> None:
    @register_handler(function)
    def fill_like(x: SecretArray, *fill_value: Any, dtype: Any = None) -> SecretArray:
        values = function(np.empty((), dtype or x.dtype), *fill_value)
        filled = align_operands([x[None][:0], values], keeps_booleans=True)[1].astype(values.dtype)
        precision = filled.precision and (x.precision or DEFAULT_PRECISION)
        constant = linear.rearrange_entries(
            lambda array: np.broadcast_to(array, x.shape), filled.node
        )
        return SecretArray(constant, filled.fraction_bits, precision)


for _function in (np.zeros_like, np.ones_like, np.full_like):
    _register_fill(_function)
for _function in (np.shape, np.ndim, np.size):
    register_handler(_function)(
        lambda x, *axis, _function=_function: _function(linear.make_dummy(x.shape), *axis)
    )
