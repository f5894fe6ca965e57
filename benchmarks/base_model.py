"""The base model on real speech that it has never heard, with no calibration.

Settings are chosen with --validation, which uses other texts and talkers than the reported figures.
"""

import csv
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from pocketsphinx import Decoder

from midsag.audio.front_ends import SAMPLE_RATE, MelFrontEnd
from midsag.audio.samples import read_samples
from midsag.core.coils import TONGUE, find_columns
from midsag.core.metrics import NORMAL_QUANTILE, compute_correlation
from midsag.core.timebase import SECOND, TICK_RATE
from midsag.corpus.corpus import Corpus
from midsag.dataset.features import extract_features
from midsag.dataset.loading import load_dataset
from midsag.models.encoder.closures import VELUM_RAISED
from midsag.models.estimator import Prediction, concatenate_predictions
from midsag.models.model import Model
from midsag.phones.english import PHONES, VOWELS
from midsag.pretraining.phone_labels import run_pocketsphinx, split_words
from midsag.pretraining.sources import find_utterances
from midsag.stages.acoustic import Acoustic
from midsag.tract.variables import tract_variables
from midsag.training.splits import split_folds
from midsag.wire.messages import Audio
from net_timing import measure_tick_ms
from protocol import FOLDS, make_parser, select_tongue
from stem_e2va import SPEAKERS, link_corpus

MEL = MelFrontEnd()
STRIDE = MEL.rate // TICK_RATE
PADDING_SECONDS = 0.4
HPRC_COLUMNS = ("TTx", "TTz", "TBx", "TBz", "TRx", "TRz")
GROUPS = {"man": "men", "woman": "women", "boy": "children", "girl": "children"}
VALIDATION_SPEAKER = "2136"  # of librispeech
CLOSURE_MM = 2
ORAL_STOPS = ("P", "B", "T", "D", "K", "G")
# The phones, and the distance that must come within CLOSURE_MM.
CLOSURES = {
    "/t d n/": (("T", "D", "N"), "tip_degree"),
    "/k g/": (("K", "G"), "body_degree"),
    "/p b m/": (("P", "B", "M"), "lip_aperture"),
    "velum shut in oral stops": (ORAL_STOPS, "velum"),
}


