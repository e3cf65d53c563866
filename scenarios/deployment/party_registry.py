"""Create the parties' certificates, and build a host's configuration from the [parties] table."""

import os
import ssl
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from actors import BadInput
from actors.errors import format_suggestion
from actors.protocol import get_family_name
from actors.tcp import certificates
from actors.tcp.host_config import Endpoint, HostConfig, HostInfo
from scenarios.config.party_table import PartyTable
from scenarios.files.output import check_output_path, create_files

_MAX_PEM_BYTES = 1 << 16


class PartyRegistry(PartyTable):
    def check_party_listed(self, name: str) -> None:
        if len(self.parties) < 2:
            raise BadInput(
                "it lists no parties. Give each a table such as [parties.C], with "
                'address = "host:7001" and certificate = "C.pem".'
            )
        if name not in self.parties:
            raise BadInput(f"there is no [parties.{name}]. {format_suggestion(name, self.parties)}")

    def create_certificate(self, name: str, days: int) -> str:
        """Write a new key and its certificate, and return the fingerprint."""
        self.check_party_listed(name)
        key, certificate = self.get_key_path(name), self.get_certificate_path(name)
        if key == certificate:
            raise BadInput(f"the key and the certificate of {name} need different file names.")
        for path in (key, certificate):
            if os.path.lexists(path):
                raise BadInput(f"{path} exists, and may be pinned. Remove it to make a new one.")
            with suppress(OSError):  # the next line explains
                path.parent.mkdir(parents=True, exist_ok=True)
            check_output_path(path)
        public, private = certificates.generate_certificate(name, days)
        create_files({key: private, certificate: public}, private=[key])
        return certificates.compute_fingerprint(certificates.convert_pem_to_der(public))

    def build_host_config(self, me: str, startup_timeout: float, idle_timeout: float) -> HostConfig:
        """Only the certificates of the parties that `me` connects to are read."""
        self.check_party_listed(me)
        addresses = {name: self._parse_endpoint(name, "address") for name in self.parties}
        self._check_reachable(addresses)
        hosts = {
            name: HostInfo(
                self._read_certificate(name) if name == me or address or addresses[me] else b"",
                address,
                is_transient=self._is_transient(name),
            )
            for name, address in addresses.items()
        }
        _check_distinct({name: host.certificate for name, host in hosts.items()}, "certificate")
        _check_distinct(addresses, "address")
        self._check_key(me, hosts[me].certificate)
        listen = self._parse_endpoint(me, "listen")
        return HostConfig(
            me,
            hosts,
            self.get_certificate_path(me),
            self.get_key_path(me),
            listen,
            startup_timeout,
            idle_timeout,
        )

    def _is_transient(self, name: str) -> bool:
        """Return whether `name` is in a transient family and does not listen."""
        family = self.scenario.protocol.input_parties
        if family is None or not family.is_transient:
            return False
        return get_family_name(name) == family.name and not self.parties[name].address

    def _check_reachable(self, addresses: Mapping[str, Endpoint | None]) -> None:
        unaddressed = [name for name, address in addresses.items() if not address]
        persistent = [name for name in unaddressed if not self._is_transient(name)]
        if len(unaddressed) > 1 and (persistent or len(unaddressed) == len(addresses)):
            first = (persistent or unaddressed)[0]
            other = next(name for name in unaddressed if name != first)
            raise BadInput(
                f"{first} and {other} cannot meet, as neither has an address. "
                f'Set parties.{first}.address, as in "host:7001".'
            )

    def _parse_endpoint(self, name: str, key: str) -> Endpoint | None:
        if (text := getattr(self.parties[name], key)) is None:
            return None
        try:
            parts = urlsplit(f"//{text.strip()}")
            if parts.hostname and parts.port and not (parts.path or parts.username):
                return Endpoint(parts.hostname.encode("idna").decode(), parts.port)
        except ValueError:
            pass
        raise BadInput(f'parties.{name}.{key} = {text!r} must be "host:port", as in "host:7001".')

    def _read_certificate(self, name: str) -> bytes:
        path = self.get_certificate_path(name)
        remedy = f"{name} makes one with `mpclab certs {self.scenario.name} --as {name}`."
        try:
            with path.open("rb") as file:
                der = certificates.convert_pem_to_der(file.read(_MAX_PEM_BYTES))
        except OSError as error:
            problem = f"cannot be read: {error.strerror}"
        except ValueError:
            problem = "is not a PEM certificate"
        else:
            if not (problem := certificates.get_validity_error(der) or ""):
                return der
        raise BadInput(f"the certificate of {name}, {path}, {problem}. {remedy}")

    def _check_key(self, me: str, der: bytes) -> None:
        key = self.get_key_path(me)
        try:
            certificates.create_tls_context(
                self.get_certificate_path(me), key, [der], is_server=False
            )
        except ssl.SSLError:
            raise BadInput(
                f"{key} is not the key of the certificate {self.get_certificate_path(me)}. "
                "Restore the pair, or remove both and make a new one with `mpclab certs`."
            ) from None
        except OSError as error:
            raise BadInput(f"cannot read the key of {me}, {key}: {error.strerror}.") from None


def _check_distinct(values: Mapping[str, object], description: str) -> None:
    owners: dict[object, str] = {}
    for name, value in values.items():
        if value and owners.setdefault(value, name) != name:
            raise BadInput(
                f"{owners[value]} and {name} have the same {description}. Each needs its own."
            )
