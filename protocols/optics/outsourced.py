"""OPTICS for many owners on two servers. By default C learns only each row's label.

Owners upload as for k-means and leave. C and AS shuffle the shared rows with their indices, compute
the distances on shares, and run the oblivious ordering. Labels are cut and unshuffled on shares.

Secure against a semi-honest C or AS, with any owners, as long as C and AS do not collude.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from actors import BadInput, Forecast, Instance, Party, Protocol
from protocols.arrays import Input, Session
from protocols.crypto.bits import WordArray, to_bits
from protocols.dataset.dataset import TableSchema
from protocols.dataset.partitioning import OwnerCount, Partition
from protocols.dataset.tiling import split_rows
from protocols.encrypted.keys import KeyBits
from protocols.encrypted.servers import AS, C
from protocols.optics import circuits, oblivious_ordering, pairwise, reference
from protocols.optics.audit_worlds import generate_table_pairs
from protocols.optics.engines import CircuitEngine, select_engines
from protocols.optics.oblivious_ordering import SecretOrdering
from protocols.optics.outputs import OUTPUTS, attach_moments, format_result
from protocols.optics.pairwise import DistanceShares
from protocols.optics.plan import (
    CUT_PERCENTILE,
    SIZES,
    Cut,
    Eps,
    MinSamples,
    OpticsPlan,
    Xi,
    check_distance_range,
    check_row_count,
    make_plan,
)
from protocols.optics.reference import IntArray, Ordering
from protocols.ot import small_field_vole
from protocols.ot.extension import Link
from protocols.outsourcing import roles
from protocols.outsourcing.roles import run_owner
from protocols.outsourcing.upload import (
    MinOwners,
    Upload,
    UploadMethod,
    get_present_rows,
    join_present_inputs,
)
from protocols.sharing import beaver
from protocols.sharing.conversions import build_adder_circuit
from protocols.sharing.matrix_product import multiply_matrices
from protocols.sharing.preprocessing.ot_based import OtPreprocessing
from protocols.sharing.schemes.interface import OptimizationGoal
from protocols.sharing.schemes.two_party import TwoPartyScheme
from protocols.sharing.shuffle import ObliviousShuffle
from protocols.sharing.values import Bits, Share
from protocols.standardization import Moments, Standardizer

Reveal = Annotated[Literal["labels", "ordering"], Meta(description="what C learns")]
TERMS_PER_CHUNK = 1 << 18
SECRET_CUT_NOTE = (
    f"The cut is the {CUT_PERCENTILE}th percentile of the core distances, and stays secret. "
    "Set cut or eps to choose another."
)


async def run_server(
    me: Party, *, plan: OpticsPlan, upload: Upload, reveal: str, optimize: OptimizationGoal
) -> dict[str, Any] | None:
    """Run C or AS. C's output has the "result": the labels or the ordering, as `reveal` says."""
    group, points, absent_owners = await roles.collect_shares(me, upload)
    plan = _plan_for_rows(plan, len(points), absent_owners)
    moments = None
    if plan.standardizer:
        points, moments = await _standardize_rows(me, group, points, plan.standardizer, optimize)
    result = await _cluster_rows(me, group, points, plan, reveal, optimize)
    output = None if result is None else {"result": attach_moments(result, moments)}
    return roles.build_server_output(upload, absent_owners, output)


async def _standardize_rows(
    me: Party,
    group: OtPreprocessing,
    points: Share,
    standardizer: Standardizer,
    optimize: OptimizationGoal,
) -> tuple[Share, Moments | None]:
    """Return shares of the standardized `points` and, at C alone, their moments."""
    scheme = TwoPartyScheme(group)
    session, spec = Session(scheme, optimize), Input(0, max(1, *standardizer.input_encoding.ranges))
    table = session.wrap_share(scheme.wrap_share(points), spec)
    (table,), moments = await standardizer.standardize_blocks(me, session, [table])
    await session.evaluate(me, table)
    opened = await session.reveal(me, moments, to=C)
    return scheme.to_share(table.node.share), None if opened is None else Moments(*opened)


