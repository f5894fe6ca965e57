"""A recording whose sound, video and tongue each identify their time, and a check that Review shows them together.

The synthetic speaker's demo is looped. Each frame has a bar code, the sound has unique noise, and the tongue is
compared with `invert`'s. The sound is captured from the audio element's output, so the page's clock is not trusted.
"""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
import numpy as np
from scipy.signal import oaconvolve

import midsag
from midsag.audio.resampling import Resampler
from midsag.core.timebase import SECOND, TICK, TICK_RATE
from midsag.corpus.recordings import Recording, find_recording
from midsag.models.model import Model
from midsag.recording import RecordingWriter
from midsag.wire import jpeg
from midsag.wire.codec import MAX_FRAME_BYTES, encode_message
from midsag.wire.messages import Audio, Deadline, Marker, VideoFrame
from midsag_services.cli.demo_files import SPEAKER

SAMPLE_RATE = 48_000
TAKE_TICKS = 6 * TICK_RATE
_SAMPLES_PER_TICK = SAMPLE_RATE // TICK_RATE
_BUS_ORIGIN = 1000 * SECOND
_BIT_COUNT, _BAR_WIDTH = 10, 64
_FILLER_MESSAGE_COUNT = 7  # per tick, so that the index is as large as with the default topics
_MAX_LAG_TICKS, _SEARCH_TICKS = 5, 25

# This callback precedes the page's in each animation frame. It captures the sound just before the page draws, and
# reads that drawing in the next frame.
_SAMPLE_PLAYBACK = """async ([stopTick, bitCount, sampleRate]) => {
  const { sound, video, play } = window;
  if (!window.analyser) {
    const context = new AudioContext({ sampleRate });
    window.analyser = new AnalyserNode(context, { fftSize: 1024 });
    context.createMediaElementSource(sound).connect(analyser).connect(context.destination);
  }
  await analyser.context.resume();
  await new Promise(requestAnimationFrame);
  const samples = [], copy = new OffscreenCanvas(bitCount, 48).getContext("2d", { willReadFrequently: true });
  copy.imageSmoothingEnabled = false;
  let pcm = null, lastTick = Number(document.body.dataset.tick);
  await new Promise((resolve) => {
    requestAnimationFrame(function sampleFrame() {
      const tick = Number(document.body.dataset.tick);
      const contour = document.getElementById("tongue-fused").getAttribute("d");
      if (tick < stopTick) requestAnimationFrame(sampleFrame);
      else resolve();
      if (pcm && tick !== lastTick && contour && !video.style.visibility) {
        copy.drawImage(video, 0, 0, bitCount, 48);
        const bars = [...copy.getImageData(0, 0, bitCount, 1).data].filter((_, index) => index % 4 === 0);
        samples.push({ tick, pcm: btoa(String.fromCharCode(...new Uint8Array(pcm.buffer))), bars, contour });
      }
      lastTick = tick;
      analyser.getFloatTimeDomainData((pcm = new Float32Array(analyser.fftSize)));
    });
    play.click();
  });
  if (!sound.paused) play.click();
  return samples;
}"""


class Agreement(NamedTuple):
    """Lags are in ticks, relative to the cursor, with one element per sample."""

    sound_lags: np.ndarray
    video_lags: np.ndarray
    tongue_lag: int  # that of the best fit over all samples
    tongue_errors_mm: np.ndarray  # the largest difference from `invert` along the contour


