"""Preview images of the tracker's output."""

import cv2
import numpy as np
from msgspec.structs import replace

from midsag.face.tracker import Mouth
from midsag.video.size import fit_size
from midsag.wire.messages import MOUTH_SHAPE, FaceView, VideoFrame

VIEW_SIDE = 320
JPEG_QUALITY = 75
OUTLINE_COLOUR = (80, 255, 160)
SUBPIXEL_BITS = 4


def create_view(frame: VideoFrame, mouth: Mouth | None) -> FaceView:
    height, width = frame.image.shape[:2]
    small = cv2.resize(frame.image, fit_size(width, height, VIEW_SIDE), interpolation=cv2.INTER_LINEAR)
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    outline = ((mouth.corners + 0.5) / (width, height)).tolist() if mouth else []
    return FaceView(
        time=frame.time,
        end=frame.end,
        valid=mouth is not None,
        camera=jpeg.tobytes(),
        mouth=mouth.image if mouth else np.zeros(MOUTH_SHAPE, np.uint8),
        outline=tuple((x, y) for x, y in outline),
    )


def annotate_frame(frame: VideoFrame, mouth: Mouth | None) -> VideoFrame:
    """The frame with the mouth's outline, and beside it the stabilised mouth, enlarged."""
    height, width = frame.image.shape[:2]
    zoom = max(1, min(8, height // MOUTH_SHAPE[0]))
    rows, columns = MOUTH_SHAPE[0] * zoom, MOUTH_SHAPE[1] * zoom
    canvas = np.zeros((max(height, rows), width + columns, 3), np.uint8)
    canvas[:height, :width] = frame.image
    top = (len(canvas) - rows) // 2
    if mouth is None:
        cv2.putText(
            canvas,
            "no face",
            (width + 8, top + rows // 2),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.7,
            (255, 255, 255),
            1,
            cv2.LINE_AA,
        )
    else:
        corners = np.round(mouth.corners * 2**SUBPIXEL_BITS).astype(np.int32)
        cv2.polylines(canvas, [corners], True, OUTLINE_COLOUR, 1, cv2.LINE_AA, SUBPIXEL_BITS)
        canvas[top : top + rows, width:] = mouth.image.repeat(zoom, axis=0).repeat(zoom, axis=1)
    return replace(frame, image=canvas)
