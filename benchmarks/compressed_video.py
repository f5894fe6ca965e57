"""How far the demo model's face estimate moves when the video crosses a network compressed."""

import os
import time
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from midsag.models.model import Model
from midsag.stages.assembly import create_feature_stage, create_inversion_stage
from midsag.stages.stage import route_messages
from midsag.video.reader import read_video
from midsag.wire.codec import decode_message, encode_message
from midsag.wire.messages import Estimate, VideoFrame
from midsag_services.cli.demo_files import MODEL, SPEAKER


def estimate_positions(model: Model, frames: list[VideoFrame]) -> np.ndarray:
    outputs = route_messages([create_feature_stage(model, "face"), create_inversion_stage(model, "face")], frames)
    return np.concatenate([output.mean for output in outputs if isinstance(output, Estimate)])


def dither_frames(frames: list[VideoFrame]) -> list[VideoFrame]:
    """A control: each value off by at most 1 in 255, which is less than a camera's own noise."""
    random = np.random.default_rng(0)
    noisy = (frame.image + random.integers(-1, 2, frame.image.shape, np.int16) for frame in frames)
    return [
        replace(frame, image=image.clip(0, 255).astype(np.uint8)) for frame, image in zip(frames, noisy, strict=True)
    ]


def measure_compression(label: str, model: Model, videos: list[Path]) -> None:
    moves, controls, spreads, raw_bytes, sent_bytes, cpu, count = [], [], [], 0, 0, 0.0, 0
    for video in videos:
        frames, start = list(read_video(video)), time.process_time()
        sent = [encode_message(frame, compress=True) for frame in frames]
        received = [decode_message(message) for message in sent]
        cpu, count = cpu + time.process_time() - start, count + len(frames)
        raw_bytes += sum(frame.image.size for frame in frames)
        sent_bytes += sum(len(part) for message in sent for part in message)
        raw = estimate_positions(model, frames)
        moves.append(estimate_positions(model, received) - raw)
        controls.append(estimate_positions(model, dither_frames(frames)) - raw)
        spreads.append(raw - np.nanmean(raw, axis=0))
    move, control, spread = (np.sqrt(np.nanmean(np.concatenate(item) ** 2)) for item in (moves, controls, spreads))
    print(
        f"{label}: {count} frames, {raw_bytes / count / 1000:.0f} kB raw and {sent_bytes / count / 1000:.0f} kB sent, "
        f"{1000 * cpu / count:.1f} ms of CPU for both ends; the estimate moves {move:.3f} mm RMS, "
        f"and {control:.3f} mm with dither; its own SD is {spread:.2f} mm"
    )


if __name__ == "__main__":
    demo = Model.load(MODEL)
    measure_compression("rendered demo", demo, [SPEAKER / "demo" / "demo.mp4"])
    if data := os.environ.get("MIDSAG_DATA"):
        measure_compression("real, GRID", demo, sorted(Path(data, "grid", "speakers").glob("*.mpg")))
