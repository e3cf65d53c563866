import numpy as np
import pytest

import actors
from actors import Knowledge, Tape
from protocols.circuits import Circuit, integers
from protocols.standalone import yao

LESS = Circuit.build(lambda a, b: [[integers.less(a, b)]], 32, 32)


@pytest.mark.parametrize("batch", [1, 4096, 5000])
async def test_simulated_garbler_makes_the_evaluator_decode_its_output(batch):
    x, y = Tape.seeded(0).words((2, batch), 32)
    public = {"circuit": LESS, "batch": batch}
    inputs, expected = {1: y.tolist()}, (x < y).astype(np.intp)[:, None].tolist()
    known = Knowledge({"P2": inputs}, {"P2": expected}, None, ("P1",))
    roles = {
        "P1": lambda me: yao.simulate_garbler(me, known, **public),
        "P2": lambda me: yao.run_party(me, inputs, **public),
    }
    assert (await actors.run(roles)).outputs["P2"] == expected
