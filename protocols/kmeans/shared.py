"""k-means on a table that several holders own parts of, in its default form.

The holders share their cells, and run Lloyd's algorithm on secret arrays. Counts stay shared,
division is exact, and an empty cluster keeps its centre. Every holder learns the final centres,
except those that `min_cluster_size` withholds.

Security is that of the sharing scheme. With additive sharing, it holds against all holders but one
if they are semi-honest, and a dealer must collude with none.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from actors import Forecast, InputParties, Instance, Party, Protocol
from protocols.dataset.dataset import TableSchema
from protocols.dataset.fixed_point import Encoding
from protocols.dataset.partitioning import (
    HolderInput,
    JoinMode,
    PartitionMode,
    check_join_mode,
)
from protocols.intersection.audit_worlds import generate_id_pairs
from protocols.intersection.private_join import forecast_join
from protocols.intersection.reference import (
    PlainJoin,
)
from protocols.kmeans import clustering
from protocols.kmeans.audit_worlds import generate_table_pairs
from protocols.kmeans.clustering import ClusteringJob
from protocols.kmeans.forecast import forecast_shared
from protocols.kmeans.holders import Sharing
from protocols.kmeans.intersection_job import INTERSECTION_NOTE, IntersectionJob
from protocols.kmeans.outputs import OutputOptions
from protocols.kmeans.plan import (
    ClusterCount,
    Init,
    InitSeed,
    IterationCount,
    StartCount,
)
from protocols.kmeans.withholding import MinClusterSize, describe_withheld
from protocols.sharing.schemes.interface import OptimizationGoal
from protocols.sharing.schemes.registry import SchemeChoice, get_scheme_class
from protocols.sharing.setup import HolderCount, TripleSource

HOLDERS = InputParties("H", count="holders", default_count=2, partition="partition", join="join")


async def run_party(
    me: Party,
    holder_input: HolderInput | None,
    *,
    job: ClusteringJob,
    sharing: Sharing,
    intersection: IntersectionJob | None,
) -> dict[str, Any] | None:
    """The role of a holder, and of any further party that the scheme needs."""
    if intersection:
        return await intersection.run_party(me, holder_input, sharing)
    table = await sharing.share_table(me, holder_input, job.plan)
    label_rows = sharing.get_label_rows(job.output_options)
    return await job.run_on_shares(me, table, sharing.partition.parties, label_rows)


def _join_inputs(
    inputs: Mapping[str, HolderInput],
    job: ClusteringJob,
    sharing: Sharing,
    intersection: IntersectionJob | None,
) -> tuple[PlainJoin, ClusteringJob]:
    """Return the plaintext join of `inputs`, and the job for its rows."""
    join = sharing.join_inputs(inputs)
    return join, intersection.plan_matched_job(len(join.points)) if intersection else job


def compute_ideal_outputs(
    inputs: Mapping[str, HolderInput],
    *,
    job: ClusteringJob,
    sharing: Sharing,
    intersection: IntersectionJob | None,
) -> dict[str, dict[str, Any]]:
    join, job = _join_inputs(inputs, job, sharing, intersection)
    output = job.compute_plaintext(join.points)
    if sharing.is_intersection:
        output["matched_count"] = job.plan.n
    return sharing.resize_table(job.plan.n).distribute_output(output, join)


def compute_leakage(
    inputs: Mapping[str, HolderInput],
    corrupt: frozenset[str],
    *,
    job: ClusteringJob,
    sharing: Sharing,
    intersection: IntersectionJob | None,
) -> dict[str, Any]:
    """Return what the holders opted to reveal besides the centres and their labels."""
    has_holder = not corrupt.isdisjoint(sharing.partition.parties)
    join, job = _join_inputs(inputs, job, sharing, intersection)
    leakage = job.compute_leakage(join.points, is_receiver=has_holder)
    if sharing.is_intersection:
        leakage["matched_count"] = job.plan.n
    elif join.local_rows and has_holder:
        leakage["is_reordered"] = True
    return leakage


def diagnose_run(
    inputs: Mapping[str, HolderInput],
    *,
    job: ClusteringJob,
    sharing: Sharing,
    intersection: IntersectionJob | None,
) -> Iterator[str]:
    join, job = _join_inputs(inputs, job, sharing, intersection)
    return job.diagnose_run(join.points)


def generate_worlds(
    inputs: Mapping[str, HolderInput],
    corrupt: frozenset[str],
    *,
    job: ClusteringJob,
    sharing: Sharing,
    intersection: IntersectionJob | None,
) -> Iterator[tuple[Any, Any]]:
    join, job = _join_inputs(inputs, job, sharing, intersection)
    if sharing.is_intersection:
        yield from generate_id_pairs(join, corrupt)
    is_known = sharing.resize_table(job.plan.n).partition.get_cell_mask(corrupt)
    for first, second in generate_table_pairs(job.plan, is_known):
        yield join.replace_points(first), join.replace_points(second)


def plan_instance(
    schema: TableSchema,
    *,
    k: ClusterCount,
    iterations: IterationCount = 8,
    init: Init = "k-means++",
    init_seed: InitSeed = 0,
    n_init: StartCount = 1,
    until_converged: bool = False,
    holders: HolderCount | None = None,
    partition: PartitionMode = "rows",
    join: JoinMode | None = None,
    scheme: SchemeChoice = "additive",
    triples: TripleSource = "ot",
    optimize: OptimizationGoal = "auto",
    labels: bool = False,
    sizes: bool = False,
    inertia: bool = False,
    moved: bool = False,
    min_cluster_size: MinClusterSize | None = None,
) -> Instance:
    check_join_mode(partition, join)
    options = OutputOptions(labels, sizes, inertia, moved)
    settings: dict[str, Any] = {
        "k": k,
        "iterations": iterations,
        "init": init,
        "init_seed": init_seed,
        "n_init": n_init,
        "until_converged": until_converged,
        "min_cluster_size": min_cluster_size,
    }
    scheme_class = get_scheme_class(scheme, triples)
    sharing = Sharing(schema.partition, scheme_class, optimize, join == "intersection")
    if sharing.is_intersection:
        intersection = IntersectionJob(schema, options, settings)
        job = intersection.plan_largest_job()
        instance = build_instance(schema, job, sharing, intersection=intersection)
        forecast = np.add(instance.forecast, forecast_join(schema.partition, scheme_class))
        return replace(
            instance, notes=(*job.notes, INTERSECTION_NOTE), forecast=Forecast(*forecast.tolist())
        )
    job = clustering.plan_job(schema, options, **settings)
    instance = build_instance(schema, job, sharing, intersection=None)
    resolved = {"min_cluster_size": job.min_cluster_size}
    return replace(instance, public={**instance.public, **resolved}, resolved=resolved)


def describe_output(
    output: Mapping[str, Any], *, job: ClusteringJob, intersection: IntersectionJob | None
) -> Iterator[str]:
    if intersection and "matched_count" in output:
        job = intersection.plan_matched_job(output["matched_count"])
    return describe_withheld(output, min_cluster_size=job.min_cluster_size)


def build_instance(
    schema: TableSchema, job: ClusteringJob, sharing: Sharing, run_count: int = 1, **public: Any
) -> Instance:
    """`run_count` is how many times in a row the job runs Lloyd's algorithm."""
    plan, holders = job.plan, sharing.partition.parties
    public |= {"job": job, "sharing": sharing, "encoding": schema.encoding, **plan.public_params}
    return Instance(
        inputs=dict.fromkeys(sharing.scheme_class.list_parties(holders)),
        public=public,
        notes=job.notes,
        steps={"iteration": run_count * plan.iterations},
        forecast=forecast_shared(
            plan, sharing.scheme_class, len(holders), sharing.optimize, run_count * job.pass_count
        ),
        known_leak="",  # `compute_leakage` lists only what the holders selected
        row_outputs=("labels",) if job.output_options.labels else (),
    )


