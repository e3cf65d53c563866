"""Paillier's additively homomorphic encryption, on arrays of integers mod N.

Keys and ciphertexts are phe's (g = N + 1) and convert both ways. The coins come from a tape
rather than from phe, and the exponentiations are batched through gmpy2.

The key holder can recover any nonce, and the nonce of `c * w + b` reveals w. So `me.send`
re-randomises every ciphertext, except on the first send of one encrypted with the sender's tape.
"""

import functools
import operator
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self

import gmpy2
import numpy as np
import phe
from numpy.typing import ArrayLike, NDArray

from actors import Misuse, Tape, count, note
from actors.errors import BadMessage
from actors.runtime.branch import is_view_recorded
from actors.runtime.thread_pool import map_in_threads
from protocols.crypto.modular_exponentiation import FixedBaseTable, compute_powers
from protocols.crypto.security_parameters import SAFE_KEY_BITS

BigIntArray = NDArray[Any]  # of Python's or gmpy2's integers

# The ciphertexts encrypted with each tape and not yet sent. Every branch has its own tape, so the
# order in which branches run cannot change which ciphertexts are re-randomised.
_unsent_by_tape = weakref.WeakKeyDictionary[Tape, set[Any]]()


def to_bigint_array(values: ArrayLike) -> BigIntArray:
    """Convert `values` to an array of Python integers. Raises `Misuse` for a non-integer."""
    array = np.array(values, object)
    try:
        return _map_items(operator.index, array)
    except TypeError:
        raise Misuse("Paillier works on integers. Scale fractions to integers first") from None


def zeros(shape: tuple[int, ...]) -> BigIntArray:
    return np.zeros(shape, object)


def draw_integers(shape: tuple[int, ...], bound: int, tape: Tape) -> BigIntArray:
    """Return an array of `shape` with uniform integers below `bound`."""
    return _map_items(lambda _: tape.below(bound), zeros(shape))


def _map_items(function: Callable[[Any], Any], array: NDArray[Any]) -> BigIntArray:
    return _to_object_array([function(value) for value in array.flat], array.shape)


def _to_object_array(values: Sequence[Any], shape: tuple[int, ...]) -> BigIntArray:
    return np.fromiter(values, object, len(values)).reshape(shape)


@dataclass(frozen=True)
class PublicKey:
    n: int
    # A random Nth power, the base of the fast nonces of Damgård, Jurik and Nielsen (2010).
    nonce_base: int | None = field(default=None, compare=False, repr=False)

    @classmethod
    def from_phe(cls, key: phe.PaillierPublicKey) -> Self:
        return cls(key.n)

    def to_phe(self) -> phe.PaillierPublicKey:
        return phe.PaillierPublicKey(self.n)

    @property
    def bits(self) -> int:
        return self.n.bit_length()

    @functools.cached_property
    def n_squared(self) -> Any:
        return gmpy2.mpz(self.n) ** 2

    def __wire__(self) -> tuple[list[int], int]:
        return [self.n, self.nonce_base or 0], 1 << 2 * self.bits

    @classmethod
    def from_wire(cls, received: list[int]) -> Self:
        n, nonce_base = received
        return cls(n, nonce_base or None)

    def encrypt(self, values: ArrayLike, tape: Tape) -> "Ciphertexts":
        """Encrypt with uniform nonces. A negative value is reduced mod N."""
        return self.encrypt_trivially(values).rerandomized(tape)

    def encrypt_fast(
        self, values: ArrayLike, tape: Tape, *, expected_count: int = 0
    ) -> "Ciphertexts":
        """Encrypt with nonces from a fixed-base table, sized for `values` or `expected_count`.

        The key holder can distinguish such nonces from uniform ones, so they do not re-randomise a
        computed ciphertext. Raises `Misuse` if this key has no `nonce_base`.
        """
        if self.nonce_base is None:
            raise Misuse("this key has no nonce base, so use encrypt")
        trivial, exponent_bits = self.encrypt_trivially(values), (self.bits + 1) // 2
        digit_bits = FixedBaseTable.choose_digit_bits(expected_count or trivial.size)
        table = _get_nonce_table(self.nonce_base, self.n, exponent_bits, digit_bits)
        count("encrypt", trivial.size)
        nonces = _map_items(lambda _: table.compute_power(tape.bits(exponent_bits)), trivial.values)
        return _apply_fresh_nonces(trivial, nonces, tape)

    def encrypt_trivially(self, values: ArrayLike) -> "Ciphertexts":
        """Encrypt `values` with nonce 1, which gives no secrecy."""
        n = gmpy2.mpz(self.n)
        return Ciphertexts(
            self, _map_items(lambda value: value % n * n + 1, to_bigint_array(values))
        )

    def ciphertexts(self, received: ArrayLike) -> "Ciphertexts":
        """Wrap a peer's `received` integers. Raises `BadMessage` if one is outside 1..N²−1."""
        values = _map_items(gmpy2.mpz, to_bigint_array(received))
        if not all(0 < value < self.n_squared for value in values.flat):
            raise BadMessage("a ciphertext is not in the range of its key")
        return Ciphertexts(self, values)

    def draw_plaintexts(self, shape: tuple[int, ...], tape: Tape) -> BigIntArray:
        """Return an array of `shape` with uniform residues mod N."""
        return draw_integers(shape, self.n, tape)


