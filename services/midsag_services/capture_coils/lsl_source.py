"""Publishing `coils.measured` from a Lab Streaming Layer stream."""

import re
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np

from midsag.core.errors import MidsagError
from midsag.core.timebase import MILLISECOND, SECOND, TICK
from midsag.transport.client import BusClient
from midsag.transport.message_validation import MAX_EARLINESS
from midsag.wire.messages import Coils
from midsag.wire.topics import TOPICS
from midsag_services.runner.lsl import import_pylsl, measure_lsl_offset
from midsag_services.runner.options import ServiceOptions

_MILLIMETRES = {"mm": 1, "millimeter": 1, "cm": 10, "centimeter": 10, "m": 1000, "meter": 1000}
_SEARCH = SECOND  # long enough for a second stream of the same name to answer
_STREAM_TIMEOUT = 5 * SECOND
_MAX_ROWS = 4096


def capture_coils(options: ServiceOptions) -> None:
    """Wait for the stream, and reconnect whenever it is lost."""
    name = (options.source or "").removeprefix("lsl:")
    if not name:
        raise MidsagError(f"{options.name} needs the stream's name. Pass --source lsl:NAME.")
    pylsl = import_pylsl()
    delay = round(options.own.get("delay", 0) * MILLISECOND)
    with options.create_client() as client:
        while True:
            inlet = pylsl.StreamInlet(_find_stream(pylsl, name, client), max_buflen=2, recover=False)
            with suppress(pylsl.util.LostError, pylsl.util.TimeoutError):
                _relay_samples(pylsl, inlet, client, delay)


def find_coil_columns(info: Any) -> tuple[tuple[str, ...], list[int], np.ndarray]:
    """The names of the channels that are a coil's x or y, their columns, and the millimetres in each one's unit."""
    source, count = f"lsl:{info.name()}", info.channel_count()
    labels = [label or "" for label in info.get_channel_labels() or []][:count]
    columns = [index for index, label in enumerate(labels) if re.fullmatch(r"\w+_[xyXY]", label)]
    channels = tuple(labels[index][:-1].upper() + labels[index][-1].lower() for index in columns)
    if not channels or len(set(channels)) < len(channels):
        raise MidsagError(f"{source}: does not name its coils. Label its channels, each once, as in TT_x and TT_y.")
    stated = info.get_channel_units() or [None] * len(labels)
    units = [(stated[index] or "mm").lower().replace("metre", "meter").replace("meters", "meter") for index in columns]
    if unknown := set(units) - set(_MILLIMETRES):
        raise MidsagError(f"{source}: has positions in {min(unknown)!r}. Send millimeters, centimeters or meters.")
    return channels, columns, np.array([_MILLIMETRES[unit] for unit in units], float)


def _find_stream(pylsl: ModuleType, name: str, client: BusClient) -> Any:
    resolver = pylsl.ContinuousResolver(forget_after=2)  # of all streams, as a query would read the name as XPath
    while True:
        client.wait_until(client.clock.read_time() + _SEARCH)
        seen = resolver.results()
        named = [info for info in seen if info.name() == name]
        if len(named) == 1:
            if named[0].channel_format() == pylsl.cf_string:
                raise MidsagError(f"lsl:{name}: carries text, not positions. Name the stream of the coils.")
            return named[0]
        if named:
            problem = f"{len(named)} LSL streams are called {name}. Stop or rename all but one."
        else:
            others = ", ".join(sorted({info.name() for info in seen})[:8]) or "none"
            problem = f"Waiting for an LSL stream called {name}. Streams in sight: {others}."
        client.metrics.report_problem(problem, client.clock.read_time())


def _relay_samples(pylsl: ModuleType, inlet: Any, client: BusClient, delay: int) -> None:
    info = inlet.info(timeout=_STREAM_TIMEOUT / SECOND)
    channels, columns, millimetres = find_coil_columns(info)
    last_seen, newest = client.clock.read_time(), -np.inf
    while True:
        client.wait_until(client.clock.read_time() + TICK // 2)
        try:
            correction = inlet.time_correction(timeout=0)
        except pylsl.util.TimeoutError:  # the first estimate takes most of a second, and heartbeats must go on
            correction = None
        rows, stamps = inlet.pull_chunk(max_samples=_MAX_ROWS)
        now = client.clock.read_time()
        if correction is None or not len(stamps):
            if now - last_seen > _STREAM_TIMEOUT:
                client.metrics.report_problem(f"The LSL stream {info.name()} is silent. Check its sender.", now)
            continue
        last_seen = now
        times = np.rint((np.array(stamps) + correction) * SECOND) + measure_lsl_offset(pylsl, client.clock) - delay
        is_on_time = (times > now - TOPICS["coils.measured"].max_age) & (times < now + MAX_EARLINESS // 2)
        if not is_on_time.any():
            client.metrics.report_problem(
                f"The LSL stream {info.name()} is late, or not stamped with LSL's clock.", now
            )
        kept = is_on_time & (times > np.maximum.accumulate([newest, *np.where(is_on_time, times, -np.inf)])[:-1])
        client.metrics.late += int((~kept).sum())
        if kept.any():
            newest, times = times[kept][-1], times[kept].astype(np.int64)
            values = np.array(rows, float)[kept][:, columns] * millimetres
            values[np.isinf(values)] = np.nan
            client.publish_message(
                Coils(time=int(times[0]), channels=channels, offsets=times - times[0], values=values)
            )
