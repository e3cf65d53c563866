"""Multi-holder k-means as patent application CN115982607A claims it.

Each cluster's count is corrected by a small ε, so that an empty cluster cannot divide by zero.
That biases every centre. With `counts = "open"`, every holder also learns every cluster's size in
every iteration.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from actors import BadInput, Instance, Party, Protocol
from protocols.arrays import Input, step
from protocols.dataset.dataset import PointArray, TableSchema
from protocols.dataset.fixed_point import Encoding, to_decimal
from protocols.dataset.partitioning import HolderInput, JoinMode, PartitionMode
from protocols.kmeans import clustering, initialization, outputs, reference, shared
from protocols.kmeans.audit_worlds import generate_table_pairs
from protocols.kmeans.clustering import ClusteringJob
from protocols.kmeans.count_correction import CorrectionMode, CorrectionRule, CountMode
from protocols.kmeans.diagnostics import diagnose_centers
from protocols.kmeans.holders import Sharing
from protocols.kmeans.lloyd import SharedTable
from protocols.kmeans.outputs import OutputOptions
from protocols.kmeans.plan import (
    ClusterCount,
    Init,
    InitSeed,
    IterationCount,
    KMeansPlan,
    make_plan,
)
from protocols.kmeans.withholding import NO_THRESHOLD_NOTE
from protocols.sharing.schemes.registry import get_scheme_class
from protocols.sharing.setup import HolderCount, TripleSource

EpsilonValue = Annotated[float, Meta(gt=0, le=1000)]
Epsilon = Annotated[
    EpsilonValue | Annotated[list[EpsilonValue], Meta(min_length=1, max_length=64)],
    Meta(extra={"give": "a number above 0 such as 0.01, or a list of them to choose from"}),
]
OPEN_COUNTS_NOTE = "Leak: every holder learns every cluster's size in every iteration."


async def run_party(
    me: Party,
    holder_input: HolderInput | None,
    *,
    job: ClusteringJob,
    sharing: Sharing,
    rules: Sequence[CorrectionRule],
) -> dict[str, Any] | None:
    """With several ε (claim 6), only the inertia of each run is opened, and then the best run."""
    plan, options, holders = job.plan, job.output_options, sharing.partition.parties
    table = await sharing.share_table(me, holder_input, plan)
    with me.span("init"):
        (initial_centers,) = await initialization.compute_initial_centers(me, table, plan)
    results, inertias = [], []
    for rule in rules:
        centers = initial_centers
        for _ in range(plan.iterations):
            with me.span("iteration"):
                centers = await _run_iteration(me, table, rule, centers)
        with step("output"):
            (result,) = await outputs.assign_rows(me, table, plan, [centers], options)
        results.append(result | {"centers": centers})
        if options.inertia:
            inertia, offset = outputs.compute_inertia(table, plan, result)
            if options.labels:  # they come from the same assignment
                await table.session.evaluate(me, inertia, result["labels"])
            # A dealer needs no result, and its messages are the same for every run.
            inertias.append(offset + (await table.session.reveal(me, inertia) or 0))
    output = await outputs.reveal_outputs(
        me,
        table,
        plan,
        results[_find_best_run(inertias)],
        replace(options, inertia=False),
        holders,
        sharing.get_label_rows(options),
    )
    return None if output is None else output | _summarize_inertias(inertias)


async def _run_iteration(me: Party, table: SharedTable, rule: CorrectionRule, centers: Any) -> Any:
    plan, session = rule.plan, table.session
    ((sums, counts),) = await table.compute_totals(me, [centers], plan.max_distance, rule.ring_bits)
    if rule.counts == "open":
        await session.evaluate(me, sums, counts, bits=rule.ring_bits)
        with me.span("counts"):
            opened = await session.reveal(me, counts)
        if opened is not None:
            rule.check_counts(opened)
        # One holder inputs the opened counts, so that a dealer builds the same graph without them.
        first_holder = session.scheme.holders[0]
        counts = await session.share(me, first_holder, opened, counts.shape, Input(0, plan.n))
    with step("divide"):
        centers = rule.compute_secret_centers(sums, counts)
    await session.evaluate(me, centers)
    return centers


def _find_best_run(inertias: list[int]) -> int:
    return inertias.index(min(inertias)) if inertias else 0


def _summarize_inertias(inertias: list[int]) -> dict[str, Any]:
    if len(inertias) > 1:
        return {"inertia": min(inertias), "inertias": inertias}
    return {"inertia": inertias[0]} if inertias else {}


def _run_reference(rule: CorrectionRule, points: PointArray) -> tuple[PointArray, PointArray]:
    """Return the final centres in the clear, and the counts of every iteration."""
    (centers,), all_counts = rule.plan.list_initial_centers(points), []
    for _ in range(rule.plan.iterations):
        sums, counts = reference.compute_totals(points, centers)
        centers = rule.compute_plain_centers(sums, counts)
        all_counts.append(counts)
    return centers, np.array(all_counts)


def _compute_plain_output(
    points: PointArray, options: OutputOptions, rules: Sequence[CorrectionRule]
) -> dict[str, Any]:
    runs = [
        outputs.compute_plain_outputs(options, points, _run_reference(rule, points)[0])
        for rule in rules
    ]
    inertias = [run["inertia"] for run in runs if options.inertia]
    return runs[_find_best_run(inertias)] | _summarize_inertias(inertias)


def compute_ideal_outputs(
    inputs: Mapping[str, HolderInput],
    *,
    job: ClusteringJob,
    sharing: Sharing,
    rules: Sequence[CorrectionRule],
) -> dict[str, Any]:
    join = sharing.join_inputs(inputs)
    output = _compute_plain_output(join.points, job.output_options, rules)
    return sharing.distribute_output(output, join)


def diagnose_run(
    inputs: Mapping[str, HolderInput],
    *,
    job: ClusteringJob,
    sharing: Sharing,
    rules: Sequence[CorrectionRule],
) -> Iterator[str]:
    points = sharing.join_inputs(inputs).points
    output = _compute_plain_output(points, job.output_options, rules)
    rule, centers = rules[_find_best_run(output.get("inertias", []))], output["centers"]
    if rule.correction == "add":  # "ratio" gives no mean, so it has nothing to converge to
        next_centers = rule.compute_plain_centers(*reference.compute_totals(points, centers))
        yield from diagnose_centers(centers, next_centers)


def compute_leakage(
    inputs: Mapping[str, HolderInput],
    corrupt: frozenset[str],
    *,
    sharing: Sharing,
    rules: Sequence[CorrectionRule],
) -> dict[str, Any]:
    if rules[0].counts == "shared" or corrupt.isdisjoint(sharing.partition.parties):
        return {}
    points = sharing.join_inputs(inputs).points
    return {"counts": np.array([_run_reference(rule, points)[1] for rule in rules])}


def generate_worlds(
    inputs: Mapping[str, HolderInput],
    corrupt: frozenset[str],
    *,
    sharing: Sharing,
    rules: Sequence[CorrectionRule],
) -> Iterator[tuple[Any, Any]]:
    """Yield the default form's pairs, and each again with sums that offset a centre's bias."""
    partition, rule = sharing.partition, rules[0]
    is_known = partition.get_cell_mask(corrupt)
    join = sharing.join_inputs(inputs)
    for first, second in generate_table_pairs(rule.plan, is_known):
        first_inputs = join.replace_points(first)
        yield first_inputs, join.replace_points(second)
        if rule.correction == "add":
            adjusted = _match_centers(rule, second, _run_reference(rule, first)[0], is_known)
            yield first_inputs, join.replace_points(adjusted)


def _match_centers(
    rule: CorrectionRule, table: PointArray, target_centers: PointArray, is_known: Any
) -> PointArray:
    """Change one unknown cell of each cluster and column, so that `table` gives the targets."""
    centers, _ = _run_reference(rule, table)
    sums, counts = reference.compute_totals(table, centers)
    labels, adjusted = reference.assign_points(table, centers), table.copy()
    deficits = -(-target_centers * rule.compute_divisor(counts) // rule.epsilon.denominator) - sums
    for cluster, column in np.ndindex(deficits.shape):
        rows = np.flatnonzero((labels == cluster) & ~is_known[:, column])[-1:]
        adjusted[rows, column] += deficits[cluster, column]
    return np.asarray(adjusted.clip(0, rule.plan.ranges))


def plan_instance(
    schema: TableSchema,
    *,
    k: ClusterCount,
    iterations: IterationCount = 8,
    init: Init = "random",
    init_seed: InitSeed = 0,
    holders: HolderCount | None = None,
    partition: PartitionMode = "rows",
    join: JoinMode | None = None,
    triples: TripleSource = "ot",
    labels: bool = False,
    inertia: bool = False,
    counts: CountMode = "open",
    correction: CorrectionMode = "add",
    epsilon: Epsilon = 0.01,
) -> Instance:
    if join == "intersection":
        raise BadInput('the published form has no join = "intersection". Use shared-kmeans.')
    if (counts, correction) == ("shared", "ratio"):
        raise BadInput('correction = "ratio" is offered only with counts = "open".')
    values = epsilon if isinstance(epsilon, list) else [epsilon]
    epsilons = [Fraction(to_decimal(value)) for value in values]
    if any(value.denominator > 10**9 for value in epsilons):
        raise BadInput("epsilon may have at most 9 decimals.")
    options = OutputOptions(labels=labels, inertia=inertia or len(epsilons) > 1)

    def create_rules(plan: KMeansPlan) -> list[CorrectionRule]:
        plan = replace(plan, center_range_factor=plan.n if correction == "ratio" else 1)
        return [CorrectionRule(plan, counts, correction, value) for value in epsilons]

    def get_ring_bits(plan: KMeansPlan) -> int:
        rules = create_rules(plan)
        plan = rules[0].plan
        inertia_bits = plan.inertia_bits if options.inertia else 0
        return max(plan.ring_bits, inertia_bits, *(rule.ring_bits for rule in rules))

    rules = create_rules(
        make_plan(
            schema,
            k,
            iterations,
            init,
            init_seed,
            get_extra_bits=get_ring_bits,
            extra_bits_reason=" in this form",
        )
    )
    job = ClusteringJob(rules[0].plan, options)
    if options.inertia:
        outputs.check_inertia_range(job.plan.inertia_bits, schema.encoding)
    sharing = Sharing(schema.partition, get_scheme_class("additive", triples))
    instance = shared.build_instance(schema, job, sharing, len(rules), rules=rules)
    if counts == "shared":
        return replace(instance, notes=(NO_THRESHOLD_NOTE,))
    known_leak = "Every holder learns the counts of all clusters."
    return replace(instance, notes=(OPEN_COUNTS_NOTE, NO_THRESHOLD_NOTE), known_leak=known_leak)


def format_report(
    outputs: Mapping[str, Any],
    *,
    sharing: Sharing,
    encoding: Encoding,
    rules: Sequence[CorrectionRule],
) -> dict[str, Any]:
    output = shared.format_report(outputs, sharing=sharing, encoding=encoding)
    if output.pop("inertias", None):
        inertias = next(iter(outputs.values()))["inertias"]
        output["epsilon"] = float(rules[_find_best_run(inertias)].epsilon)
        output["inertias"] = list(map(encoding.decode_squared_distance, inertias))
    return output


shared_kmeans_paper = Protocol(
    run_party,
    name="shared-kmeans-paper",
    ideal=compute_ideal_outputs,
    plan=plan_instance,
    input_parties=shared.HOLDERS,
    public=(
        *("k", "iterations", "init_seed", "holders", "partition", "join", "triples"),
        *("labels", "inertia", "counts", "correction", "epsilon"),
    ),
    report=format_report,
    model=clustering.build_model,
    worlds=generate_worlds,
    leakage=compute_leakage,
    diagnostics=diagnose_run,
)
