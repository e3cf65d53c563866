"""The client and server of the BFV blocks. C has the key and garbles; S has the ciphertexts.

All the data is C's, so only S's view needs protecting, and no ciphertext is flooded. A block's
real result follows from S's view, where the ideal one is a fresh encryption. So the simulators give
S's view alone, and not jointly with the result's noise.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from actors import Party
from protocols.crypto.bfv import BfvCiphertexts, BfvParameters, BfvSecretKey, Residues
from protocols.ot.extension import Receiver, Sender
from protocols.yao import Evaluator, Garbler

C, S = "C", "S"


@dataclass(frozen=True)
class BfvClient:
    scheme: BfvParameters
    key: BfvSecretKey
    yao: Garbler

    @classmethod
    async def connect_to_server(
        cls, me: Party, server: str, scheme: BfvParameters, garbler: type[Garbler] = Garbler
    ) -> Self:
        with me.span("keys", phase="setup"):
            key = BfvSecretKey(scheme, me.tape)
        with me.span("base OT", phase="setup"):
            return cls(scheme, key, garbler(await Sender.connect(me, server)))

    @property
    def peer(self) -> str:
        return self.yao.peer

    async def send_encrypted(self, me: Party, label: str, values: ArrayLike) -> None:
        """Encrypt `values` with fresh randomness and send them to the server."""
        await me.send(self.peer, label, self.key.encrypt_array(values, me.tape), mod=2**32)

    async def receive_and_decrypt(self, me: Party, label: str) -> Residues:
        return self.key.decrypt_array(
            self.scheme.deserialize_ciphertexts(await me.recv(self.peer, label))
        )

    async def reveal_to_server(self, me: Party) -> None:
        """Decrypt the masked values that the server passes to `request_decryption`."""
        masked = await self.receive_and_decrypt(me, "masked")
        await me.send(self.peer, "decrypted", masked, mod=self.scheme.t)


@dataclass(frozen=True)
class BfvServer:
    scheme: BfvParameters
    yao: Evaluator

    @classmethod
    async def connect_to_client(cls, me: Party, client: str, scheme: BfvParameters) -> Self:
        with me.span("base OT", phase="setup"):
            return cls(scheme, Evaluator(await Receiver.connect(me, client)))

    @property
    def peer(self) -> str:
        return self.yao.peer

    async def receive_ciphertexts(self, me: Party, label: str) -> BfvCiphertexts:
        return self.scheme.deserialize_ciphertexts(await me.recv(self.peer, label))

    async def send_masked(self, me: Party, values: BfvCiphertexts) -> Residues:
        """Send values + r for the client to decrypt, and return the r, which are uniform mod t."""
        masked, masks = values.add_random_mask(me.tape)
        await me.send(self.peer, "masked", masked)
        return masks

    async def request_decryption(self, me: Party, values: BfvCiphertexts) -> Residues:
        """Learn the values, by having the client decrypt them under a mask."""
        masks = await self.send_masked(me, values)
        return np.asarray((await me.recv(self.peer, "decrypted") - masks) % self.scheme.t)


def split_ideal_inputs(inputs: Mapping[str, Any]) -> tuple[BfvClient, BfvServer, list[Any]]:
    """Split an ideal functionality's `inputs` into (client, server, the server's operands)."""
    arguments = [
        party_input if isinstance(party_input, tuple) else (party_input,)
        for party_input in inputs.values()
    ]
    (client, *_), (server, *operands) = sorted(
        arguments, key=lambda party_input: type(party_input[0]) is BfvServer
    )
    return client, server, operands


def get_block_peers(me: Party, side: BfvClient | BfvServer, *_: object) -> list[str]:
    return [side.peer]
