"""Multi-owner k-means on two servers, in its default form.

Owners upload their rows under C's public key and leave. C and AS then hold additive shares,
and run Lloyd's algorithm on secret arrays. Only the last centres are opened, to C alone: centres
opened along the way could reveal the rows. Those that `min_cluster_size` withholds stay secret.

Secure against a semi-honest C or AS, with any owners, as long as C and AS do not collude.
Channels must be private: C could decrypt what an owner sends to AS.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from actors import BadInput, Forecast, Instance, Party, Protocol
from protocols.arrays import Input, Session
from protocols.dataset.dataset import PointArray, TableSchema
from protocols.dataset.fixed_point import Encoding
from protocols.dataset.partitioning import OwnerCount, Partition
from protocols.encrypted.keys import KeyBits
from protocols.encrypted.servers import AS, C
from protocols.kmeans import clustering, lloyd
from protocols.kmeans.audit_worlds import generate_table_pairs, get_cluster_positions
from protocols.kmeans.clustering import ClusteringJob
from protocols.kmeans.forecast import forecast_shared
from protocols.kmeans.lloyd import SharedTable
from protocols.kmeans.outputs import OutputOptions
from protocols.kmeans.plan import (
    ClusterCount,
    Init,
    InitSeed,
    InitValue,
    IterationCount,
    KMeansPlan,
    StartCount,
)
from protocols.kmeans.withholding import MinClusterSize, describe_withheld
from protocols.outsourcing import roles
from protocols.outsourcing.upload import (
    MinOwners,
    Upload,
    UploadMethod,
    get_present_rows,
    join_present_inputs,
)
from protocols.sharing.schemes.additive_ot import OTScheme
from protocols.sharing.schemes.interface import OptimizationGoal
from protocols.sharing.schemes.two_party import TwoPartyScheme


@dataclass(frozen=True)
class JobPlanner:
    """Plans the job again for the rows that are present."""

    schema: TableSchema
    init: InitValue
    plan_job: Callable[..., ClusteringJob]  # takes a schema and `init`

    def plan_without(self, absent_owners: list[str]) -> ClusteringJob:
        rows = get_present_rows(self.schema.partition, absent_owners).tolist()
        partition = Partition(["DO"], (len(rows), self.schema.column_count))
        with roles.abort_if_unplannable(absent_owners):
            init = self.init
            if isinstance(init, list):
                init = [_find_row(rows, item) if isinstance(item, int) else item for item in init]
            return self.plan_job(replace(self.schema, partition=partition), init=init)


def _find_row(present_rows: list[int], row: int) -> int:
    if row not in present_rows:
        raise BadInput(f'init names the absent row {row}. List points, or use "k-means++".')
    return present_rows.index(row)


async def run_server(
    me: Party,
    *,
    job: ClusteringJob,
    planner: JobPlanner,
    upload: Upload,
    optimize: OptimizationGoal,
) -> dict[str, Any] | None:
    group, points, absent_owners = await roles.collect_shares(me, upload)
    job = planner.plan_without(absent_owners) if absent_owners else job
    scheme, spec = TwoPartyScheme(group), Input(0, job.plan.max_value)
    session = Session(scheme, optimize)
    blocks = [
        session.wrap_share(scheme.wrap_share(points[rows]), spec)
        for rows in lloyd.split_blocks(job.plan)
    ]
    result = await job.run_on_shares(me, SharedTable(session, blocks), [C], {})
    return roles.build_server_output(upload, absent_owners, result)


def compute_ideal_outputs(
    inputs: Mapping[str, PointArray], *, job: ClusteringJob, planner: JobPlanner, upload: Upload
) -> dict[str, Any]:
    """An owner that `inputs` lacks is absent."""
    points, absent_owners = join_present_inputs(upload.ownership, inputs)
    job = planner.plan_without(absent_owners) if absent_owners else job
    return roles.build_ideal_outputs(upload, inputs, absent_owners, job.compute_plaintext(points))


def compute_leakage(
    inputs: Mapping[str, PointArray],
    corrupt: frozenset[str],
    *,
    job: ClusteringJob,
    ownership: Partition,
) -> dict[str, Any]:
    """Return what the servers learn, by the job's options, besides the centres."""
    if corrupt.isdisjoint([C, AS]):
        return {}
    return job.compute_leakage(ownership.join_inputs(inputs), is_receiver=C in corrupt)


