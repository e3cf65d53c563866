import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import actors
import scenarios
from actors import BadInput, Misuse, Tape
from actors.errors import BadMessage
from protocols.bfv_blocks import get_order
from protocols.bfv_blocks.roles import BfvClient, BfvServer
from protocols.crypto.bfv import SLOT_COUNT, BfvCiphertexts, BfvParameters, BfvSecretKey
from scenarios.auditing.experiments import Experiment
from scenarios.config.scenario import load_scenario
from scenarios.execution.job import prepare_job
from scenarios.workers.process_pool import run_without_stdout


def encrypt_values(key, values, tape=None):
    return key.scheme.deserialize_ciphertexts(key.encrypt_array(values, tape or Tape()))


@pytest.fixture(scope="module")
def key():
    return BfvSecretKey(BfvParameters.from_max_value(10**6), Tape())


@pytest.mark.parametrize(("bits", "term_count"), [(17, 1), (44, 255), (47, 3), (59, 64)])
def test_maximum_sum_of_squares_decrypts_correctly(bits, term_count):
    max_value = int((((1 << bits) - (1 << bits - 2)) // term_count) ** 0.5)
    key = BfvSecretKey(BfvParameters.from_max_value(term_count * max_value**2, term_count), Tape())
    values = np.random.default_rng(0).integers(0, max_value, SLOT_COUNT, endpoint=True)
    values[0] = max_value
    total = square = (encrypt_values(key, values) - encrypt_values(key, 0 * values)).square_slots()
    for _ in range(term_count - 1):  # equal term_count, whose noise adds up in full
        total += square
    assert (key.decrypt_array(total) == term_count * values**2).all()


def test_oversized_values_and_exhausted_noise_budget_raise(key):
    with pytest.raises(Misuse, match="do not fit"):
        BfvParameters.from_max_value(2**60)
    x = encrypt_values(key, np.arange(SLOT_COUNT) ** 2)
    with pytest.raises(Misuse, match="noise"):
        key.decrypt_array(x.square_slots().square_slots().square_slots())


def test_indexing_and_concatenation_preserve_slots(key):
    a, b = np.arange(2 * SLOT_COUNT + 6).reshape(2, -1), np.array([[7], [9]])
    joined = BfvCiphertexts.concatenate(
        [encrypt_values(key, a)[:, -2:], encrypt_values(key, b)], axis=1
    )
    assert key.decrypt_array(joined).tolist() == np.hstack([a[:, -2:], b]).tolist()
    with pytest.raises(Misuse, match="different slots"):
        joined[0] + joined[1]


def test_masks_cover_unused_slots(key):
    masked, masks = encrypt_values(key, [5, 6, 7])[:1].add_random_mask(Tape())
    assert (key.decrypt_array(masked) - masks) % key.scheme.t == 5
    all_slots = key.decrypt_array(BfvCiphertexts(key.scheme, masked.parts, np.arange(SLOT_COUNT)))
    assert len(set(all_slots)) > 0.99 * SLOT_COUNT


def test_encryption_is_reproducible_from_a_seed_and_never_reuses_coins(key):
    tape = Tape.seeded(1)
    first, second = key.encrypt_array([1], tape), key.encrypt_array([1], tape)
    assert first != second
    assert first == key.encrypt_array([1], Tape.seeded(1))
    unseeded = Tape().fork_child()
    assert key.encrypt_array([1], unseeded) != key.encrypt_array([1], unseeded)
    assert len(first[0][0]) == len(key.encrypt_array(np.arange(SLOT_COUNT), tape)[0][0])


@pytest.mark.parametrize("corrupt_blob", [lambda b: b[:100], lambda b: b"", lambda b: b"x" + b[1:]])
def test_malformed_ciphertext_raises_bad_message(key, corrupt_blob):
    (blob,), shape = key.encrypt_array([1], Tape())
    with pytest.raises(BadMessage):
        key.scheme.deserialize_ciphertexts(([corrupt_blob(blob)], shape))


@settings(max_examples=4)
@given(st.lists(st.sampled_from([0, 1, 2, 254, 255]), min_size=1, max_size=5))
def test_get_order_is_a_stable_sort(values):
    output = scenarios.run("get-order", values=values, bits=8).output
    assert output["value"] == sorted(values)
    assert output["order"] == sorted(range(len(values)), key=values.__getitem__)


@pytest.mark.parametrize("bits", [1, 57])
def test_compare_is_correct_at_range_boundaries(bits):
    max_value = 2**bits - 1
    result = scenarios.run(
        "compare", x=[0, 0, max_value, max_value], y=[0, max_value, 0, max_value], bits=bits
    )
    assert result.output["value"] == [True, True, False, True]


def test_distance_is_correct_at_maximum_width_and_rejects_wider_inputs():
    max_value = 2**29 - 1
    assert (
        scenarios.run("distance", x=[max_value, 0], y=[0, max_value], bits=29).output["value"]
        == 2 * max_value**2
    )
    with pytest.raises(BadInput, match="Set bits = 29"):
        scenarios.run("distance", bits=32)


async def test_minimum_of_a_full_ciphertext_and_itself_is_unchanged():
    scheme, items = BfvParameters.from_max_value(2**16), np.arange(SLOT_COUNT).reshape(1, -1)

    async def run_client(me):
        role = await BfvClient.connect_to_server(me, "S", scheme)
        await role.send_encrypted(me, "items", items)
        await get_order.select_minimum_as_client(me, role, 14)
        return await role.receive_and_decrypt(me, "chosen")

    async def run_server(me):
        role = await BfvServer.connect_to_client(me, "C", scheme)
        ciphertexts = await role.receive_ciphertexts(me, "items")
        await me.send(
            "C",
            "chosen",
            await get_order.select_minimum_as_server(me, role, ciphertexts, ciphertexts, 14),
        )

    assert ((await actors.run({"C": run_client, "S": run_server})).outputs["C"] == items).all()


def test_compare_simulator_produces_the_server_output():
    prepared = prepare_job(load_scenario("compare", {"to": "S"}))
    simulation = Experiment(prepared, ("S",), prepared.instance.inputs, is_simulated=True)
    outputs = run_without_stdout(lambda: simulation.run_once(lambda _: Tape())).outputs
    assert outputs == {"S": [True, False, True]}


def test_every_header_byte_is_checked_before_seal_parses(key, monkeypatch):
    (blob,), shape = key.encrypt_array([1], Tape())
    monkeypatch.delattr("tenseal.sealapi.Ciphertext")  # parsing would raise AttributeError
    seed_header = range(len(blob) - 81, len(blob) - 64)
    corrupted_blobs = [
        blob[:i] + bytes([blob[i] ^ 1]) + blob[i + 1 :] for i in [*range(113), *seed_header]
    ]
    for malformed in [*corrupted_blobs, b"", blob[:113], blob[:-1], blob + b"\0"]:
        with pytest.raises(BadMessage, match="malformed BFV ciphertext"):
            key.scheme.deserialize_ciphertexts(([malformed], shape))


@pytest.mark.parametrize("slots", [[2**31, 2**31], [-1], [1] * 99, np.array([-1]), "text", None])
def test_malformed_slots_are_rejected(key, slots):
    blobs, _ = key.encrypt_array([1], Tape())
    with pytest.raises(BadMessage, match="outside"):
        key.scheme.deserialize_ciphertexts((blobs, slots))


@pytest.mark.parametrize("wire", [None, b"ab", ([1], [1]), ([], [], [])])
def test_malformed_message_structure_is_rejected(key, wire):
    with pytest.raises(BadMessage, match="list of ciphertexts"):
        key.scheme.deserialize_ciphertexts(wire)


def test_declared_seal_version_matches_the_ciphertext_header(key):
    (blob,), _ = key.encrypt_array([1], Tape())
    versions = load_scenario("compare", {}).protocol.versions()
    assert versions == {"seal_version": f"{blob[3]}.{blob[4]}"}
