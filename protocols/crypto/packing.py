"""Pack many small integers into one plaintext."""

from collections.abc import Iterable
from dataclasses import dataclass

from actors import Misuse


@dataclass(frozen=True)
class SlotPacking:
    """A sequence of slots of `slot_bits` bits, with `slot_count` slots in each plaintext."""

    slot_bits: int
    slot_count: int

    @classmethod
    def from_key_bits(cls, key_bits: int, slot_bits: int) -> "SlotPacking":
        """Use as many slots as fit a modulus of `key_bits` bits. Raises `Misuse` if none does."""
        if slot_bits >= key_bits:
            raise Misuse(f"a slot of {slot_bits} bits does not fit a key of {key_bits}")
        return cls(slot_bits, (key_bits - 1) // slot_bits)

    def pack_values(self, values: Iterable[int], start: int = 0) -> list[int]:
        """Put `values` in the slots from index `start` on, and return the affected plaintexts.

        Raises `Misuse` if a value is negative or has more than `slot_bits` bits.
        """
        plaintexts: list[int] = []
        for index, value in enumerate(values, start):
            if not 0 <= value < 1 << self.slot_bits:
                raise Misuse(f"{value} does not fit a slot of {self.slot_bits} bits")
            slot = index % self.slot_count
            if not slot or not plaintexts:
                plaintexts.append(0)
            plaintexts[-1] |= int(value) << slot * self.slot_bits
        return plaintexts

    def unpack_values(self, plaintexts: Iterable[int]) -> list[int]:
        """Return the values of all slots of `plaintexts`, in order."""
        mask = (1 << self.slot_bits) - 1
        shifts = range(0, self.slot_count * self.slot_bits, self.slot_bits)
        return [plaintext >> shift & mask for plaintext in plaintexts for shift in shifts]
