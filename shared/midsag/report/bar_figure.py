"""Inputs and fusions side by side: the audiovisual paper's figures 3 and 4."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.lines import Line2D

from midsag.evaluation.diagnostics.ranking import ScoredRun
from midsag.evaluation.results import Run
from midsag.evaluation.scores import Interval, Scores
from midsag.report.drawing import BLUE, GREEN, INK, ORANGE, PURPLE, RED, SKY, create_figure, encode_svg, shorten_text
from midsag.wire.topology import list_input_coils

_COLOURS = {"audio": BLUE, "video": GREEN, "lips": PURPLE, "early": ORANGE, "late": RED, "adaptive": SKY}
_NO_SCORE = Interval(np.nan, np.nan, np.nan)


def get_run_colour(run: Run) -> str:
    return _COLOURS.get(run.fusion or run.inputs[0], SKY)


def draw_bars(runs: Sequence[ScoredRun], mean_position: Scores, measure: str) -> Markup:
    """`measure` is "rmse_mm" or "correlation"."""
    channels = [name for name in mean_position.channels if any(name in run.scores.channels for run in runs)]

    def get_intervals(scores: Scores) -> np.ndarray:
        row_scores = [scores.tongue, *map(scores.channels.get, channels)]
        return np.array([getattr(score, measure) if score else _NO_SCORE for score in row_scores]).T

    figure, axes = create_figure(10, 2.5, left=0.55, bottom=0.3, top=0.45)
    positions = np.array([-0.3, *range(1, len(channels) + 1)])
    width = 0.8 / max(len(runs), 2)
    handles: list = []
    for index, run in enumerate(runs):
        value, low, high = get_intervals(run.scores)
        x, known = positions + (index - (len(runs) - 1) / 2) * width, np.isfinite(value)
        hatch = "/////" if run.run.fusion and list_input_coils(run.run.inputs) else None
        look = {"color": get_run_colour(run.run), "hatch": hatch, "edgecolor": "white", "linewidth": 0.4}
        handles.append(axes.bar(x[known], value[known], width, label=run.source, **look))  # type: ignore[arg-type]
        axes.vlines(x, low, high, INK, linewidth=0.7)
    if measure == "rmse_mm":
        axes.hlines(get_intervals(mean_position)[0], positions - 0.44, positions + 0.44, INK, "dashed", linewidth=0.9)
        handles.append(Line2D([], [], color=INK, linestyle="dashed", linewidth=0.9, label="mean position"))
        axes.set_ylabel("RMSE (mm)")
    else:
        axes.set_ylim(top=1)
        axes.set_ylabel("Correlation")
    axes.set_xticks(positions, ["Tongue", *(shorten_text(name, 9) for name in channels)])
    axes.get_xticklabels()[0].set(fontweight="bold", color=INK)
    axes.set_xlim(-0.9, len(channels) + 0.6)
    axes.tick_params(axis="x", length=0)
    axes.grid(axis="y")
    figure.legend(handles=handles, loc="upper center", ncols=8, handlelength=1.3, columnspacing=1.0, fontsize=8)
    return encode_svg(figure)
