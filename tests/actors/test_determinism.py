"""A role cannot make its result depend on trio's schedule."""

import pytest
import trio

import actors
from actors.errors import PartyFailed


async def send_name(me):
    await trio.sleep(0.01)
    await me.send("judge", "name", me.name)


async def race_in_nursery(me):
    names = []

    async def receive_name(peer):
        names.append(await me.recv(peer, "name"))

    async with trio.open_nursery() as nursery:
        for peer in me.peers:
            nursery.start_soon(receive_name, peer)
    return names


async def race_prepared_receives(me):
    async def await_receive(pending):
        await pending

    async with trio.open_nursery() as nursery:
        nursery.start_soon(await_receive, me.recv("a", "name"))


async def cancel_receive(me):
    with trio.move_on_after(0):
        await me.recv("a", "name")
    return await me.gather("name")


@pytest.mark.parametrize("judge", [race_in_nursery, race_prepared_receives, cancel_receive])
async def test_racing_receives_is_a_usage_error_that_names_the_supported_call(judge):
    with pytest.raises(PartyFailed, match=r"judge raised Misuse: .*me\.parallel"):
        await actors.run({"judge": judge, "a": send_name, "b": send_name}, seed=1)
