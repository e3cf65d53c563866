"""BFV with 8,192 slots a ciphertext, on Microsoft SEAL, for one multiplication.

Only the key holder encrypts, so there is no public key. Nothing moves between slots, so there are
no rotation or relinearisation keys: an array is some ciphertexts and the slot of each entry.
Ciphertexts are not flooded, so the key holder can tell from the noise how one was computed.
"""

import functools
import itertools
import math
import struct
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import gmpy2
import numpy as np
import zstandard
from numpy.typing import ArrayLike, NDArray

from actors import Misuse, Tape, count, note
from actors.errors import BadMessage

Residues = NDArray[np.int64]
# The ciphertexts, and each entry's slot or else the array's shape.
SerializedCiphertexts = tuple[list[bytes], Any]

SLOT_COUNT = 8192
MAX_PLAINTEXT_BITS = 60
# With SEAL's special prime, the modulus stays below the 218 bits that 128-bit security allows.
_PRIME_BITS, _MAX_PRIME_COUNT = 60, 3
_SPECIAL_PRIME_BITS = 30
# A sum of squares takes two plaintext widths, log2(terms) bits, and about 16 more, as measured.
_NOISE_BITS = 24
_MAX_DIMENSIONS = 16  # of an array, as in the wire format
_HEADER_BYTES, _COMPRESSION_OFFSET, _SIZE_OFFSET = 16, 5, 8  # of SEAL's header
_HEADER_LAYOUT = struct.Struct("<HBBB3xQ")  # magic, header length, version, no compression, length
# Parameter id, NTT flag, polynomial count, degree, prime count, scale and correction factor.
_METADATA_LAYOUT = struct.Struct("<4Q?3QdQ")
_SEED_BYTES, _BLAKE2XB = 64, b"\x01"  # a seed, and the id of the generator that expands it


def get_seal_version() -> str:
    """Return SEAL's major and minor version, on which the format of a ciphertext depends."""
    from tenseal import sealapi

    header = sealapi.Serialization.SEALHeader()
    return f"{header.version_major}.{header.version_minor}"


