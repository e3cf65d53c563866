"""Plan a job from public values, and give the input parties their cells separately."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from actors import BadInput, InputParties, Instance, Protocol, Tape
from actors.runtime.keyword_binding import NamedValues, call_with_parameters
from protocols.dataset.dataset import Dataset, TableSchema
from protocols.dataset.partitioning import MAX_OWNERS, Partition
from scenarios.execution.errors import wrap_protocol_errors


def get_partition_mode(parties: InputParties | None, params: NamedValues) -> Any:
    """Return "rows", "columns" or "cells", or None if each party holds a block of rows."""
    return params[parties.partition] if parties and parties.partition else None


def create_partition(
    parties: InputParties, params: NamedValues, shape: tuple[int, int]
) -> Partition:
    """Divide a table of `shape` evenly among as many parties as `params` states."""
    mode, party_count = get_partition_mode(parties, params), 1
    if parties.count:
        party_count = params[parties.count] or parties.default_count or shape[0]
    if party_count > (limit := MAX_OWNERS if mode else min(shape[0], MAX_OWNERS)):
        raise BadInput(
            f"{party_count} {parties.count} are too many. Set {parties.count} from 1 to {limit}."
        )
    return Partition(parties.list_names(party_count), shape, mode)


def call_builder(protocol: Protocol, params: NamedValues, tape: Tape, *table: Any) -> Instance:
    """Call `plan` or `prepare`, with the schema or the dataset if it reads a table."""
    assert protocol.builder is not None
    if table and table[0].encoding.scale == "standard" and not protocol.can_standardize:
        raise BadInput(
            f"{protocol.name} does not compute the means and variances that data.scale = "
            '"standard" needs. Set data.scale = "bounds", or use a default form of k-means or '
            "OPTICS."
        )
    with wrap_protocol_errors(f"the protocol's {'plan' if protocol.plan else 'prepare'}"):
        instance: Instance = call_with_parameters(
            protocol.builder, *table, public={**params, "tape": tape}
        )
    return instance


def call_plan(protocol: Protocol, schema: TableSchema, params: NamedValues, tape: Tape) -> Instance:
    """Call `plan` with the sizes and the party count of `schema`."""
    parties = protocol.input_parties
    assert parties is not None
    counts = {parties.count: len(schema.partition.parties)} if parties.count else {}
    sizes = {protocol.sizes.rows: schema.row_count, protocol.sizes.columns: schema.column_count}
    instance = call_builder(protocol, {**params, **sizes, **counts}, tape, schema)
    return replace(instance, resolved={**counts, **instance.resolved})


def plan_instance(
    protocol: Protocol, schema: TableSchema, params: NamedValues, tape: Tape
) -> Instance:
    """Return the planned job, with the input parties added. Their inputs are None."""
    parties, names = protocol.input_parties, tuple(schema.partition.parties)
    assert parties is not None
    instance = call_plan(protocol, schema, params, tape)
    families = dict.fromkeys(names if parties.is_transient else (), parties.name)
    return replace(
        instance,
        inputs={**instance.inputs, **dict.fromkeys(names)},
        families={**families, **instance.families},
    )


def assign_inputs(instance: Instance, inputs: Mapping[str, Any]) -> Instance:
    return replace(instance, inputs={**instance.inputs, **inputs})


def build_table_instance(
    protocol: Protocol, dataset: Dataset, params: NamedValues, tape: Tape
) -> Instance:
    """Return the job of a simulation, in which one process has the whole `dataset`."""
    if (parties := protocol.input_parties) is None:
        return call_builder(protocol, params, tape, dataset)
    if (partition := dataset.partition) is None:
        partition = create_partition(parties, params, dataset.points.shape)
    elif (stated := params.get(parties.count)) not in (None, len(partition.parties)):
        raise BadInput(
            f"{parties.count} = {stated}, but data.files has {len(partition.parties)}. "
            f"Remove {parties.count}."
        )
    partition = replace(partition, mode=get_partition_mode(parties, params))
    if protocol.plan is None:
        return call_builder(protocol, params, tape, replace(dataset, partition=partition))
    instance = plan_instance(protocol, TableSchema(dataset.encoding, partition), params, tape)
    inputs = {name: dataset.create_input(partition, name) for name in partition.parties}
    return assign_inputs(instance, inputs)
