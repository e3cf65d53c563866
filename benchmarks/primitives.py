"""Time the primitives and the runtime. Each figure is the best of three runs."""

from collections.abc import Iterator
from typing import Any

import trio
from harness import measure_best_seconds, print_table

import actors
from actors import Party, Tape
from actors.metrics import costs
from protocols.circuits import Circuit, integers
from protocols.crypto.paillier import PrivateKey
from protocols.ot.extension import Link
from protocols.yao import Evaluator, Garbler

DIVIDER = Circuit.build(lambda a, b: [integers.divide(a, b)], 32, 32)
MESSAGES = 20_000
OTS_PER_CALL = 100_000


def measure_garbling(instance_count: int) -> Iterator[list[str]]:
    async def run_role(me: Party) -> None:
        link = await Link.connect(me, *me.peers)
        yao = Garbler(link.sender) if me.name == "G" else Evaluator(link.receiver)
        inputs = await yao.inputs(me, me.tape.flips((32, instance_count)))
        with me.span("circuit"):
            await yao.run(me, DIVIDER, *inputs)

    traces = [trio.run(actors.run, {"G": run_role, "E": run_role}).trace for _ in range(3)]
    for party, operation in (("G", "garble AND"), ("E", "evaluate AND")):
        runs = [costs.compute_party_costs(trace, "circuit")[party] for trace in traces]
        rate = max(cost.operations[operation] / cost.seconds for cost in runs)
        yield [
            f"{operation}, 32-bit divider, {instance_count:,} instances",
            f"{rate / 1e6:.1f} M/s",
        ]


def measure_ot(
    name: str, ot_count: int, *, is_pooled: bool, is_chosen: bool
) -> Iterator[list[str]]:
    """Time `ot_count` correlated OTs in calls of `OTS_PER_CALL`, including any pool's setup."""
    choices = Tape().flips(OTS_PER_CALL)

    async def draw_ots(me: Party, end: Any) -> None:
        if is_chosen:
            await end.correlated(me, choices.shape if me.name == "S" else choices)
        else:
            await end.draw_correlated(me, choices.shape)

    async def run_role(me: Party) -> None:
        link = await Link.connect(me, *me.peers)
        end = link.sender if me.name == "S" else link.receiver
        with me.span("OT"):
            if is_pooled:
                end = await end.reserve_pool(me, ot_count)
            call_indices = range(ot_count // OTS_PER_CALL)
            await me.stream(draw_ots, (end.split_pool(me, OTS_PER_CALL) for _ in call_indices))

    traces = [trio.run(actors.run, {"S": run_role, "R": run_role}).trace for _ in range(3)]
    spans = [costs.compute_span_costs(trace)["OT"] for trace in traces]
    rate = ot_count / min(span.cpu_seconds for span in spans)
    yield [
        f"{ot_count:,} correlated OTs, {name}, both sides on one core",
        f"{rate / 1e6:.1f} M/s, {8 * spans[0].bytes / ot_count:.1f} bits each",
    ]


def measure_paillier(count: int = 128) -> Iterator[list[str]]:
    tape = Tape()
    key, values = PrivateKey.generate(tape), range(count)
    for name, job in {
        "encrypt, uniform nonce, all cores": lambda: key.public.encrypt(values, tape),
        "encrypt by the key holder, all cores": lambda: key.encrypt(values, tape),
    }.items():
        yield [f"Paillier-2048 {name}", f"{measure_best_seconds(job) / count * 1e3:.2f} ms"]


def measure_message_latency() -> Iterator[list[str]]:
    async def run_role(me: Party) -> None:
        (peer,) = me.peers
        for _ in range(MESSAGES // 2):
            if me.name == "B":
                await me.recv(peer, "ball")
            await me.send(peer, "ball", 1, mod=2**32)
            if me.name == "A":
                await me.recv(peer, "ball")

    async def run_bare_channels() -> None:
        async def exchange_messages(send: Any, receive: Any, is_initiator: bool) -> None:
            for _ in range(MESSAGES // 2):
                if not is_initiator:
                    await receive.receive()
                await send.send(1)
                if is_initiator:
                    await receive.receive()

        forward, backward = (trio.open_memory_channel[int](1) for _ in range(2))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(exchange_messages, forward[0], backward[1], True)
            nursery.start_soon(exchange_messages, backward[0], forward[1], False)

    for name, job in {
        "mpclab": lambda: trio.run(actors.run, {"A": run_role, "B": run_role}),
        "bare trio channels": lambda: trio.run(run_bare_channels),
    }.items():
        yield [f"a small message, {name}", f"{measure_best_seconds(job) / MESSAGES * 1e6:.0f} µs"]


if __name__ == "__main__":
    parts = (
        measure_garbling(64),
        measure_garbling(4096),
        measure_ot("SoftSpoken", 4_000_000, is_pooled=False, is_chosen=True),
        measure_ot("Ferret, random choices", 1_000_000, is_pooled=True, is_chosen=False),
        measure_ot("Ferret, random choices", 10_000_000, is_pooled=True, is_chosen=False),
        measure_ot("Ferret, chosen bits", 10_000_000, is_pooled=True, is_chosen=True),
        measure_paillier(),
        measure_message_latency(),
    )
    print_table(["Operation", "Measured"], (row for part in parts for row in part))
