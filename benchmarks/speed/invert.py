"""`invert` with the base model against the Whisper probe: as a library, and as a command."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from huggingface_hub.constants import HF_HOME
from scipy.signal import resample_poly

import midsag
import probe
from command_cost import MIDSAG, isolate_commands, measure_cost
from midsag.audio.front_ends import SAMPLE_RATE
from midsag.core.coils import TONGUE, find_columns
from midsag.core.metrics import compute_correlation
from midsag.core.timebase import TICK
from midsag.corpus.coil_files import read_coils
from midsag.corpus.recordings import Recording
from speed.rows import Row, compare_speed, find_real_data
from stem_e2va import link_corpus

TARGET = 10
TRAINED_ON, IN_DIRECTORY = 16, 20  # utterances
LONG_S = 600
MIN_AGREEMENT = 0.3  # two unlike models of a minute's speech; unrelated tracks give about 0


def measure_rows() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        scratch = Path(name)
        corpus = midsag.Corpus(link_corpus(find_real_data("stem-e2va").parent, "DPM", scratch))
        corpus.recordings, without_audio = corpus.recordings[:TRAINED_ON], corpus.recordings[TRAINED_ON:]
        competitors = Comparison(corpus, scratch)
        os.environ |= {"HF_HOME": HF_HOME, "HF_HUB_OFFLINE": "1"}  # the probe's process waits for no network
        isolate_commands(scratch, use_workers=True)
        for index, (description, sounds) in enumerate(_list_cases(without_audio, scratch)):
            if not index:
                competitors.compare_commands("", sounds)  # to warm both sides
                competitors.compare_libraries("", sounds, rounds=1)
            yield competitors.compare_libraries(
                f"invert, library: {description}", sounds, rounds=1 if _is_long(sounds) else 5
            )
            yield competitors.compare_commands(f"invert, command: {description}", sounds)


class Comparison:
    """The probe is trained on `corpus`."""

    def __init__(self, corpus: midsag.Corpus, scratch: Path) -> None:
        self._scratch, self._model, self._probe = scratch, midsag.Model.load("base"), probe.WhisperProbe()
        self._channels = read_coils(corpus.recordings[0].coils).channels
        encoded = [self._probe.encode_file(recording.audio) for recording in corpus.recordings]
        targets = [
            read_coils(recording.coils).interpolate_positions(TICK * np.arange(len(rows)))
            for recording, rows in zip(corpus.recordings, encoded, strict=True)
        ]
        self._probe.fit(encoded, np.concatenate(targets), list(map(corpus.get_text, corpus.recordings)))
        np.save(scratch / "probe.npy", self._probe.weights)

    def compare_libraries(self, job: str, sounds: Sequence[Path], rounds: int) -> Row:
        own_result, peer_result = {}, {}
        row = compare_speed(
            job,
            lambda: own_result.update({sound: midsag.invert(self._model, sound).mean for sound in sounds}),
            lambda: peer_result.update({sound: self._probe.invert_file(sound) for sound in sounds}),
            TARGET,
            rounds,
        )
        self._require_agreement(list(own_result.values()), list(peer_result.values()))
        return row

    def compare_commands(self, job: str, sounds: Sequence[Path]) -> Row:
        spent, directories = [], (self._scratch / "ours", self._scratch / "theirs")
        given = sounds[0].parent if len(sounds) > 1 else sounds[0]
        row = compare_speed(
            job,
            lambda: spent.append(measure_cost(*MIDSAG, "invert", "base", given, "-o", directories[0], "--overwrite")),
            lambda: spent.append(measure_cost(probe.__file__, self._scratch / "probe.npy", directories[1], *sounds)),
            TARGET,
            rounds=1,
            clock=lambda: sum(cost.elapsed_s for cost in spent),
        )
        self._require_agreement(
            *([_read_positions(directory / f"{sound.stem}.csv") for sound in sounds] for directory in directories)
        )
        own_result, peer_result = (cost.megabytes for cost in spent)
        return row._replace(detail=f"{row.detail}; {own_result:.0f} MB against {peer_result:.0f} MB")

    def _require_agreement(self, own_result: Sequence[np.ndarray], peer_result: Sequence[np.ndarray]) -> None:
        tongue = [self._channels[column] for column in find_columns(self._channels, TONGUE)]
        own_columns, peer_columns = (
            [*map(names.index, tongue)] for names in (self._model.card.channels, self._channels)
        )
        pairs = [
            (own[:, own_columns], peer[:, peer_columns]) for own, peer in zip(own_result, peer_result, strict=True)
        ]
        if any(abs(len(first) - len(other)) > 1 for first, other in pairs):
            raise SystemExit("midsag and the probe gave different numbers of ticks.")
        both = np.vstack([np.hstack([rows[: min(map(len, pair))] for rows in pair]) for pair in pairs])
        agreement = compute_correlation(*np.hsplit(both, 2)).mean()
        if np.isnan(both).any() or agreement < MIN_AGREEMENT:
            raise SystemExit(f"midsag and the probe left gaps, or drew different tongues (r = {agreement:.2f}).")


def _list_cases(recordings: Sequence[Recording], scratch: Path) -> Iterator[tuple[str, list[Path]]]:
    """The corpus is at 16 kHz, so the other rates are resampled from it."""
    speech = [soundfile.read(recording.audio)[0] for recording in recordings]
    for kind, sounds, suffix, high_rate in (
        ("a WAV", speech[:1], ".wav", 48_000),
        (f"{IN_DIRECTORY} FLACs", speech[:IN_DIRECTORY], ".flac", 44_100),
        ("a WAV", [np.resize(np.concatenate(speech), LONG_S * SAMPLE_RATE)], ".wav", 48_000),
    ):
        for rate in (SAMPLE_RATE, high_rate):
            description = f"{kind}, {sum(map(len, sounds)) / SAMPLE_RATE:.0f} s at {rate / 1000:g} kHz, real speech"
            (directory := scratch / description).mkdir()
            paths = [directory / f"{index}{suffix}" for index in range(len(sounds))]
            for path, samples in zip(paths, sounds, strict=True):
                soundfile.write(path, resample_poly(samples, rate, SAMPLE_RATE).clip(-1, 1), rate)
            yield description, paths


def _is_long(sounds: Sequence[Path]) -> bool:
    return sum(soundfile.info(sound).duration for sound in sounds) > 60


def _read_positions(table: Path) -> np.ndarray:
    return np.genfromtxt(table, delimiter=",", skip_header=1)[:, 1:]
