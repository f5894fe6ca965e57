"""A picture of where each coil goes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from midsag.core.files import write_atomically
from midsag.validation.finding import Finding
from midsag.validation.layout import compute_centre_and_spread
from midsag.validation.signals import ValidationSignals

_POINTS_PER_COIL = 4000


def plot_coils(
    path: Path,
    recording_signals: Sequence[ValidationSignals],
    coils: Sequence[str],
    findings: Sequence[Finding],
    palate: np.ndarray | None,
) -> None:
    """The clouds, and beside them each coil's mean in every recording, where a step or a stray shows."""
    figure = Figure((12, 5.5), layout="constrained")
    panels = figure.subplot_mosaic([["clouds", "x"], ["clouds", "y"]])
    rows = np.concatenate([signals.coils for signals in recording_signals])
    rows = rows[:: len(rows) // _POINTS_PER_COIL + 1]
    means = np.array([compute_centre_and_spread([signals.coils])[0] for signals in recording_signals])
    centres = compute_centre_and_spread([signals.coils for signals in recording_signals])[0]
    clouds, numbers = panels["clouds"], np.arange(len(recording_signals))
    for index, coil in enumerate(coils):
        clouds.scatter(rows[:, index, 0], rows[:, index, 1], s=3, alpha=0.25, linewidths=0, color=f"C{index}")
        clouds.annotate(
            coil, centres[index], ha="center", weight="bold", path_effects=[withStroke(linewidth=3, foreground="w")]
        )
        suspected = {stem for finding in findings if coil in finding.coils for stem in finding.stems}
        marked = np.array([signals.stem in suspected for signals in recording_signals])
        for axis, shifts in zip("xy", (means[:, index] - centres[index]).T, strict=True):
            panels[axis].plot(numbers, shifts, ".-", color=f"C{index}", linewidth=0.6, markersize=3, label=coil)
            panels[axis].plot(numbers[marked], shifts[marked], "o", color="black", fillstyle="none")
    if palate is not None:
        clouds.plot(*palate.T, color="black", linewidth=1)
    clouds.set(xlabel="x (mm)", ylabel="y (mm)", title="The lips belong on the right, with UL on top")
    clouds.set_aspect("equal", "datalim")
    panels["x"].set(ylabel="x (mm)", xticks=[], title="Each recording's mean, less the usual one; faults are ringed")
    panels["x"].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ticks = numbers[:: len(recording_signals) // 8 + 1]
    panels["y"].set_ylabel("y (mm)")
    panels["y"].set_xticks(
        ticks, [recording_signals[index].stem[-24:] for index in ticks], rotation=30, ha="right", parse_math=False
    )
    with write_atomically(path) as partial:
        figure.savefig(partial, dpi=110)
