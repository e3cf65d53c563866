"""Ring arithmetic against Python integers, and BFV matrix products against NumPy."""

import gmpy2
import numpy as np
import pytest
from scipy import stats

from actors import Tape
from protocols.crypto import polynomial_ring as ring
from protocols.crypto.matrix_bfv import (
    MAX_RESULT_COUNT,
    EncryptedMatrix,
    MatrixKey,
    MatrixParameters,
)
from protocols.crypto.polynomial_ring import DEGREE


def to_integers(limbs):
    return sum(limb.astype(object) << 16 * index for index, limb in enumerate(limbs))


def multiply_polynomials(a, b):
    """Multiply non-negative coefficients modulo X^DEGREE + 1, by Kronecker substitution."""
    product = gmpy2.pack([int(x) for x in a], 64) * gmpy2.pack([int(x) for x in b], 64)
    terms = np.array([*map(int, gmpy2.unpack(product, 64)), *[0] * 2 * DEGREE])
    return terms[:DEGREE] - terms[DEGREE : 2 * DEGREE]


def encrypt_matrix(parameters, matrix, tape):
    key = MatrixKey(parameters, tape)
    ciphertext = key.encrypt_matrix(matrix, tape)
    return key, ciphertext, EncryptedMatrix(parameters, ciphertext)


@pytest.mark.parametrize("stride", [1, 2, 64, DEGREE // 2, DEGREE])
def test_fft_product_is_exact(stride):
    a, b = Tape.seeded(stride).words((2, DEGREE), 16)
    actual = ring.to_coefficients(ring.to_spectrum(a) * ring.to_spectrum(b), stride)
    np.testing.assert_array_equal(actual, multiply_polynomials(a, b)[::stride])


@pytest.mark.parametrize("shift", [0, 5, 16, 47, 100])
def test_limbs_match_python_integers(shift):
    limbs = Tape.seeded(shift).words((8, 50), 41).view(np.int64) - 2**40
    values = to_integers(limbs)
    assert ring.join_limbs(limbs, shift).tolist() == ((values >> shift) % 2**64).tolist()
    assert to_integers(ring.propagate_carries(limbs)).tolist() == (values % 2**128).tolist()


def test_secrets_and_errors_have_the_standard_distributions():
    tape = Tape.seeded(0)
    values, counts = np.unique(ring.draw_ternary(tape, 8), return_counts=True)
    assert values.tolist() == [-1, 0, 1]
    assert stats.chisquare(counts).pvalue > 1e-3
    errors = ring.draw_errors(tape, (100_000,))
    assert (errors.mean(), errors.std()) == pytest.approx((0, 3.24), abs=0.04)


@pytest.mark.parametrize(
    "sizes",
    [(1, 1, 1, 1), (3, 2, 9000, 36), (3, 9000, 3, 32), (2, 20_000, 1, 16), (2, 70, 300, 54)],
)
def test_product_decrypts_exactly(sizes):
    row_count, inner_size, column_count, bits = parameters = MatrixParameters(*sizes)
    tape, ring_mask = Tape.seeded(1), np.uint64(2**bits - 1)
    matrix, rows = tape.words((inner_size, column_count)), tape.words((row_count, inner_size))
    rows[0] = 2 ** (bits - 1)  # the factor with the most noise
    masks = tape.words((row_count, column_count), bits)
    key, _, encrypted = encrypt_matrix(parameters, matrix, tape)
    actual = key.decrypt_rows(*encrypted.multiply_rows(rows, masks, tape))
    np.testing.assert_array_equal(actual, rows @ matrix + masks & ring_mask)


def test_ciphertext_is_a_ring_lwe_sample_with_fresh_errors():
    parameters, matrix = MatrixParameters(1, 1, DEGREE, 20), Tape.seeded(2).words((1, DEGREE), 20)
    _, ciphertext, _ = encrypt_matrix(parameters, matrix, Tape.seeded(3))
    secret = ring.to_spectrum(ring.draw_ternary(Tape.seeded(3), 1))
    modulus = 2**parameters.modulus_bits
    messages = matrix[0].astype(object) * (modulus >> 20), 0
    samples = ciphertext.entries[0], ciphertext.public_keys[0]
    errors = []
    for a, b, message in zip(
        parameters.expand_seed(ciphertext.seed), samples, messages, strict=True
    ):
        phase = to_integers(b) - to_integers(ring.to_coefficients(a * secret)) - message
        errors.append(((phase + modulus // 2) % modulus - modulus // 2).astype(float))
    np.testing.assert_allclose(np.cov(errors), 10.5 * np.eye(2), atol=0.6)


def test_zero_factor_is_rerandomized():
    parameters, tape = MatrixParameters(2, 1, 100, 22), Tape.seeded(4)
    *_, encrypted = encrypt_matrix(parameters, tape.words((1, 100)), tape)
    zeros = np.zeros((2, 100), np.uint64)
    polynomials, _ = encrypted.multiply_rows(zeros[:, :1], zeros, tape)
    for words in (*polynomials, polynomials[0] - polynomials[1]):
        assert stats.chisquare(np.bincount(words.astype("<u4").view(np.uint8))).pvalue > 1e-3


def test_flood_spans_the_truncated_bits():
    """With a zero public key, c0 is rounded up with the probability of its fractional part."""
    parameters, tape = MatrixParameters(1, 1, DEGREE, 20), Tape.seeded(5)
    _, ciphertext, _ = encrypt_matrix(parameters, np.zeros((1, DEGREE), np.uint64), tape)
    quarter_bit = parameters.modulus_bits - parameters.result_bits - 2
    ciphertext.public_keys[:] = ciphertext.entries[:] = 0
    ciphertext.entries[0, quarter_bit // 16] = 1 << quarter_bit % 16
    _, results = EncryptedMatrix(parameters, ciphertext).multiply_rows(
        np.ones((1, 1), np.uint64), np.zeros((1, DEGREE), np.uint64), tape
    )
    assert results.mean() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize(
    "sizes", [(1, 1, 1, 30), (8, 10, 10**5, 38), (8, 10**5, 10, 35), (512, 512, 512, 48)]
)
def test_flood_exceeds_the_noise_of_all_results_by_forty_bits(sizes):
    _, inner_size, _, bits = parameters = MatrixParameters(*sizes)
    errors = ring.draw_errors(Tape.seeded(6), (40, inner_size))
    noise = np.abs(errors.sum(axis=1)).mean() * 2 ** (bits - 1)  # of the factor with the most noise
    assert parameters.max_mean_noise / 2 < noise < parameters.max_mean_noise
    total_noise = MAX_RESULT_COUNT * parameters.max_mean_noise
    assert total_noise << 40 <= 2 ** (parameters.modulus_bits - bits - 2)
    assert parameters.is_supported


@pytest.mark.parametrize("sizes", [(1, 1, 1, 55), (2**12, 2**20, 2**12, 54)])
def test_oversized_modulus_is_refused(sizes):
    with pytest.raises(ValueError, match="exceeds the supported moduli"):
        MatrixKey(MatrixParameters(*sizes), Tape.seeded(0))
