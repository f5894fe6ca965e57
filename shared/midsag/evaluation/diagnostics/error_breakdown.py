"""The error at each coil, phone and place of articulation, beside that of the mean position on the same ticks."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from midsag.core.coils import TONGUE, find_columns, list_coils
from midsag.evaluation.results import Evaluation, Run
from midsag.phones.classes import PhoneClasses
from midsag.wire.topology import list_input_coils


@dataclass(frozen=True)
class Error:
    """RMSE is taken a channel at a time and then averaged, as in the scores."""

    rmse_mm: float
    mean_position_mm: float

    @property
    def share(self) -> float:
        """The error as a fraction of the mean position's error."""
        return self.rmse_mm / self.mean_position_mm if self.mean_position_mm > 0 else np.nan


@dataclass(frozen=True)
class SoundError:
    tokens: int
    tongue: Error
    coils: dict[str, Error]  # of the tongue


@dataclass(frozen=True)
class Errors:
    tongue: Error
    coils: dict[str, Error]  # without those that were inputs
    phones: dict[str, SoundError]
    places: dict[str, SoundError]


def compute_errors(evaluation: Evaluation, run: Run, classes: PhoneClasses) -> Errors:
    misses = np.stack([run.mean, evaluation.mean_position]) - evaluation.truth
    present = evaluation.scored[:, None] & np.isfinite(misses).all(axis=0)
    terms = np.stack([*np.where(present, misses**2, 0), present], axis=1)  # ticks × 3 × channels
    coils = [coil for coil in list_coils(evaluation.channels) if coil not in list_input_coils(run.inputs)]
    total = terms.sum(axis=0)
    labels = {label: label for label in (*classes.places, *classes.unknown)}
    return Errors(
        tongue=_compute_error(evaluation, total, TONGUE),
        coils={coil: _compute_error(evaluation, total, (coil,)) for coil in coils},
        phones=_group_by_sound(evaluation, terms, labels),
        places=_group_by_sound(evaluation, terms, classes.places),
    )


def _group_by_sound(evaluation: Evaluation, terms: np.ndarray, sound_of: Mapping[str, str]) -> dict[str, SoundError]:
    index = {sound: row_index for row_index, sound in enumerate(dict.fromkeys(sound_of.values()))}
    phones = [phone for phone in evaluation.phones if phone.label in sound_of]
    tokens = Counter(sound_of[phone.label] for phone in phones)
    sounds = np.full(len(terms), -1)
    for phone in phones:
        sounds[phone.start : phone.stop] = index[sound_of[phone.label]]
    tongue = [coil for coil in TONGUE if find_columns(evaluation.channels, [coil])]
    totals = {sound: terms[sounds == row_index].sum(axis=0) for sound, row_index in index.items()}
    return {
        sound: SoundError(
            tokens[sound],
            _compute_error(evaluation, total, TONGUE),
            {coil: _compute_error(evaluation, total, (coil,)) for coil in tongue},
        )
        for sound, total in totals.items()
    }


def _compute_error(evaluation: Evaluation, total: np.ndarray, coils: tuple[str, ...]) -> Error:
    sums = total[:, find_columns(evaluation.channels, coils)]
    with np.errstate(invalid="ignore"):
        return Error(*np.sqrt(sums[:2] / sums[2]).mean(axis=1).tolist())
