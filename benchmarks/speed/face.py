"""From a camera frame to the mouth's components, beside MediaPipe's face mesh. Each clip begins with a search."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from face_tracking import collect_mouth_images, load_frames
from midsag.face.basis import MouthBasis, learn_basis
from midsag.face.reference import FaceReference
from midsag.face.tracker import MouthTracker, learn_reference
from speed.rows import Row, find_real_data

ROUNDS = 3
# MediaPipe needs older libraries than midsag does.
PEER_PYTHON = Path(os.environ.get("MIDSAG_MEDIAPIPE_PYTHON", Path(__file__).parents[2] / ".venv-mediapipe/bin/python"))


def measure_rows() -> Iterator[Row]:
    if not PEER_PYTHON.exists():
        raise SystemExit(f"{PEER_PYTHON} is missing. `make bench` installs MediaPipe there.")
    first, *others = sorted(find_real_data("grid").glob("s1/*.mp4"))
    reference = learn_reference(load_frames(first))
    basis = learn_basis(collect_mouth_images([load_frames(first)], reference))
    for size in ((360, 288), (640, 480)):
        clips = np.array([[cv2.resize(image, size) for image in load_frames(clip)] for clip in others[7::12]])
        np.save(frames := Path(tempfile.gettempdir(), "frames.npy"), clips)
        rounds = [(*_time_tracker(clips, reference, basis), *_time_peer(frames)) for _ in range(ROUNDS)]
        own, tracked, peer, results = map(statistics.median, zip(*rounds, strict=True))
        count = clips.shape[0] * clips.shape[1]
        detail = f"{1e3 * own / count:.2f} ms against {1e3 * peer / count:.2f}; found {tracked}, {results:g} of {count}"
        job = f"Face frame to components, {size[0]} × {size[1]}, real, against MediaPipe"
        yield Row(job, peer / own, "times", "at least", 3, detail)


def _time_tracker(clips: np.ndarray, reference: FaceReference, basis: MouthBasis) -> tuple[float, int]:
    start, rows = time.process_time(), []
    for images in clips:
        tracker = MouthTracker(reference)
        rows += [basis.project(mouth.image[None]) for mouth in map(tracker.track, images) if mouth]
    return time.process_time() - start, len(rows)


def _time_peer(frames: Path) -> tuple[float, ...]:
    command = [PEER_PYTHON, "-P", Path(__file__).with_name("face_mesh.py"), frames]
    return tuple(map(float, subprocess.run(command, check=True, capture_output=True).stdout.split()))
