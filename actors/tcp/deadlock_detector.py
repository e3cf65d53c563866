"""Detect that all hosts are blocked, with no host learning about other hosts' channels.

If every host is idle and every channel's counts match, nothing is in flight and nothing can ever
move (Mattern's channel counting, 1987). Here each host checks only its own channels. It names its
idle state by a random token, and votes with a hash of all the tokens under which its counts match.
Equal votes are about the same states. Transient hosts do not vote; their peers check for them.
"""

import hashlib
import os
from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from actors.tcp.host_config import HostConfig
from actors.tcp.records import IdleStatus, Record


class DeadlockDetector:
    def __init__(self, config: HostConfig, send_record: Callable[[str, Record], None]) -> None:
        self._config, self._send_record = config, send_record
        self._voters = [name for name in config.peers if not config.hosts[name].is_transient]
        self.sent_counts, self.received_counts = Counter[str](), Counter[str]()
        self.statuses: dict[str, IdleStatus] = {}
        self.finished_hosts: set[str] = set()
        self._state: tuple[int, int, bool] | None = None
        self._token = b""

    def report_idle(self, is_throttled: bool) -> bool:
        """Send the idle status if it changed, and return whether all hosts are blocked."""
        local_name = self._config.local_name
        if (
            state := (self.sent_counts.total(), self.received_counts.total(), is_throttled)
        ) != self._state:
            self._state, self._token = state, os.urandom(16)
        finished = [name for name in sorted(self._voters) if name in self.finished_hosts]
        status = IdleStatus(self._token, self._compute_vote(finished), finished, is_throttled)
        voters = [name for name in self._voters if name not in self.finished_hosts]
        if status != self.statuses.get(local_name):
            self.statuses[local_name] = status
            for name in voters:
                counted = replace(
                    status, sent=self.sent_counts[name], received=self.received_counts[name]
                )
                self._send_record(name, counted)
        return bool(status.vote) and all(self.statuses[name].vote == status.vote for name in voters)

    def reset_idle_state(self) -> None:
        """Invalidate the idle token, after progress that the counts do not show."""
        self._state = None

    def _compute_vote(self, finished: list[str]) -> bytes:
        tokens = {self._config.local_name: self._token}
        for name in self._config.hosts:
            if name == self._config.local_name or name in self.finished_hosts:
                continue
            status = self.statuses.get(name)
            # Whoever has heard that a host has finished has also received all that it sent.
            expected = self.received_counts[name], self.sent_counts[name], finished
            if status is None or (status.sent, status.received, status.finished) != expected:
                return b""
            tokens[name] = status.token
        return hashlib.sha256(b"".join(sorted(tokens.values()))).digest()