@functools.lru_cache(maxsize=2)
def _get_nonce_table(base: int, n: int, exponent_bits: int, digit_bits: int) -> FixedBaseTable:
    """Return a table that depends only on the public key, so parties in a process share it."""
    return FixedBaseTable(base, n, exponent_bits, digit_bits)


@dataclass(frozen=True, eq=False)
class Ciphertexts:
    """An array of ciphertexts. `+`, `-` and `*` by plain integers act on the plaintexts."""

    key: PublicKey
    values: BigIntArray = field(repr=False)
    rerandomize_on_send: bool = field(default=True, repr=False)

    __array_ufunc__ = None  # so that `array * ciphertexts` calls `__rmul__`

    @classmethod
    def from_phe(
        cls, numbers: Sequence[phe.EncryptedNumber], *, exponent: int = 0
    ) -> "Ciphertexts":
        """Return encryptions of the integers value / 16^`exponent`.

        Raises `Misuse` if a number has a lower exponent, since its value may then be a fraction.
        """
        if len({number.public_key for number in numbers}) != 1:
            raise Misuse("the numbers must all be under one key")
        if (min_exponent := min(number.exponent for number in numbers)) < exponent:
            raise Misuse(
                f"a number has phe's exponent {min_exponent}, so its plaintext is its value times "
                f"16**{-min_exponent}. phe scales floats, and pheutil scales integers too. Pass "
                f"exponent={min_exponent} to from_phe, and divide the result of "
                f"decrypt(..., signed=True) by 16**{-min_exponent}"
            )
        aligned = [number.decrease_exponent_to(exponent) for number in numbers]
        key = PublicKey.from_phe(numbers[0].public_key)
        return key.ciphertexts([number.ciphertext(be_secure=False) for number in aligned])

    @staticmethod
    def broadcast_arrays(*arrays: "Ciphertexts") -> list["Ciphertexts"]:
        """Broadcast `arrays` to one shape. Raises `Misuse` if one is not `Ciphertexts`."""
        if invalid := [array for array in arrays if not isinstance(array, Ciphertexts)]:
            raise Misuse(
                f"expected ciphertexts, not {type(invalid[0]).__name__}. Encrypt a value with "
                "key.encrypt, or read one from a message with key.ciphertexts"
            )
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        return [Ciphertexts(array.key, np.broadcast_to(array.values, shape)) for array in arrays]

    @staticmethod
    def concatenate(arrays: Sequence["Ciphertexts"]) -> "Ciphertexts":
        if len({array.key for array in arrays}) != 1:
            raise Misuse("these ciphertexts are under different keys")
        return Ciphertexts(arrays[0].key, np.concatenate([array.values for array in arrays]))

    @staticmethod
    def stack(arrays: Sequence["Ciphertexts"]) -> "Ciphertexts":
        return Ciphertexts.concatenate([array[None] for array in arrays])

    def to_phe(self, *, exponent: int = 0) -> list[phe.EncryptedNumber]:
        """Return a flat list of numbers that phe decodes as plaintext × 16^`exponent`."""
        key = self.key.to_phe()
        return [phe.EncryptedNumber(key, int(value), exponent) for value in self.values.flat]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def size(self) -> int:
        return self.values.size

    def __before_send__(self, tape: Tape) -> "Ciphertexts":
        """Re-randomise each entry that is not a fresh, unsent encryption from `tape`."""
        if not self.rerandomize_on_send:
            return self
        unsent, values = _unsent_by_tape.setdefault(tape, set()), self.values.flatten()
        stale_indices = []
        for index, value in enumerate(values):
            if value in unsent:
                unsent.remove(value)
            else:
                stale_indices.append(index)
        refreshed = Ciphertexts(self.key, values[stale_indices]).rerandomized(tape).values
        unsent.difference_update(refreshed)
        values[stale_indices] = refreshed
        return Ciphertexts(self.key, values.reshape(self.shape))

    def without_rerandomization(self) -> "Ciphertexts":
        """Return these ciphertexts, to be sent with their nonces unchanged.

        This is safe only if no nonce depends on a secret. Derived arrays do not inherit it.
        """
        return replace(self, rerandomize_on_send=False)

    def __wire__(self) -> tuple[BigIntArray, int]:
        return self.values, 1 << 2 * self.key.bits

    def __bool__(self) -> NoReturn:
        raise Misuse("a ciphertext hides its value, so `if` cannot test it. Decrypt it first")

    def _reject_operator(self, _: object) -> NoReturn:
        raise Misuse("Paillier only adds. Comparing, dividing or squaring takes a protocol")

    __lt__ = __le__ = __gt__ = __ge__ = __floordiv__ = __truediv__ = __pow__ = _reject_operator

    def __getitem__(self, index: Any) -> "Ciphertexts":
        return Ciphertexts(self.key, np.asarray(self.values[index], object))

    def __add__(self, other: "Ciphertexts | ArrayLike") -> "Ciphertexts":
        addend = other if isinstance(other, Ciphertexts) else self.key.encrypt_trivially(other)
        if addend.key != self.key:
            raise Misuse("these ciphertexts are under different keys")
        product = self.values * addend.values % self.key.n_squared
        return Ciphertexts(self.key, np.asarray(product, object))

    def __neg__(self) -> "Ciphertexts":
        count("invert", self.size)
        inverses = _map_items(lambda value: gmpy2.invert(value, self.key.n_squared), self.values)
        return Ciphertexts(self.key, inverses)

    def __sub__(self, other: "Ciphertexts | ArrayLike") -> "Ciphertexts":
        if isinstance(other, Ciphertexts):
            return self + -other
        return self + _map_items(operator.neg, to_bigint_array(other))

    def __mul__(self, scalars: ArrayLike) -> "Ciphertexts":
        if isinstance(scalars, Ciphertexts):
            raise Misuse("Paillier cannot multiply two ciphertexts. That takes the Mult protocol")
        bases, exponents = np.broadcast_arrays(self.values, to_bigint_array(scalars))
        count("exponentiate", bases.size)
        pairs = list(zip(bases.flat, exponents.flat, strict=True))
        powers = compute_powers(pairs, self.key.n_squared)
        return Ciphertexts(self.key, _to_object_array(powers, bases.shape))

    __radd__ = __add__
    __rmul__ = __mul__

    def sum(self, axis: int = 0) -> "Ciphertexts":
        layers = Ciphertexts(self.key, np.moveaxis(self.values, axis, 0))
        return functools.reduce(operator.add, (layers[index] for index in range(self.shape[axis])))

    def rerandomized(self, tape: Tape) -> "Ciphertexts":
        """Return the same plaintexts under uniform nonces, unlinkable even for the key holder."""
        n, size = self.key.n, self.size
        count("encrypt", size)
        nonces = compute_powers(
            [(1 + tape.below(n - 1), n) for _ in range(size)], self.key.n_squared
        )
        return _apply_fresh_nonces(self, _to_object_array(nonces, self.shape), tape)


