"""The sharing scheme of a connected group, on which `beaver`, `comparison` and `division` run."""

from protocols.sharing.group import HolderGroup
from protocols.sharing.preprocessing.ot_based import OtPreprocessing
from protocols.sharing.schemes.additive import AdditiveScheme
from protocols.sharing.schemes.additive_dealer import DealerScheme
from protocols.sharing.schemes.dealerless import create_dealerless_scheme


def create_scheme(group: HolderGroup) -> AdditiveScheme:
    """Return the additive scheme on `group`'s correlated randomness. This sends nothing."""
    if isinstance(group, OtPreprocessing):
        return create_dealerless_scheme(group)
    return DealerScheme(group)
