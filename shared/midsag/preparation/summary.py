"""The summary of a `prepare` run."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from midsag.preparation.cleaning import can_low_pass

_LOOSE_REFERENCE = 1.0  # mm RMS
_MOSTLY_MISSING = 0.5


@dataclass(frozen=True)
class Prepared:
    """One recording. Counts and times are by coil."""

    stem: str
    session: str
    rate: float
    seconds: float
    movement: float  # mm RMS of head movement removed; NaN with no correction
    residual: float  # mm RMS left in the references; NaN with fewer than three
    filled: dict[str, int]  # dropouts bridged
    empty: dict[str, float]  # seconds left empty


@dataclass
class Summary:
    low_pass: float
    sessions: dict[str, list[str]]  # how each one's frame was found
    palate: np.ndarray | None
    recordings: list[Prepared] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        loose = (
            f"{recording.stem}: the references moved against each other by {recording.residual:.1f} mm. "
            "One may be loose."
            for recording in self.recordings
            if recording.residual > _LOOSE_REFERENCE
        )
        lost = (
            f"{recording.stem}: {coil} is missing for {seconds / recording.seconds:.0%} of the time."
            for recording in self.recordings
            for coil, seconds in recording.empty.items()
            if seconds > _MOSTLY_MISSING * recording.seconds
        )
        return [*self.remarks, *loose, *lost]

    def format_lines(self) -> Iterator[str]:
        for name, notes in self.sessions.items():
            own = [recording for recording in self.recordings if recording.session == name]
            yield f"Session {name}: {_format_recording_count(len(own))}, {sum(e.seconds for e in own):.0f} s"
            yield from (f"  {note}" for note in notes)
            yield from _format_sizes("head movement removed", {item.stem: item.movement for item in own})
            yield from _format_sizes("residual of the references", {item.stem: item.residual for item in own})
        skipped = sum(not can_low_pass(recording.rate, self.low_pass) for recording in self.recordings)
        slow = f"; not needed in {_format_recording_count(skipped)} of a low rate" * bool(skipped)
        yield f"Low-pass: {self.low_pass:g} Hz{slow}" if self.low_pass else "Low-pass: none"
        filled = sum((Counter(recording.filled) for recording in self.recordings), Counter[str]())
        empty = sum((Counter(recording.empty) for recording in self.recordings), Counter[str]())
        yield "Dropouts filled: " + (", ".join(f"{coil} {count}" for coil, count in filled.items()) or "none")
        yield "Left empty: " + (", ".join(f"{coil} {seconds:.2f} s" for coil, seconds in empty.items()) or "nothing")
        if self.palate is not None:
            yield f"Palate: {len(self.palate)} points over {np.ptp(self.palate[:, 0]):.0f} mm"


def _format_recording_count(count: int) -> str:
    return f"{count} recording{'s' * (count != 1)}"


def _format_sizes(description: str, by_stem: dict[str, float]) -> Iterator[str]:
    if known := {stem: size for stem, size in by_stem.items() if not np.isnan(size)}:
        worst = max(known, key=known.__getitem__)
        yield f"  {description}: {np.median(list(known.values())):.2f} mm RMS, at most {known[worst]:.2f} ({worst})"
