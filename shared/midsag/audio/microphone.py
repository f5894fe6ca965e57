"""A PortAudio input device."""

import queue
from collections.abc import Callable
from types import ModuleType
from typing import Any, Self

import numpy as np

from midsag.audio.sample_clock import SampleClock
from midsag.core.arrays import is_all_finite
from midsag.core.errors import MidsagError
from midsag.core.operating_system import read_clock_ns
from midsag.core.timebase import SECOND, TICK
from midsag.wire.messages import Audio

PERIOD_SECONDS = 0.01  # the device's callback period. Sound servers seldom deliver more often.
_QUEUE_BLOCKS = 50
_STALL_SECONDS = 3
_MUTED_AFTER_SECONDS = 0.5


def list_microphones() -> list[tuple[int, str]]:
    host_apis = _import_sounddevice().query_hostapis()
    return [
        (device["index"], f"{device['name']} [{host_apis[device['hostapi']]['name']}]") for device in _list_inputs()
    ]


def find_microphone(name: str) -> dict[str, Any]:
    """The input whose name is `name`, or else contains it. Windows lists each device once for every host API."""
    partial_matches = [
        device for device in _list_inputs() if all(word in device["name"].lower() for word in name.lower().split())
    ]
    matches = [device for device in partial_matches if device["name"].lower() == name.lower()] or partial_matches
    if not matches:
        raise ValueError("no input has this name")
    default_api = _import_sounddevice().default.hostapi
    host_api = min((device["hostapi"] for device in matches), key=lambda index: (index != default_api, index))
    device, *others = (device for device in matches if device["hostapi"] == host_api)
    if others:
        names = ", ".join(f"{match['index']} ({match['name']})" for match in (device, *others))
        raise MidsagError(f"Microphone {name!r} matches several inputs: {names}. Give --audio one of these numbers.")
    return device


class Microphone:
    """Opens at the device's own rate, since a rate that passes PortAudio's check can still abort.

    `channel` counts from 1; with None, the system gives one channel. It can be entered again after the device is lost.
    A block ends with the period that reaches `next_cut` of the block's start, on the monotonic clock.
    """

    def __init__(self, device: str | None = None, channel: int | None = None) -> None:
        self._device = int(device) if device and device.isdecimal() else None if device == "default" else device
        self._name = "The default microphone" if self._device is None else f"Microphone {self._device!r}"
        self._channel, self._is_retry, self._opened_device = channel, False, ""
        self.next_cut: Callable[[int], int] = lambda start: start + TICK
        self.overflows = 0

    def __enter__(self) -> Self:
        sounddevice = _import_sounddevice()
        self._blocks: queue.Queue[tuple[int, bytearray]] = queue.Queue(_QUEUE_BLOCKS)
        self._pending_samples, self._cut, self._silent_samples = bytearray(), 0, 0
        try:
            if self._is_retry:  # PortAudio lists the devices only as it initialises
                sounddevice._terminate()
                sounddevice._initialize()
            self._is_retry = True
            device = self._find_device()
            self._rate, self._channel_count = int(device["default_samplerate"]), self._count_channels(device)
            self._clock = SampleClock(self._rate)
            self._stream = sounddevice.RawInputStream(
                self._rate,
                round(self._rate * PERIOD_SECONDS),
                device["index"],
                channels=self._channel_count,
                dtype="float32",
                latency="low",
                callback=self._handle_period,
            )
            self._stream.start()
        except (sounddevice.PortAudioError, ValueError) as error:
            raise MidsagError(
                f"{self._name} is missing or busy ({str(error).splitlines()[0]}). Plug it in, close other programs "
                "that use it, or choose one from `midsag devices` with --audio."
            ) from error
        return self

    def __exit__(self, *error: object) -> None:
        self._stream.close()

    def read_block(self) -> Audio:
        """The next block, on the monotonic clock. It is invalid once the device has given only zeros for a while."""
        try:
            end, sound = self._blocks.get(timeout=_STALL_SECONDS)
        except queue.Empty:
            raise MidsagError(f"{self._name} has stopped giving sound. Plug it in again.") from None
        samples = np.frombuffer(sound, np.float32)[(self._channel or 1) - 1 :: self._channel_count]
        self._silent_samples = 0 if np.count_nonzero(samples) else self._silent_samples + len(samples)
        return Audio(
            time=end - len(samples) * SECOND // self._rate,
            rate=self._rate,
            samples=samples if is_all_finite(samples) else np.nan_to_num(samples),
            valid=self._silent_samples < _MUTED_AFTER_SECONDS * self._rate,
        )

    def _find_device(self) -> dict[str, Any]:
        if isinstance(self._device, str):
            return find_microphone(self._device)
        if self._opened_device and self._device is not None:
            # After a replug the index can belong to another device, so it counts only among those of the same name.
            same_name_devices = [device for device in _list_inputs() if device["name"] == self._opened_device]
            return next(
                (device for device in same_name_devices if device["index"] == self._device), None
            ) or find_microphone(self._opened_device)
        device: dict[str, Any] = _import_sounddevice().query_devices(self._device, "input")
        self._opened_device = device["name"]
        return device

    def _count_channels(self, device: dict[str, Any]) -> int:
        if self._channel is None:
            return 1
        if self._channel > (available_count := device["max_input_channels"]):
            raise MidsagError(
                f"{self._name} has no channel {self._channel}. Give --audio-channel 1 to {available_count}."
            )
        return int(min(max(self._channel, 2), available_count))  # a request for one channel can give a mix of two

    def _handle_period(self, sound: Any, frames: int, times: Any, status: Any) -> None:
        if status.input_overflow:
            self.overflows += 1
            self._clock, self._pending_samples = SampleClock(self._rate), bytearray()
        start = self._clock.stamp_block(frames, read_clock_ns())
        if not self._pending_samples:
            self._cut = self.next_cut(start)
        self._pending_samples += sound
        if (end := start + frames * SECOND // self._rate) >= self._cut:
            try:
                self._blocks.put_nowait((end, self._pending_samples))
            except queue.Full:
                self.overflows += 1
            self._pending_samples = bytearray()


def _list_inputs() -> list[dict[str, Any]]:
    return [device for device in _import_sounddevice().query_devices() if device["max_input_channels"]]


def _import_sounddevice() -> ModuleType:
    try:
        import sounddevice
    except OSError as error:
        raise MidsagError(
            "Microphones need PortAudio, which is not installed. On Debian or Ubuntu: apt install libportaudio2."
        ) from error
    return sounddevice
