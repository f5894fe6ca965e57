"""Services started one by one, with the test replacing the sensors."""

import random
from contextlib import ExitStack

import msgpack
import numpy as np
import pytest
import zmq
from msgspec.structs import replace

import midsag
from midsag.audio.reader import read_audio
from midsag.core.timebase import SECOND, TICK
from midsag.transport.commands import send_command
from midsag.transport.sockets import MAX_FRAMES
from midsag.video.reader import read_video
from midsag.wire import control, messages
from midsag.wire.codec import MAX_FRAME_BYTES, encode_message
from midsag.wire.messages import Audio, Coils, Estimate, Features, VideoFrame
from midsag.wire.topics import TOPICS
from midsag_services.cli.demo_files import MODEL, SPEAKER
from rigs import TIMEOUT_S, Launch

READS = {
    "acoustic": "audio.pcm",
    "face": "video.frame",
    "invert-audio": "features.audio",
    "invert-face": "features.face",
    "fusion": "estimate.audio",
    "viewer": "coils.measured",
}
OWN_FIELDS = {
    messages.FaceView: {"camera": b"no picture", "mouth": np.zeros(messages.MOUTH_SHAPE, np.uint8)},
    messages.Marker: {"event": "start", "name": "a"},
    messages.Command: {"id": "a", "verb": "load", "to": (*READS, "recorder"), "payload": b"no model"},
    messages.Acknowledgement: {"id": "a"},
    messages.Deadline: {},
    messages.Roster: {"services": ()},
}
WILD = [
    None,
    True,
    -1,
    0,
    2**63 - 1,
    -(2**63),
    2**64 - 1,
    np.nan,
    np.inf,
    "",
    "\x1b[2J" * 300,
    b"\xff",
    [],
    [[]],
    {"": 0},
]
model = midsag.Model.load(MODEL)


class Bench:
    def __init__(self, stack, directory):
        bus = stack.enter_context(Launch("service", "bus"))
        self.launches = [bus] + [
            stack.enter_context(Launch("service", name, f"--model={MODEL}", ports=bus.ports)) for name in READS
        ]
        recorder = Launch("service", "recorder", f"--output={directory}", ports=bus.ports)
        self.launches.append(stack.enter_context(recorder))
        self.listener = bus.create_listener("estimate.fused", "clock.deadline", "command.ack@*", name="sensors")
        self.listener.wait_until(lambda: self.listener.services.keys() >= {*READS, "recorder"})
        bus.simulate_page()  # the viewer has the bus's ports, and reads most topics only for a page
        self.send_record_action("start")
        self.context = stack.enter_context(zmq.Context())
        self.raw = stack.enter_context(self.context.socket(zmq.XPUB))
        self.raw.connect(bus.bus.publish)
        self.raw.recv()  # the bus's subscription

    def send_record_action(self, action):
        answers = send_command(
            self.listener.client, "record", ["recorder"], {"action": action}, timeout_ns=TIMEOUT_S * SECOND
        )
        return answers["recorder"].results

    def get_current_tick(self):
        return self.listener.client.clock.read_time() // TICK * TICK

    def wait_for_takeover(self):
        """Long enough for a new publisher to take over from one whose last stamps were far apart: over a second."""
        self.listener.wait_for_roster()
        self.listener.wait_for_roster()

    def assert_counter(self, name, counter, total):
        self.listener.wait_until(lambda: getattr(self.listener.services[name], counter) >= total)
        assert getattr(self.listener.services[name], counter) == total

    def assert_working(self):
        sound = next(read_audio(SPEAKER / "demo" / "demo.ogg", 0.04))
        frame = next(read_video(SPEAKER / "demo" / "demo.mp4"))
        start = sent = self.get_current_tick()

        def publish_inputs():
            nonlocal sent
            if (now := self.get_current_tick()) > sent:
                sent = now
                for message in (sound, frame):
                    self.listener.client.publish_message(replace(message, time=now))
            last = max(self.listener.fused, default=0)
            return last > start // TICK and self.listener.fused[last][0] == ("audio", "video")

        self.listener.wait_until(publish_inputs)
        assert [launch.output for launch in self.launches if launch.process.poll() is not None] == []
        assert not any(launch.output for launch in self.launches[:-1])  # the recorder names its file


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with ExitStack() as stack:
        yield Bench(stack, tmp_path_factory.mktemp("recordings"))


