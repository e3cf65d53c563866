"""Form a group of holders, with or without a dealer."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta

from actors import Knowledge, Party
from protocols.sharing.group import HolderGroup
from protocols.sharing.preprocessing.dealer import DealerPreprocessing
from protocols.sharing.preprocessing.ot_based import OtPreprocessing

DEALER = "dealer"
MAX_HOLDERS = 16
HolderCount = Annotated[int, Meta(ge=2, le=MAX_HOLDERS, description="how many parties hold shares")]
TripleSource = Annotated[
    Literal["ot", "dealer"], Meta(description="the source of correlated randomness")
]


async def connect(me: Party, holders: Sequence[str] | None = None) -> HolderGroup:
    """Return the group of `holders`, by default all but "dealer". Without a dealer, it uses OT."""
    if holders is None:
        holders = [party for party in me.parties if party != DEALER]
    if DEALER in me.parties:
        with me.span("seeds", phase="setup"):
            return await DealerPreprocessing.connect_parties(me, list(holders), DEALER)
    with me.span("base OT", phase="setup"):
        return await OtPreprocessing.connect_parties(me, list(holders))


def get_dealer_inputs(triples: str) -> dict[str, None]:
    """Return the inputs that the source `triples` adds to a job: a dealer's, or none."""
    return {DEALER: None} if triples == "dealer" else {}


def get_holder_output(known: Knowledge) -> Any:
    """Return the holders' common output, or None if the coalition has no holder."""
    return next((value for party, value in known.outputs.items() if party != DEALER), None)
