"""Nodes that call a scheme's kernels. Each states its interval, its plaintext and its rings."""

import functools
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from actors import BadInput, Party, Tape
from protocols.arrays import linear
from protocols.arrays.intervals import BIT, ZERO, Interval
from protocols.arrays.tracing import (
    Node,
    check_fits,
    find_source,
    format_source,
    move_to_current_step,
    raise_overflow,
)
from protocols.sharing.matrix_product import multiply_matrices
from protocols.sharing.schemes import Scheme, Shared
from protocols.sharing.schemes.division import DivisionWidths
from protocols.sharing.schemes.products import FactorUse
from protocols.sharing.schemes.shared_array import MAX_RING_BITS, Array, Shape

Builder = TypeVar("Builder", bound=Callable[..., Node])


def _cache_on_operand(build: Builder) -> Builder:
    """Build one node for each first operand and tuple of further arguments."""

    @functools.wraps(build)
    def get_or_build(operand: Node, *arguments: Any) -> Node:
        if (key := (build, *arguments)) not in operand.derived:
            operand.derived[key] = build(operand, *arguments)
        move_to_current_step(node := operand.derived[key])
        return node

    return cast(Builder, get_or_build)


def _make_node(
    operands: Sequence[Node],
    shape: Shape,
    interval: Interval | None,
    compute_plain: Callable[..., Any],
    compute_shared: Callable[..., Awaitable[Shared]],
    get_operand_bits: Callable[[int], Sequence[int]] | None = None,
    check_plain: Callable[..., None] | None = None,
    kernel_name: str | None = None,
    kernel_parameters: tuple[object, ...] = (),
) -> Node:
    """Return an interactive node, which holds bools if `interval` is None."""
    is_boolean, computations = interval is None, (compute_plain, compute_shared, get_operand_bits)
    node = Node(operands, shape, interval or BIT, is_boolean, *computations, is_interactive=True)
    node.check_plain, node.kernel_name = check_plain, kernel_name
    node.kernel_parameters = kernel_parameters
    return linear.fold_constants(node)


@_cache_on_operand
def convert_bits(flags: Node) -> Node:
    """Return bools as the numbers 0 and 1."""

    def convert_shares(me: Party, scheme: Scheme, bits: int, flags: Shared) -> Awaitable[Shared]:
        return scheme.stream_elements(me, functools.partial(scheme.convert_bits, bits=bits), flags)

    return _make_node(
        [flags],
        flags.shape,
        flags.interval,
        lambda flags: flags.astype(np.int64),
        convert_shares,
        kernel_name="convert_bits",
    )


def and_bits(x: Node, y: Node) -> Node:
    shape = linear.get_broadcast_shape(x, y)
    for secret, public in ((x, y.constant), (y, x.constant)):
        if public is not None:
            mask_bits = functools.partial(np.bitwise_and, public)
            return linear.map_linear(mask_bits, [secret], shape, x.interval * y.interval)
    return _make_node(
        [x, y],
        shape,
        None,
        np.bitwise_and,
        lambda me, scheme, _, x, y: scheme.stream_elements(me, scheme.and_bits, x, y),
        kernel_name="and_bits",
    )


def and_rows(flags: Node) -> Node:
    """Return the AND along axis 0 of a bool matrix."""
    return _make_node(
        [flags],
        flags.shape[1:],
        None,
        lambda flags: flags.all(axis=0),
        lambda me, scheme, _, x: scheme.stream_columns(me, scheme.and_rows, [x], len(x)),
    )


def multiply(x: Node, y: Node) -> Node:
    if y.constant is not None:
        return linear.scale_by_constant(x, y)
    if x.constant is not None:
        return linear.scale_by_constant(y, x)
    if x is y:
        absolute = x.interval.to_absolute()
        return _make_node(
            [x.derived.get("factor", x)],
            x.shape,
            absolute * absolute,
            np.square,
            lambda me, scheme, _, x: scheme.square(me, x),
        )
    return _make_node(
        [x, y],
        linear.get_broadcast_shape(x, y),
        x.interval * y.interval,
        np.multiply,
        lambda me, scheme, _, x, y: scheme.stream_elements(me, scheme.multiply, x, y),
        kernel_name="multiply",
    )