def find_plaintext_modulus(max_value: int) -> int:
    """Return the least prime above `max_value` that is 1 mod 2·`SLOT_COUNT`, as batching needs."""
    first = -(-max_value // (2 * SLOT_COUNT)) * 2 * SLOT_COUNT + 1
    return next(t for t in itertools.count(first, 2 * SLOT_COUNT) if gmpy2.is_prime(t))


@dataclass(frozen=True)
class BfvParameters:
    """The plaintext modulus `t`, and the number of 60-bit primes in the ciphertext modulus."""

    t: int
    prime_count: int

    @classmethod
    def from_max_value(cls, max_value: int, term_count: int = 1) -> "BfvParameters":
        """Select parameters for sums of `term_count` products that are at most `max_value`.

        Raises `Misuse` if they need a larger plaintext or ciphertext modulus than is supported.
        """
        t = find_plaintext_modulus(max_value)
        modulus_bits = 2 * t.bit_length() + _NOISE_BITS + term_count.bit_length()
        prime_count = math.ceil(modulus_bits / _PRIME_BITS)
        if t.bit_length() > MAX_PLAINTEXT_BITS or prime_count > _MAX_PRIME_COUNT:
            raise Misuse(f"sums of {term_count} products up to {max_value} do not fit BFV's moduli")
        return cls(t, prime_count)

    @property
    def ciphertext_bytes(self) -> int:
        return 2 * 8 * SLOT_COUNT * self.prime_count

    def deserialize_ciphertexts(self, wire: SerializedCiphertexts) -> "BfvCiphertexts":
        """Parse a peer's message. Raises `BadMessage` unless its layout is valid."""
        match wire:
            case [list(blobs), slots] if all(isinstance(blob, bytes) for blob in blobs):
                parts = tuple(map(_get_backend(self).deserialize_ciphertext, blobs))
                return BfvCiphertexts(self, parts, _parse_slots(slots, SLOT_COUNT * len(parts)))
        raise BadMessage("a BFV message must be a list of ciphertexts and their slots")


def _parse_slots(slots: object, slot_count: int) -> NDArray[np.intp]:
    """Return each entry's slot, from an array of slots or from the shape of consecutive ones."""
    if isinstance(slots, np.ndarray) and slots.dtype.kind == "u":
        if not slots.size or slots.max() < slot_count:
            return slots.astype(np.intp)
    elif isinstance(slots, list) and len(slots) <= _MAX_DIMENSIONS:
        is_shape = all(type(size) is int and 0 <= size < 2**32 for size in slots)
        if is_shape and math.prod(filter(None, slots)) <= (slot_count if all(slots) else 2**32):
            return _get_consecutive_slots(tuple(slots))
    raise BadMessage("an entry lies outside the BFV ciphertexts that were sent")


def _get_consecutive_slots(shape: tuple[int, ...]) -> NDArray[np.intp]:
    return np.arange(math.prod(shape)).reshape(shape)


class _SealBackend:
    """SEAL's objects for one scheme. They hold no secret."""

    def __init__(self, scheme: BfvParameters) -> None:
        from tenseal import sealapi

        self.seal, self._t = sealapi, scheme.t
        sizes = [_PRIME_BITS] * (scheme.prime_count + 1) + [_SPECIAL_PRIME_BITS] * 2
        primes = [
            q for q in sealapi.CoeffModulus.Create(SLOT_COUNT, sizes) if q.value() != scheme.t
        ]
        self._primes = [*primes[: scheme.prime_count], primes[-1]]
        self.context = self.create_context()
        self.encoder = sealapi.BatchEncoder(self.context)
        self._evaluator = sealapi.Evaluator(self.context)
        # A fresh encryption has a seed for its second polynomial, and a product has three.
        layouts = (
            self._build_layout(scheme.prime_count, polynomial_count, is_seeded=is_seeded)
            for polynomial_count, is_seeded in ((2, True), (2, False), (3, False))
        )
        self._layout_by_length = dict(layouts)

    def _pack_header(self, body_length: int) -> bytes:
        header = self.seal.Serialization.SEALHeader()
        version = header.version_major, header.version_minor
        return _HEADER_LAYOUT.pack(
            header.magic, _HEADER_BYTES, *version, _HEADER_BYTES + body_length
        )

    def _build_layout(
        self, prime_count: int, polynomial_count: int, *, is_seeded: bool
    ) -> tuple[int, dict[int, bytes]]:
        """Return a serialised length, and by offset all bytes but the coefficients and seed."""
        word_count = (1 if is_seeded else polynomial_count) * SLOT_COUNT * prime_count
        dimensions = polynomial_count, SLOT_COUNT, prime_count
        metadata = _METADATA_LAYOUT.pack(*self.context.first_parms_id(), False, *dimensions, 1, 1)
        metadata += self._pack_header(8 + 8 * word_count) + word_count.to_bytes(8, "little")
        length = _HEADER_BYTES + len(metadata) + 8 * word_count
        fields = {_HEADER_BYTES: metadata}
        if is_seeded:
            fields[length] = self._pack_header(1 + _SEED_BYTES) + _BLAKE2XB
            length += len(fields[length]) + _SEED_BYTES
        return length, {0: self._pack_header(length - _HEADER_BYTES), **fields}

    def _check_layout(self, blob: bytes) -> None:
        """Raise `BadMessage` before SEAL allocates memory by a size field that a peer wrote."""
        fields = self._layout_by_length.get(len(blob))
        if fields is None:
            raise BadMessage(
                f"malformed BFV ciphertext: it has {len(blob)} bytes; "
                f"expected one of {sorted(self._layout_by_length)}"
            )
        if not all(blob.startswith(expected, offset) for offset, expected in fields.items()):
            raise BadMessage(
                "malformed BFV ciphertext: its headers are not those of an uncompressed ciphertext "
                f"of SEAL {get_seal_version()} with the agreed parameters"
            )

    def create_context(self, tape: Tape | None = None) -> Any:
        """Return a new context. If seeded from `tape`, use it once: each use has the same coins."""
        seal = self.seal
        parameters = seal.EncryptionParameters(seal.SCHEME_TYPE.BFV)
        parameters.set_poly_modulus_degree(SLOT_COUNT)
        parameters.set_coeff_modulus(self._primes)
        parameters.set_plain_modulus(self._t)
        if tape:
            parameters.set_random_generator(seal.Blake2xbPRNGFactory(tape.words(8).tolist()))
        context = seal.SEALContext(parameters, False, seal.SEC_LEVEL_TYPE.TC128)
        if not context.parameters_set():
            raise Misuse(f"SEAL rejects the parameters: {context.parameters_error_message()}")
        return context

    def select_context(self, tape: Tape) -> Any:
        """Return a new seeded context if `tape` is replayable, else the OS-seeded one.

        A new context costs as much as ten encryptions.
        """
        return self.create_context(tape) if tape.is_replayable else self.context

    def encode_slots(self, slots: Residues) -> Any:
        self.encoder.encode(slots.tolist(), plain := self.seal.Plaintext())
        return plain

    def apply_operation(self, operation: str, *operands: Any) -> Any:
        getattr(self._evaluator, operation)(*operands, result := self.seal.Ciphertext())
        return result

    def serialize_ciphertext(self, ciphertext: Any) -> bytes:
        """Return SEAL's file format, decompressed so that its length is fixed."""
        with tempfile.TemporaryDirectory() as directory:
            ciphertext.save(str(path := Path(directory, "ciphertext")))
            saved = path.read_bytes()
        header = bytearray(saved[:_HEADER_BYTES])
        body = zstandard.ZstdDecompressor().decompressobj().decompress(saved[_HEADER_BYTES:])
        header[_COMPRESSION_OFFSET], header[_SIZE_OFFSET:] = (
            0,
            (_HEADER_BYTES + len(body)).to_bytes(8, "little"),
        )
        return bytes(header) + body

    def deserialize_ciphertext(self, blob: bytes) -> Any:
        self._check_layout(blob)
        with tempfile.TemporaryDirectory() as directory:
            (path := Path(directory, "ciphertext")).write_bytes(blob)
            try:
                (ciphertext := self.seal.Ciphertext()).load(self.context, str(path))
            except (RuntimeError, ValueError) as error:
                raise BadMessage(f"malformed BFV ciphertext: {error}") from None
        return ciphertext


_get_backend = functools.lru_cache(maxsize=8)(_SealBackend)


@dataclass(frozen=True, eq=False, repr=False)
class BfvCiphertexts:
    """An encrypted array mod t. Indexing it costs nothing; arithmetic needs equal slots."""

    scheme: BfvParameters
    parts: tuple[Any, ...]
    slot_indices: NDArray[np.intp]  # each entry's slot, counted through all the parts

    @staticmethod
    def concatenate(arrays: Sequence["BfvCiphertexts"], axis: int = 0) -> "BfvCiphertexts":
        parts = {id(part): part for array in arrays for part in array.parts}
        start_by_id = {part_id: SLOT_COUNT * index for index, part_id in enumerate(parts)}

        def translate_slots(array: BfvCiphertexts) -> NDArray[np.intp]:
            starts = np.array([start_by_id[id(part)] for part in array.parts], np.intp)
            return starts[array.slot_indices // SLOT_COUNT] + array.slot_indices % SLOT_COUNT

        slots = np.concatenate([translate_slots(array) for array in arrays], axis)
        return BfvCiphertexts(arrays[0].scheme, tuple(parts.values()), slots)

    @staticmethod
    def stack(arrays: Sequence["BfvCiphertexts"]) -> "BfvCiphertexts":
        return BfvCiphertexts.concatenate([array[None] for array in arrays])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.slot_indices.shape

    def __repr__(self) -> str:
        return f"<BFV array of shape {self.shape}>"

    def __deepcopy__(self, _: object) -> "BfvCiphertexts":
        return self

    def __bool__(self) -> NoReturn:
        raise Misuse("`if` cannot test a ciphertext. Use Compare, or let its owner decrypt")

    def __wire__(self) -> tuple[SerializedCiphertexts, int]:
        blobs = list(map(_get_backend(self.scheme).serialize_ciphertext, self.parts))
        return (blobs, self.slot_indices.astype(np.uint32)), 2**32

    def __getitem__(self, index: Any) -> "BfvCiphertexts":
        slots = np.asarray(self.slot_indices[index])
        old_indices, new_indices = np.unique(slots // SLOT_COUNT, return_inverse=True)
        parts = tuple(self.parts[part_index] for part_index in old_indices)
        return BfvCiphertexts(self.scheme, parts, new_indices * SLOT_COUNT + slots % SLOT_COUNT)

    def __add__(self, other: "BfvCiphertexts | ArrayLike") -> "BfvCiphertexts":
        return self._combine_with("add", other)

    def __sub__(self, other: "BfvCiphertexts | ArrayLike") -> "BfvCiphertexts":
        return self._combine_with("sub", other)

    def __mul__(self, plain: ArrayLike) -> "BfvCiphertexts":
        factors = list(self._encode_plaintexts(plain, fill_value=1))
        if any(factor.is_zero() for factor in factors):
            raise Misuse("SEAL cannot multiply all slots by 0: the result would not be encrypted")
        count("BFV scale", len(self.parts))
        return self._apply_to_parts("multiply_plain", factors)

    def square_slots(self) -> "BfvCiphertexts":
        count("BFV multiply", len(self.parts))
        return self._apply_to_parts("square")

    def add_random_mask(self, tape: Tape) -> tuple["BfvCiphertexts", Residues]:
        """Add a uniform mask to every slot, used or not. Return the sum and the entries' masks."""
        masks = _draw_residues(tape, self.scheme.t, SLOT_COUNT * len(self.parts))
        plaintexts = map(_get_backend(self.scheme).encode_slots, masks.reshape(-1, SLOT_COUNT))
        return self._apply_to_parts("add_plain", plaintexts), masks[self.slot_indices]

    def _combine_with(
        self, operation: str, other: "BfvCiphertexts | ArrayLike"
    ) -> "BfvCiphertexts":
        if not isinstance(other, BfvCiphertexts):
            return self._apply_to_parts(
                f"{operation}_plain", self._encode_plaintexts(other, fill_value=0)
            )
        if not np.array_equal(self.slot_indices, other.slot_indices):
            raise Misuse("BFV adds slot by slot, and these arrays lie in different slots")
        return self._apply_to_parts(operation, other.parts)

    def _encode_plaintexts(self, plain: ArrayLike, fill_value: int) -> Iterable[Any]:
        slots = np.full(SLOT_COUNT * len(self.parts), fill_value, np.int64)
        slots[self.slot_indices] = residues = np.asarray(plain, np.int64) % self.scheme.t
        if (slots[self.slot_indices] != residues).any():
            raise Misuse("entries that share a slot cannot get different values")
        return map(_get_backend(self.scheme).encode_slots, slots.reshape(-1, SLOT_COUNT))

    def _apply_to_parts(self, operation: str, *others: Iterable[Any]) -> "BfvCiphertexts":
        apply_operation = functools.partial(_get_backend(self.scheme).apply_operation, operation)
        return replace(self, parts=tuple(map(apply_operation, self.parts, *others)))


def _draw_residues(tape: Tape, bound: int, size: int) -> Residues:
    residues = tape.words(size, bound.bit_length()).astype(np.int64)
    while len(rejected_indices := np.flatnonzero(residues >= bound)):
        residues[rejected_indices] = tape.fork_child().words(
            len(rejected_indices), bound.bit_length()
        )
    return residues


class BfvSecretKey:
    def __init__(self, scheme: BfvParameters, tape: Tape) -> None:
        self.scheme, self._backend = scheme, (backend := _get_backend(scheme))
        self._key = backend.seal.KeyGenerator(backend.select_context(tape)).secret_key()
        self._decryptor = backend.seal.Decryptor(backend.context, self._key)

    def encrypt_array(self, values: ArrayLike, tape: Tape) -> SerializedCiphertexts:
        """Return `values` encrypted and serialised. A seed replaces each second polynomial."""
        backend, residues = self._backend, np.asarray(values, np.int64) % self.scheme.t
        blobs = []
        for start in range(0, residues.size, SLOT_COUNT):
            encryptor = backend.seal.Encryptor(backend.select_context(tape), self._key)
            plain = backend.encode_slots(residues.reshape(-1)[start : start + SLOT_COUNT])
            blobs.append(backend.serialize_ciphertext(encryptor.encrypt_symmetric(plain)))
        count("BFV encrypt", len(blobs))
        return blobs, list(residues.shape)

    def decrypt_array(self, array: BfvCiphertexts) -> Residues:
        """Return the entries of `array`. Raises `Misuse` if its noise budget is exhausted."""
        slots = np.empty((len(array.parts), SLOT_COUNT), np.int64)
        for row, part in zip(slots, array.parts, strict=True):
            if not self._decryptor.invariant_noise_budget(part):
                raise Misuse(
                    "the noise budget is exhausted: a ciphertext allows one multiplication"
                )
            self._decryptor.decrypt(part, plain := self._backend.seal.Plaintext())
            row[:] = self._backend.encoder.decode_uint64(plain)
        count("BFV decrypt", len(slots))
        values: Residues = slots.reshape(-1)[array.slot_indices]
        note("decrypted", values, mod=self.scheme.t)
        return values
