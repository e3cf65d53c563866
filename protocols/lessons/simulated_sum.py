"""The secure sum with its simulator."""

from dataclasses import replace

from actors import Knowledge, Party
from protocols.lessons import secure_sum


async def simulator(me: Party, known: Knowledge, *, q: int) -> None:
    """Run one honest party on the sum of all honest inputs, and the others on 0."""
    (total, *_) = known.outputs.values()
    honest_sum = (total - sum(known.inputs.values())) % q
    await secure_sum.secure_sum(me, honest_sum if me.name == known.honest[0] else 0, q=q)


protocol = replace(secure_sum.protocol, simulator=simulator)
