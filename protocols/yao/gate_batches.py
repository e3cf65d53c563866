"""Run a circuit on labels in batches of AND gates. Each batch's tables are one message."""

import math
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from itertools import islice

from actors import Party
from protocols.circuits import Circuit
from protocols.circuits.interpreter import CompiledCircuit, Interpreter
from protocols.crypto.aes_hash import TweakableHash
from protocols.crypto.block_arrays import BlockArray
from protocols.ot.extension import Receiver, Sender

GATES_PER_STEP = 4096  # processed at a time, so that their labels stay in the cache
GATES_PER_BATCH = 1 << 16
WORDS_PER_TABLE = 4  # two blocks


async def run_gate_batches(
    me: Party,
    ot: Sender | Receiver,
    circuit: Circuit,
    inputs: Sequence[BlockArray],
    *,
    one: BlockArray | int,
    get_tables: Callable[[int], Awaitable[BlockArray]],
    process_gates: Callable[[TweakableHash, BlockArray, BlockArray, BlockArray, BlockArray], None],
    finish_batch: Callable[[BlockArray], Awaitable[None]] | None = None,
) -> list[BlockArray]:
    """Return the output labels of `circuit`, where `one` is the label of the constant 1.

    The garbler, the evaluator and the simulator share this loop, so they derive the same hash keys
    and tweaks. For each batch it awaits `get_tables(word_count)`, calls `process_gates(hash, a, b,
    out, table)` on slices of the gates, and awaits `finish_batch(tables)`.
    """
    instance_count = count_instances(inputs)
    # With few instances, a step takes several gates. Powers of two limit the compiled variants.
    group_size = 1 << max(0, (GATES_PER_STEP // instance_count).bit_length() - 1)
    interpreter = Interpreter(circuit, inputs, one, group_size)
    groups = interpreter.iter_and_gates()
    for group_count, gate_count in _plan_batches(interpreter.compiled, instance_count):
        hash_ = ot.create_hash(me, "garble")
        tables = await get_tables(WORDS_PER_TABLE * gate_count)
        for a, b, out, table in _split_into_steps(islice(groups, group_count), tables):
            process_gates(hash_, a, b, out, table)
        if finish_batch:
            await finish_batch(tables)
    next(groups, None)  # runs the XOR gates after the last AND
    return interpreter.get_outputs()


def count_instances(inputs: Sequence[BlockArray]) -> int:
    """Return the number of circuit instances in labels of shape (bits, *instances, 2)."""
    return math.prod(inputs[0].shape[1:-1])


def _plan_batches(compiled: CompiledCircuit, instance_count: int) -> Iterator[tuple[int, int]]:
    """Yield each batch's number of AND groups and of AND gates."""
    group_count = gate_count = 0
    for group in compiled.groups:
        if group.is_and:
            group_count += 1
            gate_count += group.size * instance_count
        if gate_count >= GATES_PER_BATCH:
            yield group_count, gate_count
            group_count = gate_count = 0
    if group_count:
        yield group_count, gate_count


def _split_into_steps(
    groups: Iterable[tuple[BlockArray, ...]], tables: BlockArray
) -> Iterator[tuple[BlockArray, ...]]:
    """Yield (a, b, out, table) for about `GATES_PER_STEP` gates at a time."""
    table_start = 0
    for a, b, out in groups:
        a, b, out = a.ravel(), b.ravel(), out.ravel()
        step_words = 2 * -(-len(a) // 2 // max(1, round(len(a) / 2 / GATES_PER_STEP)))
        for start in range(0, len(a), step_words):
            step = slice(start, start + step_words)
            table = tables[table_start : (table_start := table_start + 2 * len(a[step]))]
            yield a[step], b[step], out[step], table.reshape(2, -1)
