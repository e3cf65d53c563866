"""One conformance suite for any scheme: every kernel against NumPy, with values at the bounds."""

import functools
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import actors
from actors import Party
from actors.runtime.sync_bridge import run_blocking
from protocols.sharing.schemes.division import DivisionWidths
from protocols.sharing.schemes.scheme import Scheme
from protocols.sharing.schemes.shared_array import BOOLEAN, Array, Shared, to_words

_SHAPE = (5, 3)


class ConformanceCase(NamedTuple):
    name: str
    operands: Sequence[Array]  # bools, or integers that are shared modulo 2^bits
    bits: int
    compute: Callable[..., Awaitable[Shared]]  # (me, scheme, *shares)
    expected: Array


def check_conformance(scheme: type[Scheme], holder_count: int = 2, seed: int = 0) -> None:
    """Run every kernel of `scheme` among `holder_count` holders and any parties that it adds.

    Raises:
        AssertionError: naming the first kernel whose result differs from NumPy's.
    """
    parties = scheme.list_parties([f"P{number + 1}" for number in range(holder_count)])
    cases = list(_list_cases(np.random.default_rng(seed)))

    async def run_cases(me: Party) -> list[str]:
        connected = await scheme.connect(me, parties)
        failures = [case.name for case in cases if not await _run_case(me, connected, case)]
        return failures + await _check_remaining_kernels(me, connected)

    run = run_blocking(lambda: actors.run(dict.fromkeys(parties, run_cases), seed=seed))
    if failures := [name for names in run.outputs.values() for name in names]:
        raise AssertionError(f"{scheme.__name__} gives a wrong result in {failures[0]}")


async def _share_values(me: Party, scheme: Scheme, values: Array, bits: int, index: int) -> Shared:
    """Share `values` as an input of holder `index`."""
    owner = scheme.holders[index % len(scheme.holders)]
    is_boolean = values.dtype == np.bool_
    words = to_words(values) if me.name == owner else None
    share = await scheme.share_input(me, owner, words, values.shape, 1 if is_boolean else bits)
    if not is_boolean:
        return share
    addends = await scheme.split_addends(me, share)
    return functools.reduce(Shared.__xor__, addends)[0]


async def _run_case(me: Party, scheme: Scheme, case: ConformanceCase) -> bool:
    with me.span(case.name):
        shares = [
            await _share_values(me, scheme, values, case.bits, index)
            for index, values in enumerate(case.operands)
        ]
        result = await case.compute(me, scheme, *shares)
        await scheme.finalize(me)
        actual = await scheme.reveal(me, result, scheme.holders)
    if me.name not in scheme.holders or actual is None:
        return (actual is None) == (me.name not in scheme.holders)
    if result.bits == BOOLEAN:
        return np.array_equal(actual, case.expected)
    ring_mask = np.uint64((1 << result.bits) - 1)
    return np.array_equal(actual & ring_mask, to_words(case.expected) & ring_mask)


async def _check_remaining_kernels(me: Party, scheme: Scheme) -> list[str]:
    """Check what has no single expected array: who gets an output, and the shuffle."""
    values, receiver = np.arange(40).reshape(2, 20), scheme.holders[-1]
    shuffled = await scheme.shuffle(me, await _share_values(me, scheme, values, 8, 0))
    await scheme.finalize(me)
    actual = await scheme.reveal(me, shuffled, [receiver])
    if actual is None or me.name != receiver:
        return [] if (actual is None) == (me.name != receiver) else ["reveal to one holder"]
    columns = actual.astype(np.uint8)
    is_permutation = np.array_equal(columns[:, columns[0].argsort()], values)
    return [] if is_permutation and not np.array_equal(columns, values) else ["shuffle"]


