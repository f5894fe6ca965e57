"""Generating the key directory."""

import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import zmq
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from midsag.core.atomic_directory import stage_directory
from midsag.core.errors import MidsagError
from midsag.transport import keys

CERTIFICATE_DAYS = 820  # Apple's devices refuse more than 825
_LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")


def make_keys(directory: Path, hosts: Sequence[str]) -> None:
    """Create keys readable only by the owner. Existing files are never overwritten."""
    (bus_public, bus_secret), (client_public, client_secret) = zmq.curve_keypair(), zmq.curve_keypair()
    authority, certificate = _create_certificates(list(dict.fromkeys(map(_parse_host_name, (*hosts, *_LOCAL_NAMES)))))
    files = {
        keys.BUS_SECRET: _format_curve_file(bus_public, bus_secret),
        f"{keys.KNOWN_CLIENTS}/client.key": _format_curve_file(client_public),
        f"{keys.CLIENT}/{keys.BUS_PUBLIC}": _format_curve_file(bus_public),
        f"{keys.CLIENT}/{keys.CLIENT_SECRET}": _format_curve_file(client_public, client_secret),
        keys.TOKEN: secrets.token_urlsafe(32).encode(),
        keys.CERTIFICATE: certificate,
        keys.AUTHORITY: authority,
    }
    with stage_directory(directory) as staged:
        staged.chmod(0o700)
        for name, content in files.items():
            path = staged / name
            path.parent.mkdir(0o700, exist_ok=True)
            path.touch(0o600)
            path.write_bytes(content)


def _format_curve_file(public: bytes, secret: bytes = b"") -> bytes:
    """ZeroMQ's certificate format, which its bindings in other languages read too."""
    return b'curve\n    public-key = "%s"\n' % public + b'    secret-key = "%s"\n' % secret * bool(secret)


def _parse_host_name(host: str) -> x509.GeneralName:
    with suppress(ValueError):
        if not (address := ip_address(host)).is_unspecified:
            return x509.IPAddress(address)
    if len(host) > 253 or not re.fullmatch(r"([\w-]{1,63}\.)*(?!\d+$)[\w-]{1,63}", host, re.ASCII):
        raise MidsagError(
            f"--host {host!r} names no machine. Give what a browser will type, such as lab.local or 192.168.1.20, "
            "with no port."
        )
    return x509.DNSName(host.lower())


def _create_certificates(hosts: list[x509.GeneralName]) -> tuple[bytes, bytes]:
    """An authority, and the viewer's certificate with its key.

    Tablets can be taught to trust only an authority. Its key is dropped here, so it can vouch for nothing else.
    """
    authority_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer = x509.Name.from_rfc4514_string(f"CN=midsag {secrets.token_hex(4)}")
    now = datetime.now(UTC)

    def issue_certificate(
        subject: x509.Name, public: ec.EllipticCurvePublicKey, *extensions: x509.ExtensionType
    ) -> bytes:
        is_authority = subject == issuer
        usage = x509.KeyUsage(not is_authority, False, False, False, False, is_authority, is_authority, False, False)
        builder = (
            x509.CertificateBuilder(issuer, subject, public, x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))  # for a tablet whose clock is slow
            .not_valid_after(now + timedelta(days=CERTIFICATE_DAYS))
            .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        )
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(authority_key, SHA256()).public_bytes(Encoding.PEM)

    certificate = issue_certificate(
        x509.Name.from_rfc4514_string("CN=midsag viewer"),
        key.public_key(),
        x509.SubjectAlternativeName(hosts),
        x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
    )
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return issue_certificate(issuer, authority_key.public_key()), certificate + secret
