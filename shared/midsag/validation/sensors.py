"""Guessing which sensor is which coil, and which way the axes point."""

from collections.abc import Sequence
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np

from midsag.core.coils import STANDARD, TONGUE
from midsag.validation.geometry import find_impossibility
from midsag.validation.layout import compute_misfit

SIGNS = tuple(product((1, -1), repeat=2))
_MAX_SENSORS = 7
_STATIC_FRACTION = 0.1  # of the largest sensor movement
_OFF_MIDLINE = 0.3  # of the span of the coils
_UNUSUAL_SET = 0.05
_CHANGED_SIGN = 0.02


class Guess(NamedTuple):
    cost: float
    sensors: dict[str, int]  # from each coil to its sensor index
    signs: tuple[int, ...]


def find_plane(centres: np.ndarray, spreads: np.ndarray, typical: Sequence[int]) -> list[int]:
    """The horizontal and the vertical axis. Speech moves least sideways."""
    if centres.shape[1] == 2:
        return [0, 1]
    active = _rank_by_movement(spreads)
    axes = sorted(np.argsort(np.nan_to_num(spreads[active]).sum(axis=0))[1:].tolist())
    if set(axes) == set(typical):
        return list(typical)
    first, second = np.ptp(centres[active][:, axes], axis=0)
    return axes[::-1] if second > 1.3 * first else axes


def find_midline_sensors(centres: np.ndarray, spreads: np.ndarray, axes: list[int]) -> list[int]:
    """Neither unused, nor fixed to the head, nor at the corners of the mouth."""
    kept = _rank_by_movement(spreads)
    for side in {*range(centres.shape[1])} - {*axes}:
        offset = np.nan_to_num(np.abs(centres[kept, side] - np.median(centres[kept, side])))
        kept = kept[offset <= max(_OFF_MIDLINE * np.ptp(centres[kept][:, axes], axis=0).max(), offset.min())]
    return sorted(kept[:_MAX_SENSORS].tolist())


def guess_signs(named: dict[str, int], centres: np.ndarray, spreads: np.ndarray) -> tuple[int, ...]:
    """Keep the signs unless they are anatomically impossible."""
    known = {coil: index for coil, index in named.items() if coil in STANDARD and np.isfinite(centres[index]).all()}
    if not known.keys() & set(TONGUE):
        return SIGNS[0]
    positions = list(known.values())
    possible = [
        sign for sign in SIGNS if not any(find_impossibility(dict(zip(known, centres[positions] * sign, strict=True))))
    ]
    if not possible or SIGNS[0] in possible:
        return SIGNS[0]
    return min(
        possible, key=lambda signs: float(compute_misfit(list(known), centres[positions] * signs, spreads[positions]))
    )


def guess_coils(candidates: list[int], centres: np.ndarray, spreads: np.ndarray) -> list[Guess]:
    """The best guess for each set of coils and way of the axes, likeliest first."""
    count = min(len(candidates), len(STANDARD))
    orders = np.array(list(permutations(candidates, count)))
    guesses = []
    for coils, signs in product(combinations(STANDARD, count), SIGNS):
        costs = compute_misfit(coils, centres[orders] * signs, spreads[orders]) + _CHANGED_SIGN * signs.count(-1)
        unusual = sum(coil not in coils for coil in TONGUE) + ("TT" not in coils) + (("UL" in coils) != ("LL" in coils))
        sensors = dict(zip(coils, orders[costs.argmin()].tolist(), strict=True))
        if set(coils) & set(TONGUE):
            guesses.append(Guess(costs.min() + _UNUSUAL_SET * unusual, sensors, signs))
    return sorted(guesses, key=lambda guess: guess.cost)


def _rank_by_movement(spreads: np.ndarray) -> np.ndarray:
    """Largest movement first."""
    movement = np.linalg.norm(np.nan_to_num(spreads), axis=1)
    order = np.argsort(-movement)
    return order[movement[order] >= _STATIC_FRACTION * movement.max()]