def compute_spectra(samples: np.ndarray) -> np.ndarray:
    block = Audio(time=0, rate=SAMPLE_RATE, samples=samples, end=len(samples) * SECOND // SAMPLE_RATE)
    return extract_features(Acoustic(MEL), MEL.width, [block], len(samples) * MEL.rate // SAMPLE_RATE)


def predict_ticks(model: Model, spectra: np.ndarray) -> Prediction:
    stream = model.estimators["audio"].create_stream(STRIDE)
    return concatenate_predictions([stream.push(spectra), stream.flush()])


def read_index(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def measure_ema(model: Model, data: Path, speaker: str, validation: bool) -> tuple[float, float]:
    """The tongue's r, and the fraction inside the 90% intervals once the truth has the estimate's mean."""
    with tempfile.TemporaryDirectory() as directory:
        corpus = load_dataset(Corpus(link_corpus(data, speaker, Path(directory))), ("audio",), MEL)
    utterances = split_folds(corpus.utterances, FOLDS)[0][validation]
    predictions = concatenate_predictions([predict_ticks(model, np.nan_to_num(u.audio, nan=-20)) for u in utterances])
    mean, sd = (part[:, find_columns(model.card.channels, TONGUE)] for part in predictions)
    truth = select_tongue(corpus, utterances)
    errors = (mean - truth) - np.nanmean(mean - truth, axis=0)
    return compute_correlation(mean, truth).mean(), (np.abs(errors) < NORMAL_QUANTILE * sd).mean()


def measure_vowels(model: Model, data: Path, validation: bool) -> dict[str, float]:
    """By group: r over the vowels between each talker's midpoints and the mean measured positions."""
    measured, estimated = defaultdict(list), defaultdict(dict)
    for row in read_index(data / "hprc-vowels" / "vowel_targets.csv"):
        if float(row["TimeAt"]) == 0.5:
            measured[row["Vowel"][:2]].append([float(row[column]) for column in HPRC_COLUMNS])
    for row in read_index(data / "hillenbrand" / "index.csv"):
        if row["vowel"] in measured and (int(row["speaker"][1:]) % 3 == 0) == validation:
            samples = np.pad(read_samples(data / "hillenbrand" / row["file"]), int(PADDING_SECONDS * SAMPLE_RATE))
            middle = PADDING_SECONDS + (float(row["vowel_start"]) + float(row["vowel_end"])) / 2
            position = predict_ticks(model, compute_spectra(samples)).mean[round(middle * TICK_RATE)]
            estimated[GROUPS[row["group"]], row["speaker"]][row["vowel"]] = position
    by_group, tongue = defaultdict(list), find_columns(model.card.channels, TONGUE)
    for (group, _), positions in estimated.items():
        truth = np.array([np.nanmean(measured[vowel], axis=0) for vowel in positions])
        by_group[group].append(compute_correlation(np.array(list(positions.values()))[:, tongue], truth).mean())
    return {group: float(np.mean(values)) for group, values in by_group.items()}


def align_held_out_speech(data: Path, validation: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """Spectra and pocketsphinx's phone index per frame, for the utterances that it can align."""
    decoder, aligned = Decoder(lm=None, bestpath=False, loglevel="FATAL"), []
    for utterance in find_utterances(data / "librispeech"):
        if utterance.held_out and utterance.text and (utterance.speaker == VALIDATION_SPEAKER) == validation:
            samples = read_samples(utterance.path)
            if len(labels := run_pocketsphinx(decoder, samples, split_words(utterance.text))):
                aligned.append((compute_spectra(samples), labels))
    return aligned


def measure_closures(model: Model, aligned: list[tuple[np.ndarray, np.ndarray]]) -> dict[str, tuple[float, float]]:
    """The fraction of tokens that close at a tick in or nearest to them, and that of vowels' middles that close."""
    tokens, vowels = defaultdict(list), defaultdict(list)
    for spectra, labels in aligned:
        mean = predict_ticks(model, spectra).mean
        distances = tract_variables(model.anatomy, mean) | {"velum": VELUM_RAISED[1] - mean[:, -1]}
        states = {name: (phones, distances[key] <= CLOSURE_MM) for name, (phones, key) in CLOSURES.items()}
        states["velum open in nasals"] = ("M", "N", "NG"), distances["velum"] > CLOSURE_MM
        starts = np.flatnonzero(np.diff(labels, prepend=-1))
        for start, stop in zip(starts, [*starts[1:], len(labels)], strict=True):
            ticks = np.rint(np.arange(start, stop) / STRIDE).astype(int).clip(max=len(mean) - 1)
            for name, (phones, reached) in states.items():
                if PHONES[labels[start]] in phones:
                    tokens[name].append(reached[ticks].any())
                elif PHONES[labels[start]] in VOWELS:
                    vowels[name].append(reached[ticks[len(ticks) // 2]])
    return {name: (np.mean(tokens[name]), np.mean(vowels[name])) for name in tokens}


def measure_phone_accuracy(model: Model, aligned: list[tuple[np.ndarray, np.ndarray]]) -> float:
    matches = []
    for spectra, labels in aligned:
        recognised = model.estimators["audio"].compute_posteriors(spectra, STRIDE).phones.argmax(axis=1)
        matches += [phone == label for phone, label in zip(recognised, labels[::STRIDE], strict=False)]
    return float(np.mean(matches))


def measure_rest(model: Model, data: Path) -> float:
    """The fraction of ticks of held-out noises at which every channel is within 1 mm of rest."""
    noises = [read_samples(noise.path) for noise in find_utterances(data / "esc-10") if noise.held_out]
    mean = np.concatenate([predict_ticks(model, compute_spectra(samples)).mean for samples in noises])
    return float((np.abs(mean - np.median(mean, axis=0)).max(axis=1) < 1).mean())


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--model", default="base")
    parser.add_argument("--validation", action="store_true")
    arguments = parser.parse_args()
    model, data, validation = Model.load(arguments.model), arguments.data, arguments.validation
    for speaker in arguments.speakers:
        correlation, covered = measure_ema(model, data, speaker, validation)
        print(f"{speaker}: tongue r {correlation:.3f}, {covered:.0%} inside the 90% intervals", flush=True)
    for group, correlation in measure_vowels(model, data, validation).items():
        print(f"Vowels of {group}: r {correlation:.3f}", flush=True)
    aligned = align_held_out_speech(data, validation)
    for name, (tokens, vowels) in measure_closures(model, aligned).items():
        print(f"{name}: {tokens:.1%} of tokens, and {vowels:.1%} of vowels")
    print(f"Phones: {measure_phone_accuracy(model, aligned):.1%} of ticks agree, in {len(aligned)} utterances")
    print(f"Noise alone: at rest in {measure_rest(model, data):.1%} of ticks")
    with tempfile.TemporaryDirectory() as directory:
        corpus = load_dataset(Corpus(link_corpus(data, SPEAKERS[0], Path(directory))), ("audio",), MEL)
    print(f"Live: {measure_tick_ms(model, 'audio', corpus.utterances[:20]) * TICK_RATE / 1000:.1%} of a core")


if __name__ == "__main__":
    main()
