"""Name every draw of a run, and replace chosen draws in another run."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from actors import Tape
from actors.runtime.branch import current_branch
from actors.source_location import SourceLocation, find_caller_location
from actors.tape import draw_interceptor

Integers = NDArray[Any]  # of Python integers


class PartyTape(Tape):
    """A party's own tape or a fork of it. Any other tape is derived from a key by the protocol."""


class DrawKey(NamedTuple):
    party: str
    branch: str
    source: SourceLocation
    occurrence: int


class Draw(NamedTuple):
    values: Integers  # in the shape of the draw
    bound: int
    is_bytes: bool
    stream_position: tuple[bytes, int] | None  # for a derived tape: its id and the draw's index


Replacements = Mapping[DrawKey, Integers]


def to_integers(value: Any) -> Integers:
    """Return the result of a draw (an int, bytes or an array) as an array of Python integers."""
    if isinstance(value, np.ndarray):
        return (value.view(np.uint8) if value.dtype == bool else value).astype(object)
    return np.array(list(value) if isinstance(value, bytes) else value, object)


def from_integers(integers: Integers, template: Any) -> Any:
    """Invert `to_integers`, giving the result the type and shape of `template`."""
    if isinstance(template, np.ndarray):
        return integers.astype(template.dtype).reshape(template.shape)
    return bytes(integers.flat) if isinstance(template, bytes) else integers.item()


@contextmanager
def intercept_draws(interceptor: Callable[[Tape, Any, int | None], Any]) -> Iterator[None]:
    token = draw_interceptor.set(interceptor)
    try:
        yield
    finally:
        draw_interceptor.reset(token)


class DrawRecorder:
    """An interceptor that applies `replacements` and records the parties' draws."""

    def __init__(self, replacements: Replacements) -> None:
        self.draws: dict[DrawKey, Draw] = {}
        self._replacements = replacements
        self._counts: Counter[Any] = Counter()

    def __call__(self, tape: Tape, value: Any, mod: int | None) -> Any:
        if (branch := current_branch.get()) is None:
            return value
        site = branch.party, branch.path, find_caller_location(skip_frames=1)
        key, bound = DrawKey(*site, self._counts[site]), mod or 256
        self._counts[site] += 1
        position = None
        if not isinstance(tape, PartyTape):
            position = tape.stream_id, self._counts[tape]
            self._counts[tape] += 1
        values, replacement = to_integers(value), self._replacements.get(key)
        if replacement is not None and replacement.size == values.size:
            values = (replacement.reshape(-1) % bound).reshape(values.shape)
            value = from_integers(values, value)
        self.draws[key] = Draw(values, bound, isinstance(value, bytes), position)
        return value


class CoinGroup(NamedTuple):
    """The coins that one party draws at one line."""

    indices: NDArray[np.intp]  # axis 0 is the draw, and the rest are a draw's shape
    party: str
    source: SourceLocation
    is_bytes: bool


class CoinSpace:
    """The honest parties' coins in a reference run, as one vector.

    With `include_derived` it also has the output of derived tapes that the coalition does not
    expand. Parties that expand the same key share those coins.
    """

    def __init__(
        self, draws: Mapping[DrawKey, Draw], corrupt: Collection[str], *, include_derived: bool
    ) -> None:
        known_streams = {
            draw.stream_position[0]
            for key, draw in draws.items()
            if draw.stream_position and key.party in corrupt
        }
        self._slices: dict[DrawKey, slice] = {}
        slices_by_identity: dict[Any, slice] = {}
        indices_by_site: defaultdict[Any, list[NDArray[np.intp]]] = defaultdict(list)
        bounds: list[int] = []
        # Parties run in any order, so sort the draws for a repeatable audit.
        for key, draw in sorted(draws.items(), key=lambda pair: pair[0][:2]):
            position, size = draw.stream_position, draw.values.size
            is_free = not position or (include_derived and position[0] not in known_streams)
            if key.party in corrupt or not is_free or draw.bound < 2 or not size:
                continue
            identity = position or key, size, draw.bound
            if identity not in slices_by_identity:
                slices_by_identity[identity] = slice(len(bounds), len(bounds) + size)
                indices = np.arange(len(bounds), len(bounds) + size).reshape(draw.values.shape)
                indices_by_site[key.party, key.source, draw.is_bytes, indices.shape].append(indices)
                bounds += [draw.bound] * size
            self._slices[key] = slices_by_identity[identity]
        self.bounds: Integers = np.array(bounds, object)
        self.groups = [
            CoinGroup(np.stack(indices), *site[:3]) for site, indices in indices_by_site.items()
        ]

    def read_coins(self, draws: Mapping[DrawKey, Draw]) -> Integers:
        """Return the coin vector of a run. A draw that the run lacks reads as zeros."""
        coins = np.zeros(len(self.bounds), object)
        for key, span in self._slices.items():
            if key in draws and draws[key].values.size == span.stop - span.start:
                coins[span] = draws[key].values.reshape(-1)
        return coins

    def build_replacements(self, coins: Integers) -> Replacements:
        return {key: coins[span] for key, span in self._slices.items()}

    def find_source(self, coin: int) -> SourceLocation:
        return next(group.source for group in self.groups if coin in group.indices)