def format_report(
    outputs: Mapping[str, Any], *, sharing: Sharing, encoding: Encoding
) -> dict[str, Any]:
    output = dict(next(iter(outputs.values())))
    if "labels" in output and len(outputs) > 1:  # alone, a holder has those of its own rows
        output.pop("matched_rows", None)  # a simulation's table has only those rows
        partition = sharing.resize_table(output.get("matched_count", 0)).partition
        output["labels"] = np.zeros(partition.row_count, np.int64)
        for holder in reversed(partition.parties):  # the table is in the first holder's order
            output["labels"][partition.get_row_indices(holder)] = outputs[holder]["labels"]
    return clustering.format_output(output, encoding)


shared_kmeans = Protocol(
    run_party,
    name="shared-kmeans",
    ideal=compute_ideal_outputs,
    plan=plan_instance,
    input_parties=HOLDERS,
    public=(
        *("k", "iterations", "init_seed", "n_init", "until_converged", "min_cluster_size"),
        *("holders", "partition", "join", "scheme", "triples", "optimize"),
        *("labels", "sizes", "inertia", "moved"),
    ),
    can_standardize=True,
    report=format_report,
    model=clustering.build_model,
    worlds=generate_worlds,
    leakage=compute_leakage,
    notes=describe_output,
    diagnostics=diagnose_run,
)
