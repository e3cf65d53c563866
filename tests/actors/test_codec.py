import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from actors import codec
from actors.errors import BadMessage, Misuse

shapes = arrays.array_shapes(min_dims=0, min_side=0)


def encode_value(value, mod=None):
    return codec.encode_frame(1, "", "label", value, mod)


def round_trip(value, mod=None):
    return codec.decode_frame(encode_value(value, mod))[1]


values = st.recursive(
    st.none() | st.booleans() | st.binary() | st.text() | st.integers(0, 2**70 - 2),
    lambda inner: st.lists(inner, max_size=4) | st.lists(inner, max_size=4).map(tuple),
)


@given(values)
def test_plain_values_round_trip(value):
    assert repr(round_trip(value, 2**70 - 1)) == repr(value)


@given(arrays.arrays(arrays.unsigned_integer_dtypes(), shapes), st.integers(1, 64))
def test_words_arrive_reduced_at_the_width_of_their_ring(array, bits):
    frame = encode_value(array, 2**bits)
    received = codec.decode_frame(frame)[1]
    assert received.shape == array.shape
    assert received.ravel().tolist() == [value % 2**bits for value in array.ravel().tolist()]
    assert len(frame.payload) == array.size * -(-bits // 8)


@given(arrays.arrays(bool, shapes))
def test_bool_arrays_round_trip(flags):
    assert np.array_equal(round_trip(flags), flags)


@pytest.mark.parametrize(("bits", "size"), [(1, 1), (8, 1), (9, 2)])
def test_bits_are_packed(bits, size):
    assert len(encode_value(np.ones(bits, bool)).payload) == size


def test_size_depends_on_neither_value_nor_clock():
    small, large = (
        codec.encode_frame(1, "", "x", 0, 2**99),
        codec.encode_frame(10**6, "", "x", 2**98, 2**99),
    )
    assert [len(part) for part in small] == [len(part) for part in large]


@pytest.mark.parametrize(
    ("value", "mod", "message"),
    [
        (5, None, "needs a public modulus"),
        ([1, 2], None, "needs a public modulus"),
        (np.array([1]), None, "needs a public modulus"),
        (300, 256, r"300 is outside 0\.\.255"),
        (-1, 256, "-1 is outside"),
        (np.array([-1]), 256, "-1 is outside"),
        (np.array([7], np.uint8), 7, "7 is outside"),
        (0.5, 7, "Scale it to an integer"),
        (np.array([0.5]), 7, "Scale it to an integer"),
        ({"a": 1}, 7, "a dict cannot be sent"),
        (1, 1, "at least 2"),
    ],
)
def test_unsupported_value_error_names_cause(value, mod, message):
    with pytest.raises(Misuse, match=message):
        encode_value(value, mod)


@pytest.mark.parametrize("value", [6, np.array([6], np.uint8)])
def test_out_of_range_integer_is_rejected_on_decode(value):
    with pytest.raises(BadMessage, match="not below its modulus"):
        codec.decode_frame(codec.Frame(encode_value(value, 7).header, b"\x07"))


@given(values | arrays.arrays(np.uint64, shapes), st.data())
def test_corrupted_frame_decodes_or_raises_bad_message(value, data):
    frame = encode_value(value, 2**64 if isinstance(value, np.ndarray) else 2**70)
    header = bytearray(frame.header)
    header[data.draw(st.integers(0, len(header) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(BadMessage):
        codec.decode_frame(codec.Frame(bytes(header), frame.payload))
    with pytest.raises(BadMessage):
        codec.decode_frame(codec.Frame(frame.header, bytes(frame.payload) + b"\0"))
