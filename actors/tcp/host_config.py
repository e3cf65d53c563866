"""Who takes part in a run between processes, and how each is reached and recognised."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from ssl import SSLContext
from typing import NamedTuple

from actors.tcp import certificates

STARTUP_TIMEOUT_SECONDS = 300
IDLE_TIMEOUT_SECONDS = 20


class Endpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class TlsContexts(NamedTuple):
    server: SSLContext
    client: SSLContext


@dataclass(frozen=True)
class HostInfo:
    certificate: bytes  # DER
    address: Endpoint | None = None
    is_transient: bool = False  # it may connect late, and disconnects when its roles end


@dataclass(frozen=True)
class HostConfig:
    local_name: str
    hosts: Mapping[str, HostInfo]
    certificate_path: Path
    key_path: Path
    listen_address: Endpoint | None = None  # if it differs from the address that others use
    startup_timeout: float = STARTUP_TIMEOUT_SECONDS  # for every peer to connect
    idle_timeout: float = IDLE_TIMEOUT_SECONDS  # after which a connected peer counts as lost

    @property
    def local_host(self) -> HostInfo:
        return self.hosts[self.local_name]

    @property
    def peers(self) -> list[str]:
        """Two hosts are connected if at least one of them has an address."""
        others = ((name, host) for name, host in self.hosts.items() if name != self.local_name)
        return [name for name, host in others if host.address or self.local_host.address]

    @cached_property
    def tls_contexts(self) -> TlsContexts:
        """Once these are made, the files are not needed."""
        credentials = self.certificate_path, self.key_path
        pinned = {name: self.hosts[name].certificate for name in self.peers}
        targets = [pinned[name] for name in pinned if self.should_connect_to(name)]
        return TlsContexts(
            certificates.create_tls_context(*credentials, pinned.values(), is_server=True),
            certificates.create_tls_context(*credentials, targets, is_server=False),
        )

    def should_connect_to(self, peer: str) -> bool:
        return bool(self.hosts[peer].address) and (
            not self.local_host.address or peer < self.local_name
        )
