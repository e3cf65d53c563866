import pytest

import scenarios
from actors import BadInput
from actors.errors import PartyFailed
from protocols.ot.extension import Sender


@pytest.mark.parametrize(
    ("extension", "batch", "is_silent"),
    [
        ("auto", 43_333, False),
        ("auto", 43_334, True),
        ("ferret", 1, True),
        ("softspoken", 50_000, False),
    ],
)
def test_extension_is_selected_by_name_or_by_transfer_count(extension, batch, is_silent):
    result = scenarios.run("ot", extension=extension, batch=batch)
    assert result.output["values"] == [10, 21, 31]
    assert result.trace.operations["receiver", "transfer", "OT receive"] == 3 * batch
    assert any(message.label == "OT tree sums" for message in result.trace.messages) == is_silent


def test_seeded_silent_transcript_is_the_same_on_both_transports():
    in_memory, over_tcp = (
        scenarios.run("ot", batch=100_000, seed=1, transport=transport)
        for transport in ("memory", "tcp")
    )
    assert (over_tcp.digest, over_tcp.rounds) == (in_memory.digest, in_memory.rounds)


def test_receiver_checks_every_repetition(monkeypatch):
    send_messages = Sender.chosen

    async def corrupt_last_transfer(self, me, messages):
        messages[:, -1] += 1
        await send_messages(self, me, messages)

    monkeypatch.setattr(Sender, "chosen", corrupt_last_transfer)
    with pytest.raises(PartyFailed, match="two repetitions of a transfer gave different numbers"):
        scenarios.run("ot", batch=5)


def test_transfer_count_above_the_limit_is_rejected():
    with pytest.raises(BadInput, match="Set batch to at most 33333333"):
        scenarios.run("ot", batch=33_333_334)