def _list_cases(generator: np.random.Generator) -> Iterator[ConformanceCase]:
    def draw_integers(low: int, high: int, shape: tuple[int, ...] = _SHAPE) -> Array:
        values = generator.integers(low, high, shape, endpoint=True)
        values.flat[:4] = generator.permutation([low, high, max(low, -1), max(low, 0)])
        return values

    flags, other_flags = generator.random((2, *_SHAPE)) < 0.7
    yield ConformanceCase(
        "and_bits", [flags, other_flags], 1, _bind_kernel("and_bits"), flags & other_flags
    )
    yield ConformanceCase("and_rows", [flags], 1, _bind_kernel("and_rows"), flags.all(axis=0))
    for bits in (1, 2, 13, 64):
        x, y = (draw_integers(-(1 << bits - 1), (1 << bits - 1) - 1) for _ in range(2))
        for name, operands, compute, expected in _list_ring_cases(x, y, flags, bits):
            yield ConformanceCase(f"{name} at {bits} bits", operands, bits, compute, expected)
    x = draw_integers(-(1 << 19), 1 << 19, (300,))  # more instances than fit unpacked bit slices
    yield ConformanceCase(
        "is_negative on a long array", [x], 21, _bind_kernel("is_negative"), x < 0
    )
    for ring_bits, shift, bits in [(20, 7, 64), (20, 7, 5), (64, 62, 9), (3, 1, 4), (9, 0, 30)]:
        x = draw_integers(0, (1 << ring_bits - 1) - 1)
        name, compute = (
            f"shift_right by {shift} to {bits} bits",
            _bind_kernel("shift_right", shift, bits),
        )
        yield ConformanceCase(name, [x], ring_bits, compute, x >> shift)
    x = draw_integers(-2, 2, (11, 6))  # with ties
    marks = np.equal.outer(np.arange(len(x)), x.argmin(axis=0))
    yield ConformanceCase("mark_minimum", [x], 4, _bind_kernel("mark_minimum"), marks)
    yield ConformanceCase("sort", [x[None]], 9, _bind_kernel("sort", 4), np.sort(x, axis=0)[None])
    operands = x, y, otherwise = [draw_integers(0, high) for high in (1023, 31, 99)]
    for shift in (0, 3):
        widths = DivisionWidths(10 + shift, 5, shift)
        quotients = np.where(y == 0, otherwise, (x << shift) // np.maximum(y, 1))
        compute = functools.partial(_divide_shares, widths)
        yield ConformanceCase(f"divide with shift {shift}", operands, 32, compute, quotients)


def _list_ring_cases(x: Array, y: Array, flags: Array, bits: int) -> list[tuple[Any, ...]]:
    async def combine_linearly(me: Party, scheme: Scheme, x: Shared, y: Shared) -> Shared:
        return (x * 3 - y + 7).sum(axis=0)[::-1]

    async def multiply_matrices(me: Party, scheme: Scheme, x: Shared, y: Shared) -> Shared:
        x, y = await scheme.prepare_factor(me, x), await scheme.prepare_factor(me, y)
        return await scheme.matmul(me, x, scheme.transpose(y))

    async def sum_selected(me: Party, scheme: Scheme, flags: Shared, y: Shared) -> Shared:
        return await scheme.sum_selected(me, flags, await scheme.prepare_factor(me, y))

    async def share_cells(me: Party, scheme: Scheme) -> Shared:
        names, owners = scheme.holders[:2], flags.astype(np.int8)
        table = to_words(x * (owners == names.index(me.name))) if me.name in names else None
        return await scheme.share_cells(me, names, owners, table, bits)

    totals = np.hstack([flags.T @ y, flags.sum(axis=0)[:, None]])
    return [
        ("map_local", [x, y], combine_linearly, (x * 3 - y + 7).sum(axis=0)[::-1]),
        ("share_cells", [], share_cells, x),
        ("multiply", [x, y], _bind_kernel("multiply"), x * y),
        ("square", [x], _bind_kernel("square"), x * x),
        ("convert_bits", [flags], _bind_kernel("convert_bits", bits), flags),
        ("is_negative", [x], _bind_kernel("is_negative"), x < 0),
        ("select", [flags, x], _bind_kernel("select"), flags * x),
        ("matmul", [x, y], multiply_matrices, x @ y.T),
        ("sum_selected", [flags.T, y], sum_selected, totals),
    ]


def _bind_kernel(kernel: str, *arguments: int) -> Callable[..., Awaitable[Shared]]:
    return lambda me, scheme, *shares: getattr(scheme, kernel)(me, *shares, *arguments)


def _divide_shares(
    widths: DivisionWidths, me: Party, scheme: Scheme, *shares: Shared
) -> Awaitable[Shared]:
    return scheme.divide(me, shares, widths, 16)
