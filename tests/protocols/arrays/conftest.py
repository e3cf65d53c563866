import numpy as np
import pytest
import trio

import actors
from protocols.arrays import Input, Session
from protocols.arrays.reference import evaluate_plain
from protocols.arrays.session import decode_result, list_secrets, make_input_node
from protocols.arrays.tracing import check_fits

# The scheme's name, and its parties. alice and bob have the inputs.
SCHEMES = {
    "dealer": ("additive", ["alice", "bob", "dealer"]),
    "ot": ("additive", ["alice", "bob"]),
    "replicated": ("replicated", ["alice", "bob", "carol"]),
    "spdz2k": ("spdz2k", ["alice", "bob", "dealer"]),
    "dealer-3": ("additive", ["alice", "bob", "carol", "dealer"]),
    "ot-3": ("additive", ["alice", "bob", "carol"]),
}


def trace_function(function, operands):
    """Call `function` on a secret array for each (values, Input) of `operands`."""
    arrays = []
    for index, (values, spec) in enumerate(operands):
        encoded = spec.encode_values(values, "operand")
        owner = ["alice", "bob"][index % 2]
        arrays.append(spec.wrap_node(make_input_node(owner, encoded, encoded.shape, spec)))
    result = function(*arrays)
    for x in list_secrets(result):
        check_fits(x.node)
    return result


@pytest.fixture(scope="session")
def run_plain():
    def evaluate_function(function, *operands):
        result = trace_function(function, operands)
        nodes = [x.node for x in list_secrets(result)]
        values = evaluate_plain(nodes, actors.Tape.seeded(0))
        return decode_result(result, dict(zip(nodes, values, strict=True)))

    return evaluate_function


@pytest.fixture(scope="session")
def run_shared():
    """Return a function that gives the `actors.Run` of a function on one of `SCHEMES`."""

    def run_function(scheme_key, function, *operands):
        scheme, parties = SCHEMES[scheme_key]

        async def run_party(me):
            session = await Session.connect(me, scheme)
            return await session.reveal(me, trace_function(function, operands))

        return trio.run(lambda: actors.run(dict.fromkeys(parties, run_party), seed=1))

    return run_function


@pytest.fixture(scope="session")
def draw_operand():
    """Return a function that draws (values, Input), with a third of the values at the bounds."""

    def draw_values(generator, low, high, fraction_bits, shape):
        spec = Input(low, high, fraction_bits)
        bounds = spec.interval.low, spec.interval.high
        units = generator.integers(*bounds, shape, endpoint=True)
        units = np.where(generator.random(shape) < 1 / 3, generator.choice(bounds, shape), units)
        return np.ldexp(units, -fraction_bits) if fraction_bits else units, spec

    return draw_values
