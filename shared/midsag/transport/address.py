"""The bus's address, and the three ports derived from it."""

import re
from dataclasses import dataclass
from ipaddress import ip_address

from midsag.core.errors import MidsagError

DEFAULT_BUS = "tcp://127.0.0.1:7350"
RIG_NAME = r"[\w-]{0,64}"


def is_loopback(host: str) -> bool:
    """Host names are not resolved, since a resolution can change after the check."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class BusAddress:
    host: str
    port: int
    rig: str = ""  # rigs that share a bus do not receive each other's messages

    @classmethod
    def parse(cls, text: str) -> "BusAddress":
        match = re.fullmatch(rf"(?:tcp://)?([\w.*-]+):(\d{{1,5}})(?:/({RIG_NAME}))?", text)
        if not match or not 0 < int(match[2]) < 65_534:
            raise MidsagError(f"{text!r} is not a bus address. Give one like {DEFAULT_BUS}.")
        return cls("127.0.0.1" if match[1] == "localhost" else match[1], int(match[2]), match[3] or "")

    def __str__(self) -> str:
        return self.control + f"/{self.rig}" * bool(self.rig)

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)

    @property
    def control(self) -> str:
        return f"tcp://{self.host}:{self.port}"

    @property
    def publish(self) -> str:
        return f"tcp://{self.host}:{self.port + 1}"

    @property
    def subscribe(self) -> str:
        return f"tcp://{self.host}:{self.port + 2}"
