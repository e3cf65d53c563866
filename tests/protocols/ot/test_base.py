import numpy as np
import pytest

import actors
from actors.errors import PartyFailed
from protocols.ot import base


async def test_receiver_gets_the_chosen_key_of_each_pair():
    choices = np.array([False, True, True, False])
    run = await actors.run(
        {
            "S": lambda me: base.send_random_ots(me, "R", 4),
            "R": lambda me: base.receive_random_ots(me, "S", choices),
        }
    )
    pairs = run.outputs["S"]
    assert run.outputs["R"] == [pairs[0][0], pairs[1][1], pairs[2][1], pairs[3][0]]
    assert len({key for pair in pairs for key in pair}) == 8
    assert run.trace.rounds == 2


async def test_point_outside_the_group_is_rejected():
    roles = {
        "S": lambda me: me.send("R", "base OT offer", bytes(32)),
        "R": lambda me: base.receive_random_ots(me, "S", np.ones(1, bool)),
    }
    with pytest.raises(PartyFailed, match="not a point of the group"):
        await actors.run(roles)
