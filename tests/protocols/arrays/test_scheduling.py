import numpy as np

import actors
from actors.metrics import costs
from protocols.arrays import Input, Session, step


async def run_program(compute):
    """Return the run that reveals `compute(x)`, for x = (0, 1, 2) of party A."""

    async def run_party(me):
        session = await Session.connect(me)
        x = await session.share(
            me, "A", np.arange(3) if me.name == "A" else None, (3,), Input(0, 9)
        )
        return await session.reveal(me, compute(x))

    return await actors.run(dict.fromkeys(["A", "B", "dealer"], run_party))


async def test_linear_maps_of_one_product_add_no_branch():
    short_run = await run_program(lambda x: x * x[::-1])
    long_run = await run_program(lambda x: ((x * x[::-1]) * 3).cumsum()[1:] * 2)
    assert long_run.outputs["B"].tolist() == [6, 6]
    assert len(long_run.trace.steps) == len(short_run.trace.steps)


async def test_a_step_of_only_linear_maps_keeps_its_span():
    def double_squares(x):
        with step("square"):
            squares = x * x
        with step("double"):
            return squares * 2

    run = await run_program(double_squares)
    assert run.outputs["B"].tolist() == [0, 2, 8]
    assert {"square", "double"} <= costs.compute_span_costs(run.trace).keys()


async def test_a_square_after_a_matrix_product_opens_nothing_more():
    def count_openings(run):
        return [message.label for message in run.trace.messages].count("masked")

    def multiply_matrix(x, has_square):
        matrix = (x >= 1)[None] * 2 + 1
        product = matrix @ x[:, None]
        return product + (matrix * matrix).sum() if has_square else product

    plain_run = await run_program(lambda x: multiply_matrix(x, False))
    square_run = await run_program(lambda x: multiply_matrix(x, True))
    assert square_run.outputs["B"].tolist() == [[9 + 19]]
    assert count_openings(square_run) == count_openings(plain_run)


async def test_a_factor_that_is_prepared_again_counts_under_its_second_user():
    async def run_party(me):
        session = await Session.connect(me)
        own = np.arange(6).reshape(2, 3) if me.name == "A" else None
        x = await session.share(me, "A", own, (2, 3), Input(0, 9))
        with me.span("first"), step("narrow"):
            await session.reveal(me, x[:1] @ x.T)
        with step("wide"):
            product = (x[:1] * 2**20) @ x.T
        return await session.reveal(me, product)

    run = await actors.run(dict.fromkeys(["A", "B", "dealer"], run_party))
    assert run.outputs["B"].tolist() == [[5 << 20, 14 << 20]]
    assert "narrow" not in costs.compute_span_costs(run.trace)
