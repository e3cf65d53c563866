"""The two sides of a block on ciphertexts. C has the key and garbles; AS has the ciphertexts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from actors import Block, Misuse, Party, Tape
from actors.runtime.keyword_binding import call_with_parameters
from protocols.crypto.paillier import BigIntArray, Ciphertexts, PrivateKey, PublicKey
from protocols.crypto.security_parameters import SAFE_KEY_BITS, compute_mask_margin_bits
from protocols.encrypted import keys
from protocols.ot.extension import Receiver, Sender
from protocols.yao import Evaluator, Garbler, Yao

C, AS = "C", "AS"

Shape = tuple[int, ...]
MAX_MASKED_VALUES = 2**40  # an upper bound for any run


@dataclass(frozen=True)
class _Side:
    peer: str
    mask_margin_bits: int  # a mask's width minus its value's width
    _yao: Yao | None

    @property
    def yao(self) -> Yao:
        if self._yao is None:
            raise Misuse("this block garbles circuits, so connect with circuits=True")
        return self._yao


@dataclass(frozen=True)
class Calculator(_Side):
    """The state of the server that holds the private key and garbles."""

    key: PrivateKey

    @classmethod
    async def connect(
        cls,
        me: Party,
        peer: str,
        key_bits: int = SAFE_KEY_BITS,
        masked_values: int = MAX_MASKED_VALUES,
        garbler: type[Garbler] = Garbler,
        *,
        circuits: bool = True,
    ) -> Self:
        """Generate a key, send the public key to every peer, and run base OTs if `circuits`."""
        key, yao = await keys.publish(me, key_bits), None
        if circuits:
            with me.span("base OT", phase="setup"):
                yao = garbler(await Sender.connect(me, peer))
        return cls(peer, compute_mask_margin_bits(masked_values), yao, key)

    async def receive(self, me: Party, label: str) -> Ciphertexts:
        return self.key.public.ciphertexts(await me.recv(self.peer, label))

    async def open(self, me: Party, *, signed: bool = False) -> BigIntArray:
        """Decrypt the assistant's `open` values: mod N, or closest to zero if `signed`."""
        return self.key.decrypt(await self.receive(me, "result"), signed=signed)


@dataclass(frozen=True)
class Assistant(_Side):
    """The state of the server that holds the ciphertexts and evaluates garbled circuits."""

    key: PublicKey

    @classmethod
    async def connect(
        cls, me: Party, peer: str, masked_values: int = MAX_MASKED_VALUES, *, circuits: bool = True
    ) -> Self:
        """Receive the public key from `peer`, and run base OTs if `circuits`."""
        key, yao = await keys.receive(me, peer), None
        if circuits:
            with me.span("base OT", phase="setup"):
                yao = Evaluator(await Receiver.connect(me, peer))
        return cls(peer, compute_mask_margin_bits(masked_values), yao, key)

    async def receive(self, me: Party, label: str, sender: str | None = None) -> Ciphertexts:
        return self.key.ciphertexts(await me.recv(sender or self.peer, label))

    async def open(self, me: Party, values: Ciphertexts) -> None:
        """Send `values` to the calculator, which decrypts them in its own `open`."""
        (values,) = Ciphertexts.broadcast_arrays(values)
        await me.send(self.peer, "result", values)


def create_paillier_block(name: str, function: Callable[..., BigIntArray]) -> Block:
    """Create a block whose ideal output is an encryption of `function` of the operands.

    The real result's nonce is one that the calculator may know, and sending replaces it. For that
    reason a block's simulators give the views alone, and not jointly with the result's nonce.
    """

    def compute_ideal_outputs(
        inputs: Mapping[str, Any], *, tape: Tape, **public: Any
    ) -> dict[str, Ciphertexts]:
        arguments = [
            party_input if isinstance(party_input, tuple) else (party_input,)
            for party_input in inputs.values()
        ]
        (calculator, *_), (_, *operands) = sorted(
            arguments, key=lambda party_input: type(party_input[0]) is Assistant
        )
        key = calculator.key
        values = [key.decrypt(x, signed=True) for x in operands]
        if "bits" in public and any(
            value >> public["bits"] for array in values for value in array.flat
        ):
            raise Misuse(f"{name} got a value outside 0..2^{public['bits']} − 1")
        result = call_with_parameters(function, *values, public=public)
        return {calculator.peer: key.encrypt(result, tape)}

    return Block(name, compute_ideal_outputs, among=lambda me, side, *_: [side.peer])
