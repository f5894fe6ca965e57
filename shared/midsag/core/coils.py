"""Names of coils and channels. Space is in millimetres, x towards the lips and y up."""

from collections.abc import Iterable, Sequence

TONGUE = ("TT", "TM", "TB")
LIPS_AND_JAW = ("JAW", "UL", "LL")
STANDARD = TONGUE + LIPS_AND_JAW
VELUM = "VEL"


def list_channels(coils: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{coil}_{axis}" for coil in coils for axis in "xy")


def list_coils(channels: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(channel[:-2] for channel in channels))


def find_columns(channels: Sequence[str], coils: Iterable[str]) -> list[int]:
    """The indices of the x and y of `coils` in `channels`. Absent coils are skipped."""
    return [channels.index(channel) for channel in list_channels(coils) if channel in channels]
