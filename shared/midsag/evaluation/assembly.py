"""Building an Evaluation from datasets and a list of conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from midsag.audio.front_ends import AudioFrontEnd, LspFrontEnd
from midsag.core.errors import MidsagError
from midsag.core.timebase import TICK_RATE
from midsag.dataset.loading import Dataset, DatasetsByFrontEnd, UtteranceFeatures
from midsag.dataset.video_basis import fit_video, sample_images
from midsag.evaluation.conditions import Condition
from midsag.evaluation.jackknife import run_jackknife
from midsag.evaluation.results import Evaluation, Run
from midsag.face.front_ends import FaceFrontEnd, VideoFrontEnd
from midsag.phones import LONG_PAUSE, PAUSES, Phone
from midsag.tract.anatomy import fit_anatomy
from midsag.training.alignment import align_corpus
from midsag.training.splits import Split, split_folds

_MOUTHS_TO_SHOW = 200


def evaluate_datasets(
    corpora: DatasetsByFrontEnd,
    conditions: Sequence[Condition],
    fold_count: int,
    jobs: int = -1,
    labelled: DatasetsByFrontEnd | None = None,
) -> Evaluation:
    """`corpora` holds the corpus as seen by each front end that the conditions' methods use.

    `labelled` is `with_phone_times(corpora)`, which is made unless it is given.
    """
    labelled = labelled or add_phone_times(corpora)
    dataset = labelled[get_finest_front_end(corpora)]
    splits = split_test_folds(dataset, fold_count)
    return assemble_evaluation(dataset, splits, run_jackknife(corpora, labelled, conditions, fold_count, jobs))


def split_test_folds(corpus: Dataset, fold_count: int) -> list[Split]:
    splits = split_folds(corpus.utterances, max(fold_count, 1))
    if len(splits) < 2:
        raise MidsagError(f"{corpus.speaker}: a jack-knife needs at least 2 texts and 2 folds. Add some.")
    return splits


def assemble_evaluation(corpus: Dataset, splits: Sequence[Split], runs: tuple[Run, ...]) -> Evaluation:
    """`corpus` has phone times, and `runs` have a row for each of its ticks."""
    utterances = corpus.utterances
    truths = [utterance.select_tick_rows(utterance.targets).astype(float) for utterance in utterances]
    truth, lengths = np.concatenate(truths), [len(rows) for rows in truths]
    centres = {
        utterance.stem: centre
        for training, test in splits
        for centre in [_compute_mean_position(training)]
        for utterance in test
    }
    fold_by_stem = {utterance.stem: fold for fold, (_, test) in enumerate(splits) for utterance in test}
    video, mouths = _sample_mouths(corpus, splits[0])
    face: FaceFrontEnd | None = corpus.fixed_front_end or video
    spoken = np.concatenate([utterance.select_tick_rows(find_spoken_rows(utterance)) for utterance in utterances])
    estimated = {run.label: ~np.isnan(run.mean).all(axis=1) for run in runs}
    if not (scored := np.all([spoken, *estimated.values()], axis=0)).any():
        raise MidsagError(f"{corpus.speaker}: no speech has all of the inputs. Evaluate them one at a time.")
    return Evaluation(
        speaker=corpus.speaker,
        synthetic=corpus.synthetic,
        channels=corpus.channels,
        folds=len(splits),
        stems=tuple(utterance.stem for utterance in utterances),
        utterance=np.repeat(np.arange(len(lengths)), lengths),
        utterance_folds=np.array([fold_by_stem[utterance.stem] for utterance in utterances]),
        truth=truth,
        scored=scored,
        mean_position=np.repeat([centres[utterance.stem] for utterance in utterances], lengths, axis=0),
        phones=tuple(_convert_phones_to_ticks(utterances, lengths)),
        face=np.concatenate([utterance.select_tick_rows(utterance.get_features(face)) for utterance in utterances])
        if face
        else None,
        anatomy=fit_anatomy(truth, corpus.channels, corpus.palate),
        mouth_basis=video.mouths if video else None,
        mouths=mouths,
        runs=runs,
        coverage={label: float(mask[spoken].mean()) for label, mask in estimated.items()},
    )


def split_single_text(corpora: DatasetsByFrontEnd, part_count: int) -> DatasetsByFrontEnd:
    """Recordings of only one text are cut in time, at the same ticks for every front end."""
    if part_count < 2 or len({utterance.text for utterance in next(iter(corpora.values())).utterances}) > 1:
        return corpora
    parts: dict[AudioFrontEnd, list[UtteranceFeatures]] = {front_end: [] for front_end in corpora}
    for versions in zip(*(corpus.utterances for corpus in corpora.values()), strict=True):
        tick_count = min(len(version.targets) * TICK_RATE // version.rate for version in versions)
        for index, ticks in enumerate(pairwise(np.linspace(0, tick_count, part_count + 1).astype(int).tolist())):
            for own_parts, version in zip(parts.values(), versions, strict=True):
                part = version.slice_rows(*(tick * version.rate // TICK_RATE for tick in ticks))
                own_parts += [replace(part, stem=f"{part.stem}, part {index + 1}", text=str(index))] * (
                    ticks[0] < ticks[1]
                )
    return {front_end: corpus.replace_utterances(parts[front_end]) for front_end, corpus in corpora.items()}


def add_phone_times(corpora: DatasetsByFrontEnd) -> DatasetsByFrontEnd:
    """Phone strings are aligned at the highest rate, since ticks are too coarse for three states a phone."""
    aligned = align_corpus(corpora[get_finest_front_end(corpora)]).utterances
    return {
        front_end: corpus.replace_utterances(
            replace(utterance, phones=tuple(_resample_phones(utterance.rate, fine)), transcript=None)
            if utterance.transcript
            else utterance
            for utterance, fine in zip(corpus.utterances, aligned, strict=True)
        )
        for front_end, corpus in corpora.items()
    }


def get_finest_front_end(corpora: DatasetsByFrontEnd) -> AudioFrontEnd:
    return max(corpora, key=lambda front_end: (front_end.rate, isinstance(front_end, LspFrontEnd)))


def find_spoken_rows(utterance: UtteranceFeatures) -> np.ndarray:
    """Mask of the rows outside long pauses."""
    spoken = np.ones(len(utterance.targets), bool)
    for phone in utterance.phones or ():
        spoken[phone.start : phone.stop] = phone.label != LONG_PAUSE
    return spoken


def _compute_mean_position(training: Sequence[UtteranceFeatures]) -> np.ndarray:
    return np.nanmean(
        np.concatenate([utterance.targets[find_spoken_rows(utterance)] for utterance in training]), axis=0, dtype=float
    )


def _resample_phones(rate: int, utterance: UtteranceFeatures, offset: int = 0) -> Iterator[Phone]:
    """Without those too short to hold a row at that rate."""
    for label, *rows in utterance.phones or ():
        start, stop = (offset - (-row * rate // utterance.rate) for row in rows)
        if start < stop:
            yield Phone(label, start, stop)


def _convert_phones_to_ticks(utterances: Sequence[UtteranceFeatures], lengths: Sequence[int]) -> Iterator[Phone]:
    for utterance, offset in zip(utterances, accumulate(lengths, initial=0), strict=False):
        yield from (phone for phone in _resample_phones(TICK_RATE, utterance, offset) if phone.label not in PAUSES)


def _sample_mouths(corpus: Dataset, split: Split) -> tuple[VideoFrontEnd | None, np.ndarray | None]:
    """A basis from one fold's training side, and images from its test side."""
    training, test = ([utterance.mouths.images for utterance in side if utterance.mouths] for side in split)
    if corpus.reference is None or not any(map(len, training)) or not any(map(len, test)):
        return None, None
    return fit_video(corpus.replace_utterances(split[0]), split[0][0].rate), sample_images(test, _MOUTHS_TO_SHOW)
