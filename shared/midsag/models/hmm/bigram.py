"""The bigram over phones in context.

Neighbouring units overlap in all but one phone, so the chance of a unit after another is that of one phone after
a history. Witten-Bell smoothing mixes each history's counts with those of the next shorter one.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise

History = tuple[int, ...]


class Bigram:
    def __init__(self, utterances: Iterable[list[History]], phones: int) -> None:
        self.phones = phones
        self.openings = Counter[History]()
        self.followers: dict[History, Counter[int]] = defaultdict(Counter)
        self.units: set[History] = set()
        for units in utterances:
            self.openings[units[0]] += 1
            self.units.update(units)
            for before, unit in pairwise(units):
                for start in range(len(before) + 1):
                    self.followers[before[start:]][unit[-1]] += 1

    def get_back_off_weight(self, history: History) -> float:
        """The probability mass that `history` leaves to the next shorter history."""
        counts = self.followers[history]
        return len(counts) / (len(counts) + counts.total()) if counts else 1.0

    def get_probability(self, phone: int, history: History) -> float:
        shorter = self.get_probability(phone, history[1:]) if history else 1 / self.phones
        counts = self.followers[history]
        return (counts[phone] + len(counts) * shorter) / (len(counts) + counts.total()) if counts else shorter
