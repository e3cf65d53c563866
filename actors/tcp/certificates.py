"""Self-signed certificates, and TLS contexts that trust exactly the pinned ones."""

import datetime
import hashlib
import ssl
from collections.abc import Iterable
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from actors.tcp.tls_socket import IsolatedSSLSocket

_PEM = serialization.Encoding.PEM


def generate_certificate(name: str, days: float) -> tuple[bytes, bytes]:
    """A certificate and its new key, both as PEM. It can sign no other certificate."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name[:64])])
    end = now + datetime.timedelta(days=days)
    start = min(now, end) - datetime.timedelta(days=1)  # peers' clocks differ
    certificate = (
        x509.CertificateBuilder(
            subject, subject, key.public_key(), x509.random_serial_number(), start, end
        )
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return certificate.public_bytes(_PEM), key.private_bytes(_PEM, *plain)


def convert_pem_to_der(pem: bytes) -> bytes:
    return x509.load_pem_x509_certificate(pem).public_bytes(serialization.Encoding.DER)


def get_validity_error(der: bytes) -> str | None:
    certificate, now = x509.load_der_x509_certificate(der), datetime.datetime.now(datetime.UTC)
    if now > certificate.not_valid_after_utc:
        return f"expired on {certificate.not_valid_after_utc:%Y-%m-%d}"
    if now < certificate.not_valid_before_utc:
        return f"is not valid until {certificate.not_valid_before_utc:%Y-%m-%d}"
    return None


def compute_fingerprint(der: bytes) -> str:
    """As `openssl x509 -fingerprint -sha256` prints it."""
    return hashlib.sha256(der).digest().hex(":").upper()


def create_tls_context(
    certificate: Path, key: Path, trusted: Iterable[bytes], *, is_server: bool
) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if is_server else ssl.PROTOCOL_TLS_CLIENT)
    tls.sslsocket_class = IsolatedSSLSocket
    tls.minimum_version = ssl.TLSVersion.TLSv1_3
    tls.check_hostname = False  # a peer is known by its whole certificate
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # so whoever issued it does not matter
    tls.load_cert_chain(certificate, key, password=b"")
    if pinned := b"".join(trusted):
        tls.load_verify_locations(cadata=pinned)
    if is_server:
        tls.num_tickets = 0
    return tls
