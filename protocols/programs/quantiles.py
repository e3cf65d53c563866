"""The median and other quantiles of three parties' salaries. All three learn them."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from protocols.arrays import Input, program

SALARIES = Input(0, 10_000_000)
Fractions = tuple[Annotated[float, Meta(ge=0, le=1)], ...]


@program(alice=SALARIES, bob=SALARIES, carol=SALARIES)
def compute_quantiles(
    alice: Any, bob: Any, carol: Any, *, fractions: Fractions = (0.25, 0.75)
) -> dict[str, Any]:
    """A quantile is one party's value, or lies between two. It does not say whose."""
    results = np.quantile(np.hstack([alice, bob, carol]), [0.5, *fractions])
    return {"median": results[0], "quantiles": results[1:]}
