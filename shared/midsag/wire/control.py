"""The control channel between a service and the bus: a heartbeat, answered with the time."""

from typing import Annotated, TypeVar

import msgpack
import msgspec
from msgspec import Meta, Struct

from midsag.core.timebase import TICK
from midsag.wire.codec import MalformedError
from midsag.wire.messages import Name, ServiceStatus

# About 70 years, so that sums and differences of them fit in 64 bits.
Instant = Annotated[int, Meta(gt=-(2**61), lt=2**61)]
Span = Annotated[int, Meta(ge=0, lt=2**60)]
Phase = Annotated[int, Meta(ge=0, lt=TICK)]


class Cue(Struct, frozen=True):
    """When files start to play, and how often they repeat, so that all stay in step."""

    origin: Instant
    period: Annotated[int, Meta(gt=0, lt=2**61)]


class Playback(Struct, frozen=True):
    duration: Span
    waits_for: Annotated[tuple[Name, ...], Meta(max_length=100)] = ()  # services that must be ready before the start
    cue: Cue | None = None  # repeated back, so that a restarted bus knows it


class Heartbeat(Struct, frozen=True):
    sent: Instant  # on the sender's own clock
    status: ServiceStatus | None = None  # None from a service that is not ready, or a passive subscriber
    playback: Playback | None = None
    rig: Name = ""
    cut: Phase | None = None  # how long after each tick its sensor has all that the next estimate needs


class Reply(Struct, frozen=True):
    sent: Instant
    bus_time: Instant
    cue: Cue | None = None
    cuts: tuple[Phase, ...] = ()  # those of the rig's services: where sensors should end their blocks


Control = TypeVar("Control", Heartbeat, Reply)


def pack_control(control: Heartbeat | Reply) -> bytes:
    return msgspec.msgpack.encode(control)


def unpack_control(frame: bytes, kind: type[Control]) -> Control:
    try:
        return msgspec.convert(msgpack.unpackb(frame), kind)
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise MalformedError(str(error)) from error
