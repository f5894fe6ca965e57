"""The fixed parts of a speaker's vocal tract, placed from where the coils went.

Coils show only the front of the tongue and the lips. The rest is a typical adult head, moved, tilted
and scaled to hold them. Its frame has the upper incisors' edge at the origin and the bite plane level.
"""

import cmath
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from msgspec import Struct

from midsag.core.coils import find_columns, list_channels, list_coils
from midsag.core.errors import MidsagError
from midsag.tract.tongue_model import TongueModel, learn_tongue

# The typical head, in mm. The roof runs from the soft palate to the gum behind the incisors.
ROOF_X = (-62.0, -56, -48, -38, -30, -24, -19, -15, -12, -9, -6)
ROOF_Y = (14.5, 17.6, 19.4, 20.0, 19.6, 18.0, 15.0, 11.4, 9.4, 8.4, 7.0)
VAULT = max(ROOF_Y)
UVULA = (-70.0, -1.0)
PHARYNX = (-80.0, -15.0)
RESTING = {"UL": (13.0, 6.0), "LL": (11.0, -7.0), "JAW": (-1.0, -10.0)}
CLOSED_QUANTILE = {"UL": 0.2, "LL": 0.97, "JAW": 0.98}  # of the coil's height
LIP_LINE_TILT = np.radians(10)
# How near to the incisors the foremost tongue coil comes, and the hindmost to the pharynx wall.
BEHIND_INCISORS = {"TT": 7.0, "TM": 22.0, "TB": 36.0}
BEFORE_PHARYNX = 10.0
COIL_HEIGHT = 0.8
MAX_FRAMES = 20_000
NO_POSITION = 1e9  # larger numbers, and infinities, count as missing


