"""The exceptions of this package, and spelling suggestions for their messages."""

import difflib
from collections.abc import Iterable

_MAX_CHOICES = 20


class BadInput(ValueError):
    """A scenario, a file or a parameter is invalid."""


class JointBadInput(BadInput):
    """The parties found together that their inputs are invalid, so no single party is named."""


class Misuse(Exception):
    """A protocol's code called the library incorrectly."""


class BadMessage(Exception):
    """A peer sent a message that the protocol does not allow."""


class Abort(Exception):
    """`raise Abort(reason)` ends a party with no output. The run continues and reports it."""


class Timeout(Abort):
    """A receive reached its timeout. If the role does not catch it, the party aborts."""


class PeerAborted(Abort):
    """A receive cannot complete, because its sender aborted, crashed or dropped the receiver."""


class RunFailed(Exception):
    """The run stopped before every party had ended."""


class Deadlock(RunFailed):
    """A party waits for a message that cannot arrive."""


class UnreadMessages(RunFailed):
    """Every party finished, but some message was never received."""


class PartyFailed(RunFailed):
    """A party raised an exception, which is this one's `__cause__`."""


class PeerLost(RunFailed):
    """A required party in another process is absent, disconnected or silent, or has failed."""


class TimedOut(RunFailed):
    """The whole run exceeded its wall-clock limit."""


def find_closest_match(word: str, known: Iterable[str]) -> str | None:
    """Return the item of `known` that is most similar to `word`, ignoring case, if any is."""
    choices = {choice.casefold(): choice for choice in known}
    matches = difflib.get_close_matches(word.casefold(), choices, n=1)
    return choices[matches[0]] if matches else None


def format_suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence with the closest match to `word` in `known`, or else the choices."""
    choices = list(known)
    if (match := find_closest_match(word, choices)) is not None:
        return f"Did you mean {match!r}?"
    if not choices:
        return "There are none to choose from."
    ellipsis = ", …" if len(choices) > _MAX_CHOICES else ""
    return f"Choose from: {', '.join(choices[:_MAX_CHOICES])}{ellipsis}."
