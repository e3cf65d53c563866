"""Shamir, "How to Share a Secret" (1979)."""

import itertools
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass

from actors import Abort, BadInput, Tape
from actors.errors import Misuse
from protocols.toolbox.field import PrimeField


@dataclass(frozen=True)
class Shamir:
    """Any `threshold` of `share_count` shares determine a secret, and fewer are uniform."""

    field: PrimeField
    _: KW_ONLY
    threshold: int
    share_count: int

    def __post_init__(self) -> None:
        if not 2 <= self.threshold <= self.share_count:
            raise BadInput(
                f"threshold = {self.threshold} must be from 2 to share_count = "
                f"{self.share_count}. It is the number of shares that reveal the secret."
            )
        if self.share_count >= self.field.p:
            raise BadInput(
                f"p = {self.field.p} must exceed share_count = {self.share_count}, because each "
                "share needs a distinct nonzero x."
            )

    def share(self, secret: int, tape: Tape) -> dict[int, int]:
        """Return {x: f(x)} for x in 1..`share_count`, with f random and f(0) = `secret`."""
        if not 0 <= secret < self.field.p:
            raise Misuse(f"the secret is outside 0..{self.field.p - 1}. Reduce it with % first")
        f = [secret, *(self.field.draw(tape) for _ in range(self.threshold - 1))]
        return {x: self.field.evaluate(f, x) for x in range(1, self.share_count + 1)}

    def reconstruct(self, shares: Mapping[int, int]) -> int:
        """Return the secret of `shares` {x: f(x)}.

        Raises `Abort` if there are fewer than `threshold`, or if they do not lie on one polynomial
        of degree below `threshold`. So e surplus shares detect up to e wrong ones.
        """
        if not all(1 <= x <= self.share_count for x in shares):
            raise Misuse(f"shares are indexed from 1 to {self.share_count}, not {sorted(shares)}")
        if len(shares) < self.threshold:
            raise Abort(f"{len(shares)} shares are fewer than threshold = {self.threshold}")
        points = ((x, self.field.decode(y)) for x, y in shares.items())
        basis = dict(itertools.islice(points, self.threshold))
        if any(self.field.interpolate(basis, at=x) != y for x, y in points):
            raise Abort(f"the shares are not on one polynomial of degree {self.threshold - 1}")
        return self.field.interpolate(basis)
