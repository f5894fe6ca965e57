"""Phone labels."""

from collections.abc import Sequence
from typing import NamedTuple

LONG_PAUSE = "sil"
SHORT_PAUSE = "sp"
PAUSES = (LONG_PAUSE, SHORT_PAUSE)


class Phone(NamedTuple):
    """From row `start` up to row `stop` of an utterance."""

    label: str
    start: int
    stop: int


def slice_phones(phones: Sequence[Phone], start: int, stop: int) -> tuple[Phone, ...]:
    """The phones of rows `start` to `stop`, counted from `start`."""
    return tuple(
        Phone(label, max(first, start) - start, min(last, stop) - start)
        for label, first, last in phones
        if first < stop and (last > start or first >= start)
    )


class RecognitionCounts(NamedTuple):
    """Recognised phones aligned with the true ones, pauses left out."""

    phones: int = 0
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0

    @property
    def percent_correct(self) -> float:
        return 100 * (self.phones - self.substitutions - self.deletions) / max(self.phones, 1)

    @property
    def accuracy(self) -> float:
        return self.percent_correct - 100 * self.insertions / max(self.phones, 1)
