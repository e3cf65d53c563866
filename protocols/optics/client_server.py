"""OPTICS for a client and a server, in its default form. S learns only the public parameters.

C shuffles its rows and encrypts them. S computes all squared distances under BFV and masks them
into shares, and the two run the oblivious ordering. C alone learns the result.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from actors import Forecast, InputParties, Instance, Party, Protocol
from protocols.bfv_blocks import distance
from protocols.bfv_blocks.roles import BfvClient, BfvServer, C, S
from protocols.crypto.bfv import BfvParameters, BfvSecretKey, get_seal_version
from protocols.crypto.bits import BoolArray, to_bits
from protocols.dataset.dataset import TableSchema
from protocols.dataset.partitioning import check_shape_and_range
from protocols.dataset.tiling import Tile
from protocols.optics import oblivious_ordering, reference
from protocols.optics.audit_worlds import generate_table_pairs
from protocols.optics.engines import select_engines
from protocols.optics.outputs import OUTPUTS, OpticsResult, attach_moments, format_report
from protocols.optics.pairwise import DistanceShares
from protocols.optics.plan import (
    SIZES,
    Cut,
    Eps,
    MinSamples,
    OpticsPlan,
    Xi,
    check_bfv_range,
    make_plan,
)
from protocols.optics.reference import IntArray, Ordering
from protocols.sharing.preprocessing.ot_based import OtPreprocessing
from protocols.yao import Evaluator, Garbler


async def run_client(
    me: Party, points: IntArray, *, plan: OpticsPlan, scheme: BfvParameters
) -> OpticsResult | None:
    """Upload the (n, l) encoded `points` in a random order, and return their ordering."""
    check_shape_and_range(points, plan.n, plan.input_encoding.ranges)
    points, moments = plan.standardize_points(points)
    with me.span("keys", phase="setup"):
        key = BfvSecretKey(scheme, me.tape)
    group = await _connect_parties(me)
    side = BfvClient(scheme, key, Garbler(group.links[S].sender))
    with me.span("upload"):
        permutation = np.array(me.tape.sample(plan.n, plan.n))
        await distance.upload_points(me, side, points[permutation])
    distances = DistanceShares(np.zeros((plan.n, plan.n), np.uint64), scheme.t)

    async def share_tile(me: Party, tile: Tile) -> None:
        await distance.run_client(me, side)
        distances.fill_tile(tile, await side.receive_and_decrypt(me, "masked"))

    with me.span("distances"):
        await me.stream(share_tile, distance.iter_tiles(plan.n))
    row_ids = to_bits(permutation, plan.index_bits)
    ordering = await _compute_and_reveal_ordering(me, group, plan, distances, row_ids)
    return None if ordering is None else attach_moments(ordering, moments)


async def run_server(me: Party, *, plan: OpticsPlan, scheme: BfvParameters) -> None:
    """Compute the encrypted distances and evaluate the ordering circuits. S has no output."""
    group = await _connect_parties(me)
    side = BfvServer(scheme, Evaluator(group.links[C].receiver))
    with me.span("upload"):
        table = await distance.EncryptedTable.receive_points(me, side, plan.n, plan.l)
    distances = DistanceShares(np.zeros((plan.n, plan.n), np.uint64), scheme.t)

    async def share_tile(me: Party, tile: Tile) -> None:
        squares = await table.compute_distances(me, side, tile)
        distances.fill_tile(tile, await side.send_masked(me, squares[tile.pairs]))

    with me.span("distances"):
        await me.stream(share_tile, distance.iter_tiles(plan.n))
    row_id_shares = np.zeros((plan.index_bits, plan.n), np.bool_)
    await _compute_and_reveal_ordering(me, group, plan, distances, row_id_shares)


async def _connect_parties(me: Party) -> OtPreprocessing:
    with me.span("base OT", phase="setup"):
        return await OtPreprocessing.connect_parties(me, [C, S])


async def _compute_and_reveal_ordering(
    me: Party,
    group: OtPreprocessing,
    plan: OpticsPlan,
    distances: DistanceShares,
    row_id_shares: BoolArray,
) -> Ordering | None:
    engines = select_engines(group, "auto", plan.n)
    with me.span("shuffle"):
        row_ids = await engines.step.load_shares(me, row_id_shares)
    ordering = await oblivious_ordering.compute_ordering(me, engines, plan, distances, row_ids)
    with me.span("output"):
        return await oblivious_ordering.reveal_ordering(me, group, engines.step, ordering, to=C)


def compute_ideal_outputs(
    inputs: Mapping[str, IntArray], *, plan: OpticsPlan
) -> dict[str, OpticsResult]:
    points, moments = plan.standardize_points(inputs[C])
    return {C: attach_moments(reference.run_optics(points, plan), moments)}


def plan_instance(
    schema: TableSchema,
    *,
    eps: Eps = math.inf,
    min_samples: MinSamples = 5,
    cut: Cut | None = None,
    xi: Xi | None = None,
) -> Instance:
    plan = make_plan(schema, eps, min_samples, cut, xi)
    check_bfv_range(plan, lambda plan: max(1, plan.max_squared_distance))
    scheme = BfvParameters.from_max_value(max(1, plan.max_squared_distance), plan.l)
    seconds, memory = oblivious_ordering.forecast_resources(plan)
    block_count = math.ceil(plan.n / distance.TILE_SIDE)
    seconds += 0.005 * plan.l * block_count * (block_count + 3) / 2
    memory += 3 * plan.l * block_count * scheme.ciphertext_bytes
    return Instance(
        inputs={C: None, S: None},
        public={"plan": plan, "scheme": scheme},
        resolved=plan.resolved_params,
        steps={"step": plan.n - 1},
        forecast=Forecast(seconds, memory),
        notes=plan.notes,
    )


def generate_worlds(
    inputs: Any, corrupt: frozenset[str], *, plan: OpticsPlan
) -> Iterator[tuple[Any, Any]]:
    for first, second in generate_table_pairs(plan, np.full((plan.n, plan.l), C in corrupt)):
        yield {C: first}, {C: second}


optics = Protocol(
    {C: run_client, S: run_server},
    name="optics",
    ideal=compute_ideal_outputs,
    plan=plan_instance,
    versions=lambda: {"seal_version": get_seal_version()},
    input_parties=InputParties(C),
    public=("eps", "min_samples", "cut", "xi"),
    sizes=SIZES,
    outputs=OUTPUTS,
    can_standardize=True,
    report=format_report,
    worlds=generate_worlds,
)
