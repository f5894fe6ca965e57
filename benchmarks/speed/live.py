"""Rigs for the live benchmarks: the method net on the synthetic speaker, and a subscriber."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import soundfile
from scipy.signal import resample_poly

from midsag.core.timebase import MILLISECOND, SECOND, TICK
from midsag.video.reader import read_video
from midsag.video.writer import write_video
from midsag.wire.messages import Estimate, VideoFrame
from midsag_services.cli.demo_files import SOURCES, SPEAKER
from rigs import MIDSAG, Launch, Listener
from speed.rows import Row

VIDEO = SOURCES["capture-video"]
MICROPHONE_RATE = 48_000
_SETTLING_TICKS = 50


def train_network_model(inputs: str, lookahead_ms: int) -> Path:
    """Of the default size, and barely trained: its speed does not depend on its weights."""
    path = Path(tempfile.gettempdir(), f"{inputs}-{lookahead_ms}.midsag")
    if not path.exists():
        options = [
            f"--inputs={inputs}",
            f"--lookahead={lookahead_ms}",
            "--method=net",
            "--set=steps=20",
            f"--output={path}",
        ]
        subprocess.run([*MIDSAG, "train", SPEAKER / "corpus", *options], check=True, capture_output=True)
    return path


def write_sound() -> Path:
    """Write the demo's audio at a microphone's sample rate."""
    path, (samples, rate) = Path(tempfile.gettempdir(), "sound.wav"), soundfile.read(SOURCES["capture-audio"])
    if not path.exists():
        soundfile.write(path, resample_poly(samples, MICROPHONE_RATE, rate), MICROPHONE_RATE)
    return path


def write_retimed_video(phase_ms: int = 0, fps: int = 25, size: tuple[int, int] = (640, 480)) -> Path:
    """The demo's video, with its frames `phase_ms` after the ticks. The first stays at 0, where a file starts."""
    path = Path(tempfile.gettempdir(), f"{phase_ms}-{fps}-{size[1]}.mp4")

    def generate_frames() -> Iterator[VideoFrame]:
        number, (width, height) = 0, size
        for frame in read_video(Path(VIDEO)):
            image = cv2.resize(frame.image, (height * 4 // 3, height))
            image = np.pad(image, [(0, 0), [(width - image.shape[1]) // 2] * 2, (0, 0)], "edge")
            while (time := number * SECOND // fps) < frame.time + TICK:
                yield VideoFrame(time=time and time + phase_ms * MILLISECOND, image=image)
                number += 1

    if not path.exists():
        write_video(path, islice(generate_frames(), 21 * fps), preset="veryfast")  # it ends before the sound does
    return path


def build_run_command(video: Path | str = VIDEO) -> tuple[Path | str, ...]:
    return "run", train_network_model("audio,video", 80), "--audio", write_sound(), "--video", video, "--loop"


@contextmanager
def start_rig(*command: Path | str, page: bool = True, **options: object) -> Iterator[tuple[Launch, Listener]]:
    """Start a rig and wait for its steady state, with a client instead of the page."""
    with Launch(*command, **options) as rig:
        rig.wait_for_output("is running")
        if page:
            rig.simulate_page()
        listener = rig.create_listener("estimate.fused")
        listener.wait_until(lambda: len(listener.fused) > _SETTLING_TICKS)
        yield rig, listener


def measure_ages_ms(listener: Listener, seconds: float, inputs: int) -> np.ndarray:
    """For each tick of the next seconds. It is infinite for one that never came, or came from fewer inputs."""
    clock, first = listener.client.clock, None
    while listener.client.receive_message(clock.read_time()):
        pass  # whatever has queued up meanwhile
    ages, deadline = np.full(round(seconds * SECOND / TICK), np.inf), clock.read_time() + (seconds + 2) * SECOND
    while np.isinf(ages[-1]) and clock.read_time() < deadline:
        if isinstance(message := listener.client.receive_message(int(deadline)), Estimate):
            now, first = clock.read_time(), first or message.time
            for time in range(message.time, message.time + len(message.mean) * TICK, TICK):
                if len(message.inputs) == inputs and (index := (time - first) // TICK) < len(ages):
                    ages[index] = (now - time) / MILLISECOND
    return ages


def create_age_row(rig: str, ages: np.ndarray, target: float) -> Row:
    return Row(
        f"Age, {rig}, p95", compute_percentile(ages, 95), "ms", "at most", target, f"median {np.median(ages):.1f}"
    )


def compute_percentile(values: np.ndarray, fraction: float) -> float:
    return float(np.percentile(values, fraction, method="higher"))
