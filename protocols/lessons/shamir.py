"""Shamir, "How to Share a Secret" (1979), over the integers mod a prime p.

Party i holds f(i), for a random polynomial f of degree at most t with f(0) = secret. Any t shares
are uniform, and any t + 1 determine the secret.
"""

from collections.abc import Mapping

from actors import Tape
from actors.errors import JointBadInput
from protocols.toolbox import PrimeField


def share(secret: int, tape: Tape, *, parties: int, t: int, p: int) -> list[int]:
    """Return the shares f(1), …, f(`parties`) of `secret`, drawing f's coefficients from `tape`."""
    _check_parameters(parties, t, p)
    field = PrimeField(p)
    f = [secret, *(field.draw(tape) for _ in range(t))]
    return [field.evaluate(f, x) for x in range(1, parties + 1)]


def interpolate(points: Mapping[int, int], *, p: int) -> int:
    """Return f(0) mod `p`, for the polynomial of lowest degree through `points` {x: f(x)}."""
    weights = PrimeField(p).compute_lagrange_weights(points)
    return sum(weight * y for weight, y in zip(weights, points.values(), strict=True)) % p


def _check_parameters(parties: int, t: int, p: int) -> None:
    if t < 1:
        raise JointBadInput(
            f"threshold t = {t} hides nothing: a polynomial of degree 0 is a constant, so every "
            "share would be the secret itself. Set t to at least 1."
        )
    if t >= parties:
        raise JointBadInput(
            f"threshold t = {t} takes {t + 1} shares to open a secret, and there are only "
            f"{parties} parties. Set t to at most {parties - 1}."
        )
    if p <= parties:
        raise JointBadInput(
            f"p = {p} must be a prime above {parties}: each party needs a point of its own other "
            "than 0, and interpolation divides by their differences."
        )
