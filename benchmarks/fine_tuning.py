"""The default method and `ssl` on real speech and EMA: clean, in babble, in held-out rooms and at 8 kHz."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve, resample_poly

from conditions import CLEAN, Condition, Sample, format_noise_name, list_noisy_conditions
from midsag.audio.samples import read_samples
from midsag.pretraining.sources import find_utterances
from midsag.training.settings import Settings
from protocol import make_parser
from stem_e2va import SPEAKERS, link_corpus
from trials import Speaker, Trial

SETTINGS = {
    "audio": Settings(("audio",), lookahead_ms=80),
    "lips": Settings(("audio", "lips"), fusion="early", lookahead_ms=80),
    "ssl": Settings(("audio",), "ssl"),
}
BABBLE = format_noise_name("babble", 10)


def add_rooms(takes: Sequence[Sample], responses: Sequence[np.ndarray]) -> list[Sample]:
    """Each response starts at its largest sample, so that the direct sound keeps its time."""
    reverberant = []
    for index, take in enumerate(takes):
        response = responses[index % len(responses)]
        samples = fftconvolve(take.samples, response / np.linalg.norm(response))[np.abs(response).argmax() :]
        reverberant.append(take.replace_sound(samples[: len(take.samples)]))
    return reverberant


def resample_through_8_khz(takes: Sequence[Sample]) -> list[Sample]:
    return [take.replace_sound(resample_poly(resample_poly(take.samples, 1, 2), 2, 1)) for take in takes]


def list_conditions(data: Path, voices: Sequence[np.ndarray]) -> dict[str, Condition]:
    responses = [read_samples(room.path) for room in find_utterances(data / "rooms") if room.held_out]
    return {
        CLEAN: list,
        BABBLE: list_noisy_conditions(voices)[BABBLE],
        "held-out rooms": partial(add_rooms, responses=responses),
        "8 kHz": resample_through_8_khz,
    }


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=SETTINGS, default=SETTINGS)
    parser.add_argument("--models", type=Path, metavar="DIRECTORY", help="keep and reuse the models")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        speakers = {name: Speaker(link_corpus(arguments.data, name, Path(directory))) for name in SPEAKERS}
        for label in arguments.only:
            for name in arguments.speakers:
                voices = [sound for other in SPEAKERS if other != name for sound in speakers[other].sounds.values()]
                conditions = {CLEAN: list} if label == "ssl" else list_conditions(arguments.data, voices)
                trial = Trial(speakers[name], SETTINGS[label], arguments.models or Path(directory))
                outcomes = {key: stages["fused"] for key, stages in trial.run_conditions(conditions).items()}
                for condition, (rmse, correlation, covered, _) in outcomes.items():
                    print(
                        f"{name:5} {label:6} {condition:16} {rmse:.3f} mm ({rmse / outcomes[CLEAN].rmse - 1:+.1%})  "
                        f"r {correlation:.3f}  {covered:.0%} inside the 90% intervals",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
