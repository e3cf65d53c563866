"""The built-in sharing schemes, by the names that scenarios use."""

from typing import Annotated, Any

from msgspec import Meta

from actors import BadInput
from actors.errors import format_suggestion
from protocols.sharing.schemes.additive_dealer import DealerScheme
from protocols.sharing.schemes.dealerless import DealerlessScheme
from protocols.sharing.schemes.replicated import ReplicatedScheme
from protocols.sharing.schemes.scheme import Scheme
from protocols.sharing.schemes.spdz2k.scheme import Spdz2kScheme

# A name, or a subclass of `Scheme`. A scenario loads one that it gives as "file.py:Name".
SchemeChoice = Annotated[Any, Meta(description="the sharing scheme", extra={"is_code": True})]

_SCHEMES: dict[str, type[Scheme]] = {
    "additive": DealerlessScheme,
    "replicated": ReplicatedScheme,
    "spdz2k": Spdz2kScheme,
}


def get_scheme_class(scheme: str | type[Scheme], triples: str = "ot") -> type[Scheme]:
    """Return the class for the parameters `scheme` and `triples`.

    Raises:
        BadInput: if `scheme` is unknown, or has no use for a dealer that `triples` asks for.
    """
    if isinstance(scheme, type) and issubclass(scheme, Scheme):
        return scheme
    if not isinstance(scheme, str) or scheme not in _SCHEMES:
        raise BadInput(
            f"scheme = {scheme!r} is neither built in nor a subclass of Scheme. "
            + format_suggestion(str(scheme), _SCHEMES)
        )
    if triples != "dealer" or scheme == "spdz2k":  # SPDZ2k always has a dealer
        return _SCHEMES[scheme]
    if scheme == "replicated":
        raise BadInput('replicated sharing needs no dealer. Remove triples = "dealer".')
    return DealerScheme
