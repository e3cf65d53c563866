"""The digest of all frames of a seeded run."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from actors.codec import Frame
from actors.transport.channel import ChannelAddress


class TranscriptHasher:
    """Hashes each channel separately, so that the order of the senders' tasks has no effect."""

    def __init__(self) -> None:
        self._hashers: defaultdict[ChannelAddress, Any] = defaultdict(hashlib.sha256)

    def add_frame(self, address: ChannelAddress, frame: Frame) -> None:
        hasher = self._hashers[address]
        hasher.update(frame.header)
        hasher.update(frame.payload)

    def get_channel_digests(self) -> list[tuple[str, ...]]:
        return [(*address, hasher.hexdigest()) for address, hasher in self._hashers.items()]


def combine_channel_digests(channel_digests: Iterable[tuple[str, ...]]) -> str:
    return hashlib.sha256(repr(sorted(channel_digests)).encode()).hexdigest()
