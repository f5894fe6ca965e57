"""A made-up speaker's coils, for tests of the anatomy and the viewer."""

import numpy as np
from hypothesis import strategies as st

from midsag.core.coils import STANDARD, list_channels
from midsag.models.card import HeldOutError, ModelCard

# Each coil's centre and reach, with the upper incisors near the origin.
MOVEMENTS = {
    "TT": ((-14, 0), (6, 7)),
    "TM": ((-30, 9), (6, 9)),
    "TB": ((-46, 7), (6, 9)),
    "TR": ((-60, -6), (5, 5)),
    "JAW": ((-2, -14), (1, 4)),
    "UL": ((13, 7), (2, 1)),
    "LL": ((10, -12), (2, 5)),
    "NOSE": ((20, 50), (0, 0)),
}
COIL_SETS = st.lists(st.sampled_from(list(MOVEMENTS)), min_size=1, unique=True)


def generate_coil_paths(coils=STANDARD, frames=2000):
    """Frames × channels, and the channels' names."""
    centres, reaches = (np.concatenate([MOVEMENTS[coil][part] for coil in coils]) for part in (0, 1))
    speeds = np.random.default_rng(0).uniform(0.1, 0.5, len(centres))
    return centres + reaches * np.sin(np.arange(frames)[:, None] * speeds), list_channels(coils)


def create_card(channels, **changes):
    fields = {
        "speaker": "made-up",
        "synthetic": True,
        "utterances": 10,
        "seconds": 80.0,
        "inputs": ("audio", "video"),
        "method": "rvm",
        "fusion": "late",
        "lookahead_ms": 0,
        "held_out": {"fused": HeldOutError(rmse_mm=1.25, correlation=0.9)},
    }
    return ModelCard(channels=channels, **fields | changes)
