"""A sealed-bid second-price auction. The bidders learn only the winner and the price."""

from typing import Any

import numpy as np

from protocols.arrays import Input, program

BIDS = Input(0, 1_000_000)


@program(alice=BIDS, bob=BIDS, carol=BIDS)
def run_auction(alice: Any, bob: Any, carol: Any, *, reserve: int = 0) -> dict[str, Any]:
    """Each party bids once on each item. A tie goes to the earlier bidder.

    The winner is 0, 1 or 2, or -1 with a price of 0 if no bid reaches `reserve`.
    """
    bids = np.stack([alice, bob, carol])
    ordered = np.sort(bids, axis=0)
    is_sold = ordered[-1] >= reserve
    price = np.maximum(ordered[-2], reserve)
    return {"winner": np.where(is_sold, bids.argmax(axis=0), -1), "price": is_sold * price}
