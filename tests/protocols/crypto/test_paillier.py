import json
from decimal import Decimal

import numpy as np
import phe
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phe.command_line import serialise_encrypted

from actors import Misuse, Tape, codec
from actors.errors import BadMessage
from protocols.crypto.modular_exponentiation import FixedBaseTable
from protocols.crypto.packing import SlotPacking
from protocols.crypto.paillier import Ciphertexts, PrivateKey
from protocols.dataset.fixed_point import Encoding

TAPE = Tape.seeded(0)
KEY = PrivateKey.generate(TAPE, 512)
ENCRYPTIONS = [KEY.public.encrypt, KEY.public.encrypt_fast, KEY.encrypt]
signed_integers = st.integers(-(2**100), 2**100)


@pytest.mark.parametrize("encrypt", ENCRYPTIONS)
def test_phe_decrypts_exported_ciphertexts(encrypt):
    values = [0, 0, -7, 2**200]
    ciphertexts = encrypt(values, TAPE)
    assert [KEY.to_phe().decrypt(number) for number in ciphertexts.to_phe()] == values
    assert len(set(ciphertexts.values)) == 4


@pytest.mark.parametrize("encrypt", ENCRYPTIONS)
def test_recovered_nonces_reproduce_the_ciphertexts_in_phe(encrypt):
    ciphertexts, public = encrypt([KEY.public.n - 1, 5], TAPE), KEY.public.to_phe()
    pairs = zip(KEY.decrypt(ciphertexts), KEY.recover_nonces(ciphertexts), strict=True)
    assert [public.raw_encrypt(*pair) for pair in pairs] == ciphertexts.values.tolist()


def test_imported_phe_ciphertexts_support_arithmetic_and_decryption():
    public, private = phe.generate_paillier_keypair(n_length=512)
    ciphertexts = Ciphertexts.from_phe([public.encrypt(value) for value in (3, -4)])
    assert PrivateKey.from_phe(private).decrypt(ciphertexts * 5, signed=True).tolist() == [15, -20]
    with pytest.raises(Misuse, match="floats"):
        Ciphertexts.from_phe([public.encrypt(0.5)])


@given(signed_integers, signed_integers, signed_integers)
def test_operators_act_on_the_plaintexts(x, y, z):
    a = KEY.encrypt([x, y], TAPE)
    results = [a[0] + a[1], a[0] - a[1], z + a[0], a[0] - z, z * a[0], -a[0], a.sum()]
    decrypted = [KEY.decrypt(result, signed=True).item() for result in results]
    assert decrypted == [x + y, x - y, x + z, x - z, x * z, -x, x + y]


@pytest.mark.parametrize("bits", [256, 258, 2048])
def test_generated_key_has_the_requested_size_and_is_determined_by_the_tape(bits):
    first, second = (PrivateKey.generate(Tape.seeded(1), bits) for _ in range(2))
    assert first.public.bits == bits
    assert first.public == second.public
    assert str(first.to_phe().p) not in repr(first)
    assert first.decrypt(first.public.encrypt(range(20), TAPE)).tolist() == list(range(20))


def test_frame_size_is_independent_of_the_plaintext():
    encoding = Encoding(3, ((Decimal(-7), Decimal(10**6)),))
    values = [0.001, 1_000_000, np.int64(-7), np.float32(0.5)]
    ciphertexts = [KEY.public.encrypt(encoding.encode_points([[value]]), TAPE) for value in values]
    frames = [codec.encode_frame(1, "", "value", ciphertext) for ciphertext in ciphertexts]
    assert len({(frame.header, len(frame.payload)) for frame in frames}) == 1
    decoded = [encoding.decode(KEY.decrypt(ciphertext))[0][0] for ciphertext in ciphertexts]
    assert decoded == [0.001, 1_000_000, -7, 0.5]


def test_numpy_integers_do_not_overflow():
    assert KEY.decrypt(KEY.encrypt(np.int64(-7), TAPE), signed=True) == -7
    assert KEY.decrypt(KEY.encrypt([np.uint8(200)], TAPE) * np.uint8(200)) == [40_000]


def test_invalid_operations_raise_misuse():
    other, one = PrivateKey.generate(TAPE, 256), KEY.encrypt([1], TAPE)
    for operation, message in [
        (lambda: one + other.encrypt([1], TAPE), "different keys"),
        (lambda: other.decrypt(one), "different key"),
        (lambda: bool(one), "`if` cannot test"),
        (lambda: one * one, "Mult"),
        (lambda: KEY.encrypt([0.5], TAPE), "integers"),
    ]:
        with pytest.raises(Misuse, match=message):
            operation()
    with pytest.raises(BadMessage):
        KEY.public.ciphertexts([0])


@given(st.integers(0, 2**77 - 1))
def test_fixed_base_table_matches_builtin_pow(exponent):
    assert FixedBaseTable(3**99, n := 2**89 - 1, 77, 5).compute_power(exponent) == pow(
        3**99, exponent, n * n
    )


@given(st.lists(st.integers(0, 2**50 - 1), min_size=1, max_size=30), st.integers(0, 40))
def test_packed_values_unpack_at_their_slot_indices(values, start):
    packing = SlotPacking.from_key_bits(256, 50)
    plaintexts = packing.pack_values(values, start)
    assert max(plaintexts) < 2**255
    slots = packing.unpack_values(plaintexts)
    assert slots == [0] * (start % 5) + values + [0] * (-(start + len(values)) % 5)


@pytest.mark.parametrize("value", [42, -7, 0.375])
def test_pheutil_ciphertext_is_read_with_the_advised_exponent(value):
    stored = json.loads(serialise_encrypted(KEY.public.to_phe().encrypt(float(value))))
    number = phe.EncryptedNumber(KEY.public.to_phe(), int(stored["v"]), stored["e"])
    with pytest.raises(Misuse, match=r"Pass exponent=-32 to from_phe.* by 16\*\*32"):
        Ciphertexts.from_phe([number])
    total = Ciphertexts.from_phe([number, KEY.public.to_phe().encrypt(1)], exponent=-32).sum()
    assert KEY.decrypt(total, signed=True).item() / 16**32 == value + 1
    assert KEY.to_phe().decrypt(*total.to_phe(exponent=-32)) == value + 1
