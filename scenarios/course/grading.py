"""Grade an answer: the runner checks its outputs and costs, and then the audit its views."""

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from msgspec import structs
from rich.console import RenderableType
from rich.text import Text

from actors import BadInput, Misuse, Protocol, RunFailed
from actors.errors import TimedOut
from actors.faults import Fault
from actors.source_location import format_exception
from scenarios.auditing.privacy import PrivacyCheck, check_privacy
from scenarios.config.scenario import load_scenario
from scenarios.execution.job import Job, prepare_job
from scenarios.execution.run_tracking import RunTracker
from scenarios.execution.runner import run_job
from scenarios.rendering.display import Displayable
from scenarios.rendering.formatting import format_count, truncate_text
from scenarios.results.record import RunRecord

_AUDIT_SETTINGS = (
    {"runs": 64, "pairs": 1} if os.environ.get("MPCLAB_QUICK") else {"runs": 320, "pairs": 2}
)
# An audit that takes seconds, and is repeatable.
BRIEF: Mapping[str, Any] = {"seed": 1, "audit": _AUDIT_SETTINGS}
TRIALS = 20
TIMEOUT_SECONDS = 60  # for loading an answer, and for each job with its trials
AUDIT_TIMEOUT_FACTOR = 10

Status = Literal[
    "passed", "not yet solved", "broken", "wrong", "too costly", "leaky", "vulnerable", "untested"
]
_STATUS_BY_VERDICT: Mapping[str, Status] = {"leak": "leaky", "attack": "vulnerable"}


@dataclass(frozen=True, repr=False)
class Grade(Displayable):
    """`status` is the first failure. A criterion that was not evaluated is None."""

    exercise: str
    status: Status
    details: tuple[str, ...]
    correct: bool | None = None
    within_limits: bool | None = None
    private: bool | None = None
    rounds: int | None = None
    bytes: int | None = None

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def __rich__(self) -> RenderableType:
        failed = self.status not in ("passed", "not yet solved")
        verdict = f"FAILED, {self.status}" if failed else self.status
        return Text("\n".join([f"Exercise {self.exercise}: {verdict}.", *self.details]))


class Attack(NamedTuple):
    """An exercise's own test for a flaw that the audit does not look for."""

    status: Status  # if the attack succeeds
    run: Callable[[Job], Awaitable[Sequence[str]]]  # returns the details of a success, or none


class GradingPlan(NamedTuple):
    job: Job  # its costs are graded
    audit_jobs: Sequence[Job]
    further_jobs: Sequence[Job] = ()  # checked for outputs and aborts
    attacks: Sequence[Attack] = ()  # on `job`


def grade_answer(
    name: str, build_plan: Callable[[], GradingPlan], timeout: float, tracker: RunTracker
) -> Grade:
    """`build_plan` may run the answer's code. An error in that code is a grade, and not raised."""

    async def load_plan() -> GradingPlan:
        return build_plan()

    def run_with_trials(job: Job) -> RunRecord:
        return tracker.run_with_timeout(partial(run_job, job), timeout)

    try:
        plan = tracker.run_with_timeout(load_plan, timeout)
        grade = _grade_runs(name, plan, run_with_trials)
    except (Exception, SystemExit) as error:
        return _grade_error(name, error)
    if grade.status not in ("passed", "too costly"):
        return grade
    try:
        audit = partial(_grade_privacy, grade, plan)
        return tracker.run_with_timeout(audit, AUDIT_TIMEOUT_FACTOR * timeout)
    except TimedOut as error:  # a right answer's audit can be slow on a busy machine
        advice = f"The audit did not finish. Unless the code loops, raise timeout from {timeout:g}."
        status = "untested" if grade.passed else grade.status
        return replace(grade, status=status, details=(*grade.details, advice, str(error)))
    except (Exception, SystemExit) as error:
        return replace(_grade_error(name, error), rounds=grade.rounds, bytes=grade.bytes)


def _grade_error(name: str, error: BaseException, faults: Sequence[Fault] = ()) -> Grade:
    if any(isinstance(cause, NotImplementedError) for cause in (error, error.__cause__)):
        advice = "Replace `raise NotImplementedError` with your answer, and run it again."
        return Grade(name, "not yet solved", (advice,))
    is_explained = isinstance(error, RunFailed | BadInput | Misuse)
    message = str(error) if is_explained else format_exception(error)
    return Grade(name, "broken", (message, *map(_describe_fault, faults)))


def _grade_runs(name: str, plan: GradingPlan, run: Callable[[Job], RunRecord]) -> Grade:
    job = plan.job
    record = limited = run(job)
    if limited.correct is not False and any("expect.max_" in miss for miss in limited.misses):
        # An exceeded limit ends the trials, so the outputs need a run without limits.
        record = run(_remove_cost_limits(job))
    costs = partial(Grade, name, rounds=limited.rounds, bytes=limited.bytes)
    if not record.passed:
        return costs("wrong", _describe_misses(job, record), correct=False)
    input_count = 1 + record.trials
    for further_job in plan.further_jobs:
        try:
            further = run(_remove_cost_limits(further_job))
        except Exception as error:
            return _grade_error(name, error, further_job.faults)
        if not further.passed:
            return costs("wrong", _describe_misses(further_job, further), correct=False)
        input_count += 1 + further.trials
    if not limited.passed:
        details = _describe_misses(job, limited)
        return costs("too costly", details, correct=record.correct, within_limits=False)
    summary = (
        f"Right on {format_count(input_count, 'input')}, in "
        f"{format_count(record.rounds, 'round')} and {record.bytes:,} bytes."
    )
    return costs("passed", (summary,), correct=record.correct, within_limits=True)