class Anatomy(Struct, kw_only=True, frozen=True, eq=False):
    """Points are x and y in the corpus's own axes, in mm."""

    channels: tuple[str, ...]
    mean: np.ndarray  # by channel, NaN for one that was never measured
    low: np.ndarray  # the 0.5th percentile
    high: np.ndarray  # the 99.5th
    tongue: tuple[str, ...]  # the tongue's coils, tip first
    palate: np.ndarray  # n × 2, from the soft palate to the gum
    palate_traced: bool
    incisor: np.ndarray  # the edge of the upper incisors
    pitch: float  # radians, anticlockwise, from the x axis to the bite plane
    size: float  # relative to the typical head
    upper_lip: np.ndarray  # with the lips closed: UL, or its typical position
    lower_lip: np.ndarray
    jaw: np.ndarray  # JAW at its highest, or its typical position
    uvula: np.ndarray
    pharynx: np.ndarray  # a point on the back wall, behind the tongue
    tongue_model: TongueModel | None = None  # None with no tongue coil

    def rotate_to_head_frame(self, points: np.ndarray) -> np.ndarray:
        """Points in the head's frame, still in mm."""
        return self.to_head_frame(points)[..., None].view(float)

    def to_head_frame(self, points: np.ndarray) -> np.ndarray:
        """The same as complex numbers, x + iy."""
        joined = np.ascontiguousarray(points, float).view(complex)[..., 0]
        return (joined - complex(*self.incisor.tolist())) * cmath.exp(-1j * self.pitch)

    def to_corpus_frame(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `rotate_to_head_frame`."""
        return (points * cmath.exp(1j * self.pitch) + complex(*self.incisor.tolist()))[..., None].view(float)

    def get_head_frame_coils(self, rows: np.ndarray, coils: Sequence[str]) -> np.ndarray:
        """Ticks × `coils` from ticks × channels, NaN where a coil is missing or the corpus has none."""
        rows = np.asarray(rows, float)
        if rows.ndim != 2 or rows.shape[1] != len(self.channels):
            raise MidsagError(
                f"The coil positions have shape {rows.shape}. Give a row a tick, with {', '.join(self.channels)}."
            )
        columns, limits = _find_columns(self.channels, tuple(coils))
        points = rows.take(columns, axis=1)
        return self.to_head_frame(np.where(np.abs(points) <= limits, points, np.nan))


@lru_cache(maxsize=32)
def _find_columns(channels: tuple[str, ...], coils: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """As coils × 2: each column, and the most that it may hold. No number passes for a channel that is not there."""
    indices = [channels.index(channel) if channel in channels else -1 for channel in list_channels(coils)]
    columns = np.array(indices, int).reshape(-1, 2)
    return columns, np.where(columns < 0, -1, NO_POSITION)


def fit_anatomy(values: np.ndarray, channels: Sequence[str], palate: np.ndarray | None = None) -> Anatomy:
    """Fit to `values` (frames × channels, NaN where missing) and a palate trace (n × 2) if there is one."""
    if len(values) > MAX_FRAMES:
        values = values[np.random.default_rng(0).choice(len(values), MAX_FRAMES, replace=False)]
    values = np.asarray(values, float)
    tracks = _extract_tracks(values, channels)
    closed = _estimate_closed_mouth(tracks)
    pitch = _estimate_pitch(closed)
    closed = {coil: _rotate_points(point, -pitch) for coil, point in closed.items()}
    clouds = {coil: _rotate_points(_drop_missing_points(track), -pitch) for coil, track in tracks.items()}
    names = _find_tongue_coils(clouds)
    tongue = {coil: clouds[coil] for coil in names}
    trace = _rotate_points(
        _drop_missing_points(np.empty((0, 2)) if palate is None else np.asarray(palate, float)), -pitch
    )
    traced = len(trace) > 1
    ceiling = _compute_envelope(trace, 1.0, 1) if traced else _estimate_tongue_ceiling(tongue)

    incisor = _estimate_incisor(tongue, closed, ceiling)
    rear = min((np.quantile(cloud[:, 0], 0.005) for cloud in tongue.values()), default=incisor[0])
    size = float(np.clip((rear - BEFORE_PHARYNX - incisor[0]) / PHARYNX[0], 0.95, 2))
    roof = _fit_palate(ceiling - incisor, size, traced) + incisor
    positions = {coil: incisor + size * np.array(point) for coil, point in RESTING.items()} | closed
    uvula = roof[0] + size * np.subtract(UVULA, (ROOF_X[0], ROOF_Y[0]))

    in_head = {coil: (_rotate_points(track, -pitch) - incisor).view(complex)[:, 0] for coil, track in tracks.items()}
    mean, low, high = np.array([_compute_spread(column) for column in values.T]).T
    return Anatomy(
        channels=tuple(channels),
        mean=mean,
        low=low,
        high=high,
        tongue=names,
        palate=_rotate_points(roof, pitch),
        palate_traced=traced,
        incisor=_rotate_points(incisor, pitch),
        pitch=pitch,
        size=size,
        upper_lip=_rotate_points(positions["UL"], pitch),
        lower_lip=_rotate_points(positions["LL"], pitch),
        jaw=_rotate_points(positions["JAW"], pitch),
        uvula=_rotate_points(uvula, pitch),
        pharynx=_rotate_points(incisor + size * np.array(PHARYNX), pitch),
        tongue_model=learn_tongue(in_head, names, size) if names else None,
    )


def _rotate_points(points: np.ndarray, angle: float) -> np.ndarray:
    cos, sin = np.cos(angle), np.sin(angle)
    return points @ np.array([[cos, sin], [-sin, cos]])


def _drop_missing_points(points: np.ndarray) -> np.ndarray:
    return points[np.isfinite(points).all(1)]


def _compute_spread(column: np.ndarray) -> tuple[float, ...]:
    known = column[np.isfinite(column)]
    return (known.mean(), *np.quantile(known, (0.005, 0.995))) if len(known) else (np.nan,) * 3


def _extract_tracks(values: np.ndarray, channels: Sequence[str]) -> dict[str, np.ndarray]:
    """Each measured coil's path, with NaN where it strayed far, as a loose coil does."""
    tracks = {}
    for coil in list_coils(channels):
        track = values[:, find_columns(channels, [coil])]
        if track.shape[1] == 2 and len(known := _drop_missing_points(track)):
            low, middle, high = np.quantile(known, (0.1, 0.5, 0.9), axis=0, method="nearest")
            near = np.abs(track - middle) <= 1.5 * (high - low).max() + 5
            tracks[coil] = np.where(near, track, np.nan)
    return {coil: track for coil, track in tracks.items() if len(_drop_missing_points(track))}


def _find_tongue_coils(clouds: dict[str, np.ndarray]) -> tuple[str, ...]:
    names = (coil for coil in clouds if coil.upper().startswith("T"))
    return tuple(sorted(names, key=lambda coil: -clouds[coil][:, 0].mean()))


def _estimate_closed_mouth(tracks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Where the lip and jaw coils are with the mouth shut. Lips at their nearest are taken to touch."""
    closed = {}
    for coil, quantile in CLOSED_QUANTILE.items():
        if coil in tracks:
            x, y = _drop_missing_points(tracks[coil]).T
            closed[coil] = np.array([np.median(x), np.quantile(y, quantile)])
    if {"UL", "LL"} <= tracks.keys() and len(both := _drop_missing_points(np.hstack([tracks["UL"], tracks["LL"]]))):
        gap = both[:, 1] - both[:, 3]
        closed["UL"], closed["LL"] = both[gap <= np.quantile(gap, 0.06)].mean(0).reshape(2, 2)
    return closed


def _estimate_pitch(closed: dict[str, np.ndarray]) -> float:
    """Not every corpus is turned to the bite plane. Lip coils that lie well apart show the head's tilt."""
    if not {"UL", "LL"} <= closed.keys():
        return 0.0
    forward, up = closed["UL"] - closed["LL"]
    trust = np.clip((np.hypot(forward, up) - 18) / 12, 0, 1)
    return float(trust * np.clip(LIP_LINE_TILT - np.arctan2(forward, up), -0.6, 0.6))


def _compute_envelope(points: np.ndarray, quantile: float, min_count: int) -> np.ndarray:
    """The top of each millimetre-wide column that holds at least the minimum number of points."""
    points = points[np.argsort(points[:, 0])]
    columns = np.split(points, np.flatnonzero(np.diff(np.floor(points[:, 0]))) + 1)
    tops = [(c[:, 0].mean(), np.quantile(c[:, 1], quantile)) for c in columns if len(c) >= min_count]
    return np.array(tops).reshape(-1, 2)


def _estimate_tongue_ceiling(tongue: dict[str, np.ndarray]) -> np.ndarray:
    points = np.vstack([np.empty((0, 2)), *tongue.values()])
    return _compute_envelope(points, 0.998, 1 + len(points) // 2000) + np.array([0, COIL_HEIGHT])


def _estimate_incisor(tongue: dict[str, np.ndarray], closed: dict[str, np.ndarray], ceiling: np.ndarray) -> np.ndarray:
    """Combine each coil's estimate of the incisors' position, keeping the tongue behind them and under the palate."""
    estimates = np.array([point - RESTING[coil] for coil, point in closed.items()]).reshape(-1, 2)
    if not tongue or not len(ceiling):
        return estimates.mean(0) if closed else np.zeros(2)
    coil, cloud = next(iter(tongue.items()))
    reach, top = np.quantile(cloud[:, 0], 0.995), ceiling[:, 1].max()
    x = reach + BEHIND_INCISORS.get(coil, BEHIND_INCISORS["TT"])
    if not closed:
        return np.array([x, top - VAULT])
    forward, up = estimates.mean(0)
    return np.array([max((x + forward) / 2, reach + 3), np.clip(up, top - 22.5, top - 12)])


def _smooth_heights(heights: np.ndarray) -> np.ndarray:
    kernel = np.hanning(9)
    return np.convolve(np.pad(heights, 4, mode="reflect", reflect_type="odd"), kernel / kernel.sum(), "valid")


def _fit_palate(ceiling: np.ndarray, size: float, traced: bool) -> np.ndarray:
    """The typical roof, bent to the ceiling where that shows the palate and kept above it elsewhere."""
    x = np.linspace(ROOF_X[0], ROOF_X[-1], 57) * size
    typical = np.interp(x, np.multiply(ROOF_X, size), ROOF_Y)
    ceiling = ceiling[(ceiling[:, 0] > x[0] - 1) & (ceiling[:, 0] < x[-1] + 1)]
    if not len(ceiling):
        return np.column_stack([x, _smooth_heights(typical * size)])
    apex, top = ceiling[ceiling[:, 1].argmax()]
    typical *= max(top, 12) / VAULT
    seen = np.clip(x, ceiling[0, 0], ceiling[-1, 0])
    excess = np.interp(seen, *ceiling.T) - np.interp(seen, x, typical)
    fade = np.exp(-(((x - seen) / 6) ** 2))
    if traced:
        return np.column_stack([x, typical + excess * fade])
    # Behind its highest point the tongue falls away from the palate, and dips lie between two coils' reach.
    heights = typical + np.maximum(excess, np.where(x > apex, -1.5, 0)) * fade
    smooth = _smooth_heights(heights)
    for _ in range(6):
        smooth = _smooth_heights(np.maximum(smooth, np.where(excess * fade > -1.5, heights, -np.inf)))
    return np.column_stack([x, smooth])
