"""The exercises of lesson 13: MACs and active security."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

from actors import Abort, Party, Protocol
from actors.protocol import bind_role, get_role
from protocols.lessons import macs
from scenarios.auditing.privacy import check_privacy
from scenarios.course.exercises.builders import (
    Inputs,
    ProtocolBuilder,
    create_list_domain,
    create_role_builder,
)
from scenarios.course.grading import Attack, Exercise
from scenarios.execution.job import Job


def _add_dealer(build: ProtocolBuilder, *, mask_count: int, triple_count: int) -> ProtocolBuilder:
    """The answer is the role of both holders."""

    async def run_dealer(me: Party) -> None:
        await macs.deal_with_macs(me, mask_count=mask_count, triple_count=triple_count)

    def build_protocol(answer: Any) -> Protocol:
        holders = {party: get_role(answer, party) for party in macs.HOLDERS}
        return build({"dealer": run_dealer, **holders})

    return build_protocol


class _ShiftingDealer:
    """The dealer's `Party`, which adds 1 to alice's share of her first mask but not to its MAC.

    Her unchanged role then acts as a cheater's who adds 1 to her input when it is multiplied.
    """

    def __init__(self, me: Party) -> None:
        self._me, self.tape, self.span = me, me.tape, me.span

    async def send(self, peer: str, label: str, numbers: list[int], *, mod: int) -> None:
        if (peer, label) == ("alice", "shares"):
            key, mask, *others = numbers
            numbers = [key, (mask + 1) % mod, *others]
        await self._me.send(peer, label, numbers, mod=mod)


def _create_early_output_attack(first_input: Any, second_input: Any) -> Attack:
    """Audit a cheating alice, who must not tell these inputs of bob apart before the abort."""

    async def audit_cheater(job: Job) -> Sequence[str]:
        async def run_until_abort(me: Party, own: Any) -> None:
            role = bind_role(get_role(job.protocol.roles, me.name), own, job.instance.public)
            with suppress(Abort):
                await role(cast(Party, _ShiftingDealer(me)) if me.name == "dealer" else me)

        worlds = [({"bob": first_input}, {"bob": second_input})]
        build = create_role_builder(lambda inputs: dict.fromkeys(inputs), worlds=worlds)
        exercise = Exercise("", build, inputs=job.instance.inputs, trusted=["dealer", "bob"])
        plan = exercise.build_plan(run_until_abort, {"audit": {"runs": 64, "pairs": 1}})
        privacy = check_privacy(plan.job)
        if privacy.failed is None or privacy.failed.evidence is None:
            return ()
        return (
            "alice changed her share in a multiplication, and learned about bob's input before "
            "she was caught. Check the MACs before an output is opened.",
            *privacy.describe_failure(),
        )

    return Attack("vulnerable", audit_cheater)


def _compute_product_for_alice(inputs: Inputs) -> Inputs:
    return {"alice": macs.compute_ideal_outputs(inputs)["alice"]}


def _compute_conjunction(inputs: Inputs) -> Inputs:
    return dict.fromkeys(macs.HOLDERS, inputs["alice"] * inputs["bob"])


def _create_invalid_input_run(cheater: str, honest_bit: int) -> Mapping[str, Any]:
    """`cheater` runs the answer on 0 but shares 2, because it is told a mask that is 2 too small.

    So an answer that tests only its own input fails. Changing the masked input instead would
    leave the cheater's MAC share inconsistent, and the MAC check would hide the missing test.
    """
    fault = {"party": "dealer", "kind": "tamper", "label": "own masks", "receiver": cheater}
    return {
        "inputs": dict.fromkeys(macs.HOLDERS, honest_bit) | {cheater: 0},
        "fault": [fault | {"add": macs.P - 2}],
        "expect.abort": True,
        "expect.trials": 0,
    }


def list_exercises() -> list[Exercise]:
    worlds = [({"bob": [4, 5]}, {"bob": [1, 7]}), ({"alice": [0, 0]}, {"alice": [2, 3]})]
    build_product = create_role_builder(
        _compute_product_for_alice, create_list_domain(2, macs.P), worlds
    )
    return [
        Exercise(
            "private-output",
            _add_dealer(build_product, mask_count=3, triple_count=2),
            inputs={"alice": [2, 3], "bob": [4, 5]},
            active_adversaries=["bob"],
            attacks=[_create_early_output_attack([4, 5], [1, 7])],
            trusted=["dealer"],
            limits={"max_rounds": 8},
        ),
        Exercise(
            "checked-bits",
            _add_dealer(
                create_role_builder(_compute_conjunction, range(2)), mask_count=1, triple_count=3
            ),
            inputs={"alice": 0, "bob": 0},
            active_adversaries=macs.HOLDERS,
            attacks=[_create_early_output_attack(0, 1)],
            trusted=["dealer"],
            further_runs=[
                _create_invalid_input_run("bob", honest_bit=0),
                _create_invalid_input_run("bob", honest_bit=1),
                _create_invalid_input_run("alice", honest_bit=0),
            ],
            limits={"max_rounds": 8},
        ),
    ]
