"""The measurements of one recording's segments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from midsag.analysis.segments import Segment
from midsag.analysis.tracks import ReadWindow, Window
from midsag.core.arrays import interpolate_rows
from midsag.core.coils import find_columns
from midsag.core.errors import MidsagError
from midsag.core.timebase import MILLISECOND, SECOND
from midsag.tract.anatomy import Anatomy
from midsag.tract.variables import VARIABLES, tract_variables

AUTOMATIC = "auto"
_APERTURE = "lip_aperture"
_ARTICULATORS = {
    **dict.fromkeys(("bilabial", "labiodental", "labial-palatal", "labial-velar"), _APERTURE),
    **dict.fromkeys(("dental", "alveolar", "postalveolar", "retroflex"), "TT"),
    **dict.fromkeys(("palatal", "front vowel", "front rounded vowel"), "TM"),
    **dict.fromkeys(("velar", "uvular", "back vowel"), "TB"),
}
_WINDOW_S, _MARGIN_S = 60, 1
_MAX_GAP = 50 * MILLISECOND
Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Settings:
    points: tuple[float, ...] = (0.5,)  # fractions of each segment's duration
    gestures: str | None = None  # AUTOMATIC, a coil, a channel or the lips' aperture

    def __post_init__(self) -> None:
        if not self.points or not all(0 <= point <= 1 for point in self.points):
            raise MidsagError(f"Cannot measure at {self.points}. Give fractions of a segment from 0 to 1, such as 0.5.")

    def format_column(self, name: str, point: float) -> str:
        return name if len(self.points) == 1 else f"{name}_at{100 * point:g}"

    def choose_signal(self, segment: Segment) -> str:
        return _ARTICULATORS.get(segment.place, "") if self.gestures == AUTOMATIC else self.gestures or ""


def measure_segments(
    segments: Sequence[Segment], read_window: ReadWindow, anatomy: Anatomy, settings: Settings
) -> Iterator[tuple[list[Segment], Columns]]:
    """A minute at a time."""
    for _, group in groupby(segments, lambda segment: segment.start // _WINDOW_S):
        batch = list(group)
        starts, ends = np.array([(segment.start, segment.end) for segment in batch]).T
        window = read_window(starts.min() - _MARGIN_S, ends.max() + _MARGIN_S)
        columns = {"start": starts, "end": ends, "duration": ends - starts}
        for point in settings.points:
            values = _measure_positions(window, anatomy, starts + point * (ends - starts))
            columns |= {settings.format_column(name, point): column for name, column in values.items()}
        yield batch, columns | (_measure_gestures(window, batch, settings) if settings.gestures else {})


def _measure_positions(window: Window, anatomy: Anatomy, times: np.ndarray) -> Columns:
    def interpolate_table(table: np.ndarray) -> np.ndarray:
        if not len(table):
            return np.full((len(times), len(window.channels)), np.nan)
        known, requested = (np.rint(seconds * SECOND).astype(np.int64) for seconds in (window.time, times))
        rows = interpolate_rows(known, table, requested, _MAX_GAP, before=np.nan)
        return np.where((requested > known[-1])[:, None], np.nan, rows)

    if window.channels != anatomy.channels:
        raise ValueError(f"it has the channels {', '.join(window.channels)}, unlike its speaker's other recordings")
    mean = interpolate_table(window.mean)
    columns = dict(zip(window.channels, mean.T, strict=True))
    if window.sd is None:
        return columns | tract_variables(anatomy, mean)
    # Each channel is moved by its deviation in turn, as if their errors were independent.
    sd = interpolate_table(window.sd)
    shifted = mean + np.eye(mean.shape[1] + 1, mean.shape[1], -1)[:, None] * sd
    variables = tract_variables(anatomy, shifted.reshape(-1, mean.shape[1]))
    values = {name: variables[name].reshape(len(shifted), -1) for name in VARIABLES}
    columns |= {name: rows[0] for name, rows in values.items()}
    columns |= {f"{channel}_sd": column for channel, column in zip(window.channels, sd.T, strict=True)}
    return columns | {f"{name}_sd": np.linalg.norm(rows[1:] - rows[0], axis=0) for name, rows in values.items()}


def _measure_gestures(window: Window, segments: Sequence[Segment], settings: Settings) -> Columns:
    """Of the gestures whose plateau overlaps a segment, the one nearest to its middle."""
    from midsag.analysis.gestures import Gesture, find_gestures  # SciPy's filters take long to load

    signals = [settings.choose_signal(segment) for segment in segments]
    gestures = {}
    for name in set(signals) - {""}:
        positions = _select_signal(window, name)
        if positions is None and settings.gestures != AUTOMATIC:
            raise ValueError(f"it has no {name} for gestures. Give auto, {_APERTURE}, or one of its coils or channels")
        gestures[name] = [] if positions is None else find_gestures(window.time, positions)
    rows = np.full((len(segments), len(Gesture._fields)), np.nan)
    for row, segment, name in zip(rows, segments, signals, strict=True):
        middle = (segment.start + segment.end) / 2
        candidates = [
            item for item in gestures.get(name, ()) if item.target < segment.end and item.release > segment.start
        ]
        if candidates:
            row[:] = min(candidates, key=lambda gesture: abs(gesture.max_constriction - middle))
    return dict(zip(Gesture._fields, rows.T, strict=True))


def _select_signal(window: Window, name: str) -> np.ndarray | None:
    """The aperture is the distance between the lip coils, which unlike the tract variable does not stop at 0."""
    if name in window.channels:
        return window.mean[:, window.channels.index(name)]
    coils = ("UL", "LL") if name == _APERTURE else (name,)
    positions = window.mean[:, find_columns(window.channels, coils)]
    if positions.shape[1] < 2 * len(coils):
        return None
    return -np.linalg.norm(positions[:, :2] - positions[:, 2:], axis=1) if name == _APERTURE else positions
