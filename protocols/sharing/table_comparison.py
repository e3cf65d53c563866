"""Compare a public number c with a dealer's mask r, in one or two rounds of table look-ups.

1. For each digit of r, the dealer XOR-shares every product of its bits. Any function of the digit
   is linear in those, so the holders get shares of "c's digit is less" and "equal" locally.
2. A layer merges groups of such pairs: less = XOR over j of less_j AND every higher equal_i. The
   holders open each input under a fresh one-bit mask, and the dealer shares the products of those
   masks, so that an AND of many inputs takes one round (Patra et al., "ABY2.0", 2021).

Security: a holder sees its own seed's expansion, corrections that the other holders' expansions
hide, and inputs under masks that are uniform, used once, and shared among all holders.

Every array here is bit-sliced: its last axis holds the instances. Shares may have one more axis
before that, such as MACs, over which public values broadcast.
"""

import functools
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from protocols.crypto.bit_slicing import BitSlices

MAX_ARITY = 8
_WORD_BITS = 64
_BITS_PER_ROUND = 1 << 22  # what a WAN carries in the time of one round

OpenSlices = Callable[[BitSlices], Awaitable[BitSlices]]


class Layer(NamedTuple):
    """Merges `group_count` groups of `arity` pairs. Pairs above those pass through."""

    arity: int
    group_count: int
    is_last: bool  # the last layer needs no "equal"

    @property
    def row_count(self) -> int:
        return len(_list_monomials(self.arity, self.is_last))

    @property
    def input_rows(self) -> NDArray[np.intp]:
        """The rows of a table that are single masks, and so need no correction."""
        return _find_input_rows(self.arity, self.is_last)


class TableShape(NamedTuple):
    """A table of bit products. Its row 0 is the constant 1."""

    row_count: int
    column_count: int
    random_rows: tuple[int, ...] = ()  # uniform masks, which need no correction


class ComparisonPlan(NamedTuple):
    digit_bits: int
    digit_count: int
    layers: tuple[Layer, ...]

    @property
    def table_shapes(self) -> tuple[TableShape, ...]:
        """The shape of the digits' table, and then of each layer's."""
        layer_shapes = (
            TableShape(layer.row_count, layer.group_count, tuple(layer.input_rows.tolist()))
            for layer in self.layers
        )
        return TableShape(1 << self.digit_bits, self.digit_count), *layer_shapes