def _plan_for_rows(plan: OpticsPlan, row_count: int, absent_owners: list[str]) -> OpticsPlan:
    with roles.abort_if_unplannable(absent_owners):
        check_row_count(row_count, plan.min_samples)
    return replace(plan, n=row_count)


async def _cluster_rows(
    me: Party,
    group: OtPreprocessing,
    points: Share,
    plan: OpticsPlan,
    reveal: str,
    optimize: OptimizationGoal,
) -> Ordering | IntArray | None:
    engines = select_engines(group, optimize, plan.n)
    engine, index_bits = engines.step, plan.index_bits
    with me.span("shuffle"):
        shuffle = ObliviousShuffle.draw_permutation(me, engine.link, plan.n)
        indices = points.share_constant(np.arange(plan.n)[:, None])
        table = Share.concatenate([points, indices], axis=1)
        table = await shuffle.shuffle_rows(
            me, table.narrow_ring(max(plan.distance_bits, index_bits))
        )
        addends = await engine.load_operands(me, to_bits(table.own[:, -1], index_bits))
        adder = build_adder_circuit(index_bits, index_bits)
        (row_ids,) = await engine.run_circuit(me, adder, *addends)
    with me.span("distances"):
        distances = await _compute_distances(
            me, engine.link, table[:, :-1].narrow_ring(plan.distance_bits)
        )
    ordering = await oblivious_ordering.compute_ordering(
        me, engines, plan, distances, row_ids, has_predecessors=reveal == "ordering"
    )
    with me.span("output"):
        if reveal == "ordering":
            return await oblivious_ordering.reveal_ordering(me, group, engine, ordering, to=C)
        labels = await _compute_labels(me, group, engine, plan, ordering)
        opened = await group.reveal(me, (await shuffle.unshuffle_rows(me, labels))[:, 0], to=[C])
        return None if opened is None else opened.astype(np.int64) - 1