def select(flags: Node, x: Node) -> Node:
    """Return `x` where the bools `flags` are set, and 0 elsewhere."""
    if (
        flags.constant is not None
        or x.constant is not None
        or flags.shape != (linear.get_broadcast_shape(flags, x))
    ):
        return multiply(convert_bits(flags), x)
    return _make_node(
        [flags, x],
        flags.shape,
        x.interval | ZERO,
        np.multiply,
        lambda me, scheme, _, flags, x: scheme.stream_elements(me, scheme.select, flags, x),
        kernel_name="select",
    )


@_cache_on_operand
def transpose(matrix: Node) -> Node:
    """Return the transpose of a matrix. It shares the work of `_prepare_factor` with `matrix`."""

    async def transpose_share(me: Party, scheme: Scheme, bits: int, matrix: Shared) -> Shared:
        return scheme.transpose(matrix)

    details = matrix.shape[::-1], matrix.interval, matrix.is_boolean
    transposed = linear.fold_constants(Node([matrix], *details, np.transpose, transpose_share))
    transposed.derived["transpose of"] = matrix
    transposed.is_reusable = matrix.is_reusable
    return transposed


@_cache_on_operand
def _prepare_factor(matrix: Node) -> Node:
    if original := matrix.derived.get("transpose of"):
        return transpose(_prepare_factor(original))
    factor = _make_node(
        [matrix],
        matrix.shape,
        matrix.interval,
        np.asarray,
        lambda me, scheme, _, matrix: scheme.prepare_factor(me, matrix),
    )
    factor.is_reusable = True
    matrix.derived["factor"] = factor  # a later square of `matrix` reuses the preparation
    return factor


@_cache_on_operand
def _bind_factor(matrix: Node, use: FactorUse) -> Node:
    factor = _make_node(
        [_prepare_factor(matrix)],
        matrix.shape,
        matrix.interval,
        np.asarray,
        lambda me, scheme, _, matrix: scheme.bind_factor(me, matrix, use),
    )
    factor.is_reusable = True
    return factor


def matmul(x: Node, y: Node) -> Node:
    """Return x @ y for matrices. `x` may hold bools."""
    (row_count, inner_size), column_count = x.shape, y.shape[1]
    if x.is_boolean and x.constant is None and y.constant is None:
        return _sum_selected(x, y)
    x = convert_bits(x) if x.is_boolean else x
    shape, interval = (row_count, column_count), (x.interval * y.interval).scale_by(inner_size)
    if (right := y.constant) is not None:
        interval = _bound_weighted_sums(x.interval, right)
        return linear.map_linear(lambda x: _multiply_arrays(x, right, x), [x], shape, interval)
    if (left := x.constant) is not None:
        interval = _bound_weighted_sums(y.interval, left.T)
        return linear.map_linear(lambda y: _multiply_arrays(left, y, y), [y], shape, interval)
    if row_count > column_count:
        factors = _bind_factor(x, FactorUse(True, column_count, False)), _prepare_factor(y)
    else:
        factors = _prepare_factor(x), _bind_factor(y, FactorUse(False, row_count, False))
    return _make_node(
        factors,
        shape,
        interval,
        lambda x, y: _multiply_arrays(x, y, y),
        lambda me, scheme, _, x, y: scheme.matmul(me, x, y),
    )


