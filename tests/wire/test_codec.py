from contextlib import suppress

import msgspec
import numpy as np
import pytest

from midsag.core.timebase import TICK
from midsag.transport.message_validation import validate_contents
from midsag.wire import control, messages
from midsag.wire.codec import MalformedError, decode_message, encode_message
from midsag.wire.topics import TOPICS

TABLE = np.arange(6.0).reshape(2, 3).T  # not contiguous
ESTIMATE = {"channels": ("TT_x", "TT_y"), "inputs": ("audio",), "mean": TABLE, "sd": TABLE + 1}
FIELDS = {
    messages.Audio: {"rate": 16_000, "samples": np.linspace(-1, 1, 9, dtype=np.float32)},
    messages.VideoFrame: {"image": np.arange(24, dtype=np.uint8).reshape(2, 4, 3)},
    messages.Coils: {"channels": ("UL_x", "é"), "offsets": np.arange(3), "values": TABLE * [1, np.nan]},
    messages.Features: {"rate": 25, "basis": "lsp@25", "values": TABLE},
    messages.Estimate: ESTIMATE,
    messages.FaceView: {"camera": b"\xff\xd8", "mouth": np.ones((23, 33, 3), np.uint8), "outline": ((0.1, 0.2),)},
    messages.Marker: {"event": "start", "name": "a", "text": "é"},
    messages.Command: {"id": "1", "verb": "record", "to": ("recorder",), "arguments": {"a": 1}, "payload": b"\0"},
    messages.Acknowledgement: {"id": "1", "results": {"a": "b"}},
    messages.Deadline: {},
    messages.Roster: {"services": (messages.ServiceStatus(name="face", delay_ms=1.5),)},
}


def create_example(topic):
    kind = TOPICS[topic].type
    return kind(topic=topic, time=7 * TICK, source="test", seq=3, end=9 * TICK, **FIELDS[kind])


def corrupt_frame(frame, random):
    frame, index = bytearray(frame), random.integers(len(frame))
    frame[index : index + random.choice([0, 1, 1, 1, len(frame)])] = random.bytes(random.integers(2))
    return bytes(frame)


@pytest.mark.parametrize("topic", TOPICS)
def test_a_message_survives_the_wire(topic):
    sent = create_example(topic)
    received = decode_message([bytes(frame) for frame in encode_message(sent)])
    assert type(received) is type(sent)
    np.testing.assert_equal(msgspec.structs.asdict(received), msgspec.structs.asdict(sent))


@pytest.mark.parametrize("topic", TOPICS)
def test_damage_gives_a_message_or_one_kind_of_error(topic):
    random, refused = np.random.default_rng(0), 0
    for _ in range(500):
        frames = [bytes(frame) for frame in encode_message(create_example(topic))]
        qualifier = random.integers(len(frames))
        frames[qualifier] = corrupt_frame(frames[qualifier], random)
        try:
            validate_contents(decode_message(frames[: random.choice([1, 2, 9, 9, 9, 9])]), now=9 * TICK)
        except MalformedError:
            refused += 1
    assert 100 < refused < 500


def test_a_damaged_heartbeat_gives_a_heartbeat_or_one_kind_of_error():
    sent = control.Heartbeat(5, messages.ServiceStatus(name="face"), control.Playback(9, ("bus",), control.Cue(1, 2)))
    assert control.unpack_control(control.pack_control(sent), control.Heartbeat) == sent
    random = np.random.default_rng(0)
    for _ in range(1000):
        with suppress(MalformedError):
            assert isinstance(
                control.unpack_control(corrupt_frame(control.pack_control(sent), random), control.Heartbeat),
                control.Heartbeat,
            )