def _apply_fresh_nonces(ciphertexts: Ciphertexts, nonces: BigIntArray, tape: Tape) -> Ciphertexts:
    """Multiply by `nonces`, Nth powers just drawn from `tape`, and record the result as unsent."""
    result = ciphertexts + Ciphertexts(ciphertexts.key, nonces)
    _unsent_by_tape.setdefault(tape, set()).update(result.values.flat)
    return result


@dataclass(frozen=True)
class PrivateKey:
    public: PublicKey
    _key: phe.PaillierPrivateKey = field(repr=False)

    @classmethod
    def generate(cls, tape: Tape, bits: int = SAFE_KEY_BITS) -> Self:
        """Draw a modulus of exactly `bits` bits, with p ≡ q ≡ 3 mod 4 and gcd(p − 1, q − 1) = 2.

        Raises `Misuse` if `bits` is odd or below 64.
        """
        if bits < 64 or bits % 2:
            raise Misuse(f"a Paillier key has an even number of bits, at least 64, not {bits}")
        count("generate key")
        p = q = _draw_prime(tape, bits // 2)
        while gmpy2.gcd(p - 1, q - 1) != 2:
            q = _draw_prime(tape, bits // 2)
        n = p * q
        base = int(gmpy2.powmod(-(tape.below(n) ** 2) % n, n, n * n))
        return cls(PublicKey(n, base), phe.PaillierPrivateKey(phe.PaillierPublicKey(n), p, q))

    @classmethod
    def from_phe(cls, key: phe.PaillierPrivateKey) -> Self:
        return cls(PublicKey.from_phe(key.public_key), key)

    def to_phe(self) -> phe.PaillierPrivateKey:
        return self._key

    def encrypt(self, values: ArrayLike, tape: Tape) -> Ciphertexts:
        """Encrypt with the distribution of `PublicKey.encrypt`, but faster by using p and q.

        Mod p², the Nth powers are the subgroup of order p − 1, onto which r ↦ r^p maps 1..p-1.
        """
        trivial, key = self.public.encrypt_trivially(values), self._key
        count("encrypt", trivial.size)
        mod_p, mod_q = (
            compute_powers(
                [(1 + tape.below(prime - 1), prime) for _ in range(trivial.size)], prime**2
            )
            for prime in (key.p, key.q)
        )
        nonces = _combine_residues(mod_p, key.p**2, mod_q, key.q**2)
        return _apply_fresh_nonces(trivial, _to_object_array(nonces, trivial.shape), tape)

    def decrypt(self, ciphertexts: Ciphertexts, *, signed: bool = False) -> BigIntArray:
        """Return the plaintexts in 0..N-1, or if `signed` the residues nearest to zero.

        Raises `Misuse` if `ciphertexts` are under another key.
        """
        if ciphertexts.key != self.public:
            raise Misuse("these ciphertexts are under a different key")
        key, n = self._key, self.public.n
        count("decrypt", ciphertexts.size)

        def decrypt_batch(batch: Sequence[Any]) -> list[int]:
            mod_p, mod_q = (_decrypt_mod_prime(batch, prime, n) for prime in (key.p, key.q))
            return list(map(int, _combine_residues(mod_p, key.p, mod_q, key.q)))

        values, batch_size = list(ciphertexts.values.flat), max(4, 2**24 // self.public.bits**2)
        plaintexts = map_in_threads(decrypt_batch, values, batch_size=batch_size)
        if is_view_recorded():
            note("decrypted", _to_object_array(plaintexts, ciphertexts.shape), mod=n)
            note("nonce", self.recover_nonces(ciphertexts), mod=n)
        if signed:
            plaintexts = [value - n if 2 * value > n else value for value in plaintexts]
        return _to_object_array(plaintexts, ciphertexts.shape)

    def recover_nonces(self, ciphertexts: Ciphertexts) -> BigIntArray:
        """Return the r in each c = (1 + mN)·r^N, which the key holder can always recover."""
        n = self.public.n
        root = gmpy2.invert(n, (self._key.p - 1) * (self._key.q - 1))
        return _map_items(lambda c: int(gmpy2.powmod(c, root, n)), ciphertexts.values)


def _decrypt_mod_prime(ciphertexts: Sequence[Any], p: int, n: int) -> list[Any]:
    """Return each plaintext m mod the factor `p` of `n`, from c^(p−1) ≡ 1 − mN (mod p²)."""
    inverse = gmpy2.invert(-(n // p), p)
    return [power // p * inverse % p for power in gmpy2.powmod_base_list(ciphertexts, p - 1, p**2)]


def _combine_residues(mod_a: Sequence[Any], a: int, mod_b: Sequence[Any], b: int) -> list[Any]:
    """Apply the Chinese remainder theorem to pairs of residues mod the coprime `a` and `b`."""
    inverse = gmpy2.invert(a, b)
    return [x + (y - x) * inverse % b * a for x, y in zip(mod_a, mod_b, strict=True)]


def _draw_prime(tape: Tape, bits: int) -> int:
    """Return a prime ≡ 3 mod 4 with its top two bits set, so that a product has 2·`bits` bits."""
    small_primes = gmpy2.primorial(4 * bits)
    while True:
        for candidate in range(tape.bits(bits) | 3 << bits - 2 | 3, 1 << bits, 4):
            if gmpy2.gcd(candidate, small_primes) == 1 and gmpy2.is_prime(candidate):
                return candidate
