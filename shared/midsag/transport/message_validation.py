"""Rejecting messages that decode, but would stall a stage or overflow its arithmetic."""

import numpy as np

from midsag.core.arrays import compute_energy
from midsag.core.timebase import MILLISECOND, SECOND, TICK
from midsag.wire.codec import MalformedError
from midsag.wire.messages import Audio, Coils, Estimate, Features, Message

MAX_EARLINESS = 500 * MILLISECOND
_MAX_MAGNITUDE = 1e10


def validate_contents(message: Message, now: int) -> None:
    span, tables = _get_contents(message)
    if max(message.time + span, message.end or 0) > now + MAX_EARLINESS:
        raise MalformedError(f"{message.topic} reaches into the future, so it is not on the bus clock")
    for table in tables:
        if not compute_energy(table) < _MAX_MAGNITUDE and (np.abs(table) > _MAX_MAGNITUDE).any():
            raise MalformedError(f"{message.topic} holds numbers too large to be measurements")
        if not table.size and not (isinstance(message, Features) and message.end is not None):
            raise MalformedError(f"{message.topic} is empty")


def _get_contents(message: Message) -> tuple[int, tuple[np.ndarray, ...]]:
    """How long after the first row the last one comes, and the arrays of measurements."""
    match message:
        case Audio():
            return message.duration, (message.samples,)
        case Coils():
            offsets = message.offsets if len(message.offsets) else [0]
            if offsets[0] < 0:
                raise MalformedError(f"{message.topic} has rows before its own time")
            return int(offsets[-1]), (message.values,)
        case Features():
            return (len(message.values) - 1) * SECOND // message.rate, (message.values,)
        case Estimate():
            return (len(message.mean) - 1) * TICK, (message.mean, message.sd)
    return 0, ()
