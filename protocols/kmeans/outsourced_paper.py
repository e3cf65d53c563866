"""Multi-owner k-means message for message as published, from Mult, Dist, MinMark and Div.

AS holds every ciphertext and C the key. An iteration is 12 rounds. docs/paper-form.md lists the
repairs to the published text, and compares the costs.

Secure against a semi-honest C or AS, with any owners, as long as C and AS do not collude.
Channels must be private: C could decrypt what an owner sends to AS.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from actors import BadInput, Instance, Knowledge, Party, Protocol, Tape
from protocols.crypto.paillier import Ciphertexts
from protocols.crypto.security_parameters import SAFE_KEY_BITS
from protocols.dataset.dataset import PointArray, TableSchema
from protocols.dataset.fixed_point import Encoding
from protocols.dataset.partitioning import OwnerCount, Partition, check_shape_and_range
from protocols.encrypted import dist, div, keys, minmark, mult
from protocols.encrypted.keys import KeyBits
from protocols.encrypted.servers import AS, Assistant, C, Calculator
from protocols.kmeans import outsourced, reference
from protocols.kmeans.diagnostics import diagnose_lloyd
from protocols.kmeans.forecast import forecast_paillier
from protocols.kmeans.model import ClusterModel
from protocols.kmeans.plan import (
    ClusterCount,
    Init,
    InitSeed,
    IterationCount,
    KMeansPlan,
    make_plan,
)
from protocols.kmeans.withholding import NO_THRESHOLD_NOTE
from protocols.outsourcing.roles import OWNERS, build_instance
from protocols.yao.simulated import SimulatedGarbler


async def run_owner(me: Party, rows: PointArray, *, plan: KMeansPlan, ownership: Partition) -> None:
    key = await keys.receive(me, C)
    with me.span("upload"):
        ownership.check_input(me.name, rows, plan.ranges)
        await me.send(AS, "rows", key.encrypt(rows, me.tape))


async def run_assistant(
    me: Party, private_centers: PointArray | None, *, plan: KMeansPlan, ownership: Partition
) -> None:
    server = await Assistant.connect(me, C, _count_masked_values(plan))
    with me.span("upload"):
        x = Ciphertexts.concatenate(
            [await server.receive(me, "rows", owner) for owner in ownership.parties]
        )
        if private_centers is not None:
            check_shape_and_range(private_centers, plan.k, plan.ranges)
        (start,) = plan.starts
        points = start.points if private_centers is None else private_centers
        centers = x[start.rows] if points is None else server.key.encrypt(points, me.tape)
    for _ in range(plan.iterations):
        with me.span("iteration"):
            d = await dist.assistant(me, server, x[:, None], centers)  # point, centre
            f = await minmark.assistant(me, server, d, bits=plan.distance_bits)
            members = await mult.assistant(me, server, x[:, None], f[..., None])  # and coordinate
            sums, counts = members.sum(), f.sum()[:, None]
            centers = await div.assistant(me, server, sums, counts, centers, bits=plan.sum_bits)
    with me.span("output"):
        await server.open(me, centers)


async def run_calculator(me: Party, *, plan: KMeansPlan, key_bits: int) -> PointArray:
    server = await Calculator.connect(me, AS, key_bits, _count_masked_values(plan))
    for _ in range(plan.iterations):
        with me.span("iteration"):
            await dist.calculator(me, server)
            await minmark.calculator(me, server, (plan.n, plan.k), bits=plan.distance_bits)
            await mult.calculator(me, server)
            await div.calculator(me, server, (plan.k, plan.l), bits=plan.sum_bits)
    with me.span("output"):
        return (await server.open(me)).astype(np.int64)


def _count_masked_values(plan: KMeansPlan) -> int:
    """MinMark masks its inputs and its flags, and Div three inputs and a quotient."""
    return plan.iterations * plan.k * (2 * plan.n + 4 * plan.l)


def compute_ideal_outputs(
    inputs: Mapping[str, Any], *, plan: KMeansPlan, ownership: Partition
) -> dict[str, PointArray]:
    points = ownership.join_inputs(inputs)
    centers = plan.list_initial_centers(points)[0] if inputs[AS] is None else inputs[AS]
    return {C: reference.run_lloyd(points, centers, plan.iterations)}


def diagnose_run(
    inputs: Mapping[str, Any], *, plan: KMeansPlan, ownership: Partition
) -> Iterator[str]:
    centers = compute_ideal_outputs(inputs, plan=plan, ownership=ownership)[C]
    return diagnose_lloyd(ownership.join_inputs(inputs), centers)


async def simulate_owner(
    me: Party, known: Knowledge, *, plan: KMeansPlan, ownership: Partition
) -> None:
    rows = ownership.get_row_slice(me.name)
    zeros = np.zeros((rows.stop - rows.start, plan.l), np.int64)
    await run_owner(me, zeros, plan=plan, ownership=ownership)


async def simulate_assistant(
    me: Party, known: Knowledge, *, plan: KMeansPlan, ownership: Partition
) -> None:
    """The blocks' simulators in turn, and then a fresh encryption of C's output."""
    server = await Assistant.connect(me, C, _count_masked_values(plan))
    await me.gather("rows", senders=ownership.parties)
    n, k, l = plan.n, plan.k, plan.l
    for _ in range(plan.iterations):
        await dist.simulate_assistant(me, server, (n, k, l))
        await minmark.simulate_assistant(me, server, (n, k), bits=plan.distance_bits)
        await mult.simulate_assistant(me, server, (n, k, l))
        await div.simulate_assistant(me, server, (k, l), bits=plan.sum_bits)
    await server.open(
        me, server.key.encrypt_trivially(known.outputs.get(C, np.zeros((k, l), np.int64)))
    )


async def simulate_calculator(
    me: Party, known: Knowledge, *, plan: KMeansPlan, key_bits: int
) -> None:
    server = await Calculator.connect(
        me, AS, key_bits, _count_masked_values(plan), SimulatedGarbler
    )
    for _ in range(plan.iterations):
        await dist.simulate_calculator(me, server)
        await minmark.simulate_calculator(me, server, (plan.n, plan.k), bits=plan.distance_bits)
        await mult.simulate_calculator(me, server)
        await div.simulate_calculator(me, server, (plan.k, plan.l), bits=plan.sum_bits)
    await server.receive(me, "result")


def plan_instance(
    schema: TableSchema,
    *,
    k: ClusterCount,
    iterations: IterationCount = 8,
    init: Init | None = None,
    init_seed: InitSeed = 0,
    owners: OwnerCount | None = None,
    key_bits: KeyBits = SAFE_KEY_BITS,
    tape: Tape,
) -> Instance:
    """Without `init`, the first centres are uniform points that only AS knows: its input."""
    if init == "k-means++":
        raise BadInput('the published form has no k-means++. Use "random", rows or points.')
    plan = make_plan(schema, k, iterations, "random" if init is None else init, init_seed)
    instance = outsourced.add_plan(build_instance(schema, "paillier", key_bits, None), plan)
    forecast = forecast_paillier(plan, len(schema.partition.parties), key_bits)
    instance = replace(instance, resolved={}, forecast=forecast, notes=(NO_THRESHOLD_NOTE,))
    if init is not None:
        return instance
    private_centers = np.array([[tape.below(steps + 1) for steps in plan.ranges] for _ in range(k)])
    return replace(instance, inputs={**instance.inputs, AS: private_centers})


def format_report(outputs: Mapping[str, PointArray], *, encoding: Encoding) -> dict[str, Any]:
    return {"centers": encoding.decode(outputs[C])}


def build_model(outputs: Mapping[str, PointArray], *, encoding: Encoding) -> ClusterModel | None:
    is_opened = isinstance(outputs.get(C), np.ndarray)
    return ClusterModel(encoding, outputs[C].tolist()) if is_opened else None


outsourced_kmeans_paper = Protocol(
    {C: run_calculator, AS: run_assistant, "DO": run_owner},
    name="outsourced-kmeans-paper",
    ideal=compute_ideal_outputs,
    plan=plan_instance,
    input_parties=OWNERS,
    public=("k", "iterations", "init_seed", "owners", "key_bits"),
    report=format_report,
    model=build_model,
    diagnostics=diagnose_run,
    worlds=outsourced.generate_worlds,
    simulator={C: simulate_calculator, AS: simulate_assistant, "DO": simulate_owner},
)