def _sum_selected(flags: Node, y: Node) -> Node:
    """Return flags @ y. The kernel also counts each row's flags, for `get_row_counts`."""
    (row_count, inner_size), column_count = flags.shape, y.shape[1]
    sum_bounds, count_bounds = (y.interval | ZERO).scale_by(inner_size), BIT.scale_by(inner_size)

    def compute_plain(flags: Array, y: Array) -> Array:
        return np.hstack([_multiply_arrays(flags, y, y), flags.sum(axis=1, keepdims=True)])

    totals = _make_node(
        [flags, _bind_factor(y, FactorUse(False, row_count, True))],
        (row_count, column_count + 1),
        sum_bounds | count_bounds,
        compute_plain,
        lambda me, scheme, _, flags, y: scheme.sum_selected(me, flags, y),
        kernel_name="sum_selected",
    )
    counts = linear.map_linear(lambda rows: rows[:, -1], [totals], (row_count,), count_bounds)
    flags.derived["row counts"] = counts
    shape = row_count, column_count
    return linear.map_linear(lambda rows: rows[:, :-1], [totals], shape, sum_bounds)


def get_row_counts(flags: Node) -> Node | None:
    """Return the number of set flags in each row, if a matrix product has computed it."""
    return flags.derived.get("row counts")


def _multiply_arrays(a: Array, b: Array, like: Array) -> Array:
    """Return a @ b in the dtype of `like`: exact for Python integers, else modulo 2^64."""
    a, b = a.astype(like.dtype, copy=False), b.astype(like.dtype, copy=False)
    if like.dtype == object:
        return np.asarray(a @ b)
    return multiply_matrices(a.view(np.uint64), b.view(np.uint64)).view(like.dtype)


def _bound_weighted_sums(interval: Interval, weights: Array) -> Interval:
    """Bound the sums along axis 0 of `weights` times values in `interval`."""
    exact_weights = weights.astype(object)
    gains, losses = (side(exact_weights, 0).sum(axis=0) for side in (np.maximum, np.minimum))
    lows, highs = (
        gains * interval.low + losses * interval.high,
        gains * interval.high + losses * interval.low,
    )
    return Interval(int(min(lows, default=0)), int(max(highs, default=0)))


@_cache_on_operand
def is_negative(x: Node) -> Node:
    if x.interval.low >= 0 or x.interval.high < 0:
        return linear.make_constant(x.interval.high < 0, x.shape)
    check_fits(x)
    return _make_node(
        [x],
        x.shape,
        None,
        lambda x: x < 0,
        lambda me, scheme, _, x: scheme.stream_elements(me, scheme.is_negative, x),
        lambda _: [x.interval.signed_bits],
        kernel_name="is_negative",
    )


@_cache_on_operand
def shift_right(x: Node, shift: int) -> Node:
    """Return floor(x / 2^`shift`)."""
    bounds = x.interval >> shift
    if not shift:
        return x
    if bounds.low == bounds.high:
        return linear.make_constant(bounds.low, x.shape)
    check_fits(x)
    if bounds == Interval(-1, 0):
        return linear.scale_by_integer(convert_bits(is_negative(x)), -1)
    offset = bounds.low << shift
    ring_bits = (x.interval.high - offset).bit_length() + 1
    if ring_bits > MAX_RING_BITS:  # the kernel needs a spare bit, so split off the sign
        signs, top = convert_bits(is_negative(x)), MAX_RING_BITS - 1
        low_bits = linear.add(x, linear.scale_by_integer(signs, 1 << top))
        shifted = shift_right(linear.narrow_interval(low_bits, Interval(0, (1 << top) - 1)), shift)
        sign_terms = linear.scale_by_integer(signs, 1 << top - shift)
        return linear.narrow_interval(linear.subtract(shifted, sign_terms), bounds)

    async def shift_shares(me: Party, scheme: Scheme, bits: int, x: Shared) -> Shared:
        kernel = functools.partial(scheme.shift_right, shift=shift, bits=bits)
        return await scheme.stream_elements(me, kernel, x - offset) + bounds.low

    return _make_node(
        [x], x.shape, bounds, lambda x: x >> shift, shift_shares, lambda _: [ring_bits]
    )


