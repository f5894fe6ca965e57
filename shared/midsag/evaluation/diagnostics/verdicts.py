"""Which coils and sounds a run cannot recover, by a fixed rule against the mean position."""

from dataclasses import dataclass

import numpy as np

from midsag.evaluation.diagnostics.error_breakdown import Error, Errors, SoundError

# Errors as fractions of the mean position's error.
LOST_FROM = 0.8
RECOVERED_BELOW = 0.5
MIN_TOKENS = 5


@dataclass(frozen=True)
class Verdict:
    """Each name is "recovered", "partly", "lost" or "untold"."""

    coils: dict[str, str]
    phones: dict[str, str]
    places: dict[str, str]
    lost_at_places: dict[str, list[str]]  # at a place that is not lost as a whole, the tongue coils that are


def grade_errors(errors: Errors) -> Verdict:
    places = {place: _grade_sound(sound, errors) for place, sound in errors.places.items()}
    lost_coils = {
        place: [
            coil
            for coil, error in sound.coils.items()
            if _grade_error(error, errors.coils[coil].mean_position_mm) == "lost"
        ]
        for place, sound in errors.places.items()
        if places[place] != "lost" and sound.tokens >= MIN_TOKENS
    }
    return Verdict(
        coils={coil: _grade_error(error) for coil, error in errors.coils.items()},
        phones={phone: _grade_sound(sound, errors) for phone, sound in errors.phones.items()},
        places=places,
        lost_at_places={place: coils for place, coils in lost_coils.items() if coils},
    )


def _grade_sound(sound: SoundError, errors: Errors) -> str:
    return _grade_error(sound.tongue, errors.tongue.mean_position_mm) if sound.tokens >= MIN_TOKENS else "untold"


def _grade_error(error: Error, overall_mm: float = 0) -> str:
    if np.isnan(error.share):
        return "untold"
    if error.share < LOST_FROM:
        return "recovered" if error.share < RECOVERED_BELOW else "partly"
    # A sound made near the mean position leaves little to gain, so a small error there is no failure.
    return "untold" if error.rmse_mm < RECOVERED_BELOW * overall_mm else "lost"
