"""Where the keys are, and when they are needed. Both settings are in the environment, so that children inherit them."""

import os
from pathlib import Path

from midsag.core.errors import MidsagError

KEYS = "MIDSAG_KEYS"
PRIVATE_NETWORK = "MIDSAG_PRIVATE_NETWORK"

# Inside the directory that `midsag keys` makes.
BUS_SECRET = "bus.key_secret"
KNOWN_CLIENTS = "known"
TOKEN = "viewer.token"
CERTIFICATE = "viewer.pem"
AUTHORITY = "authority.crt"
CLIENT = "client"  # a directory, with the next two
BUS_PUBLIC = "bus.key"
CLIENT_SECRET = "client.key_secret"


def get_key_directory() -> Path | None:
    return Path(os.environ[KEYS]) if os.environ.get(KEYS) else None


def is_private_network() -> bool:
    return os.environ.get(PRIVATE_NETWORK) == "1"


def create_missing_keys_error(risk: str) -> MidsagError:
    return MidsagError(
        f"{risk} Make keys with `midsag keys FOLDER --host NAME` on the bus's machine, and pass --keys FOLDER. "
        f"Only inside a private network, such as Compose's own, set {PRIVATE_NETWORK}=1 instead."
    )


def create_key_file_error(path: Path, error: Exception) -> MidsagError:
    cause = "is damaged"
    if not os.access(path, os.R_OK):
        cause = "is missing" if isinstance(error, FileNotFoundError) else "cannot be read by this user"
    return MidsagError(
        f"{path}: {cause}. Give --keys the directory that `midsag keys` made; "
        f"all but the bus and the viewer need only its {CLIENT}/ directory."
    )


def read_curve_key(path: Path, secret: bool = False) -> bytes:
    from zmq.auth import load_certificate
    from zmq.utils import z85

    try:
        path.stat()
        key = load_certificate(path)[secret] or b""
        if len(z85.decode(key)) != 32:
            raise ValueError("not a key")
    except Exception as error:  # z85 raises a different exception for each kind of corruption
        raise create_key_file_error(path, error) from error
    return key