async def _compute_distances(me: Party, link: Link, x: Share) -> DistanceShares:
    """Share all squared distances between the rows of `x`, from the Gram matrix.

    For shares a and b, that matrix is aaᵀ + bbᵀ + abᵀ + (abᵀ)ᵀ, so one product by OT suffices.
    """

    async def multiply_rows(me: Party, rows: slice) -> WordArray:
        bits = to_bits(x.own[rows], x.bits)
        if x.leader:
            keys = await link.receiver.correlated(me, bits)
            return await small_field_vole.receive_product(me, link.receiver, keys, bits, x.bits)
        keys = await link.sender.correlated(me, bits.shape)
        return await small_field_vole.send_product(me, link.sender, keys, x.own.T, x.bits)

    chunks = split_rows(len(x), TERMS_PER_CHUNK // x.own.size)
    cross_terms = np.concatenate(await me.stream(multiply_rows, chunks))
    gram = multiply_matrices(x.own, x.own.T, x.bits)
    gram += cross_terms
    gram += cross_terms.T
    norms = gram.diagonal().copy()
    gram += gram
    squares = np.subtract(np.add.outer(norms, norms, out=cross_terms), gram, out=gram)
    return DistanceShares(squares if x.leader else 0 - squares, 1 << x.bits)


async def _compute_labels(
    me: Party,
    group: OtPreprocessing,
    engine: CircuitEngine,
    plan: OpticsPlan,
    ordering: SecretOrdering,
) -> Share:
    """Return shares of label + 1 by position: the clusters started so far, or 0 for noise."""
    core = ordering.core_distances
    if plan.cut is None:
        with me.span("cut"):
            cut, _ = await pairwise.select_by_rank(me, engine, core[:, :, None], plan.cut_rank)
    else:
        cut = engine.encode_constant(plan.encode_squared_distance(plan.cut), plan.reach_bits, 1)
    circuit = circuits.build_cluster_flags_circuit(plan.reach_bits)
    (wires,) = await engine.run_circuit(
        me, circuit, ordering.reachability, core, np.broadcast_to(cut, core.shape)
    )
    flags = Bits(engine.get_shares(wires), group.leader)[:, ordering.order]
    cluster_counts = (await beaver.b2a(me, group, flags[0], plan.index_bits)).map(np.cumsum)
    labels = await beaver.select(me, group, flags[1], cluster_counts[:, None])
    return labels[ordering.order.argsort(), 1:]


def compute_ideal_outputs(
    inputs: Mapping[str, IntArray], *, plan: OpticsPlan, upload: Upload, reveal: str
) -> dict[str, Any]:
    """An owner that `inputs` lacks is absent."""
    points, absent_owners = join_present_inputs(upload.ownership, inputs)
    plan = _plan_for_rows(plan, len(points), absent_owners)
    points, moments = plan.standardize_points(points)
    ordering = reference.run_optics(points, plan)
    result = ordering if reveal == "ordering" else reference.extract_dbscan_labels(ordering, plan)
    output = {"result": attach_moments(result, moments)}
    return roles.build_ideal_outputs(upload, inputs, absent_owners, output)


def format_report(
    outputs: Mapping[str, Any], *, plan: OpticsPlan, ownership: Partition
) -> dict[str, Any]:
    if C not in outputs:
        return roles.format_local_report(outputs)
    output = dict(outputs[C])
    present_rows = get_present_rows(ownership, output.get("absent_owners", ()))
    return format_result(output.pop("result"), plan, present_rows) | output


def plan_instance(
    schema: TableSchema,
    *,
    eps: Eps = math.inf,
    min_samples: MinSamples = 5,
    cut: Cut | None = None,
    xi: Xi | None = None,
    reveal: Reveal = "labels",
    optimize: OptimizationGoal = "auto",
    owners: OwnerCount | None = None,
    min_owners: MinOwners | None = None,
    upload: UploadMethod | None = None,
    key_bits: KeyBits | None = None,
) -> Instance:
    plan = make_plan(schema, eps, min_samples, cut, xi)
    notes = list(plan.notes)
    check_distance_range(plan, lambda plan: plan.max_squared_distance < 2**62, "a ring of 62 bits")
    if reveal == "ordering":
        notes.append("C learns exact distances between known rows, and could locate them.")
    elif xi is not None:
        raise BadInput('xi needs the whole ordering. Set reveal = "ordering", or use cut.')
    elif plan.cut is None:
        plan = replace(plan, xi=None)
        notes.append(SECRET_CUT_NOTE)
    instance = roles.build_instance(schema, upload, key_bits, min_owners)
    seconds, memory = oblivious_ordering.forecast_resources(plan)
    return replace(
        instance,
        public={**instance.public, "plan": plan, "reveal": reveal, "optimize": optimize},
        resolved={**instance.resolved, **plan.resolved_params},
        steps={"step": plan.n - 1},
        notes=tuple(notes),
        forecast=Forecast(
            seconds + 0.5e-6 * plan.l * plan.n**2 + instance.forecast.seconds, memory
        ),
    )


def generate_worlds(
    inputs: Any, corrupt: frozenset[str], *, plan: OpticsPlan, ownership: Partition
) -> Iterator[tuple[Any, Any]]:
    for first, second in generate_table_pairs(plan, ownership.get_cell_mask(corrupt)):
        yield ownership.split_table(first), ownership.split_table(second)


outsourced_optics = Protocol(
    {C: run_server, AS: run_server, "DO": run_owner},
    name="outsourced-optics",
    ideal=compute_ideal_outputs,
    plan=plan_instance,
    input_parties=roles.OWNERS,
    public=("eps", "min_samples", "cut", "xi", "reveal", "optimize", *roles.UPLOAD_PARAMETERS),
    sizes=SIZES,
    outputs=OUTPUTS,
    can_standardize=True,
    report=format_report,
    notes=roles.describe_upload,
    worlds=generate_worlds,
)
