"""What a simulation may do, and a run between real parties may not."""

from collections.abc import Mapping
from typing import Any

from actors import BadInput, Instance, Protocol
from actors.runtime.keyword_binding import call_with_parameters
from scenarios.config.scenario import Scenario
from scenarios.execution.errors import wrap_protocol_errors
from scenarios.values.hashing import hash_value

_SAFE_FORM = "Use its default form, or study it with `mpclab run --transport tcp`."


def check_no_known_leak(protocol_name: str, known_leak: str | None) -> None:
    if known_leak:
        raise BadInput(
            f"{protocol_name} is declared to leak. {known_leak.rstrip('.')}. {_SAFE_FORM}"
        )


def check_deployable(scenario: Scenario, params: Mapping[str, Any]) -> None:
    spec, protocol = scenario.spec, scenario.protocol
    if spec.seed is not None:
        raise BadInput("with a seed, anyone who knows it can make every key. Remove seed.")
    if unsafe := protocol.list_unsafe_parameters(params):
        name, minimum = unsafe[0], protocol.safe_minimums[unsafe[0]]
        raise BadInput(f"{name} = {params[name]} is too small for real secrets. Use {minimum}.")
    if spec.ideal.blocks:
        raise BadInput("an ideal stand-in needs a trusted party. Remove ideal.blocks.")
    if scenario.roles:
        raise BadInput("a party must follow the protocol. Remove the [roles] table.")
    if spec.fault:
        raise BadInput("a party must follow the protocol. Remove the [[fault]] tables.")
    for adversary in spec.adversary:
        if adversary.expect == "leak" and len(adversary.corrupts) == 1:
            raise BadInput(f"it is declared to leak to {adversary.corrupts[0]}. {_SAFE_FORM}")
    if not protocol.builder and protocol.leakage:
        raise BadInput(f"{protocol.name} is declared to leak. {_SAFE_FORM}")
    missing = [f"data.{key}" for key in ("bounds", "decimals") if getattr(spec.data, key) is None]
    if protocol.reads_table and missing:
        raise BadInput(
            f"{' and '.join(missing)} must be stated: they are public, so may not come from "
            "anyone's data. For example, [data] bounds = [0, 100] and decimals = 2."
        )


def check_no_leakage(protocol: Protocol, instance: Instance) -> None:
    """Raise `BadInput` if the job reveals more than its outputs."""
    check_no_known_leak(protocol.name, instance.known_leak)
    if protocol.leakage is None or instance.known_leak is not None:
        return
    if protocol.plan:  # `leakage` takes all parties' inputs, and this process has one
        raise BadInput(f"{protocol.name} is declared to leak. {_SAFE_FORM}")
    persistent = [party for party in instance.inputs if party not in instance.families]
    for party in [*persistent, *list(instance.families)[:1]]:
        with wrap_protocol_errors("the protocol's leakage"):
            leaks = call_with_parameters(
                protocol.leakage, instance.inputs, frozenset([party]), public=instance.public
            )
            output = (protocol.compute_ideal_outputs(instance) or {}).get(party) if leaks else {}
        if leaked := [name for name in leaks if not isinstance(output, dict) or name not in output]:
            raise BadInput(
                f"{protocol.name} is declared to leak the {' and the '.join(leaked)} to {party}. "
                + _SAFE_FORM
            )


def check_no_dealt_inputs(protocol: Protocol, first: Instance, second: Instance) -> None:
    """The two jobs differ only in their coins. A party may draw its own, but not another's."""
    drawn = [p for p in first.inputs if hash_value(first.inputs[p]) != hash_value(second.inputs[p])]
    if len(drawn) > 1 or hash_value(first.public) != hash_value(second.public):
        raise BadInput(
            f"{protocol.name} deals random inputs to several parties, which takes one "
            "process that knows them all. Use `mpclab run --transport tcp`."
        )