def _remove_cost_limits(job: Job) -> Job:
    spec = job.scenario.spec
    expect = structs.replace(spec.expect, max_rounds=None, max_bytes=None)
    return replace(job, scenario=replace(job.scenario, spec=structs.replace(spec, expect=expect)))


def _describe_misses(job: Job, record: RunRecord) -> tuple[str, ...]:
    details = list(record.misses)
    if not record.trials:  # a trial's miss names its own inputs
        details.append(f"The inputs were {truncate_text(job.instance.inputs, 400)}.")
    if params := job.scenario.spec.params:
        details.append(f"The parameters were {truncate_text(params, 400)}.")
    return (*details, *map(_describe_fault, job.faults))


def _describe_fault(fault: Fault) -> str:
    label = "" if fault.label is None else f" with the label {fault.label!r}"
    receiver = "" if fault.receiver is None else f" to {fault.receiver}"
    return (
        f"The run had a {fault.kind} fault of {fault.party}, at its send number "
        f"{fault.occurrence}{label}{receiver}."
    )


async def _grade_privacy(grade: Grade, plan: GradingPlan) -> Grade:
    """Add the audits and then the attacks of `plan` to `grade`, up to the first that fails."""

    def add_failure(status: Status, details: Iterable[str], private: bool | None) -> Grade:
        if grade.passed:
            return replace(grade, status=status, details=tuple(details), private=private)
        return replace(grade, details=(*grade.details, *details), private=private)

    privacy: PrivacyCheck | None = None
    for job in plan.audit_jobs:
        privacy = check_privacy(job)
        if failed := privacy.failed:
            status = _STATUS_BY_VERDICT.get(failed.verdict, "untested")
            return add_failure(
                status, privacy.describe_failure(), False if failed.evidence else None
            )
    for attack in plan.attacks:
        if details := await attack.run(plan.job):
            return add_failure(attack.status, details, False)
    if privacy is None:
        return grade
    return replace(grade, details=(*grade.details, privacy.describe_pass()), private=True)


@dataclass(frozen=True)
class Exercise:
    """`build` makes a whole protocol from an answer, with the teacher's ideal functionality."""

    name: str
    build: Callable[[Any], Protocol]
    _: KW_ONLY
    inputs: Mapping[str, Any]
    adversaries: Sequence[str] = ()  # coalitions, as "alice,bob", to audit besides each party
    active_adversaries: Sequence[str] = ()  # coalitions that tamper with their messages
    trusted: Sequence[str] = ()  # parties that are not audited alone
    audit_inputs: Sequence[Mapping[str, Any]] = ()  # inputs to audit on, besides `inputs`
    further_runs: Sequence[Mapping[str, Any]] = ()  # scenario settings, as {"fault": [...]}
    attacks: Sequence[Attack] = ()  # run after the audits have passed
    params: Mapping[str, Any] = field(default_factory=dict)
    limits: Mapping[str, float] = field(default_factory=dict)  # a scenario's [expect] table

    def check(self, answer: Any, *, timeout: float = TIMEOUT_SECONDS, **settings: Any) -> Grade:
        """An answer that raises NotImplementedError is not yet solved.

        `settings` are the audit's, as in `seed=None, audit={"runs": 2000}`.
        """
        build_plan = partial(self.build_plan, answer, settings)
        return grade_answer(self.name, build_plan, timeout, RunTracker())

    def build_plan(self, answer: Any, settings: Mapping[str, Any]) -> GradingPlan:
        protocol = self.build(answer)
        shared_settings = {
            "inputs": self.inputs,
            "expect": {"trials": TRIALS if protocol.domain else 0, **self.limits},
            "adversary": [
                *({"corrupts": [party], "expect": "leak"} for party in self.trusted),
                *({"corrupts": _split_coalition(names)} for names in self.adversaries),
                *(
                    {"corrupts": _split_coalition(names), "active": True}
                    for names in self.active_adversaries
                ),
            ],
            **self.params,
            **BRIEF,
            **settings,
        }

        def build_job(overrides: Mapping[str, Any]) -> Job:
            # Trials would replace the inputs that `overrides` is there to test.
            trials = {"expect.trials": 0} if "inputs" in overrides else {}
            return prepare_job(load_scenario(protocol, {**shared_settings, **trials, **overrides}))

        job = build_job({})
        return GradingPlan(
            job,
            [job, *(build_job({"inputs": inputs}) for inputs in self.audit_inputs)],
            list(map(build_job, self.further_runs)),
            self.attacks,
        )


def _split_coalition(names: str) -> list[str]:
    return names.replace(",", " ").split()
