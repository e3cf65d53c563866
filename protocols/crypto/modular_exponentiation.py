"""Modular exponentiation in bulk."""

from collections.abc import Sequence
from typing import Any

import gmpy2

from actors.runtime.thread_pool import map_in_threads


def compute_powers(pairs: Sequence[tuple[Any, Any]], modulus: Any) -> list[Any]:
    """Return base^exponent mod `modulus` for each (base, exponent) of `pairs`, using all cores."""
    modulus = gmpy2.mpz(modulus)

    def compute_batch(batch: Sequence[tuple[Any, Any]]) -> list[Any]:
        with gmpy2.context(allow_release_gil=True):
            return [gmpy2.powmod(base, exponent, modulus) for base, exponent in batch]

    batch_size = max(2, 2**26 // modulus.bit_length() ** 2)
    return map_in_threads(compute_batch, pairs, batch_size=batch_size)


class FixedBaseTable:
    """Powers of one base mod N², from a table with an entry for each digit of the exponent.

    An entry is kept as a·(1 + tN) with a and t below N. The second factors multiply by adding
    their t, so only half-length numbers are left to multiply.
    """

    def __init__(self, base: int, n: int, exponent_bits: int, digit_bits: int) -> None:
        self._digit_bits = digit_bits
        self._n = n = gmpy2.mpz(n)
        self._n_squared = n * n
        high, a = divmod(gmpy2.mpz(base), n)
        inverse = gmpy2.invert(a, n)
        t = high * inverse % n
        self._rows = []
        for _ in range(0, exponent_bits, digit_bits):
            step_a, step_t, step_inverse = a, t, inverse
            row = [(gmpy2.mpz(1), gmpy2.mpz(0))]
            for _ in range(1, 1 << digit_bits):
                row.append((a, t))
                high, a = divmod(a * step_a, n)
                inverse = inverse * step_inverse % n
                t = (t + step_t + high * inverse) % n
            self._rows.append(row)

    @staticmethod
    def choose_digit_bits(use_count: int) -> int:
        """Return the fastest digit width for `use_count` powers. An entry costs two lookups."""
        return min(range(1, 11), key=lambda bits: (2 * 2**bits + use_count) / bits)

    def compute_power(self, exponent: int) -> Any:
        """Return base^`exponent` mod N², for an exponent of at most `exponent_bits` bits."""
        product, t_sum, n_squared = gmpy2.mpz(1), gmpy2.mpz(0), self._n_squared
        digits = gmpy2.unpack(gmpy2.mpz(exponent), self._digit_bits)
        digits += [0] * (len(self._rows) - len(digits))
        for row, digit in zip(self._rows, digits, strict=True):
            a, t = row[digit]
            product = product * a % n_squared
            t_sum += t
        return product * (1 + t_sum * self._n) % n_squared
