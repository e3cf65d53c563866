"""1-out-of-2 oblivious transfer of 64-bit numbers, as a protocol of its own."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from msgspec import Meta

from actors import BadInput, Instance, Knowledge, Party, Protocol
from actors.errors import BadMessage
from protocols.ot.extension import Receiver, Sender
from protocols.ot.pool import MIN_SILENT_COUNT, is_silent_preferred

SENDER, RECEIVER = "sender", "receiver"
MAX_TRANSFERS = 10**8
_TRANSFERS_PER_CHUNK = 1 << 17

MessagePairs = Annotated[
    list[tuple[int, int]], Meta(min_length=1, description="two numbers a transfer")
]
Choices = list[Annotated[int, Meta(ge=0, le=1)]]
Extension = Annotated[
    Literal["auto", "softspoken", "ferret"],
    Meta(description=f"the OT extension; auto is ferret from {MIN_SILENT_COUNT:,} transfers on"),
]
Batch = Annotated[int, Meta(ge=1, description="how many times each transfer is repeated")]
Endpoint = TypeVar("Endpoint", Sender, Receiver)


async def run_sender(
    me: Party, pairs: MessagePairs, *, extension: Extension = "auto", batch: int = 1
) -> None:
    messages = np.array(pairs, np.uint64).T

    async def send_messages(me: Party, ot: Sender, repeat_count: int) -> None:
        await ot.chosen(me, np.tile(messages, repeat_count))

    with me.span("base OT", phase="setup"):
        ot = await Sender.connect(me, RECEIVER)
    await _run_transfers(me, ot, send_messages, len(pairs), extension, batch)


async def run_receiver(
    me: Party, choices: Choices, *, extension: Extension = "auto", batch: int = 1
) -> list[int]:
    """Return the chosen numbers. Raises `BadMessage` if two repetitions give different ones."""
    results: set[tuple[int, ...]] = set()

    async def receive_messages(me: Party, ot: Receiver, repeat_count: int) -> None:
        values = await ot.chosen(me, np.tile(np.array(choices, np.bool_), repeat_count))
        rows = values.reshape(repeat_count, -1)
        results.add(tuple(rows[0].tolist()))
        if len(results) > 1 or (rows != rows[0]).any():
            raise BadMessage("two repetitions of a transfer gave different numbers")

    with me.span("base OT", phase="setup"):
        ot = await Receiver.connect(me, SENDER)
    await _run_transfers(me, ot, receive_messages, len(choices), extension, batch)
    return list(results.pop())


async def _run_transfers(
    me: Party,
    ot: Endpoint,
    transfer: Callable[[Party, Endpoint, int], Awaitable[None]],
    pair_count: int,
    extension: Extension,
    batch: int,
) -> None:
    """Call `transfer(me, ot, repeat_count)` on chunks whose repeat counts add up to `batch`."""
    ot_count = pair_count * batch
    if extension == "ferret" or (extension == "auto" and is_silent_preferred(ot_count)):
        with me.span("silent OT", phase="setup"):
            ot = await ot.reserve_pool(me, ot_count, min_silent_count=0)
    step = max(1, _TRANSFERS_PER_CHUNK // pair_count)
    with me.span("transfer"):
        if batch <= step:
            await transfer(me, ot, batch)
        else:
            repeat_counts = (min(step, batch - start) for start in range(0, batch, step))
            chunks = ((ot.split_pool(me, size * pair_count), size) for size in repeat_counts)
            await me.stream(lambda me, chunk: transfer(me, *chunk), chunks)


def compute_ideal_outputs(inputs: Mapping[str, Any]) -> dict[str, list[int]]:
    transfers = zip(inputs[SENDER], inputs[RECEIVER], strict=True)
    return {RECEIVER: [pair[choice] for pair, choice in transfers]}


async def simulate_sender(me: Party, known: Knowledge, *, extension: Extension, batch: int) -> None:
    """The receiver can unmask one message of each pair, so both are set to its output."""
    pairs = [(value, value) for value in known.outputs[RECEIVER]]
    await run_sender(me, pairs, extension=extension, batch=batch)


async def simulate_receiver(
    me: Party, known: Knowledge, *, extension: Extension, batch: int
) -> None:
    """The receiver's messages are pseudorandom for any choices, so all are set to 0."""
    await run_receiver(me, [0] * len(known.inputs[SENDER]), extension=extension, batch=batch)


def iter_world_pairs(
    inputs: Mapping[str, Any], corrupt: frozenset[str]
) -> Iterator[tuple[Any, Any]]:
    pairs, choices = inputs[SENDER], inputs[RECEIVER]
    yield {RECEIVER: [0] * len(choices)}, {RECEIVER: [1] * len(choices)}

    def replace_unchosen(value: int) -> MessagePairs:
        transfers = zip(pairs, choices, strict=True)
        return [(value, one) if choice else (zero, value) for (zero, one), choice in transfers]

    yield {SENDER: replace_unchosen(0)}, {SENDER: replace_unchosen(2**64 - 1)}


def prepare_instance(
    *, pairs: MessagePairs, choices: Choices, extension: Extension = "auto", batch: Batch = 1
) -> Instance:
    if len(pairs) != len(choices):
        raise BadInput(
            f"there are {len(pairs)} pairs and {len(choices)} choices. Give one of each."
        )
    if invalid := [value for pair in pairs for value in pair if not 0 <= value < 2**64]:
        raise BadInput(f"pairs: the sender's {invalid[0]} is outside 0..2^64 − 1.")
    if len(pairs) * batch > MAX_TRANSFERS:
        raise BadInput(
            f"batch: {batch:,} repetitions of {len(pairs):,} pairs exceed the limit of "
            f"{MAX_TRANSFERS:,} transfers. Set batch to at most {MAX_TRANSFERS // len(pairs)}."
        )
    return Instance({SENDER: pairs, RECEIVER: choices}, {"extension": extension, "batch": batch})


ot_protocol = Protocol(
    {SENDER: run_sender, RECEIVER: run_receiver},
    name="ot",
    ideal=compute_ideal_outputs,
    prepare=prepare_instance,
    public=("extension", "batch"),
    report=lambda outputs: {"values": outputs[RECEIVER]},
    simulator={SENDER: simulate_sender, RECEIVER: simulate_receiver},
    worlds=iter_world_pairs,
)
