"""Parties as trio actors, with labelled messages and exactly counted costs."""

from actors.block import Block
from actors.declarations import InputArrays, InputParties, Outputs, Sizes
from actors.errors import Abort, BadInput, JointBadInput, Misuse, RunFailed, Timeout
from actors.faults import Fault
from actors.party import Party
from actors.protocol import Forecast, Instance, Knowledge, Protocol
from actors.runner import Run, run
from actors.runtime.branch import count, note
from actors.tape import Tape

__all__ = [
    "Abort",
    "BadInput",
    "Block",
    "Fault",
    "Forecast",
    "InputArrays",
    "InputParties",
    "Instance",
    "JointBadInput",
    "Knowledge",
    "Misuse",
    "Outputs",
    "Party",
    "Protocol",
    "Run",
    "RunFailed",
    "Sizes",
    "Tape",
    "Timeout",
    "count",
    "note",
    "run",
]
