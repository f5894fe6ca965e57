"""The common result of all coil file readers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from midsag.core.errors import MidsagError

_NUMBERED = re.compile(r"(?:sensor|channel|ch)?[ _]*([0-9]{1,6})", re.IGNORECASE)


@dataclass(frozen=True)
class Convention:
    """A format's default sensor names and axes. corpus.toml overrides each field."""

    coils: Mapping[str, str] = field(default_factory=dict)  # midsag's name to the sensor's
    axes: tuple[str, str] = ("x", "y")  # the horizontal and the vertical one
    x: str = "forwards"
    y: str = "up"


@dataclass(frozen=True)
class Sweep:
    """Every sensor's position, in the file's own axes and at its own rate."""

    sensors: tuple[str, ...]  # the file's names, or "1", "2" and so on
    times: np.ndarray  # seconds from the recording's start, rising
    positions: np.ndarray  # samples × sensors × 2 or 3 axes, in mm; NaN where missing
    rotations: np.ndarray | None = None  # samples × sensors × (w, x, y, z), where the file has quaternions
    convention: Convention = Convention()

    def find_sensor(self, sensor: int | str, path: Path) -> int:
        """A number is the file's own where it numbers its sensors, as they may skip some. Else it counts from 1."""
        numbers = [parse_sensor_number(name) for name in self.sensors]
        if None in numbers:
            numbers = list(range(1, len(numbers) + 1))
        names = [name.casefold() for name in self.sensors]
        requested = str(sensor).strip().casefold()
        if requested in names:
            return names.index(requested)
        if parse_sensor_number(requested) in numbers:
            return numbers.index(parse_sensor_number(requested))
        raise MidsagError(f"{path}: has no sensor {sensor}, only {', '.join(self.sensors)}. Correct corpus.toml.")


def parse_sensor_number(name: str) -> int | None:
    """The 7 of "7", "Ch7" or "Sensor 7"."""
    match = _NUMBERED.fullmatch(name)
    return int(match[1]) if match else None


def number_sensors(count: int) -> tuple[str, ...]:
    return tuple(str(number + 1) for number in range(count))


def create_damage_error(path: Path, cause: str) -> MidsagError:
    return MidsagError(f"{path}: is damaged or truncated: {cause}. Copy or export it again.")
