import hashlib
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from actors import Abort, BadInput, Tape
from actors.errors import Misuse
from protocols.toolbox import IDENTITY, SCALARS, G, Point, PrimeField, Shamir, hash_values

FIELD = PrimeField(1613)
SCHEME = Shamir(FIELD, threshold=3, share_count=6)
SHARES = {1: 1494, 2: 329, 3: 965, 4: 176, 5: 1188, 6: 775}  # of 1234 + 166x + 94x²


def create_fixed_tape(coins):
    coins = iter(coins)
    return SimpleNamespace(below=lambda bound: next(coins))


@pytest.mark.parametrize("p", [-7, 0, 1, 561, 2**64, 7.0])
def test_field_rejects_non_primes(p):
    with pytest.raises(BadInput, match="must be a prime"):
        PrimeField(p)


def test_inverse_matches_fermat():
    assert all(FIELD.invert(x) == pow(x, 1611, 1613) for x in range(-5, 1613) if x)
    with pytest.raises(ZeroDivisionError):
        FIELD.invert(1613)


def test_numpy_arguments_do_not_overflow():
    field, coefficients = PrimeField(2**61 - 1), np.array([2**60, 2**59, 2**58])
    points = {x: np.int64(field.evaluate(coefficients, x)) for x in np.array([100, 200, 300])}
    assert points[100] == (2**60 + 100 * 2**59 + 100**2 * 2**58) % field.p
    assert field.interpolate(points) == 2**60


@pytest.mark.parametrize("received", [-1, 1613, True, b"1", [1], None])
def test_decode_aborts_on_non_elements(received):
    with pytest.raises(Abort):
        FIELD.decode(received)


def test_shares_match_known_polynomial():
    assert SCHEME.share(1234, create_fixed_tape([166, 94])) == SHARES
    for size in range(3, 7):
        for subset in itertools.combinations(SHARES.items(), size):
            assert SCHEME.reconstruct(dict(subset)) == 1234


def test_shares_below_threshold_are_uniform():
    scheme = Shamir(PrimeField(5), threshold=3, share_count=4)
    sharings = [scheme.share(3, create_fixed_tape(c)) for c in np.ndindex(5, 5)]
    for i, j in itertools.combinations(range(1, 5), 2):
        assert len({(shares[i], shares[j]) for shares in sharings}) == 25


def test_reconstruct_aborts_on_missing_or_wrong_shares():
    with pytest.raises(Abort, match="fewer than threshold = 3"):
        SCHEME.reconstruct({1: 1494, 2: 329})
    for index in SHARES:
        with pytest.raises(Abort, match="one polynomial"):
            SCHEME.reconstruct(SHARES | {index: 0})
    with pytest.raises(Misuse, match="indexed from 1"):
        SCHEME.reconstruct(dict(enumerate(SHARES.values())))


@pytest.mark.parametrize(("threshold", "share_count"), [(1, 3), (4, 3), (2, 1613)])
def test_unsafe_sharing_parameters_are_rejected(threshold, share_count):
    with pytest.raises(BadInput):
        Shamir(FIELD, threshold=threshold, share_count=share_count)


def compute_ed25519_scalar(seed):
    return int.from_bytes(hashlib.sha512(seed).digest()[:32], "little") & (2**254 - 8) | 2**254


def test_multiplication_matches_rfc_8032_test_1():
    seed = bytes.fromhex("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60")
    expected = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"
    assert (compute_ed25519_scalar(seed) * G).encoded.hex() == expected


def test_group_operations_verify_an_openssl_signature():
    key = Ed25519PrivateKey.from_private_bytes(Tape.seeded(1).bytes(32))
    public, signature = key.public_key().public_bytes_raw(), key.sign(b"text")
    challenge = int.from_bytes(hashlib.sha512(signature[:32] + public + b"text").digest(), "little")
    response = int.from_bytes(signature[32:], "little")
    assert response * G == Point(signature[:32]) + challenge * Point(public)


def test_identity_takes_part_in_arithmetic():
    assert 0 * G == SCALARS.p * G == 5 * IDENTITY == G + -G == IDENTITY
    assert G + IDENTITY == G


def test_decoding_rejects_everything_outside_the_subgroup():
    p = 2**255 - 19
    y = int.from_bytes(G.encoded, "little")
    # The identity, orders 2 and 4, no point, a non-canonical y, and G plus the point of order 2.
    encodings = [value.to_bytes(32, "little") for value in (1, p - 1, 0, 2, p + 3, p - y + 2**255)]
    for received in [*encodings, G.encoded[:31], G.encoded + b"0", 5, None]:
        with pytest.raises(Abort, match="not a point"):
            Point(received)


def test_hashed_points_are_distinct_group_elements():
    points = {Point.from_hash(domain, index) for domain in "ab" for index in range(20)}
    assert len({Point(point.encoded) for point in points}) == 40


def test_hash_encoding_is_pinned_and_injective():
    assert hash_values("d", 255, [b"x"]) == hashlib.sha256(b"U3:SB1:dIff;L1:B1:x").digest()
    values = [
        None,
        0,
        False,
        1,
        -1,
        True,
        b"",
        "",
        b"1",
        "1",
        [],
        (),
        [[]],
        [1],
        (1,),
        [1, 1],
        [17],
    ]
    values += [np.zeros(shape, dtype) for shape in (0, 2, (1, 2)) for dtype in ("u1", "u2", object)]
    assert len({hash_values("d", value) for value in values}) == len(values)
    with pytest.raises(Misuse, match="cannot hash a float"):
        hash_values("d", 0.5)