class LoopedSpeech:
    """`tick_count` must be a multiple of 5, the period of the acoustic frame grid."""

    def __init__(self, model: Model, tick_count: int, noise_sd: float = 0) -> None:
        self.tick_count = tick_count
        demo, rng = find_recording(SPEAKER / "demo" / "demo.ogg"), np.random.default_rng(0)
        blocks = list(demo.read_sound())
        samples = Resampler(blocks[0].rate, SAMPLE_RATE).push_samples(np.concatenate([b.samples for b in blocks]))
        samples = samples[: tick_count * _SAMPLES_PER_TICK]
        self.samples = (samples + rng.normal(0, 0.002, len(samples))).astype(np.float32)
        self.jpegs = []
        for index, frame in enumerate(islice(demo.read_frames(), tick_count)):
            image = frame.image + rng.normal(0, noise_sd, (*frame.image.shape[:2], 1)) if noise_sd else frame.image
            image = image.clip(0, 255).astype(np.uint8)
            image[:16] = np.repeat(255 * (index >> np.arange(_BIT_COUNT) & 1), _BAR_WIDTH)[:, None]
            self.jpegs.append(jpeg.compress_image(image))
        # The second loop, since the first has no lead-in.
        contours = midsag.invert(model, _LoopRecording(self, 2 * tick_count + TICK_RATE)).tongue.contour
        self.contours = model.anatomy.rotate_to_head_frame(contours[tick_count : 2 * tick_count]) / model.anatomy.size

    def create_block(self, tick: int, origin: int = 0) -> Audio:
        samples = self.samples.reshape(self.tick_count, -1)[tick % self.tick_count]
        return Audio(time=origin + tick * TICK, rate=SAMPLE_RATE, samples=samples)

    def write_recording(self, path: Path, ticks: Iterable[int]) -> None:
        """Take n spans TAKE_TICKS from tick n × TAKE_TICKS, less one tick. Each JPEG is encoded only once."""
        _, template = encode_message(VideoFrame(time=0, image=np.zeros((1, 1, 3), np.uint8)), compress=True)
        with RecordingWriter(path) as writer:
            for tick in ticks:
                time = _BUS_ORIGIN + tick * TICK
                header = msgpack.unpackb(template) | {"time": time, "jpeg": self.jpegs[tick % self.tick_count]}
                writer.write_payload("video.frame", msgpack.packb([msgpack.packb(header)]), time, tick, time)
                writer.write_message(self.create_block(tick, _BUS_ORIGIN), time)
                for _ in range(_FILLER_MESSAGE_COUNT):
                    writer.write_message(Deadline(time=time), time)
                if event := {0: "start", TAKE_TICKS - 1: "stop"}.get(tick % TAKE_TICKS):
                    writer.write_message(Marker(time=time, event=event, name=f"take {tick // TAKE_TICKS}"), time)

    def measure_playback(self, page: Any, stop_tick: int) -> Agreement:
        """Play from the cursor to `stop_tick`."""
        samples = page.evaluate(_SAMPLE_PLAYBACK, [stop_tick, _BIT_COUNT, SAMPLE_RATE])
        ticks = np.array([sample["tick"] for sample in samples])
        frame_indices = (np.array([sample["bars"] for sample in samples]) > 127) @ 2 ** np.arange(_BIT_COUNT)
        sound_ticks = np.array([self._locate_sound(sample["pcm"], sample["tick"]) for sample in samples])
        drawn = np.array([parse_contour(sample["contour"]) for sample in samples])
        errors = {
            lag: np.linalg.norm(drawn - self.contours[(ticks + lag) % self.tick_count], axis=2).max(axis=1)
            for lag in range(-_MAX_LAG_TICKS, _MAX_LAG_TICKS + 1)
        }
        sound_lags = (sound_ticks - ticks)[np.isfinite(sound_ticks)]
        tongue_lag = min(errors, key=lambda lag: errors[lag].mean())
        return Agreement(sound_lags, self._wrap_lags(frame_indices - ticks), tongue_lag, errors[0])

    def _wrap_lags(self, lags: np.ndarray) -> np.ndarray:
        return (lags + self.tick_count // 2) % self.tick_count - self.tick_count // 2

    def _locate_sound(self, encoded_pcm: str, tick: int) -> float:
        """The tick at which the excerpt ends. NaN if the output was silent, as while it waits for data."""
        pcm = np.frombuffer(b64decode(encoded_pcm), np.float32).astype(float)
        if (pcm == 0).sum() > 16:
            return np.nan
        # An offset beyond _SEARCH_TICKS gives random results, which fail the check too.
        first = (tick - _SEARCH_TICKS) * _SAMPLES_PER_TICK
        indices = np.arange(first - len(pcm), first + 2 * _SEARCH_TICKS * _SAMPLES_PER_TICK)
        excerpt = self.samples.take(indices % len(self.samples)).astype(float)
        energies = np.concatenate([[0], np.cumsum(excerpt**2)])
        distances = energies[len(pcm) :] - energies[: -len(pcm)] - 2 * oaconvolve(excerpt, pcm[::-1], "valid")
        return (first + distances.argmin()) / _SAMPLES_PER_TICK


class _LoopRecording(Recording):
    def __init__(self, speech: LoopedSpeech, tick_count: int) -> None:
        super().__init__(Path(), "loop", audio=Path("loop"), video=Path("loop"))
        self._speech, self._tick_count = speech, tick_count

    def read_sound(self) -> Iterator[Audio]:
        samples = np.resize(self._speech.samples, self._tick_count * _SAMPLES_PER_TICK)
        yield Audio(time=0, rate=SAMPLE_RATE, samples=samples, end=self._tick_count * TICK)

    def read_frames(self) -> Iterator[VideoFrame]:
        for tick in range(self._tick_count):
            image = jpeg.decompress_image(self._speech.jpegs[tick % self._speech.tick_count], MAX_FRAME_BYTES)
            yield VideoFrame(
                time=tick * TICK, image=image, end=(tick + 1) * TICK if tick == self._tick_count - 1 else None
            )


def parse_contour(path_data: str) -> np.ndarray:
    """An SVG path's points in mm, with y up."""
    return np.array(re.findall(r"-?[\d.]+", path_data), float).reshape(-1, 2) * (1, -1)


def jump_to_tick(page: Any, tick: int, window_state: str = "ready") -> None:
    page.locator("#position").fill(str(tick))
    page.wait_for_selector(f"body[data-tick='{tick}'][data-window={window_state}]", timeout=120_000)
