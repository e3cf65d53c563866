"""Connection errors: logged once, and repeated in the error at the startup timeout."""

import os
import ssl
from collections import deque
from collections.abc import Callable, Sequence

from actors.tcp.host_config import HostConfig

_MAX_WARNINGS = 3
_MAX_NAMES_SHOWN = 20
_NO_ANSWER = "no answer"


class ConnectionErrorLog:
    def __init__(self, config: HostConfig, log: Callable[[str], None]) -> None:
        self._config, self._log = config, log
        self._warnings: deque[str] = deque(maxlen=_MAX_WARNINGS)
        self._connect_errors: dict[str, str] = {}  # the last for each peer
        self._wrong_certificates: dict[str, str] = {}  # still the cause once that peer gives up
        self._logged: set[tuple[str, str]] = set()

    def log_warning(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.append(text)
            self._log(text)

    def record_handshake_error(self, error: ssl.SSLError) -> None:
        if isinstance(error, ssl.SSLCertVerificationError):
            self.log_warning(
                "A connection was refused, because its certificate is not pinned here "
                f"or is out of date{_format_verify_message(error)}. Compare fingerprints."
            )

    def record_connect_error(self, peer: str, error: BaseException) -> None:
        self._connect_errors[peer] = text = _describe_connect_error(peer, error)
        if isinstance(error, ssl.SSLCertVerificationError):
            self._wrong_certificates[peer] = text
        if (peer, text) not in self._logged:
            self._logged.add((peer, text))
            self._log(f"{self._format_connect_error(peer, text)} Trying again.")

    def describe_missing_peers(self, absent: Sequence[str]) -> list[str]:
        targets = list(filter(self._config.should_connect_to, absent))[:_MAX_NAMES_SHOWN]
        causes = self._connect_errors | self._wrong_certificates
        failures = (
            self._format_connect_error(peer, causes.get(peer, _NO_ANSWER)) for peer in targets
        )
        return [*failures, *self._warnings]

    def _format_connect_error(self, peer: str, cause: str) -> str:
        return f"Cannot reach {peer} at {self._config.hosts[peer].address}: {cause}."


def format_name_list(names: Sequence[str]) -> str:
    omitted_count = len(names) - _MAX_NAMES_SHOWN
    return ", ".join(names[:_MAX_NAMES_SHOWN]) + (
        f" and {omitted_count} more" if omitted_count > 0 else ""
    )


def _describe_connect_error(peer: str, error: BaseException) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            return (
                f"whoever answers has a certificate that is not the one pinned for {peer}, "
                f"or is out of date{_format_verify_message(error)}. Compare fingerprints"
            )
        case OSError(__cause__=BaseExceptionGroup() as attempts):  # one for each IP address
            return _describe_connect_error(peer, attempts.exceptions[-1])
        case ssl.SSLEOFError() | ConnectionResetError():
            return "it closed the connection"
        case ssl.SSLError():
            return f"TLS failed ({error.reason})"
        case OSError(errno=int(number)) if number > 0:
            return os.strerror(number)
        case OSError():
            return error.strerror or str(error)
    return _NO_ANSWER


def _format_verify_message(error: ssl.SSLCertVerificationError) -> str:
    """Return OpenSSL's reason, unless it only says that the issuer is untrusted."""
    reason = getattr(error, "verify_message", "")
    return f" ({reason})" if reason and "signed" not in reason and "issuer" not in reason else ""
