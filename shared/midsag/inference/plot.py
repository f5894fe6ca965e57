"""A spectrogram, labels and trajectories on one time axis."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from midsag.core.errors import MidsagError
from midsag.core.timebase import SECOND
from midsag.corpus.labels import read_timed_tiers
from midsag.corpus.recordings import Recording
from midsag.formats.textgrid import Tier
from midsag.wire.messages import Audio

_COLUMN_COUNT = 1500  # of the spectrogram, whatever the duration
_WINDOW_S, _FFT_S = 0.005, 0.02  # a wide band, which shows formants
_HIGHEST_HZ, _RANGE_DB = 8000, 55
_MAX_TIERS, _MAX_LABELS = 4, 150
_WIDTH_INCHES, _SPECTROGRAM_INCHES, _TIER_INCHES, _CURVE_INCHES = 10, 1.6, 0.3, 0.75


class Curve(NamedTuple):
    name: str
    values: np.ndarray
    sd: np.ndarray | None


def draw_timeline(
    figure: Figure,
    time: np.ndarray,
    curves: Sequence[Curve],
    start: float | None,
    end: float | None,
    source: Recording | Audio | None,
    labels: Path | None,
) -> None:
    shown = (time >= (-np.inf if start is None else start)) & (time <= (np.inf if end is None else end))
    if np.count_nonzero(shown) < 2:
        raise MidsagError(f"The trajectory has under 2 rows from start={start} to end={end}. Give a longer span.")
    start, end = time[shown][[0, -1]].tolist()
    sound: Iterable[Audio] | None = [source] if isinstance(source, Audio) else None
    if isinstance(source, Recording):
        sound, labels = source.read_sound() if source.get_file("audio") else None, labels or source.labels
    tiers = read_timed_tiers(labels)[:_MAX_TIERS] if labels else []
    heights = [_SPECTROGRAM_INCHES] * bool(sound) + [_TIER_INCHES] * len(tiers) + [_CURVE_INCHES] * len(curves)
    figure.set(size_inches=(_WIDTH_INCHES, sum(heights) + 0.6), layout_engine="constrained")
    rows = iter(figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0])
    if sound:
        _draw_spectrogram(next(rows), sound, start, end)
    for tier in tiers:
        _draw_tier(next(rows), tier, start, end)
    for (name, values, sd), axes in zip(curves, rows, strict=True):
        axes.plot(time[shown], values[shown], linewidth=1.2)
        if sd is not None:
            axes.fill_between(time[shown], (values - sd)[shown], (values + sd)[shown], alpha=0.2, linewidth=0)
        axes.set_ylabel(f"{name}\n{'mm/s' if name.endswith('_vel') else 'mm'}", fontsize="small", parse_math=False)
    figure.axes[-1].set(xlim=(start, end), xlabel="Time (s)")
    figure.align_ylabels()


def _draw_spectrogram(axes: Axes, sound: Iterable[Audio], start: float, end: float) -> None:
    times, columns = np.linspace(start, end, _COLUMN_COUNT), []
    for block in takewhile(lambda block: block.time <= end * SECOND, sound):
        centres = np.rint((times - block.time / SECOND) * block.rate).astype(int)
        centres, length = centres[(centres >= 0) & (centres < len(block.samples))], round(_WINDOW_S * block.rate)
        frames = block.samples.take(centres[:, None] + np.arange(length + 1) - length // 2, mode="clip")
        emphasised = (frames[:, 1:] - 0.97 * frames[:, :-1]) * np.hanning(length)
        spectra = np.fft.rfft(emphasised, round(_FFT_S * block.rate))
        columns.append(20 * np.log10(np.abs(spectra[:, : round(_HIGHEST_HZ * _FFT_S) + 1]) + 1e-9))
    if len(levels := np.concatenate(columns)):
        extent = (start, times[len(levels) - 1], 0, (levels.shape[1] - 1) / _FFT_S / 1000)
        axes.imshow(levels.T, "gray_r", origin="lower", aspect="auto", extent=extent, vmin=levels.max() - _RANGE_DB)
    axes.set_ylabel("kHz", fontsize="small")


def _draw_tier(axes: Axes, tier: Tier, start: float, end: float) -> None:
    intervals = [interval for interval in tier.intervals if interval.end > start and interval.start < end]
    axes.vlines([time for interval in intervals for time in interval[:2]], 0, 1, "0.6", linewidth=0.6)
    for interval in intervals if len(intervals) <= _MAX_LABELS else ():
        middle = (max(interval.start, start) + min(interval.end, end)) / 2
        axes.text(middle, 0.5, interval.label, ha="center", va="center", size="small", clip_on=True, parse_math=False)
    axes.set(ylim=(0, 1), yticks=[])
    axes.set_ylabel(tier.name, fontsize="small", rotation=0, ha="right", va="center", parse_math=False)
