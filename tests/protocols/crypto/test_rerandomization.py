"""Sending a Paillier ciphertext hides its nonce from the key holder."""

import pytest

import actors
from actors import Tape
from protocols.crypto.paillier import Ciphertexts, PrivateKey

KEY = PrivateKey.generate(Tape.seeded(0), 256)
PUBLIC = KEY.public
FOREIGN = KEY.encrypt([5, 6], Tape.seeded(1))  # as if received from the key holder


async def broadcast_ciphertexts(compute, wrap=lambda value: value, seed=0):
    """Return the computed values, the run, and the sender's number of encryptions."""

    async def run_sender(me):
        ciphertexts = compute(me.tape)
        await me.broadcast("value", wrap(ciphertexts))
        return ciphertexts

    def run_receiver(me):
        return me.recv("A", "value")

    run = await actors.run({"A": run_sender, "B": run_receiver, "C": run_receiver}, seed=seed)
    return run.outputs["A"], run, run.trace.operations["A", "", "encrypt"]


@pytest.mark.parametrize(
    ("compute", "expected_count"),
    [
        (lambda _: FOREIGN * 3 + 4, 2),
        (lambda _: FOREIGN, 2),
        (lambda _: FOREIGN[1], 1),
        (lambda _: -FOREIGN.sum(), 1),
        (lambda _: PUBLIC.encrypt_trivially([[1], [2]]), 2),
        (lambda tape: FOREIGN * 3 + PUBLIC.encrypt_fast([4, 4], tape), 4),
        (lambda tape: FOREIGN * 3 + PUBLIC.encrypt(4, tape), 3),
        (lambda _: FOREIGN.without_rerandomization() * 3, 2),
    ],
)
async def test_computed_ciphertexts_get_new_nonces(compute, expected_count):
    computed, run, encryption_count = await broadcast_ciphertexts(compute)
    received = PUBLIC.ciphertexts(run.outputs["B"])
    assert KEY.decrypt(received).tolist() == KEY.decrypt(computed).tolist()
    assert not set(KEY.recover_nonces(received).flat) & set(KEY.recover_nonces(computed).flat)
    assert run.outputs["B"].tolist() == run.outputs["C"].tolist()
    assert encryption_count == expected_count


@pytest.mark.parametrize(
    ("compute", "expected_count"),
    [
        (lambda tape: PUBLIC.encrypt([1, 2], tape), 2),
        (lambda tape: PUBLIC.encrypt_fast([1, 2], tape), 2),
        (lambda tape: KEY.encrypt([1, 2], tape)[::-1], 2),
        (lambda tape: Ciphertexts.stack([KEY.encrypt(1, tape), PUBLIC.encrypt(2, tape)]), 2),
        (lambda tape: (FOREIGN * 3).rerandomized(tape), 2),
        (lambda _: (FOREIGN * 3).without_rerandomization(), 0),
    ],
)
async def test_fresh_and_opted_out_ciphertexts_are_sent_unchanged(compute, expected_count):
    computed, run, encryption_count = await broadcast_ciphertexts(compute)
    assert run.outputs["B"].tolist() == computed.values.tolist()
    assert encryption_count == expected_count


async def test_fresh_ciphertext_is_never_sent_twice():
    _, run, _ = await broadcast_ciphertexts(
        lambda tape: PUBLIC.encrypt([0, 1], tape), lambda bits: [bits[[0, 1, 1]], (bits[0],)]
    )
    array, (scalar,) = run.outputs["B"]
    assert len({*array, scalar.item()}) == 4


async def test_new_nonces_come_from_the_senders_tape():
    runs = [await broadcast_ciphertexts(lambda _: FOREIGN * 3, seed=seed) for seed in (1, 1, 2)]
    first, repeated, other = (run.outputs["B"].tolist() for _, run, _ in runs)
    assert first == repeated != other
