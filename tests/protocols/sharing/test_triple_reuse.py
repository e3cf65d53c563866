"""A multiplication triple is single-use unless the caller opts out by name."""

import copy
from functools import partial

import numpy as np
import pytest

import actors
from actors import RunFailed
from protocols.lessons import triples as lesson
from protocols.sharing import beaver, setup


async def multiply_with_selections(selectors, parties="A B dealer", **options):
    """Square 3 with each selection from four triples, in concurrent branches."""

    async def run_holder(me):
        group = await setup.connect(me)
        triples = await beaver.Triple.make(me, group, (4,), 32)

        async def square_selection(me, select):
            selection = select(triples)
            x = group.constant(np.full(selection.a.shape, 3), 32)
            product = await beaver.multiply(me, group, x, x, selection, **options)
            return await group.reveal(me, product)

        return await me.stream(square_selection, selectors)

    run = await actors.run(dict.fromkeys(parties.split(), run_holder))
    return np.concatenate(run.outputs["A"], axis=None).tolist()


REUSES = {
    "same slice": [lambda t: t[:1], lambda t: t[:1]],
    "whole array": [lambda t: t, lambda t: t],
    "overlapping slices": [lambda t: t[:3], lambda t: t[2:]],
    "negative index": [lambda t: t[3], lambda t: t[-1]],
    "nested index": [lambda t: t[::-1][1:][0], lambda t: t[2]],
    "repeated index": [lambda t: t[[1, 0, 1]]],
    "broadcast index": [lambda t: t[np.zeros((2, 2), int)]],
    "boolean mask": [lambda t: t[np.arange(4) > 2], lambda t: t[None, 3]],
    "deep copy": [copy.deepcopy, copy.deepcopy],
}


@pytest.mark.parametrize("parties", ["A B", "A B dealer"])
@pytest.mark.parametrize("selectors", REUSES.values(), ids=REUSES)
async def test_reuse_is_rejected(selectors, parties):
    with pytest.raises(RunFailed, match=r"triple \d is used twice"):
        await multiply_with_selections(selectors, parties)


async def test_disjoint_selections_are_accepted():
    selectors = [lambda t: t[[3, 0]], lambda t: t[1], lambda t: t[2:3]]
    assert await multiply_with_selections(selectors) == [9] * 4


async def test_allow_reuse_opts_out():
    assert await multiply_with_selections(REUSES["same slice"], allow_reuse=True) == [9, 9]


async def multiply_in_lesson(triple_count, select, q, **options):
    """Compute 1·1 twenty times, with the triple that `select(triples, index)` returns."""

    async def run_holder(me):
        triples = [await me.recv("dealer", "triple") for _ in range(triple_count)]
        share = int(me.name == "alice")

        async def multiply_entry(me, index):
            return await lesson.multiply(me, share, share, select(triples, index), q=q, **options)

        return await lesson.reveal(me, "result", await me.stream(multiply_entry, range(20)), q=q)

    dealer = partial(lesson.dealer, length=triple_count, q=q)
    return (await actors.run({"dealer": dealer, "alice": run_holder, "bob": run_holder})).outputs[
        "bob"
    ]


@pytest.mark.parametrize(("q", "convert"), [(1000, lambda triple: triple), (2**32, tuple)])
async def test_lesson_rejects_reuse_unless_allowed(q, convert):
    def select_first(triples, _):
        return convert(triples[0])

    with pytest.raises(RunFailed, match="used twice"):
        await multiply_in_lesson(1, select_first, q)
    assert await multiply_in_lesson(1, select_first, q, allow_reuse=True) == [1] * 20


async def test_lesson_accepts_independent_triples_with_equal_values():
    assert await multiply_in_lesson(20, list.__getitem__, q=2) == [1] * 20
