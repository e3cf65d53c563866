import functools

import pytest

import scenarios
from actors import BadInput, Block, Protocol
from actors.block_discovery import find_block_names


@Block("swap", lambda inputs: inputs).role
async def swap_values(me, value):
    return value


@Block("unused", lambda inputs: inputs).role
async def skip_step(me):
    pass


class Steps:
    @staticmethod
    async def run_swap(me):
        await swap_values(me, 1)


async def call_method(me):
    await Steps().run_swap(me)


async def call_in_branch(me):
    await me.parallel(lambda me: swap_values(me, 1))


async def call_after_local_import(me):
    from protocols.encrypted import mult

    await mult.calculator(me, None)


inner = Protocol(call_method, name="inner", ideal=lambda inputs: None)


async def call_protocol(me):
    await inner(me)


@pytest.mark.parametrize(
    ("role", "expected"),
    [
        (call_method, {"swap"}),
        (call_in_branch, {"swap"}),
        (functools.partial(swap_values, value=1), {"swap"}),
        (call_protocol, {"inner", "swap"}),
        (call_after_local_import, {"mult"}),
    ],
)
def test_only_reachable_blocks_are_found(role, expected):
    assert find_block_names(role) == expected


def test_block_of_another_protocol_is_refused_after_that_protocol_was_imported():
    assert scenarios.run("mult", ideal=["mult"], key_bits=256).ideal_blocks == {"mult": 1}
    with pytest.raises(BadInput, match=r"ideal\.blocks names 'mult'"):
        scenarios.run("secure-sum", ideal=["mult"])
