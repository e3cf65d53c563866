"""Sub-protocols that a run can swap for their ideal functionalities."""

import functools
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Concatenate, ParamSpec, TypeVar

from actors.party import Party, PendingCall
from actors.runtime.keyword_binding import call_with_parameters, map_to_parties
from actors.runtime.trusted_party import IdealCall
from actors.tape import Tape

P = ParamSpec("P")
T = TypeVar("T")


class Block:
    """Each call of one of its roles is a span of its name.

    `ideal` maps the parties' inputs to their outputs, as a protocol's does. A party's input is its
    positional argument, or a tuple of several. `among(me, *arguments)` names the parties in a call,
    who are by default everyone.
    """

    def __init__(
        self,
        name: str,
        ideal: Callable[..., Any] | None,
        *,
        among: Callable[..., Iterable[str]] = lambda me, *_: me.parties,
    ) -> None:
        self.name, self.ideal, self._among = name, ideal, among

    def role(
        self, function: Callable[Concatenate[Party, P], Awaitable[T]]
    ) -> Callable[Concatenate[Party, P], PendingCall[T]]:
        """Decorate a coroutine function as one side of this block."""

        @functools.wraps(function)
        def call_role(me: Party, /, *args: P.args, **public: P.kwargs) -> PendingCall[T]:
            def get_ideal_call() -> IdealCall:
                parties = self._among(me, *args)
                return IdealCall(
                    [parties] if isinstance(parties, str) else list(parties),
                    args[0] if len(args) == 1 else args or None,
                    functools.partial(self._compute_outputs, public),
                )

            run_real = functools.partial(function, me, *args, **public)
            return me.call_block(self.name, run_real, get_ideal_call if self.ideal else None)

        return call_role

    def _compute_outputs(self, public: Any, inputs: dict[str, Any], tape: Tape) -> dict[str, Any]:
        assert self.ideal is not None
        return map_to_parties(
            call_with_parameters(self.ideal, inputs, public={**public, "tape": tape}), inputs
        )
