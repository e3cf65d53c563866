import pytest

import actors
from actors.errors import Deadlock
from actors.metrics import costs
from actors.party import GraphJob


def create_exchange(round_count):
    async def exchange_messages(me):
        for _ in range(round_count):
            await me.broadcast("ping", me.tape.bytes(4))
            await me.gather("ping")

    return exchange_messages


async def run_uneven_chains(me):
    """One job of 5 rounds beside a chain of four 1-round jobs, and a last job after both."""
    chain = [
        GraphJob(create_exchange(1), [index - 1] if index else [], (("chain", index // 2),))
        for index in range(4)
    ]
    long_job, last_job = GraphJob(create_exchange(5), []), GraphJob(create_exchange(1), [3, 4])
    await me.run_graph([*chain, long_job, last_job])


async def test_rounds_follow_the_longest_dependency_chain():
    roles = dict.fromkeys("AB", run_uneven_chains)
    first, second = [await actors.run(roles, seed=1) for _ in range(2)]
    assert first.trace.rounds == 6
    assert first.trace.digest == second.trace.digest
    chain = costs.compute_span_costs(first.trace)["chain"]
    assert (chain.calls, chain.rounds, chain.messages) == (2, 4, 8)


async def test_deadlock_inside_a_graph_is_detected():
    async def wait_for_peer(me):
        receive = GraphJob(lambda me: me.gather("never"), [])
        await me.run_graph([GraphJob(create_exchange(1), []), receive])

    with pytest.raises(Deadlock, match="never"):
        await actors.run(dict.fromkeys("AB", wait_for_peer))