def divide(
    dividend: Node, divisor: Node, otherwise: Node, max_quotient: int, shift: int = 0
) -> Node:
    """Return floor(dividend * 2^`shift` / divisor), or `otherwise` where `divisor` is 0.

    `divisor` is non-negative. Where it is not 0, the quotient lies in 0..`max_quotient`.
    """
    quotient_bits, divisor_bits = (
        max(1, max_quotient.bit_length()),
        divisor.interval.high.bit_length(),
    )
    widths = DivisionWidths(quotient_bits, divisor_bits, shift)
    if max(widths.min_ring_bits, quotient_bits + 1) > MAX_RING_BITS:
        limit = 1 << max(widths.min_ring_bits - 1, quotient_bits)
        raise_overflow(Interval(-limit, limit - 1), find_source())
    operands, bounds, source = [dividend, divisor], Interval(0, max_quotient), find_source()
    if divisor.interval.low <= 0:
        operands, bounds = [*operands, otherwise], bounds | otherwise.interval

    def compute_plain(dividend: Array, divisor: Array, otherwise: Array | int = 0) -> Array:
        if shift:
            dividend = np.asarray(dividend.astype(object) * (1 << shift), object)
        quotients = dividend // np.where(divisor == 0, 1, divisor).astype(dividend.dtype)
        return np.where(divisor == 0, otherwise, quotients)

    def check_quotients(quotients: Array, _: Array, divisor: Array, *__: Array) -> None:
        if np.any((divisor != 0) & ((quotients < 0) | (quotients > max_quotient))):
            raise BadInput(f"{format_source(source)}: a quotient is outside 0..{max_quotient}.")

    return _make_node(
        operands,
        linear.get_broadcast_shape(*operands),
        bounds,
        compute_plain,
        lambda me, scheme, bits, *operands: scheme.divide(me, operands, widths, bits),
        lambda bits: [widths.ring_bits, widths.ring_bits, bits][: len(operands)],
        check_quotients,
        kernel_name="divide",
        kernel_parameters=(widths,),
    )


def _get_gap_bits(x: Node, max_gap: int | None = None) -> int:
    """Return the ring that holds the difference of two entries of `x`, with its sign."""
    check_fits(x)
    gap = x.interval.high - x.interval.low
    gaps = Interval(-1, 1).scale_by(gap if max_gap is None else min(gap, max_gap))
    if not gaps.fits_int64:
        raise_overflow(gaps, find_source())
    return gaps.signed_bits


def mark_minimum(x: Node, max_gap: int | None) -> Node:
    """Return bools that are set at the first minimum in each column of the matrix `x`."""
    gap_bits, source = _get_gap_bits(x, max_gap), find_source()

    def check_gaps(_: Array, x: Array) -> None:
        if max_gap is not None and (np.ptp(x, axis=0).view(np.uint64) > max_gap).any():
            raise BadInput(f"{format_source(source)}: two entries differ by more than max_gap.")

    return _make_node(
        [x],
        x.shape,
        None,
        lambda x: np.equal.outer(np.arange(len(x)), x.argmin(axis=0)),
        lambda me, scheme, _, x: scheme.mark_minimum(me, x),
        lambda _: [gap_bits],
        check_gaps,
        kernel_name="mark_minimum",
    )


def sort(x: Node) -> Node:
    """Sort each column of the matrix `x`."""
    gap_bits = _get_gap_bits(x)

    async def sort_shares(me: Party, scheme: Scheme, bits: int, x: Shared) -> Shared:
        return (await scheme.sort(me, x[None], gap_bits))[0]

    return _make_node(
        [x],
        x.shape,
        x.interval,
        lambda x: np.sort(x, axis=0),
        sort_shares,
        lambda bits: [max(bits, gap_bits)],
        kernel_name="sort",
    )


def shuffle(x: Node) -> Node:
    """Permute the columns of the matrix `x` uniformly."""

    def shuffle_plain(tape: Tape, x: Array) -> Array:
        return x[:, tape.sample(x.shape[1], x.shape[1])]

    def shuffle_shares(me: Party, scheme: Scheme, bits: int, x: Shared) -> Awaitable[Shared]:
        return scheme.shuffle(me, x)

    computations = shuffle_plain, shuffle_shares
    node = Node([x], x.shape, x.interval, False, *computations, is_interactive=True, is_random=True)
    return linear.fold_constants(node)
