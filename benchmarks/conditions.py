"""What can happen to a speaker's sound and lips between training and use."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from midsag.audio.front_ends import SAMPLE_RATE, AudioFrontEnd
from midsag.core.timebase import SECOND, TICK_RATE
from midsag.dataset.features import extract_features
from midsag.dataset.loading import UtteranceFeatures
from midsag.stages.acoustic import Acoustic
from midsag.wire.messages import Audio
from noises import NOISES, Noise, Voices, compute_rms, generate_one_voice, generate_room_noise

SNRS_DB = (20, 10, 5, 0, -5)
ROOM_DB = -40  # against the speech
SAMPLES_PER_TICK = SAMPLE_RATE // TICK_RATE


@dataclass(frozen=True)
class Sample:
    """An utterance with its waveform, so that changed sound goes through the acoustic stage again."""

    observation: UtteranceFeatures
    samples: np.ndarray
    front_end: AudioFrontEnd

    def replace_sound(self, samples: np.ndarray) -> "Sample":
        end = len(samples) * SECOND // SAMPLE_RATE
        block = Audio(time=0, rate=SAMPLE_RATE, samples=samples.astype(np.float32), end=end)
        rows = extract_features(Acoustic(self.front_end), self.front_end.width, [block], len(self.observation.targets))
        return replace(self.replace_rows(audio=rows), samples=block.samples)

    def replace_rows(self, **rows: np.ndarray) -> "Sample":
        fixed_rows = {"lips": rows.pop("lips")} if "lips" in rows else self.observation.fixed_rows
        return replace(self, observation=replace(self.observation, fixed_rows=fixed_rows, **rows))

    def get_rows(self, name: str) -> np.ndarray:
        """`name` is "targets", "audio" or "lips"."""
        return self.observation.fixed_rows[name] if name == "lips" else getattr(self.observation, name)

    def generate_noise(self, kind: Noise, voices: Voices, level_db: float) -> np.ndarray:
        """The level is relative to this utterance's, pauses included. Every method gets the same noise."""
        sound = kind(len(self.samples), np.random.default_rng(zlib.crc32(self.observation.stem.encode())), voices)
        return sound * compute_rms(self.samples) / compute_rms(sound) * 10 ** (level_db / 20)


Condition = Callable[[Sequence[Sample]], list[Sample]]
CLEAN, APART, JOINED = "clean", "whole ticks, one file each", "whole ticks, one long stream"
GAINS = {f"gain {decibels:+} dB": decibels for decibels in (-20, 20)}


def list_quiet_conditions() -> dict[str, Condition]:
    gains = {name: _apply_to_all(_apply_gain, decibels=decibels) for name, decibels in GAINS.items()}
    return {CLEAN: list, **gains, APART: _apply_to_all(_trim_to_ticks), JOINED: _join_samples}


def format_noise_name(kind: str, snr_db: int) -> str:
    return f"{kind}, {snr_db} dB"


def list_noisy_conditions(voices: Voices, snrs_db: Sequence[int] = SNRS_DB) -> dict[str, Condition]:
    return {
        format_noise_name(name, snr_db): _apply_to_all(_add_noise, kind=kind, voices=voices, snr_db=snr_db)
        for (name, kind), snr_db in product(NOISES.items(), snrs_db)
    }


def list_faulty_conditions() -> dict[str, Condition]:
    def list_faults(start: float) -> Iterator[tuple[str, Condition]]:
        for sensor, (name, fault) in product(
            ("audio", "lips"), {"cut": _drop_sensor, "frozen": _freeze_sensor}.items()
        ):
            yield f"{sensor} {name}", _apply_to_all(fault, sensor=sensor, start=start)
        yield "audio silent", _apply_to_all(_silence_audio, start=start)

    spans = {"": 0.0, " from the middle": 0.5}
    return {name + span: condition for span, start in spans.items() for name, condition in list_faults(start)}


def list_out_of_domain_conditions(voices: Voices) -> dict[str, Condition]:
    """No condition contains the speaker's voice, so the standard deviations should increase."""
    return {
        "silent, lips frozen": _apply_to_all(lambda take: _freeze_sensor(_silence_audio(take, 0), "lips", 0)),
        "room noise alone": _apply_to_all(
            lambda take: take.replace_sound(take.generate_noise(generate_room_noise, voices, ROOM_DB))
        ),
        "another speaker's voice": _apply_to_all(
            lambda take: take.replace_sound(take.generate_noise(generate_one_voice, voices, 0))
        ),
    }


def _apply_to_all(change: Callable[..., Sample], **settings: object) -> Condition:
    return lambda takes: list(map(partial(change, **settings), takes))


def _apply_gain(take: Sample, decibels: float) -> Sample:
    """In floating point: nothing clips."""
    return take.replace_sound(take.samples * 10 ** (decibels / 20))


def _add_noise(take: Sample, kind: Noise, voices: Voices, snr_db: float) -> Sample:
    return take.replace_sound(take.samples + take.generate_noise(kind, voices, -snr_db))


def _fill_tail(values: np.ndarray, start: float, fill: np.ndarray | float) -> np.ndarray:
    changed = values.copy()
    changed[int(start * len(values)) :] = fill
    return changed


def _silence_audio(take: Sample, start: float) -> Sample:
    return take.replace_sound(_fill_tail(take.samples, start, 0))


def _drop_sensor(take: Sample, sensor: str, start: float) -> Sample:
    return take.replace_rows(**{sensor: _fill_tail(take.get_rows(sensor), start, np.nan)})


def _freeze_sensor(take: Sample, sensor: str, start: float) -> Sample:
    """Held at the middle row, which looks like speech where the first would look like rest."""
    rows = take.get_rows(sensor)
    return take.replace_rows(**{sensor: _fill_tail(rows, start, rows[len(rows) // 2])})


def _trim_to_ticks(take: Sample) -> Sample:
    """Sound and coils end on the same tick, so that they stay in step when joined."""
    rows_per_tick = take.observation.rate // TICK_RATE
    ticks = min(len(take.samples) // SAMPLES_PER_TICK, len(take.observation.targets) // rows_per_tick)
    shorter = replace(take, observation=take.observation.slice_rows(0, ticks * rows_per_tick))
    return shorter.replace_sound(take.samples[: ticks * SAMPLES_PER_TICK])


def _join_samples(takes: Sequence[Sample]) -> list[Sample]:
    parts = list(map(_trim_to_ticks, takes))
    rows = {name: np.concatenate([part.get_rows(name) for part in parts]) for name in ("targets", "lips")}
    return [parts[0].replace_rows(**rows).replace_sound(np.concatenate([part.samples for part in parts]))]
