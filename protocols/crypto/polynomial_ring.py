"""Polynomials modulo X^8192 + 1 whose coefficients are taken modulo a power of two.

A coefficient is a sequence of 16-bit limbs along axis 0, least significant first, and its modulus
is 2^(16 · limb count). Limbs may be signed or wider than 16 bits until carries are propagated.

Limbs are multiplied by a float64 FFT, as in TFHE (Chillotti, Gama, Georgieva and Izabachène, 2020).
A sum of T products of a 16-bit polynomial and a uniform one has coefficients of about 2^36·√T and
a floating-point error of about 2^−15·√T, so rounding recovers it exactly.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actors import Tape
from protocols.crypto.bits import WordArray

DEGREE = 8192
LIMB_BITS = 16
MAX_ERROR = 21  # errors are centered binomial in −21..21, with a standard deviation of 3.24

Limbs = NDArray[Any]
Spectrum = NDArray[np.complex128]  # a polynomial's values at DEGREE / 2 roots of X^DEGREE + 1


@functools.cache
def _get_twist_factors() -> Spectrum:
    return np.asarray(np.exp(1j * np.pi / DEGREE * np.arange(DEGREE // 2)))


def to_spectrum(coefficients: NDArray[Any]) -> Spectrum:
    """Transform the last axis, which holds the first of `DEGREE` coefficients; the rest are 0.

    The conjugate of the spectrum of f(X) is the spectrum of f(1/X).
    """
    folded = np.zeros((*coefficients.shape[:-1], DEGREE // 2), np.complex128)
    low, high = coefficients[..., : DEGREE // 2], coefficients[..., DEGREE // 2 :]
    folded.real[..., : low.shape[-1]], folded.imag[..., : high.shape[-1]] = low, high
    folded *= _get_twist_factors()
    return np.fft.fft(folded, out=folded)


def to_coefficients(spectrum: Spectrum, stride: int = 1) -> NDArray[np.int64]:
    """Return every `stride`-th coefficient, for a power of two `stride`. Overwrites `spectrum`."""
    step = min(stride, DEGREE // 2)
    if step > 1:  # subsampling the coefficients aliases the spectrum
        spectrum = spectrum.reshape(*spectrum.shape[:-1], step, -1).mean(axis=-2)
    folded = np.fft.ifft(spectrum, out=spectrum)
    folded *= _get_twist_factors()[::step].conj()
    np.rint(folded.view(np.float64), out=folded.view(np.float64))
    coefficients = np.concatenate([folded.real, folded.imag], -1, dtype=np.int64, casting="unsafe")
    return coefficients[..., : DEGREE // stride]


def split_limbs(words: WordArray, bits: int) -> Limbs:
    """Return signed limbs of the centered residues of `words` modulo 2^`bits`."""
    remainders = (words << np.uint64(64 - bits)).view(np.int64) >> 64 - bits
    limbs = np.empty((-(-bits // LIMB_BITS), *words.shape), np.int16)
    for limb in limbs:
        limb[...] = remainders
        remainders = remainders - limb >> LIMB_BITS
    return limbs


def join_limbs(limbs: NDArray[np.int64], shift: int = 0) -> WordArray:
    """Return the low 64 bits of floor(value / 2^`shift`), for the value of `limbs`."""
    first, remaining_shift = divmod(shift, LIMB_BITS)
    words: NDArray[np.int64] = limbs[0].copy()
    for limb in limbs[1 : first + 1]:
        words >>= LIMB_BITS
        words += limb
    words >>= remaining_shift
    for index, limb in enumerate(limbs[first + 1 :], 1):
        words += limb << index * LIMB_BITS - remaining_shift
    return words.view(np.uint64)


def propagate_carries(limbs: NDArray[np.int64]) -> NDArray[np.uint16]:
    """Return the unique unsigned limbs of the value of `limbs`, which it overwrites."""
    for index in range(1, len(limbs)):
        limbs[index] += limbs[index - 1] >> LIMB_BITS
    return limbs.astype(np.uint16)


def draw_uniform_limbs(tape: Tape, shape: tuple[int, ...]) -> NDArray[np.uint16]:
    size = int(np.prod(shape))
    return tape.words(-(-size // 4)).view(np.uint16)[:size].reshape(shape)


def draw_ternary(tape: Tape, polynomial_count: int) -> NDArray[np.int64]:
    """Return polynomials with coefficients in −1..1, each within 2^−64 of uniform."""
    return (tape.words((polynomial_count, DEGREE)) % np.uint64(3)).view(np.int64) - 1


def draw_errors(tape: Tape, shape: tuple[int, ...]) -> NDArray[np.int64]:
    return np.bitwise_count(tape.words(shape, 2 * MAX_ERROR)).astype(np.int64) - MAX_ERROR
