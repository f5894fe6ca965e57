"""Access to the page: allowed host names and, for remote clients, the token and certificate."""

import os
import re
import secrets
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from midsag.core.errors import MidsagError
from midsag.core.files import write_atomically
from midsag.transport import keys
from midsag.transport.address import is_loopback

# Docker forwards every account's connections alike, so under Compose a token identifies the owner.
TOKEN_FILE, PUBLISHED_PORT = "MIDSAG_TOKEN_FILE", "MIDSAG_PUBLISHED_PORT"
_LOCAL_HOSTS = ("localhost", "127.0.0.1", "[::1]")


@dataclass(frozen=True)
class Access:
    hosts: tuple[str, ...] = _LOCAL_HOSTS
    token: str = field(default="", repr=False)
    tls: ssl.SSLContext | None = None
    own_account_only: bool = False

    @classmethod
    def create_for_listener(cls, host: str, other_names: Sequence[str] = ()) -> "Access":
        """For a viewer that binds to `host`. Any other host name means that a proxy forwards remote clients."""
        if keys.is_private_network() or (is_loopback(host) and not other_names):
            hosts = _normalise_hosts(*_LOCAL_HOSTS, *other_names, *[host] * is_loopback(host))
            if not keys.is_private_network():
                return cls(hosts, own_account_only=True)
            return cls(hosts, _load_or_create_token(Path(path)) if (path := os.environ.get(TOKEN_FILE)) else "")
        if directory := keys.get_key_directory():
            return cls.read_keys(directory, other_names)
        group = ", ".join(other_names) or host
        raise keys.create_missing_keys_error(
            f"At {group}, the viewer would show the speaker's face to anyone on the network."
        )

    @classmethod
    def read_keys(cls, directory: Path, other_names: Sequence[str] = ()) -> "Access":
        from cryptography import x509

        token, path = _read_token(directory / keys.TOKEN), directory / keys.CERTIFICATE
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            tls.load_cert_chain(path)
            certificate = x509.load_pem_x509_certificate(path.read_bytes())
            names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        except (OSError, ValueError, x509.ExtensionNotFound) as error:
            raise keys.create_key_file_error(path, error) from error
        if (end := certificate.not_valid_after_utc) < datetime.now(UTC):
            raise MidsagError(f"{path}: expired on {end:%Y-%m-%d}. Make a new directory with `midsag keys`.")
        return cls(_normalise_hosts(*(str(name.value) for name in names), *other_names, *_LOCAL_HOSTS), token, tls)

    def format_link(self, port: int) -> str:
        origin = f"https://{self.hosts[0]}" if self.tls else "http://127.0.0.1"
        return f"{origin}:{port}/" + f"?token={self.token}" * bool(self.token)


def _load_or_create_token(path: Path) -> str:
    """The file outlives a restart of its container, so that open pages reconnect."""
    if not path.exists():
        with write_atomically(path, is_private=True) as partial_path:
            partial_path.write_text(secrets.token_urlsafe(32), "utf-8")
    return _read_token(path)


def _read_token(path: Path) -> str:
    try:
        token = path.read_text("utf-8").strip()
        if not re.fullmatch(r"[\w-]{22,}", token, re.ASCII):
            raise ValueError("too easy to guess")
    except (OSError, ValueError) as error:
        raise keys.create_key_file_error(path, error) from error
    return token


def _normalise_hosts(*hosts: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"[{host.strip('[]')}]" if ":" in host else host for host in map(str.lower, hosts)))
