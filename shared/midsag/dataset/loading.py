"""Loading a corpus's features for training, by the same stages that run live. No target affects them."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name

import numpy as np
from joblib import Parallel, delayed

from midsag.audio.front_ends import AudioFrontEnd
from midsag.config.corpus import CoilLayout
from midsag.config.preparation import Preparation
from midsag.core.coils import TONGUE, find_columns, list_channels
from midsag.core.errors import MidsagError
from midsag.core.progress import show_progress
from midsag.core.runs import find_true_runs
from midsag.core.threads import limit_threads
from midsag.core.timebase import SECOND, TICK_RATE, ceil_to_index
from midsag.corpus.coil_files import CoilTrack, read_coils
from midsag.corpus.corpus import Corpus
from midsag.corpus.labels import Labels, read_labels
from midsag.corpus.recordings import Recording
from midsag.dataset.features import extract_features
from midsag.dataset.mouths import MouthTrack, Reference, find_reference, track_mouths
from midsag.face.front_ends import FaceFrontEnd, VideoFrontEnd
from midsag.face.registry import FRONT_END_CLASSES, StoredFaceFrontEnd
from midsag.phones import Phone, slice_phones
from midsag.stages.acoustic import Acoustic
from midsag.wire.topology import FACE_SENSORS, SENSORS

_UNTIMED_LABELS_ERROR = (
    "has no times, so no part of it can be held out. Add recordings of other texts, or give a TextGrid."
)


@dataclass(frozen=True)
class UtteranceFeatures:
    """One utterance. Rows are at `rate` from its start, and NaN where something is missing. Most are float32."""

    stem: str
    text: str
    rate: int
    targets: np.ndarray
    audio: np.ndarray | None = None
    fixed_rows: dict[str, np.ndarray] = field(default_factory=dict)  # by sensor, of the fixed front ends
    mouths: MouthTrack | None = None
    phones: tuple[Phone, ...] | None = None  # they cover every row, pauses included
    transcript: tuple[str, ...] | None = None  # phones that have no times
    label_error: str | None = None  # why its label file cannot be used

    def get_features(self, front_end: AudioFrontEnd | FaceFrontEnd) -> np.ndarray:
        if isinstance(front_end, AudioFrontEnd):
            rows = self.audio
        elif isinstance(front_end, VideoFrontEnd):
            rows = self.mouths.compute_features(front_end, len(self.targets)) if self.mouths else None
        else:
            rows = next(
                (rows for name, rows in self.fixed_rows.items() if type(front_end) is FRONT_END_CLASSES[name]), None
            )
        return np.full((len(self.targets), front_end.width), np.nan) if rows is None else rows

    def select_tick_rows(self, rows: np.ndarray) -> np.ndarray:
        """Those of this utterance's rows that fall on a tick."""
        return rows[:: self.rate // TICK_RATE]

    def slice_rows(self, start: int, stop: int) -> "UtteranceFeatures":
        """Rows `start` to `stop`, as an utterance with a text of its own."""
        step = SECOND // self.rate
        cuts_transcript = self.transcript and (start > 0 or stop < len(self.targets))
        return replace(
            self,
            text=f"{self.text}@{start}",
            targets=self.targets[start:stop],
            audio=None if self.audio is None else self.audio[start:stop],
            fixed_rows={sensor: rows[start:stop] for sensor, rows in self.fixed_rows.items()},
            mouths=self.mouths and self.mouths.slice_time(start * step, stop * step),
            phones=self.phones and (slice_phones(self.phones, start, stop) or None),
            transcript=None if cuts_transcript else self.transcript,
            label_error=f"{self.stem}.phones: {_UNTIMED_LABELS_ERROR}" if cuts_transcript else self.label_error,
        )


@dataclass(frozen=True)
class Dataset:
    speaker: str
    synthetic: bool
    channels: tuple[str, ...]
    palate: np.ndarray | None
    audio: AudioFrontEnd | None
    fixed_front_ends: dict[str, StoredFaceFrontEnd]  # by sensor: those that learn nothing from a corpus
    reference: Reference | None
    utterances: Sequence[UtteranceFeatures]

    @property
    def fixed_front_end(self) -> FaceFrontEnd | None:
        return next(iter(self.fixed_front_ends.values()), None)

    def replace_utterances(self, utterances: Iterable[UtteranceFeatures]) -> "Dataset":
        return replace(self, utterances=list(utterances))


DatasetsByFrontEnd = Mapping[AudioFrontEnd, Dataset]  # one corpus, with the features of each front end


@limit_threads()
def load_dataset(corpus: Corpus, sensors: Sequence[str], audio: AudioFrontEnd) -> Dataset:
    """All rows are at the rate of the `audio` front end."""
    if corpus.config.prepare != Preparation():
        raise MidsagError(
            f"{corpus.directory}: contains raw sweeps, since its corpus.toml has [prepare]. "
            "Run `midsag corpus prepare` on it, and use the directory that this makes."
        )
    recordings = corpus.recordings
    tracks = [
        _resample_track(read_coils(recording.coils, corpus.config.coils), audio.rate)
        for recording in show_progress(recordings, "Reading coils")
        if recording.coils
    ]
    channels = _find_shared_channels(recordings, tracks)
    for sensor in sensors:
        if not any(recording.get_file(sensor) for recording in recordings):
            raise MidsagError(f"{corpus.directory}: has no {sensor}. Add the files, or leave {sensor} out of --inputs.")
    fixed_front_ends = {}
    for sensor in (name for name in FACE_SENSORS if name in sensors and FRONT_END_CLASSES[name] is not VideoFrontEnd):
        coils = SENSORS[sensor].coils
        if coils and not find_columns(channels, coils):
            raise MidsagError(f"{corpus.directory}: has no {' or '.join(coils)} coil. Leave {sensor} out of --inputs.")
        own_channels = tuple(channel for channel in list_channels(coils) if channel in channels)
        fixed_front_ends[sensor] = FRONT_END_CLASSES[sensor].from_channels(audio.rate, own_channels)
    empty = Dataset(
        speaker=corpus.speaker,
        synthetic=corpus.config.synthetic,
        channels=channels,
        palate=corpus.load_palate(),
        audio=audio if "audio" in sensors else None,
        fixed_front_ends=fixed_front_ends,
        reference=find_reference(corpus) if "video" in sensors else None,
        utterances=[],
    )
    utterances = Parallel(n_jobs=-1, prefer="threads", return_as="generator")(
        delayed(_load_utterance)(empty, recording, corpus.get_text(recording), track, audio.rate, corpus.config.coils)
        for recording, track in zip(recordings, tracks, strict=True)
    )
    dataset = empty.replace_utterances(show_progress(utterances, "Reading recordings", len(recordings)))
    if errors := [utterance.label_error for utterance in dataset.utterances if utterance.label_error]:
        print(f"Cannot use {len(errors)} of the label files. The first is {errors[0]}", file=sys.stderr)
    return dataset


def find_complete_segments(rows: np.ndarray) -> list[slice]:
    """The runs of rows that have no NaN."""
    return find_true_runs(~np.isnan(rows).any(axis=1))


def _resample_track(track: CoilTrack, rate: int) -> CoilTrack:
    """Rows at `rate` from time 0. A corpus at the articulograph's own rate takes several times the memory."""
    step = SECOND // rate
    times = np.arange(max(ceil_to_index(track.end, step), 0)) * step
    return CoilTrack(track.channels, times, track.interpolate_positions(times).astype(np.float32))


def _load_utterance(
    corpus: Dataset, recording: Recording, text: str, track: CoilTrack, rate: int, layout: CoilLayout
) -> UtteranceFeatures:
    """`track` is resampled to `rate`."""
    count, columns = len(track.times), [track.channels.index(name) for name in corpus.channels]
    targets = track.values if track.channels == corpus.channels else track.values[:, columns]
    audio = mouths = None
    if corpus.audio and recording.get_file("audio"):
        audio = extract_features(Acoustic(corpus.audio), corpus.audio.width, recording.read_sound(), count)
        audio = audio.astype(np.float32)
    fixed_rows = {}
    for sensor, front_end in corpus.fixed_front_ends.items():
        if recording.get_file(sensor):
            messages = (
                read_coils(recording.coils, layout).split_blocks()
                if recording.coils and SENSORS[sensor].source == "coils"
                else recording.read_messages(sensor)
            )
            fixed_rows[sensor] = extract_features(
                resolve_name(SENSORS[sensor].stage)(front_end), front_end.width, messages, count
            )
    if corpus.reference and recording.video:
        mouths = track_mouths(recording.video, corpus.reference)
    try:
        labels, label_error = read_labels(recording.labels, rate, count) if recording.labels else Labels(), None
    except MidsagError as error:  # which stops only the methods that need labels
        labels, label_error = Labels(), str(error)
    return UtteranceFeatures(recording.stem, text, rate, targets, audio, fixed_rows, mouths, *labels, label_error)


def _find_shared_channels(recordings: Sequence[Recording], tracks: Sequence[CoilTrack]) -> tuple[str, ...]:
    channels = max((track.channels for track in tracks), key=len)
    for recording, track in zip(recordings, tracks, strict=True):
        if missing := [channel for channel in channels if channel not in track.channels]:
            raise MidsagError(
                f"{recording.coils}: lacks {', '.join(missing)}, which other recordings have. "
                "Add the columns, or list the coils to use under [coils.columns] in corpus.toml."
            )
    if not find_columns(channels, TONGUE):
        raise MidsagError(
            f"{recordings[0].coils}: has no tongue coil. Name them TT, TM and TB, in the header or in corpus.toml."
        )
    return channels
