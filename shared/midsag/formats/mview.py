"""MVIEW `.mat`: one array of structs with NAME, SRATE and SIGNAL. Sound and labels may be inside."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from midsag.config.corpus import CoilLayout
from midsag.core.errors import MidsagError
from midsag.formats.channels import map_standard_names, stack_sensors
from midsag.formats.matlab import read_matlab
from midsag.formats.sweep import Convention, Sweep, create_damage_error

_LOWEST_SOUND_RATE = 4000


@dataclass(frozen=True)
class _Signal:
    name: str
    rate: float
    samples: np.ndarray


def find_mview_elements(variables: dict[str, Any]) -> list[dict[str, Any]]:
    """Empty for any other MATLAB file."""
    for value in variables.values():
        if elements := _select_structs(value, {"NAME", "SRATE", "SIGNAL"}):
            return elements
    return []


def read_mview(path: Path, elements: list[dict[str, Any]], layout: CoilLayout) -> Sweep:
    signals = [
        signal
        for signal in _parse_signals(path, elements)
        if signal.rate < _LOWEST_SOUND_RATE and signal.samples.ndim == 2
    ]
    if not signals:
        raise MidsagError(f"{path}: contains no sensor with two or more axes. Use a file of coil positions.")
    [(rate, _)] = Counter(signal.rate for signal in signals).most_common(1)
    sensors = {signal.name: signal.samples[:, :3] for signal in signals if signal.rate == rate}
    positions = stack_sensors(list(sensors.values())) * layout.get_unit_mm()
    convention = Convention(_map_coils(list(sensors)), ("x", "xyz"[positions.shape[2] - 1]))
    return Sweep(tuple(sensors), np.arange(len(positions)) / rate, positions, convention=convention)


def read_embedded_audio(path: Path) -> tuple[np.ndarray, int] | None:
    """Samples from -1 to 1, with any channels averaged, and their rate."""
    for signal in _parse_signals(path, _read_elements(path)):
        if signal.rate >= _LOWEST_SOUND_RATE and signal.samples.size > 1:
            samples = signal.samples.reshape(len(signal.samples), -1).mean(axis=1, dtype=np.float32)
            if not np.isfinite(samples).all():
                raise create_damage_error(path, "its sound holds values that are not numbers")
            peak = float(abs(samples).max())
            # MATLAB may store integers as either type, so only their magnitude identifies 16-bit audio.
            return samples / (1 if peak <= 2 else max(peak, 2**15)), round(signal.rate)
    return None


def read_embedded_phones(path: Path) -> list[tuple[float, float, str]]:
    """Start and end in seconds, and the label."""
    phones = [
        phone for element in _read_elements(path) for phone in _select_structs(element.get("PHONES"), {"LABEL", "OFFS"})
    ]
    try:
        return [(float(phone["OFFS"][0]), float(phone["OFFS"][1]), _get_text(phone["LABEL"])) for phone in phones]
    except (TypeError, ValueError, LookupError):
        raise create_damage_error(path, "a phone has no start and end") from None


def _read_elements(path: Path) -> list[dict[str, Any]]:
    return find_mview_elements(read_matlab(path)) if path.suffix.lower() == ".mat" else []


def _select_structs(value: Any, fields: set[str]) -> list[dict[str, Any]]:
    return [
        item
        for item in (value if isinstance(value, list) else [value])
        if isinstance(item, dict) and fields <= set(item)
    ]


def _get_text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else ""


def _parse_signals(path: Path, elements: list[dict[str, Any]]) -> list[_Signal]:
    signals = []
    for number, element in enumerate(elements, 1):
        samples, rate = element["SIGNAL"], element["SRATE"]
        if isinstance(samples, np.ndarray) and samples.dtype.kind in "fiu" and samples.size:
            if isinstance(rate, np.ndarray) and rate.size == 1:
                rate = rate.item()
            if not (isinstance(rate, int | float) and 0 < rate <= 1e6):
                raise create_damage_error(path, f"signal {number} has no usable SRATE")
            signals.append(_Signal(_get_text(element["NAME"]) or str(number), rate, samples))
    return signals


def _map_coils(sensors: list[str]) -> dict[str, str]:
    """Where the tongue's rear or dorsum has a sensor, as at Haskins, TB is the blade or body in front of it."""
    coils = map_standard_names(sensors)
    rear = next((name for name in sensors if name.upper() in ("TR", "TD")), None)
    if rear and "TM" not in coils:
        if "TB" in coils:
            coils["TM"] = coils["TB"]
        coils["TB"] = rear
    return coils
