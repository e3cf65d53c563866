"""A product on SPDZ2k with one safeguard removed. An active audit finds the attack on each."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from msgspec import Meta

from actors import Instance, Party
from protocols.arrays import Input, program
from protocols.sharing.schemes import Scheme
from protocols.sharing.schemes.shared_array import Array
from protocols.sharing.schemes.spdz2k.scheme import Spdz2kScheme
from protocols.sharing.schemes.spdz2k.verification import Verifier, hash_parts

Safeguard = Annotated[
    Literal["nothing", "commitment", "upper bits", "output check"],
    Meta(description="the safeguard that is removed"),
]


class UncommittedVerifier(Verifier):
    """A cheater can read the others' residues, and send the one that cancels them."""

    async def exchange_residues(self, me: Party, view: bytes, own: list[int]) -> list[list[int]]:
        await me.broadcast("MAC residues", own, mod=1 << 128, to=self.group.peers)
        return [own, *await me.gather("MAC residues", senders=self.group.peers)]


class LowBitsVerifier(Verifier):
    """Modulo 2^k, an error of 2^(k - 1) vanishes whenever the key or its weight is even."""

    def reduce_residue(self, residue: int, bits: int) -> int:
        return (residue << 128 - bits) % (1 << 128)

    def hash_opened(self, opened: Array, bits: int) -> bytes:
        return hash_parts(opened[0] << 64 - bits)


class UncheckedVerifier(Verifier):
    """The output is opened although the openings before it have not been checked."""

    async def check_batches(self, me: Party) -> None:
        self._records = {}


class UncommittedScheme(Spdz2kScheme):
    verifier_class = UncommittedVerifier


class LowBitsScheme(Spdz2kScheme):
    verifier_class = LowBitsVerifier


class UncheckedScheme(Spdz2kScheme):
    verifier_class = UncheckedVerifier


_SCHEMES: dict[str, type[Scheme]] = {
    "nothing": Spdz2kScheme,
    "commitment": UncommittedScheme,
    "upper bits": LowBitsScheme,
    "output check": UncheckedScheme,
}


@program(alice=Input(0, 7), bob=Input(0, 7))
def multiply_inputs(alice: Any, bob: Any) -> Any:
    return alice * bob


def plan_without(*, without: Safeguard) -> Instance:
    assert multiply_inputs.plan is not None
    return multiply_inputs.plan(scheme=_SCHEMES[without])


weakened_spdz2k = replace(
    multiply_inputs,
    plan=plan_without,
    public=("without",),
    known_leak="A safeguard of SPDZ2k is removed, so a holder can change the output.",
)
