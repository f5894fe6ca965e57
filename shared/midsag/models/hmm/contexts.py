"""Phones in context. A unit is a row (left, phone, right) of phone numbers."""

from typing import Literal

import numpy as np

Context = Literal["none", "left", "right", "both"]
ANY = -1  # a neighbour that does not matter, or a phone that training never saw
SPANS = {"root": slice(0, 0), "none": slice(1, 2), "left": slice(0, 2), "right": slice(1, 3), "both": slice(0, 3)}
# A missing model is replaced by the one before it. The root is one model of all phones.
LINEAGES = {
    "none": ("root", "none"),
    "left": ("root", "none", "left"),
    "right": ("root", "none", "right"),
    "both": ("root", "none", "right", "both"),
}


def list_units(sequence: np.ndarray) -> np.ndarray:
    """At an utterance's ends a phone is its own neighbour."""
    return np.lib.stride_tricks.sliding_window_view(np.pad(sequence, 1, "edge"), 3)


def generalise_units(units: np.ndarray, level: str, long_pause: int) -> np.ndarray:
    """With ANY for what the models of `level` ignore. A long pause has one model, whatever is around it."""
    general = np.full_like(units, ANY)
    general[:, SPANS[level]] = units[:, SPANS[level]]
    general[units[:, 1] == long_pause, ::2] = ANY
    return general


def inherit_models(units: np.ndarray, phones: int) -> np.ndarray:
    """The model for every [left, phone, right], given each model's unit, the more general ones first."""
    table = np.zeros((phones + 1,) * 3, np.int32)
    for model, unit in enumerate(units.tolist()):
        table[tuple(slice(None) if phone == ANY else phone for phone in unit)] = model
    return table