def diagnose_run(
    inputs: Mapping[str, PointArray], *, job: ClusteringJob, ownership: Partition
) -> Iterator[str]:
    points = ownership.join_inputs(inputs)
    return job.diagnose_run(points)


def plan_instance(
    schema: TableSchema,
    *,
    k: ClusterCount,
    iterations: IterationCount = 8,
    init: Init = "k-means++",
    init_seed: InitSeed = 0,
    n_init: StartCount = 1,
    until_converged: bool = False,
    owners: OwnerCount | None = None,
    min_owners: MinOwners | None = None,
    upload: UploadMethod | None = None,
    key_bits: KeyBits | None = None,
    optimize: OptimizationGoal = "auto",
    sizes: bool = False,
    inertia: bool = False,
    moved: bool = False,
    min_cluster_size: MinClusterSize | None = None,
) -> Instance:
    plan_job = partial(
        clustering.plan_job,
        options=OutputOptions(sizes=sizes, inertia=inertia, moved=moved),
        k=k,
        iterations=iterations,
        init_seed=init_seed,
        n_init=n_init,
        until_converged=until_converged,
    )
    job = plan_job(schema, init=init, min_cluster_size=min_cluster_size)
    planner = JobPlanner(schema, init, partial(plan_job, min_cluster_size=job.min_cluster_size))
    instance = add_plan(roles.build_instance(schema, upload, key_bits, min_owners), job.plan)
    resolved = {"min_cluster_size": job.min_cluster_size}
    seconds, memory = forecast_shared(job.plan, OTScheme, 2, optimize, job.pass_count)
    return replace(
        instance,
        public={
            **instance.public,
            "job": job,
            "planner": planner,
            "optimize": optimize,
            **resolved,
        },
        resolved={**instance.resolved, **resolved},
        notes=job.notes,
        forecast=Forecast(seconds + instance.forecast.seconds, memory + instance.forecast.memory),
        known_leak="",  # `compute_leakage` lists only what the parameters selected
    )


def add_plan(instance: Instance, plan: KMeansPlan) -> Instance:
    """Add the part of the job that the default form and the paper form have in common."""
    return replace(
        instance,
        public={**instance.public, "plan": plan, **plan.public_params},
        steps={"iteration": plan.iterations},
        row_outputs=(),
    )


def generate_worlds(
    inputs: Mapping[str, Any], corrupt: frozenset[str], *, plan: KMeansPlan, ownership: Partition
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    # In the paper form, AS's input may be the initial centres.
    assistant_input = {} if inputs[AS] is None else {AS: get_cluster_positions(plan)}
    for tables in generate_table_pairs(plan, ownership.get_cell_mask(corrupt)):
        first, second = (ownership.split_table(table) | assistant_input for table in tables)
        yield first, second


def format_report(outputs: Mapping[str, Any], *, encoding: Encoding) -> dict[str, Any]:
    if C not in outputs:
        return roles.format_local_report(outputs)
    return clustering.format_output(outputs[C], encoding)


def describe_output(output: Mapping[str, Any], *, min_cluster_size: int) -> Iterator[str]:
    yield from roles.describe_upload(output)
    yield from describe_withheld(output, min_cluster_size=min_cluster_size)


outsourced_kmeans = Protocol(
    {C: run_server, AS: run_server, "DO": roles.run_owner},
    name="outsourced-kmeans",
    ideal=compute_ideal_outputs,
    plan=plan_instance,
    input_parties=roles.OWNERS,
    public=(
        *("k", "iterations", "init_seed", "n_init", "until_converged", "min_cluster_size"),
        *(*roles.UPLOAD_PARAMETERS, "optimize", "sizes", "inertia", "moved"),
    ),
    can_standardize=True,
    report=format_report,
    model=clustering.build_model,
    worlds=generate_worlds,
    leakage=compute_leakage,
    notes=describe_output,
    diagnostics=diagnose_run,
)
