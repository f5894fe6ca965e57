"""Shared by all figures: colours, a blank figure, and encoding for the page."""

import base64
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imsave

# Okabe and Ito's palette. No figure rests on colour alone.
BLUE, GREEN, PURPLE, ORANGE, RED, SKY = "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#d55e00", "#56b4e9"
INK, MUTED, FAINT = "#1e2a35", "#5f6b76", "#d5d9dd"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "midsag",
    "text.parse_math": False,
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "grid.color": FAINT,
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "hatch.linewidth": 0.7,
}


@contextmanager
def use_report_style() -> Iterator[None]:
    """Override the user's own matplotlib settings."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def create_figure(width: float, height: float, left: float, bottom: float, top: float = 0.08) -> tuple[Figure, Axes]:
    """Sizes and margins are in inches. Fixed margins spare a layout pass, which would double the time."""
    figure = Figure((width, height))
    box = (left / width, bottom / height, (width - left - 0.1) / width, (height - bottom - top) / height)
    return figure, figure.add_axes(box)


def encode_svg(figure: Figure) -> Markup:
    """For inline use. Matplotlib escapes the text."""
    out = io.StringIO()
    figure.savefig(out, format="svg", dpi=130, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    text = out.getvalue()
    return Markup(re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :]))


def encode_png(image: np.ndarray) -> str:
    """Return a data URL."""
    out = io.BytesIO()
    imsave(out, image, format="png")
    return "data:image/png;base64," + base64.b64encode(out.getvalue()).decode()


def shorten_text(text: str, maximum: int) -> str:
    """Corpus text, cut to fit a figure."""
    text = "".join(character if character.isprintable() else "?" for character in text)
    return text if len(text) <= maximum else text[: maximum - 1] + "…"
