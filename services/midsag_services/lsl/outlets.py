"""One LSL outlet for each stream of estimates, and one for markers."""

import hashlib
import socket
from types import ModuleType
from typing import Any

import numpy as np

from midsag.core.errors import MidsagError
from midsag.core.timebase import SECOND, TICK
from midsag.transport.address import BusAddress
from midsag.wire.codec import MalformedError, format_address
from midsag.wire.messages import Estimate, Marker

_MAX_STREAMS = 15  # with the markers, liblsl's default range of ports holds no more


class Outlets:
    def __init__(self, pylsl: ModuleType, bus: BusAddress) -> None:
        self._pylsl, self._bus = pylsl, bus
        self._estimates: dict[tuple[str, str], tuple[tuple[str, ...], Any]] = {}
        # Open from the start, so that a recording program can choose it before the first marker.
        self._markers = self._open_outlet(self._create_stream_info("marker", "", "Markers", ["marker"], 0, "string"))

    def push_message(self, message: Estimate | Marker, lsl_zero: int) -> None:
        """`lsl_zero` is the bus's time when LSL's clock read zero."""
        stamp = (message.time - lsl_zero) / SECOND
        if isinstance(message, Marker):
            self._markers.push_sample([f"{message.event}\t{message.name}\t{message.text}"], stamp)
            return
        outlet = self._get_outlet(message)
        for tick, row in enumerate(np.hstack([message.mean, message.sd]).tolist()):
            outlet.push_sample(row, stamp + tick * TICK / SECOND)

    def _get_outlet(self, estimate: Estimate) -> Any:
        key = estimate.topic, estimate.stream
        if key in self._estimates and self._estimates[key][0] != estimate.channels:
            del self._estimates[key]  # another model, and an outlet's channels are fixed
        if key not in self._estimates:
            if len(self._estimates) == _MAX_STREAMS:
                raise MalformedError(f"LSL already carries {_MAX_STREAMS} streams of estimates")
            labels = [*estimate.channels, *(f"{channel}_sd" for channel in estimate.channels)]
            info = self._create_stream_info(*key, "MoCap", labels, SECOND / TICK, "float32")
            info.set_channel_units("millimeters")
            self._estimates[key] = estimate.channels, self._open_outlet(info)
        return self._estimates[key][1]

    def _create_stream_info(
        self, topic: str, stream: str, kind: str, labels: list[str], rate: float, number_format: str
    ) -> Any:
        name = f"midsag/{format_address(topic, stream, self._bus.rig).decode()}"
        # An inlet reconnects by itself to an outlet that comes back with the same source.
        source = " ".join([socket.gethostname(), str(self._bus), name, *labels])
        identity = hashlib.sha256(source.encode()).hexdigest()[:16]
        info = self._pylsl.StreamInfo(name, kind, len(labels), rate, number_format, identity)
        info.set_channel_labels(labels)
        return info

    def _open_outlet(self, info: Any) -> Any:
        try:
            return self._pylsl.StreamOutlet(info)
        except RuntimeError as error:
            raise MidsagError(f"LSL cannot open {info.name()}. Check the ports that lsl_api.cfg allows.") from error
