"""One browser's feed: bus messages converted to rows per tick, in the model's channels."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from midsag.core.arrays import interpolate_rows
from midsag.core.timebase import MILLISECOND, TICK, TICK_RATE, ceil_to_index
from midsag.models.card import ModelCard
from midsag.tract.anatomy import Anatomy
from midsag.tract.tongue import PARAMETERS, fit_tongue
from midsag.tract.variables import tract_variables
from midsag.tract.velum import compute_velum_opening
from midsag.wire.messages import Coils, Estimate, FaceView, Message, Roster

BACKLOG = 512  # messages buffered for a browser that has stopped requesting
MAX_BLOCK = 10 * TICK_RATE  # ticks; the page shows fewer
MAX_COIL_GAP = 50 * MILLISECOND
LANDMARKS = ("palate", "upper_lip", "lower_lip", "jaw", "uvula", "pharynx")


def encode_greeting(card: ModelCard, anatomy: Anatomy) -> bytes:
    """The first message on each connection, so that a page follows a restart with another model."""
    spread = _select_channels(np.array([anatomy.mean, anatomy.low, anatomy.high]), anatomy.channels, card.channels)
    head = {name: anatomy.rotate_to_head_frame(getattr(anatomy, name)).round(2).tolist() for name in LANDMARKS}
    head |= dict(zip(("mean", "low", "high"), spread.tolist(), strict=True))
    head |= {name: getattr(anatomy, name) for name in ("tongue", "palate_traced", "pitch", "size")}
    head["incisor"] = anatomy.incisor.tolist()
    model = anatomy.tongue_model
    head["coil_points"] = model.coil_points.tolist() if model else []
    head["spreads"] = dict(zip(PARAMETERS, model.spread.tolist(), strict=True)) if model else {}
    return msgspec.json.encode({"card": card, "anatomy": head, "tick_rate": TICK_RATE}, enc_hook=float)


def _select_channels(values: np.ndarray, channels: Sequence[str], requested: Sequence[str]) -> np.ndarray:
    """Return the requested columns rounded to 0.01 mm, NaN (null in JSON) for absent ones."""
    if channels != requested:
        padded = np.column_stack([values, np.full(len(values), np.nan)])
        values = padded[:, [channels.index(name) if name in channels else -1 for name in requested]]
    return values.astype(float).round(2)


class Feed:
    """A thread-safe buffer: one thread adds messages while another calls `take_batch`."""

    def __init__(self, channels: tuple[str, ...], anatomy: Anatomy) -> None:
        self._channels = channels
        self._anatomy = anatomy
        self._backlog: deque[Estimate | Coils] = deque(maxlen=BACKLOG)
        self._face: deque[FaceView] = deque(maxlen=1)
        self._roster: deque[Roster] = deque(maxlen=1)
        self._coil_times = np.empty(0, np.int64)  # the last row, for a tick that falls between two blocks
        self._coil_rows = np.empty((0, len(channels)))

    def put_message(self, message: Message) -> None:
        if isinstance(message, Estimate | Coils):
            self._backlog.append(message)
        elif isinstance(message, FaceView):
            self._face.append(message)
        elif isinstance(message, Roster):
            self._roster.append(message)

    def take_batch(self) -> bytes:
        """Return the messages since the last call, as JSON."""
        rows: list[dict[str, Any]] = []
        for _ in range(len(self._backlog)):
            message = self._backlog.popleft()
            rows += self._convert_estimate(message) if isinstance(message, Estimate) else self._convert_coils(message)
        if with_coils := [row for row in rows if "mean" in row]:
            self._add_tongues(with_coils)
        batch: dict[str, Any] = {"rows": rows}
        if self._face:
            face = self._face.pop()
            batch["face"] = {
                "found": bool(face.valid),
                "camera": face.camera,
                "mouth": face.mouth.tobytes(),
                "outline": face.outline,
            }
        if self._roster:
            batch["services"] = self._roster.pop().services
        return msgspec.json.encode(batch, enc_hook=float)

    def _add_tongues(self, rows: list[dict[str, Any]]) -> None:
        """All series in one fit, which costs little more than one. Contours are in the drawing's frame."""
        anatomy = self._anatomy
        coils = _select_channels(np.array([row["mean"] for row in rows]), self._channels, anatomy.channels)
        shapes = fit_tongue(anatomy, coils)
        contours = (anatomy.rotate_to_head_frame(shapes.contour) / anatomy.size).round(2)
        variables = tract_variables(anatomy, coils, shapes)
        readings = np.column_stack([shapes.parameters, *variables.values()]).round(1).tolist()
        openings = compute_velum_opening(anatomy, coils).round(2).tolist()
        for row, contour, reading, opening in zip(rows, contours, readings, openings, strict=True):
            if not math.isnan(opening):
                row["velum"] = opening
            row["gauges"] = dict(zip((*PARAMETERS, *variables), reading, strict=True))
            if np.isfinite(contour[0, 0]):
                row["contour"] = contour.tolist()

    def _convert_estimate(self, estimate: Estimate) -> Iterator[dict[str, Any]]:
        mean, sd = (
            _select_channels(block[-MAX_BLOCK:], estimate.channels, self._channels).tolist()
            for block in (estimate.mean, estimate.sd)
        )
        first = int(estimate.time) // TICK + len(estimate.mean) - len(mean)
        name = estimate.topic.removeprefix("estimate.")
        series = {"series": "shadow", "name": f"{name}@{estimate.stream}"} if estimate.stream else {"series": name}
        for row in range(len(mean)):
            values = {"mean": mean[row], "sd": sd[row], "inputs": estimate.inputs} if estimate.valid else {}
            yield {**series, "tick": first + row, **values}

    def _convert_coils(self, coils: Coils) -> Iterator[dict[str, Any]]:
        if not len(coils.offsets) or not coils.valid:
            return
        times, rows = coils.time + coils.offsets, _select_channels(coils.values, coils.channels, self._channels)
        start = int(times[0])
        if len(self._coil_times) and 0 < start - self._coil_times[0] <= MAX_COIL_GAP:
            start = int(self._coil_times[0]) + 1
            times, rows = np.concatenate([self._coil_times, times]), np.concatenate([self._coil_rows, rows])
        self._coil_times, self._coil_rows = times[-1:], rows[-1:]
        if ticks := range(ceil_to_index(start), int(times[-1]) // TICK + 1)[-MAX_BLOCK:]:
            # The time column is NaN only in a gap, which is skipped. A row of missing coils is sent.
            table = interpolate_rows(times, np.column_stack([times, rows]), np.array(ticks) * TICK, MAX_COIL_GAP)
            for tick, row in zip(ticks, table, strict=True):
                if not np.isnan(row[0]):
                    yield {"series": "measured", "tick": tick, "mean": row[1:].round(2).tolist()}
