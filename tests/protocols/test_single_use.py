"""No party uses an OT, an AND pad or a hash key twice in a whole run."""

from collections import defaultdict

import numpy as np
import pytest

import scenarios
from protocols.ot import pool
from protocols.ot.extension import Receiver, Sender
from protocols.ot.pool import PoolReceiver
from protocols.ot.softspoken import SoftSpokenReceiver
from protocols.sharing.multiparty_and import AndPads
from protocols.sharing.multiparty_comparison import Material

SETTINGS = {"data.bounds": [0, 50], "data.decimals": 0}


def assert_distinct(arrays):
    words = np.sort(np.concatenate(arrays, axis=None))
    assert (words[1:] != words[:-1]).all()


@pytest.fixture
def used_words(monkeypatch):
    """By party, 64 bits of each OT key that it receives and of each nonce that it derives.

    A pool that Ferret does not fill copies SoftSpoken's keys, which would be recorded twice.
    """
    words, derive_nonce = defaultdict(list), Sender.derive_nonce
    draw_chosen, draw_random = SoftSpokenReceiver.draw_chosen, PoolReceiver.draw_random

    async def record_chosen(self, me, choices):
        keys = await draw_chosen(self, me, choices)
        words[me.name].append(keys[:, 1].copy())
        return keys

    async def record_random(self, me, ot_count):
        choices, keys = await draw_random(self, me, ot_count)
        words[me.name].append(keys[:, 1].copy())
        return choices, keys

    def record_nonce(self, me, purpose):
        nonce = derive_nonce(self, me, purpose)
        words[me.name].append(np.frombuffer(nonce, np.uint64)[:1])
        return nonce

    monkeypatch.setattr(SoftSpokenReceiver, "draw_chosen", record_chosen)
    monkeypatch.setattr(PoolReceiver, "draw_random", record_random)
    monkeypatch.setattr(Receiver, "derive_nonce", record_nonce)
    monkeypatch.setattr(Sender, "derive_nonce", record_nonce)
    return words


def test_optics_under_gmw_across_silent_refills(used_words, monkeypatch):
    monkeypatch.setattr(pool, "choose_algorithm", lambda *_: True)  # Ferret fills every pool
    params = {"min_samples": 2, "optimize": "bytes", "owners": 1, "seed": 1}
    result = scenarios.run("outsourced-optics", data=[0, 1, 40], settings=SETTINGS, **params)
    assert result.correct
    assert [message.label for message in result.trace.messages].count("OT tree sums") > 4
    for name in ("C", "AS"):
        assert_distinct(used_words[name])


@pytest.mark.parametrize(("holder_count", "is_silent"), [(3, True), (4, False)])
def test_kmeans_with_prefetched_masks_and_pads(used_words, monkeypatch, holder_count, is_silent):
    mask_words, pad_words = [], []
    join_masks, multiply_shares = Material.join_masks, AndPads.multiply_shares

    def record_masks(self):
        masks = join_masks(self)
        mask_words.append(masks.additive)  # 64 bits that come from OT pads
        return masks

    async def record_pads(self, me, x, y):
        rows = self._rows
        product = await multiply_shares(self, me, x, y)
        used_rows = rows[..., : rows.shape[2] - self._rows.shape[2]]
        assert used_rows.shape[2] * 8 >= x.size * (64 if x.dtype == np.uint64 else 1)
        pad_words.append(used_rows[:, 0].copy().view(np.uint64).ravel())  # 64 choices to a word
        return product

    monkeypatch.setattr(Material, "join_masks", record_masks)
    monkeypatch.setattr(AndPads, "multiply_shares", record_pads)
    monkeypatch.setattr(pool, "choose_algorithm", lambda *_: is_silent)
    points = np.random.default_rng(0).integers(0, 50, (300, 2))
    params = {"k": 4, "iterations": 1, "init": [0, 1, 2, 3], "holders": holder_count, "seed": 1}
    assert scenarios.run("shared-kmeans", data=points, settings=SETTINGS, **params).correct
    assert len(used_words) == holder_count
    for arrays in (*used_words.values(), mask_words, pad_words):
        assert_distinct(arrays)