@functools.lru_cache(maxsize=1024)
def plan_comparison(bits: int, size_exponent: int, holder_count: int) -> ComparisonPlan:
    """Return the cheapest plan for about 2^`size_exponent` comparisons of `bits` bits."""
    round_cost, link_count = _BITS_PER_ROUND >> size_exponent, holder_count * (holder_count - 1)

    @functools.cache
    def plan_layers(pair_count: int) -> tuple[int, tuple[Layer, ...]]:
        plans = [(0, ())] if pair_count == 1 else list(list_layer_plans(pair_count))
        return min(plans)

    def list_layer_plans(pair_count: int) -> Iterator[tuple[int, tuple[Layer, ...]]]:
        for arity in range(2, min(pair_count, MAX_ARITY) + 1):
            layer = Layer(arity, pair_count // arity, arity == pair_count)
            opened_count = len(layer.input_rows)
            group_cost = opened_count * (link_count - 1) + layer.row_count - 1
            cost, later_layers = plan_layers(layer.group_count + pair_count % arity)
            yield cost + layer.group_count * group_cost + round_cost, (layer, *later_layers)

    plans = []
    for digit_bits in range(1, MAX_ARITY + 1):
        if digit_bits * (digit_count := -(-bits // digit_bits)) <= _WORD_BITS:
            cost, layers = plan_layers(digit_count)
            cost += digit_count * ((1 << digit_bits) - 1)
            plans.append((cost, ComparisonPlan(digit_bits, digit_count, layers)))
    return min(plans)[1]


def plan_pairwise_comparison(bits: int, digit_bits: int) -> ComparisonPlan:
    """Return the plan that merges two pairs at a time, which needs the fewest table rows."""
    pair_count = digit_count = -(-bits // digit_bits)
    layers = []
    while pair_count > 1:
        layers.append(Layer(2, pair_count // 2, pair_count == 2))
        pair_count -= pair_count // 2
    return ComparisonPlan(digit_bits, digit_count, tuple(layers))


def fill_tables(plan: ComparisonPlan, tables: Sequence[BitSlices], mask_bits: BitSlices) -> None:
    """Complete the dealer's `tables`, from their row 0, their random rows and the bits of r."""
    fill_products(tables[0], _split_digits(plan, mask_bits))
    for layer, table in zip(plan.layers, tables[1:], strict=True):
        _fill_layer(table, layer)


def fill_products(table: BitSlices, factors: Sequence[BitSlices] | BitSlices) -> None:
    """Set row i of `table` to the AND of the `factors` whose bit is set in i. Row 0 is given."""
    for index, factor in enumerate(factors):
        np.bitwise_and(table[: 1 << index], factor, out=table[1 << index : 2 << index])


def fold_factor(table: BitSlices, opened: BitSlices) -> BitSlices:
    """Multiply by the top factor, which is `opened` ^ its mask. That halves `table`."""
    folded = table[: len(table) // 2] & opened
    folded ^= table[len(table) // 2 :]
    return folded


def _fill_layer(table: BitSlices, layer: Layer) -> None:
    """Complete the dealer's `table` from its row 0 and its `layer.input_rows`."""
    rows, size = iter(layer.input_rows), 1
    for position in range(layer.arity):
        if position or not layer.is_last:
            equal_mask = table[next(rows)]
            np.bitwise_and(table[1:size], equal_mask, out=table[size + 1 : 2 * size])
            size *= 2
        if position < layer.arity - 1:
            size = next(rows) + 1


async def compare_digits(
    plan: ComparisonPlan,
    tables: Sequence[BitSlices],
    public_bits: BitSlices,
    open_slices: OpenSlices,
) -> BitSlices:
    """Return XOR shares of [c < r], from the bits of c and a holder's shares of `tables`."""
    table, zero_bits = tables[0], ~_split_digits(plan, public_bits)
    less = np.zeros_like(table[0])
    for position in reversed(range(plan.digit_bits)):
        less ^= zero_bits[position] & table[1 << position]
        table = fold_factor(table, zero_bits[position])
    equal = table[0]
    for layer, table in zip(plan.layers, tables[1:], strict=True):
        less, equal = await _merge_pairs(layer, table, less, equal, open_slices)
    return np.asarray(less[0])


def _split_digits(plan: ComparisonPlan, bits: BitSlices) -> BitSlices:
    """Arrange rows of bits as (position in the digit, digit, instances)."""
    return bits.reshape(plan.digit_count, plan.digit_bits, *bits.shape[1:]).swapaxes(0, 1)


async def _merge_pairs(
    layer: Layer, table: BitSlices, less: BitSlices, equal: BitSlices, open_slices: OpenSlices
) -> tuple[BitSlices, BitSlices]:
    arity, end = layer.arity, layer.arity * layer.group_count
    # In the order of `input_rows`: equal_0, less_0, equal_1, less_1, and so on.
    pairs = np.stack([equal[:end], less[:end]], axis=1).reshape(
        layer.group_count, 2 * arity, *less.shape[1:]
    )
    inputs = pairs.swapaxes(0, 1)[int(layer.is_last) : -1]
    opened = list(await open_slices(inputs ^ table[layer.input_rows]))
    merged_less = less[arity - 1 : end : arity].copy()
    for position in reversed(range(arity)):
        if position < arity - 1:
            merged_less ^= opened.pop() & table[0]
            merged_less ^= table[-1]
            table = table[:-1]
        if opened:
            table = fold_factor(table, opened.pop())
    return np.concatenate([merged_less, less[end:]]), np.concatenate([table[0], equal[end:]])


@functools.cache
def _list_monomials(arity: int, is_last: bool) -> list[int]:
    """Return the degree of the product of masks in each row of a layer's table."""
    degrees = [0]
    for position in range(arity):
        if position or not is_last:
            degrees += [degree + 1 for degree in degrees]  # times the mask of equal_position
        if position < arity - 1:
            degrees.append(1)  # the mask of less_position
    return degrees


@functools.cache
def _find_input_rows(arity: int, is_last: bool) -> NDArray[np.intp]:
    return np.flatnonzero(np.array(_list_monomials(arity, is_last)) == 1)
