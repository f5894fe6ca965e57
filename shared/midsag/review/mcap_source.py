"""An MCAP file as a review source. Only the messages of the requested time range are read."""

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import Any

import numpy as np
from msgspec.structs import replace

from midsag.core.errors import MidsagError
from midsag.core.timebase import SECOND, TICK
from midsag.corpus.coil_files import CoilTrack
from midsag.formats.labels import Interval
from midsag.recording.coil_rows import merge_coil_rows
from midsag.recording.reader import RecordingReader
from midsag.recording.takes import TakeLog
from midsag.review.source import ReviewSource, Tier
from midsag.wire.messages import Audio, Coils, Marker, Message, VideoFrame
from midsag.wire.topology import CAPTURE_TOPICS

_MARKERS_PER_CALL = 50
_MAX_JOIN_ERROR = SECOND // 32_000  # half a sample at the rate of analysis


class McapSource(ReviewSource):
    """Time 0 is the last tick before the first sensor's message, so the ticks are those of the recorded bus.

    Of several streams it reads the unnamed one, or else the first.
    """

    def __init__(self, reader: RecordingReader) -> None:
        self._reader, self.name, self.notes = reader, reader.path.name, []
        self._streams: dict[str, str] = {}
        for kind, topic in zip(("audio", "video", "coils"), CAPTURE_TOPICS, strict=True):
            if names := reader.names(topic):
                self._streams[kind] = min(names)
            if len(names) > 1:
                self.notes.append(f"Of several streams, {min(names)} is shown.")
        if not self._streams:
            raise MidsagError(f"{self.name}: has no sound, video or coils. Record again, without --topics.")
        self.kinds = set(self._streams)
        self._origin = min(int(reader.get_times(name)[0]) for name in self._streams.values()) // TICK * TICK
        last_messages = [
            message
            for name in self._streams.values()
            for message in reader.messages([name], reader.get_times(name)[-1])
        ]
        self.length = max(map(_get_end_time, last_messages)) - self._origin
        self.coil_channels = next((message.channels for message in last_messages if isinstance(message, Coils)), ())
        if reader.is_truncated:
            self.notes.append(
                "The file is truncated: it was copied in part, or its recorder was killed or is still running. "
                "What it holds is shown."
            )
        self._markers, self._takes = reader.messages(reader.names("marker")), TakeLog()
        self._script_markers: list[Marker] = []

    def read_first_sound_block(self) -> Audio:
        first_time = int(self._reader.get_times(self._streams["audio"])[0])
        return next(self.read_sound(0, first_time - self._origin + 1))

    def read_sound(self, start: int, stop: int) -> Iterator[Audio]:
        return _join_blocks(self._read_messages("audio", start, stop))

    def read_frames(self, start: int, stop: int) -> Iterator[VideoFrame]:
        return self._read_messages("video", start, stop)

    def read_coils(self, start: int, stop: int) -> CoilTrack | None:
        blocks = [block for block in self._read_messages("coils", start, stop) if block.valid]
        if not blocks:
            return None
        if len({block.channels for block in blocks}) > 1:
            raise MidsagError(f"{self.name}: its coils change midway. Record each set of coils in a file of its own.")
        times, values = merge_coil_rows(blocks)
        return CoilTrack(blocks[0].channels, times, values) if len(times) > 1 else None

    def read_tiers(self) -> tuple[list[Tier], bool]:
        markers = list(islice(self._markers, _MARKERS_PER_CALL))
        for marker in markers:
            assert isinstance(marker, Marker)
            self._takes.add_marker(marker, self._reader.path)
            self._script_markers += [marker] * (marker.event == "note")
        # A script's marker lasts until the next one.
        times = sorted([(marker.time, marker.text) for marker in self._script_markers])
        spans = {
            "takes": [(take.start, take.stop, take.text or take.name) for take in self._takes.list_kept_takes()],
            "markers": [
                (start, stop, text) for (start, text), (stop, _) in pairwise([*times, (self._origin + self.length, "")])
            ],
        }
        tiers = [
            (
                name,
                [
                    Interval((start - self._origin) / SECOND, (stop - self._origin) / SECOND, text)
                    for start, stop, text in rows
                ],
            )
            for name, rows in spans.items()
            if rows
        ]
        return tiers, len(markers) < _MARKERS_PER_CALL

    def _read_messages(self, kind: str, start: int, stop: int) -> Iterator[Any]:
        if name := self._streams.get(kind):
            for message in self._reader.messages([name], self._origin + start, self._origin + stop):
                yield replace(message, time=message.time - self._origin, end=None, stream="")


def _join_blocks(blocks: Iterable[Audio]) -> Iterator[Audio]:
    """The stages' cost is mostly per block, and a microphone's blocks are short."""
    runs: list[list[Audio]] = []
    sample_count = 0
    for block in blocks:
        first = runs[-1][0] if runs else None
        if (
            first is None
            or sample_count >= first.rate  # a longer block costs memory and saves no time
            or (block.rate, block.valid) != (first.rate, first.valid)
            or abs(block.time - first.time - sample_count * SECOND // first.rate) > _MAX_JOIN_ERROR
        ):
            runs.append([])
            sample_count = 0
        runs[-1].append(block)
        sample_count += len(block.samples)
    return (replace(run[0], samples=np.concatenate([block.samples for block in run])) for run in runs)


def _get_end_time(message: Message) -> int:
    if isinstance(message, Audio):
        return message.time + message.duration
    if isinstance(message, Coils):
        return message.time + int(message.offsets.max(initial=0)) + 1
    return message.time + TICK
