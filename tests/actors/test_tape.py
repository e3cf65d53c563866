from collections import Counter

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from scipy.stats import chisquare

from actors.tape import Tape, derive_key


def test_the_stream_is_aes_in_counter_mode():
    cipher = Cipher(algorithms.AES(derive_key(b"key", "stream")), modes.ECB()).encryptor()
    expected = cipher.update(b"".join(i.to_bytes(16, "big") for i in range(40_000)))
    tape = Tape(b"key")
    assert tape.bytes(8) + tape.words(79_999).tobytes() == expected


def test_tapes_differ_by_seed_context_and_fork():
    parent = Tape.seeded(1, "a")
    tapes = [
        parent.fork_child(),
        parent.fork_child(),
        parent,
        Tape.seeded(1, "b"),
        Tape.seeded(2, "a"),
    ]
    assert len({tape.bytes(16) for tape in [*tapes, Tape(), Tape()]}) == 7
    assert Tape.seeded(1, "a").bytes(16) == Tape.seeded(1, "a").bytes(16)


def test_draws_are_uniform():
    tape = Tape.seeded(0)
    for draws, outcomes in [
        ([tape.below(6) for _ in range(6000)], 6),
        (tape.words(6000, 3).tolist(), 8),
        (tape.flips(6000).tolist(), 2),
        ([tuple(tape.sample(4, 2)) for _ in range(6000)], 12),
    ]:
        counts = Counter(draws)
        assert len(counts) == outcomes
        assert chisquare(np.array(list(counts.values()))).pvalue > 1e-3


def test_short_unseeded_draws_are_fresh_and_keyed_ones_follow_the_key():
    tape = Tape()
    assert len({tape.bytes(32), tape.bytes(32), tape.fork_child().bytes(32)}) == 3
    assert Tape(b"key").fork_child().bytes(32) == Tape(b"key").fork_child().bytes(32)


def test_unseeded_tapes_and_their_forks_have_distinct_keys():
    parent = Tape()
    tapes = [parent.fork_child(), parent.fork_child(), parent, Tape()]
    assert not any(tape.is_replayable for tape in tapes)
    assert len({tape.stream_id for tape in tapes}) == 4
    assert len({tape.words(2).tobytes() for tape in tapes * 2}) == 8