def create_message(topic, time, rows=1, value=0.5):
    channels = model.card.channels
    table = np.full((rows, len(channels)), value)
    if topic == "audio.pcm":
        return Audio(time=time, rate=16_000, samples=np.full(640 * rows, value, np.float32))
    if topic == "video.frame":
        return VideoFrame(time=time, image=np.zeros((1, 1, 3), np.uint8))
    if topic == "coils.measured":
        return Coils(time=time, channels=channels, offsets=np.arange(rows) * TICK, values=table)
    if not issubclass(kind := TOPICS[topic].type, Estimate | Features):
        return kind(time=time, **OWN_FIELDS[kind])
    if topic.startswith("estimate"):
        return Estimate(topic=topic, time=time, channels=channels, inputs=("audio",), mean=table, sd=table)
    front_end = model.front_ends[topic.removeprefix("features.")]
    values = np.full((rows, front_end.width), value)
    return Features(topic=topic, time=time, rate=front_end.rate, basis=front_end.basis, values=values)


def generate_bad_messages(topic, now):
    """Each is to be counted once."""
    good, future = create_message(topic, now), 2**62 // TICK * TICK
    odd = [replace(good, time=future), replace(good, end=future)]
    if topic != "video.frame":
        odd += [
            create_message(topic, now, rows=0),
            create_message(topic, now, rows=500),
            create_message(topic, now, value=1e38),
        ]
    if isinstance(good, Features):
        odd += [replace(good, time=now - TICK, basis="other@25"), replace(good, time=now - 2 * TICK, rate=100)]
        odd += [replace(good, time=now - 3 * TICK, values=good.values[:, :3])]
    if isinstance(good, Estimate):
        odd += [replace(good, time=now - TICK, channels=good.channels[::-1])]
    if isinstance(good, Coils):
        odd += [replace(good, offsets=np.array([offset])) for offset in (-future, future)]
    name, header, *arrays = encode_message(good)
    broken = [[name], [name, b"\xc1"], [name, header], [name, header[:-3], *arrays], [name, header, b"wrong size"]]
    return broken + [encode_message(message) for message in odd]


def test_with_no_input_estimates_are_invalid(bench):
    bench.listener.wait_for_inputs()
    estimate = bench.listener.get_messages("estimate.fused")[-1]
    assert not estimate.valid and np.isnan(estimate.mean).all()


@pytest.mark.parametrize(("name", "topic"), READS.items())
def test_bad_messages_are_counted_and_dropped(bench, name, topic):
    bench.wait_for_takeover()
    before, now = bench.listener.services[name].malformed, bench.get_current_tick()
    bad, repeated = generate_bad_messages(topic, now), encode_message(create_message(topic, now + TICK))
    for frames in (*bad, repeated, repeated):
        bench.raw.send_multipart(frames)
    bench.assert_counter(name, "malformed", before + len(bad) + 1)
    bench.assert_working()


def test_gaps_and_stale_messages_are_counted(bench):
    bench.wait_for_takeover()
    before, now = bench.listener.services["acoustic"], bench.get_current_tick()
    for index, seq in enumerate([5, 6, 9, 10, 14, 1, 2]):  # the fall to 1 is a restart
        bench.raw.send_multipart(
            encode_message(replace(create_message("audio.pcm", now + index * TICK), source="gappy", seq=seq))
        )
    for time in (-(2**62), now - 5 * SECOND):
        bench.raw.send_multipart(encode_message(create_message("audio.pcm", time)))
    bench.assert_counter("acoustic", "lost", before.lost + 5)
    bench.assert_counter("acoustic", "late", before.late + 2)
    bench.assert_working()


def test_the_bus_counts_a_bad_heartbeat(bench):
    with bench.context.socket(zmq.DEALER) as control:
        control.connect(bench.launches[0].bus.control)
        for frame in (b"", b"\xc1", b"\x80"):
            control.send(frame)
        bench.assert_counter("bus", "malformed", 3)
    bench.assert_working()


def generate_invalid_frames(topic, now, rng):
    """Frames that no service may accept."""
    name, header, *arrays = encode_message(create_message(topic, now))
    fields = msgpack.unpackb(header)
    return rng.choice(
        [
            [name],
            [name, rng.randbytes(rng.randrange(100)), *arrays],
            [name, header[: rng.randrange(len(header))], *arrays],
            [name, b"\x91" * 2000 + b"\x00"],
            [name, header, *arrays, b"one more"],
            [name, header, *[b""] * 5 * MAX_FRAMES],
            [name, msgpack.packb(fields | {"version": rng.choice([0, 2, "1", None])}), *arrays],
            [name, msgpack.packb(fields | {"time": rng.choice([2**63 - 1, 2**64 - 1, 0.5, "", None])}), *arrays],
            [name, msgpack.packb(fields | {"arrays": [["values", rng.choice(["|O", "<f4"]), [2**40] * 2]]}), b""],
        ]
    )


