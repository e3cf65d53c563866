"""Evaluate a graph on shares. Each node runs as soon as its operands are ready."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from actors import Party
from actors.party import GraphJob
from protocols.arrays.range_analysis import assign_rings
from protocols.arrays.tracing import Node, sort_topologically
from protocols.sharing.schemes import Scheme, Shared
from protocols.sharing.schemes.interface import KernelCall
from protocols.sharing.schemes.shared_array import MAX_RING_BITS


async def evaluate_shared(
    me: Party, scheme: Scheme, required_bits: Mapping[Node, int]
) -> dict[Node, Shared]:
    """Return a share of each node of `required_bits`, in the ring that it maps to."""
    ordered_nodes = sort_topologically(required_bits)
    # A shuffle must not run twice, so its result is kept for later evaluations.
    shuffles = [node for node in ordered_nodes if node.is_random]
    all_bits = {**required_bits, **dict.fromkeys(shuffles, MAX_RING_BITS)}
    rings = assign_rings(ordered_nodes, all_bits)
    operand_bits = {node: widths for node, (_, widths) in rings.items() if widths is not None}
    shares = {
        node: node.share for node in rings if node.share is not None and node not in operand_bits
    }
    calls = {
        node: KernelCall(
            node.kernel_name, [x.shape for x in node.operands], widths[-1], node.kernel_parameters
        )
        for node, widths in operand_bits.items()
        if node.kernel_name and widths
    }
    preprocessing = scheme.plan_preprocessing(me, list(calls.values()))
    first_jobs = [GraphJob(preprocessing.generate, ())] if preprocessing else []
    call_indices = {
        node: index
        for index, node in enumerate(calls)
        if preprocessing and index in preprocessing.call_indices
    }
    groups = _group_nodes(operand_bits)
    indices = {node: index for index, group in enumerate(groups, len(first_jobs)) for node in group}
    reader_counts = Counter([*all_bits, *(x for node in operand_bits for x in node.operands)])

    async def evaluate_group(group: Sequence[Node], me: Party) -> None:
        for node in group:
            await evaluate_node(node, me)

    async def evaluate_node(node: Node, me: Party) -> None:
        bits, operands = rings[node].bits, []
        for operand, width in zip(node.operands, operand_bits[node], strict=True):
            reader_counts[operand] -= 1
            share = shares[operand] if reader_counts[operand] else shares.pop(operand)
            operands.append(share.with_bits(width))
        if preprocessing and node in call_indices:
            preprocessing.assign(me, call_indices[node])
        if node.compute_shared:
            share = await node.compute_shared(me, scheme, bits, *operands)
        else:
            share = scheme.apply_linear(node.compute_plain, operands, node.shape)
        value_bits = node.interval.high.bit_length() if node.interval.low >= 0 else None
        shares[node] = Shared(scheme, share.local, bits, value_bits)
        if node.is_reusable and node.operands[0].share is not None:
            node.share = shares[node]

    def create_job(group: Sequence[Node]) -> GraphJob:
        node = group[0]
        dependencies = {indices[operand] for operand in node.operands if operand in indices}
        if node in call_indices:
            dependencies.add(0)
        spans = node.steps
        if node.is_interactive and not spans:
            spans = ((node.source.short_name, None),)
        if not node.is_interactive and node.was_scheduled:
            spans = ()  # a cached node runs again, outside the step that built it
        for member in group:
            member.was_scheduled = True
        job = functools.partial(evaluate_group, group)
        return GraphJob(job, sorted(dependencies), spans, node.source)

    if groups:
        await me.run_graph([*first_jobs, *map(create_job, groups)])
    for node in shuffles:
        node.share = shares[node]
    return {node: shares[node].with_bits(bits) for node, bits in required_bits.items()}


def _group_nodes(nodes: Iterable[Node]) -> list[list[Node]]:
    """Return the nodes of each job. A linear node joins the one job that it waits for, in its step.

    A branch costs more than most linear maps.
    """
    groups: list[list[Node]] = []
    indices: dict[Node, int] = {}
    for node in nodes:
        sources = {indices[operand] for operand in node.operands if operand in indices}
        index = sources.pop() if len(sources) == 1 else None
        if index is None or node.compute_shared or node.steps != groups[index][0].steps:
            index = len(groups)
            groups.append([])
        groups[index].append(node)
        indices[node] = index
    return groups
