"""Calibration on GRID's first speaker: its time, planted offsets, and consistency in noise.

Run: MIDSAG_DATA=... python benchmarks/calibration.py MODEL [OFFSET_MS...], with a network trained on a real speaker.
"""

import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import midsag
from midsag.calibration.feature_collector import CalibrationFeatures, FeatureCollector
from midsag.core.coils import TONGUE, find_columns
from midsag.core.metrics import compute_correlation, compute_rmse
from midsag.corpus.recordings import Recording, list_recordings
from midsag.dataset.loading import UtteranceFeatures
from midsag.models.model import Model
from midsag.training.prediction import estimate_utterances
from midsag.wire.messages import Audio
from noises import compute_rms, generate_babble, generate_white_noise

CALIBRATION_CLIPS, TEST_CLIPS = 20, 30
PLANTED_MS = (0, 120, -120)


def delay_clips(clips: list[Recording], offset_ms: int, directory: Path) -> list[Recording]:
    """Copy the clips with their video delayed."""
    (directory := directory / str(offset_ms)).mkdir(exist_ok=True)
    (directory / "corpus.toml").write_text(f"[video]\noffset = {offset_ms / 1000}\n")
    for clip in clips:
        (directory / clip.video.name).symlink_to(clip.video.resolve())
    return [replace(clip, directory=directory, video=directory / clip.video.name) for clip in clips]


def collect_features(model: Model, blocks: list[Audio], clip: Recording | None = None) -> CalibrationFeatures:
    collector = FeatureCollector(model.audio, model.face.reference)
    for block in blocks:
        collector.push_audio(block)
    for frame in clip.read_frames() if clip else ():
        collector.push_frame(frame)
    return collector.get_features()


def mix_at_0_db(block: Audio, noise: np.ndarray) -> Audio:
    samples = block.samples + noise * compute_rms(block.samples) / compute_rms(noise)
    return Audio(time=block.time, rate=block.rate, samples=samples.astype(np.float32), end=block.end)


def measure_consistency(model: Model, clips: list[Recording], voices: list[np.ndarray]) -> None:
    """The reference is the model's own audio estimate in quiet, not the truth."""
    rng, versions = np.random.default_rng(0), {"quiet": [], "white": [], "babble": []}
    for clip in clips:
        (block,) = clip.read_sound()
        received = collect_features(model, [block], clip)
        empty_rows = np.full((len(received.audio), len(model.card.channels)), np.nan)
        quiet = UtteranceFeatures(
            clip.stem, clip.stem, model.audio.rate, empty_rows, received.audio, mouths=received.mouths
        )
        versions["quiet"].append(quiet)
        for name, noise in (("white", generate_white_noise), ("babble", generate_babble)):
            noisy = collect_features(model, [mix_at_0_db(block, noise(len(block.samples), rng, voices))])
            versions[name].append(replace(quiet, audio=noisy.audio))
    estimates = {name: estimate_utterances(model, version).by_stage for name, version in versions.items()}
    expected, tongue = estimates["quiet"]["audio"].mean, find_columns(model.card.channels, TONGUE)
    for name, by_stage in estimates.items():
        cells = (
            f"{stage} {compute_rmse(mean, expected)[tongue].mean():.2f} mm, "
            f"r {compute_correlation(mean, expected)[tongue].mean():.2f}, "
            f"sd {np.nanmean(sd[:, tongue]):.2f}"
            for stage, (mean, sd) in by_stage.items()
        )
        print(f"  {name:6}  " + " | ".join(cells), flush=True)


def main() -> None:
    original, clips = Model.load(sys.argv[1]), list_recordings(Path(os.environ["MIDSAG_DATA"]) / "grid" / "s1")
    clips = [clips[index] for index in np.random.default_rng(0).permutation(len(clips))]
    chosen, others = clips[: CALIBRATION_CLIPS + TEST_CLIPS], clips[-TEST_CLIPS:]
    voices = [block.samples for clip in others for block in clip.read_sound()]
    for planted in map(int, sys.argv[2:] or PLANTED_MS):
        with tempfile.TemporaryDirectory() as directory:
            shifted = delay_clips(chosen, planted, Path(directory))
            wall, cpu = time.monotonic(), time.process_time()
            model = midsag.calibrate(original, shifted[:CALIBRATION_CLIPS])
            wall, cpu, load = time.monotonic() - wall, time.process_time() - cpu, os.getloadavg()[0]
            print(f"planted {planted:+} ms, found {model.card.video_offset_ms:+} ms")
            print(f"  {model.card.seconds:.0f} s took {wall:.0f} s, {cpu:.0f} s of CPU, at load {load:.0f}", flush=True)
            measure_consistency(model, shifted[CALIBRATION_CLIPS:], voices)


if __name__ == "__main__":
    main()
