"""A model of one real speaker, calibrated on a minute of the other. Usage: python benchmarks/new_speaker.py [STORE]

STORE is a directory that keeps the trained models between runs.
"""

import os
import sys
import tempfile
import time
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from midsag.calibration.fine_tuning import fine_tune_estimator
from midsag.core.coils import TONGUE, find_columns
from midsag.core.metrics import NORMAL_QUANTILE, compute_correlation, compute_rmse
from midsag.corpus.corpus import Corpus
from midsag.dataset.loading import Dataset, UtteranceFeatures, load_dataset
from midsag.models.estimator import Estimator
from midsag.models.model import Model
from midsag.training.fitting import fit_model
from midsag.training.prediction import estimate_utterances
from midsag.training.settings import Settings
from midsag.training.speakers import list_audio_segments, normalise_coil_positions, split_for_calibration
from stem_e2va import SPEAKERS, link_corpus

SETTINGS = Settings(("audio",), "net", options={"members": 2})
FIRST_TEST_TEXT = 8  # the method's settings were chosen on texts 4 to 7


def train_model(corpus: Dataset, path: Path) -> Model:
    if not path.exists():
        fit_model(corpus, SETTINGS).save(path)
    return Model.load(path)


def compute_figures(model: Model, estimator: Estimator, utterances: Sequence[UtteranceFeatures]) -> np.ndarray:
    """Return the tongue's r, its RMSE, and the fraction inside the 90% intervals."""
    tested = [utterance for utterance in utterances if int(utterance.text) >= FIRST_TEST_TEXT]
    truth, by_stage = estimate_utterances(replace(model, estimators={"audio": estimator}), tested)
    tongue = find_columns(model.card.channels, TONGUE)
    truth, mean, sd = (part[:, tongue] for part in (truth, *by_stage["audio"]))
    inside = (np.abs(mean - truth) <= NORMAL_QUANTILE * sd)[~np.isnan(mean + truth)]
    return np.array([compute_correlation(mean, truth).mean(), compute_rmse(mean, truth).mean(), inside.mean()])


def fine_tune_base(utterances: Sequence[UtteranceFeatures]) -> Estimator:
    features = [utterance.get_features(SETTINGS.front_end) for utterance in utterances]
    targets = [utterance.targets for utterance in utterances]
    return fine_tune_estimator(Model.load("base").estimators["audio"], features, targets)


def measure_transfer(source: Dataset, new: Dataset, store: Path) -> dict[str, np.ndarray]:
    model, (calibration_utterances, others) = (
        train_model(source, store / f"{source.speaker}.midsag"),
        split_for_calibration(new),
    )
    alone = train_model(
        new.replace_utterances(calibration_utterances), store / f"{new.speaker}-minute.midsag"
    ).estimators["audio"]
    before, began = model.estimators["audio"], time.process_time()
    adapted = before.adapt_voice(list_audio_segments(calibration_utterances))
    halfway = time.process_time()
    tuned = fine_tune_estimator(
        adapted,
        [recording.get_features(SETTINGS.front_end) for recording in calibration_utterances],
        [recording.targets for recording in calibration_utterances],
    )
    from_base = fine_tune_base(calibration_utterances)
    seconds = sum(len(recording.targets) / recording.rate for recording in calibration_utterances)
    texts = ", ".join(sorted({recording.text for recording in calibration_utterances}))
    print(
        f"{source.speaker} to {new.speaker}: {seconds:.1f} s of texts {texts}; CPU: {halfway - began:.1f} s to adapt, "
        f"{time.process_time() - halfway:.1f} s to fine-tune"
    )
    # Without coils, the truth is the new speaker's movement in the source's mouth.
    mapped = normalise_coil_positions(source, new).utterances
    return {
        "uncalibrated": compute_figures(model, before, mapped),
        "calibrated on audio": compute_figures(model, adapted, mapped),
        "fine-tuned on EMA": compute_figures(model, tuned, others),
        "base, fine-tuned on EMA": compute_figures(model, from_base, others),
        "trained on the minute alone": compute_figures(model, alone, others),
    }


def main(store: Path) -> None:
    directories = [link_corpus(Path(os.environ["MIDSAG_DATA"]), speaker, store) for speaker in SPEAKERS]
    corpora = [load_dataset(Corpus(directory), SETTINGS.inputs, SETTINGS.front_end) for directory in directories]
    results = [measure_transfer(source, new, store) for source, new in permutations(corpora)]
    for name in results[0]:
        cells = [recording[name] for recording in results]
        cells.append(np.mean(cells, axis=0))
        print(f"{name:28}", *(f"| r {r:.3f}  {error:.2f} mm  {inside:.0%} inside" for r, error, inside in cells))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