def mutate_fields(fields, rng):
    """With one field, at any depth, given an extreme value. Some such messages are still well formed."""
    key = rng.choice(list(fields))
    deeper = isinstance(fields[key], dict) and fields[key] and rng.random() < 0.8
    return fields | {key: mutate_fields(fields[key], rng) if deeper else rng.choice(WILD)}


class Flood:
    """Sends in batches, each of which the bus has dealt with before the next, so that no queue drops any."""

    def __init__(self, bench, stack):
        self.bench = bench
        self.witness, self.beats = (stack.enter_context(bench.context.socket(kind)) for kind in (zmq.SUB, zmq.DEALER))
        self.witness.rcvtimeo = self.beats.rcvtimeo = 1000 * TIMEOUT_S
        self.witness.subscribe(b"")
        self.witness.connect(bench.launches[0].bus.subscribe)
        self.witness.recv_multipart()
        self.beats.connect(bench.launches[0].bus.control)

    def publish_batch(self, batch):
        """Returns the number of frames in each message that came through, those of services included."""
        for frames in (*batch, [b"fence"]):
            self.bench.raw.send_multipart(frames)
        return [len(frames) for frames in iter(self.witness.recv_multipart, [b"fence"])]

    def send_heartbeats(self, batch):
        for frame in (*batch, control.pack_control(control.Heartbeat(sent=12345))):
            self.beats.send(frame)
        while msgpack.unpackb(self.beats.recv())["sent"] != 12345:
            pass


def test_ten_thousand_bad_messages_stop_no_service(bench):
    rng, too_long = random.Random(0), 0
    bench.listener.wait_for_roster()
    before = bench.listener.services
    heartbeat = control.pack_control(control.Heartbeat(1, messages.ServiceStatus(name="odd"), control.Playback(TICK)))
    with ExitStack() as stack:
        flood = Flood(bench, stack)
        for _ in range(200):
            batch = [
                generate_invalid_frames(topic, bench.get_current_tick(), rng)
                for topic in rng.choices(list(TOPICS), k=45)
            ]
            over = sum(len(frames) > MAX_FRAMES for frames in batch)
            too_long += over
            frame_counts = flood.publish_batch(batch)
            assert len(frame_counts) >= len(batch) - over and max(frame_counts) <= MAX_FRAMES
            flood.send_heartbeats([heartbeat[: rng.randrange(len(heartbeat))] for _ in range(5)])
            while bench.listener.client.receive_message(0):
                pass
    bench.assert_counter("bus", "malformed", before["bus"].malformed + too_long + 1000)
    bench.listener.wait_until(
        lambda: all(bench.listener.services[name].malformed > before[name].malformed + 100 for name in READS)
    )
    bench.assert_working()


def test_oversized_messages_reach_nobody(bench):
    address, half = bench.launches[0].bus, bytes(MAX_FRAME_BYTES // 2)
    with ExitStack() as stack:
        flood = Flood(bench, stack)
        assert 3 in flood.publish_batch([[b"video.frame", half, half]]) and 9 not in flood.publish_batch(
            [[b"x", *[half[::3]] * 8]]
        )
        for kind, endpoint, size in (
            (zmq.XPUB, address.publish, MAX_FRAME_BYTES),
            (zmq.DEALER, address.control, 2**16),
        ):
            sender = stack.enter_context(bench.context.socket(kind))
            sender.linger, sender.rcvtimeo = 0, 1000 * TIMEOUT_S
            hang_ups = stack.enter_context(sender.get_monitor_socket(zmq.EVENT_DISCONNECTED))
            sender.connect(endpoint)
            if kind == zmq.XPUB:
                sender.recv()
            sender.send(bytes(size + 1))
            assert hang_ups.poll(1000 * TIMEOUT_S)
            sender.disable_monitor()
    bench.assert_working()


def test_wild_fields_stop_no_service(bench):
    rng = random.Random(1)
    playback = control.Playback(TICK, cue=control.Cue(0, TICK))
    heartbeat = msgpack.unpackb(
        control.pack_control(control.Heartbeat(1, messages.ServiceStatus(name="odd"), playback))
    )
    with ExitStack() as stack:
        flood = Flood(bench, stack)
        for index in range(100):
            time = bench.get_current_tick() - index % 5 * TICK
            record = replace(create_message("command.request", time), verb="record", arguments={"action": "state"})
            good = map(encode_message, [record, *(create_message(topic, time) for topic in TOPICS)])
            flood.publish_batch(
                [[name, msgpack.packb(mutate_fields(msgpack.unpackb(head), rng)), *rest] for name, head, *rest in good]
            )
            flood.send_heartbeats([msgpack.packb(mutate_fields(heartbeat, rng)) for _ in range(5)])
    bench.assert_working()
    assert bench.send_record_action("state")["recording"]
