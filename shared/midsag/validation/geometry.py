"""Wrong units, flipped axes and coils in the wrong order. Only anatomically impossible layouts are rejected."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np

from midsag.config.corpus import CoilLayout
from midsag.core.coils import STANDARD, TONGUE
from midsag.validation.finding import Finding
from midsag.validation.layout import TONGUE_MOVEMENT, compute_centre_and_spread, compute_misfit, format_unit_setting
from midsag.validation.signals import ValidationSignals

Points = dict[str, np.ndarray]
_MARGIN = 2.0  # mm
_BACKWARDS = -0.3  # a cosine that leaves room for any likely tilt
_IMPOSSIBLE_SAG, _DOUBTFUL_SAG = 6.0, 2.5  # mm
_CHANGE_COST = 0.05
_OPPOSITE_DIRECTION = {"forwards": "backwards", "backwards": "forwards", "up": "down", "down": "up"}


class _Repair(NamedTuple):
    cost: float
    flipped: tuple[str, ...]
    renamed: dict[str, str]  # from the present name to the right one


def check_geometry(
    recording_signals: Sequence[ValidationSignals], coils: Sequence[str], layout: CoilLayout
) -> Iterator[Finding]:
    """`layout` is resolved, so that a remedy can say what to change it to."""
    centres, spreads = compute_centre_and_spread([signals.coils for signals in recording_signals])
    known = [index for index, coil in enumerate(coils) if coil in STANDARD and np.isfinite(centres[index]).all()]
    names, centres, spreads = [coils[index] for index in known], centres[known], spreads[known]
    if not set(names) & set(TONGUE) or not spreads.any():
        return
    units = _check_units(names, centres, spreads, layout)
    if units:
        yield units
    yield from _find_unit_outliers(recording_signals, known, _measure_extent(centres))
    if units and units.refuses and units.amount:
        centres = centres / units.amount
    points = dict(zip(names, centres, strict=True))
    if faults := list(find_impossibility(points)):
        yield _explain_fault(faults[0], _list_repairs(names, centres, spreads), layout)
    else:
        yield from _find_axis_warnings(points, spreads[[name in TONGUE for name in names]].mean(axis=0), layout)


def _measure_extent(centres: np.ndarray) -> float:
    return float(np.linalg.norm(centres[:, None] - centres, axis=-1).max())


def _check_units(names: list[str], centres: np.ndarray, spreads: np.ndarray, layout: CoilLayout) -> Finding | None:
    movement = float(np.linalg.norm(spreads, axis=1).max())
    extent, alone = _measure_extent(centres), len(names) == 1
    small = movement < 0.15 if alone else movement < 1.5 and extent < 12
    large = movement > 25 and (alone or extent > 80)
    if not (small or large or movement < 1.3 or movement > 18 or extent > 140):
        return None
    factor = 10.0 ** round(np.log10(movement / TONGUE_MOVEMENT))
    seen = f"the coils move {movement:.2g} mm" + f" and span {extent:.3g} mm" * (not alone)
    return Finding(
        "units",
        f"{'wrong' if small or large else 'doubtful'} units: {seen}, where a tongue moves 3 to 12 mm",
        f"Set {format_unit_setting(layout.get_unit_mm() / factor)} under [coils] in corpus.toml"
        if factor != 1
        else "Check `units` or `scale` under [coils] in corpus.toml",
        amount=factor,
        refuses=small or large,
    )


def _find_unit_outliers(
    recording_signals: Sequence[ValidationSignals], known: list[int], extent: float
) -> Iterator[Finding]:
    """Every distance between coils must be out alike, as one coil that fell off stretches only its own."""
    if len(known) < 3 or not extent:
        return
    gaps = np.array(
        [_measure_distances(compute_centre_and_spread([signals.coils])[0][known]) for signals in recording_signals]
    )
    ratios = gaps / (np.ma.median(np.ma.masked_invalid(gaps), axis=0).filled(np.nan) + 1e-12)
    if stems := [
        signals.stem
        for signals, row in zip(recording_signals, ratios, strict=True)
        if (row > 5).all() or _is_shrunk(row)
    ]:
        cause = "wrong units: the coils are over 5 times closer or further apart than in the other recordings"
        yield Finding("units", cause, "Export these in the units of the rest", tuple(stems), refuses=True)


def _is_shrunk(ratios: np.ndarray) -> bool:
    return bool(((ratios > 0) & (ratios < 0.2)).all())


def _measure_distances(centres: np.ndarray) -> list[float]:
    return [float(np.linalg.norm(first - second)) for first, second in combinations(centres, 2)]


def _is_reversed(vector: np.ndarray, axis: int) -> bool:
    return bool(vector[axis] < min(-_MARGIN, _BACKWARDS * float(np.linalg.norm(vector))))


def find_impossibility(points: Points) -> Iterator[str]:
    """The reason that these coil positions are anatomically impossible, if any. One coil must be on the tongue."""
    tongue = [coil for coil in TONGUE if coil in points]
    lips = [coil for coil in ("UL", "LL") if coil in points]
    for lip, coil in product(lips, tongue[::-1]):
        if _is_reversed(points[lip] - points[coil], 0):
            yield f"{lip} lies behind {coil}"
    for front, back in combinations(tongue, 2):
        if lips:
            mouth = np.mean([points[lip] for lip in lips], axis=0)
            if np.linalg.norm(points[front] - mouth) > np.linalg.norm(points[back] - mouth) + _MARGIN:
                yield f"{back} is nearer the lips than {front}"
        elif _is_reversed(points[front] - points[back], 0):
            yield f"{front} lies behind {back}"
    for low in ("LL", "JAW"):
        if {"UL", low} <= points.keys() and _is_reversed(points["UL"] - points[low], 1):
            yield f"UL lies below {low}"
    if {"LL", "JAW"} <= points.keys() and "UL" in points:
        to_jaw = {lip: np.linalg.norm(points[lip] - points["JAW"]) for lip in lips}
        if to_jaw["UL"] + 5 * _MARGIN < to_jaw["LL"]:
            yield "JAW is much nearer UL than LL"
    if _measure_sag(points) > _IMPOSSIBLE_SAG:
        yield f"the tongue sags {_measure_sag(points):.0f} mm in the middle"


def _measure_sag(points: Points) -> float:
    """How far TM lies below the line from TB to TT."""
    if not set(TONGUE) <= points.keys():
        return 0.0
    chord, middle = points["TT"] - points["TB"], points["TM"] - points["TB"]
    return float(np.sign(chord[0]) * (chord[1] * middle[0] - chord[0] * middle[1]) / (np.linalg.norm(chord) + 1e-12))


def _list_repairs(names: list[str], centres: np.ndarray, spreads: np.ndarray) -> list[_Repair]:
    """The flips and renamings that leave a possible speaker, likeliest first."""
    orders = np.array(list(permutations(range(len(names)))))
    # The tongue alone varies too much between speakers for its shape to outweigh the simplest repair.
    weight = 0.01 if set(names) <= set(TONGUE) else 1
    repairs = []
    for signs in product((1, -1), repeat=2):
        flipped = tuple(axis for axis, sign in zip("xy", signs, strict=True) if sign < 0)
        guesses = centres[orders] * signs
        changes = len(flipped) + (orders != orders[0]).sum(axis=1) * 0.6
        costs = weight * compute_misfit(names, guesses, spreads[orders]) + _CHANGE_COST * changes
        for index in costs.argsort()[:12]:
            if not any(find_impossibility(dict(zip(names, guesses[index], strict=True)))):
                renamed = {
                    names[old]: name for old, name in zip(orders[index], names, strict=True) if names[old] != name
                }
                repairs.append(_Repair(costs[index], flipped, renamed))
    return sorted(repairs, key=lambda repair: repair.cost)


def _explain_fault(fault: str, repairs: list[_Repair], layout: CoilLayout) -> Finding:
    if not repairs:
        return Finding("order", fault, "Check the axes and each coil's sensor in corpus.toml", refuses=True)
    best = repairs[0]
    causes = [f"the {axis} axis is flipped" for axis in best.flipped] + ["coils are in the wrong order"] * bool(
        best.renamed
    )
    remedy = f"In corpus.toml, {_describe_steps(best, layout)}"
    # Mirroring and renaming can look alike, so the best of the other sort is offered too.
    competitors = [repair for repair in repairs if not (repair.flipped if best.flipped else repair.renamed)]
    if competitors and competitors[0].cost < best.cost + 0.3:
        remedy += f"; or, if that is right as it stands, {_describe_steps(competitors[0], layout)}"
    kind = "order" if best.renamed else "axis"
    return Finding(
        kind, f"{fault}, so probably {' and '.join(causes)}", remedy, coils=tuple(best.renamed), refuses=True
    )


def _describe_steps(repair: _Repair, layout: CoilLayout) -> str:
    flips = [_describe_flip(axis, layout) for axis in repair.flipped]
    names = ", ".join(f"{old} to {new}" for old, new in repair.renamed.items())
    return " and ".join(flips + [f"rename {names}"] * bool(names))


def _describe_flip(axis: str, layout: CoilLayout) -> str:
    return f'set {axis} = "{_OPPOSITE_DIRECTION[getattr(layout, axis)]}" under [coils]'


def _find_axis_warnings(points: Points, tongue_spread: np.ndarray, layout: CoilLayout) -> Iterator[Finding]:
    tongue = [points[coil] for coil in TONGUE if coil in points]
    along = tongue[0] - tongue[-1]
    axes = "Check `axes` or the columns in corpus.toml"
    if abs(along[1]) > 2 * abs(along[0]) + _MARGIN:
        yield Finding("axis", "the tongue stands on end, so x and y may be exchanged", axes)
    elif tongue_spread.min() < 0.25 * tongue_spread.max():
        yield Finding("axis", f"the tongue hardly moves in {'xy'[tongue_spread.argmin()]}, which may be sideways", axes)
    elif not {"UL", "LL"} <= points.keys():
        falls_away = len(tongue) == len(TONGUE) and along[1] > 0.25 * along[0] and _measure_sag(points) > -2 * _MARGIN
        jaw_on_top = "JAW" in points and points["JAW"][1] > max(point[1] for point in tongue) + 2 * _MARGIN
        if falls_away or jaw_on_top or _measure_sag(points) > _DOUBTFUL_SAG:
            cause = "the tongue looks upside down, so the y axis may be flipped"
            yield Finding("axis", cause, f"Look at the plot of `midsag check`, and if so {_describe_flip('y', layout)}")
