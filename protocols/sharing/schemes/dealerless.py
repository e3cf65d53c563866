"""Additive sharing from OT, with the kernels that suit the number of holders."""

from collections.abc import Sequence
from typing import Self, cast

from actors import Party
from protocols.sharing.preprocessing.ot_based import OtPreprocessing
from protocols.sharing.schemes.additive_ot import OTScheme
from protocols.sharing.schemes.multiparty import MultipartyScheme
from protocols.sharing.schemes.two_party import TwoPartyScheme


def create_dealerless_scheme(group: OtPreprocessing) -> OTScheme:
    return TwoPartyScheme(group) if len(group.holders) == 2 else MultipartyScheme(group)


class DealerlessScheme(OTScheme):
    """`connect` returns a `TwoPartyScheme` or a `MultipartyScheme`."""

    @classmethod
    async def connect(cls, me: Party, parties: Sequence[str]) -> Self:
        return cast(Self, create_dealerless_scheme((await super().connect(me, parties)).group))
