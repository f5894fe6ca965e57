"""Several publishers: on streams, on rigs, and on one name."""

import time
from contextlib import ExitStack
from io import BytesIO

import msgpack
import numpy as np
import pytest
from PIL import Image

from midsag.core.timebase import MILLISECOND, SECOND, TICK
from midsag.transport.address import BusAddress
from midsag.transport.client import BusClient
from midsag.transport.publisher_selection import TAKEOVER, PublisherSelector
from midsag.transport.service_metrics import ServiceMetrics
from midsag.video.reader import read_video
from midsag.wire import control
from midsag.wire.codec import MalformedError, decode_message, encode_message
from midsag.wire.messages import Deadline, Features, Marker, ServiceStatus, VideoFrame
from midsag_services.bus.registry import Registry
from midsag_services.cli.demo_files import SPEAKER
from rigs import TIMEOUT_S, Launch
from small_speaker import assert_refused, run_midsag

VIDEO = SPEAKER / "demo" / "demo.mp4"


def create_messages(instance, times, delay=0):
    return [
        (stamp + delay, Deadline(time=stamp, source="same", instance=instance, seq=seq))
        for seq, stamp in enumerate(times, 1)
    ]


def select_messages(arrivals, lossless=False):
    meter, kept = ServiceMetrics(""), []
    senders = PublisherSelector(meter, lossless)
    for now, message in sorted(arrivals, key=lambda arrival: arrival[0]):
        senders.count_losses(message, now)
        kept += [message] * senders.accept_message(message, now)
    return kept, meter.get_status(now)


@pytest.mark.parametrize("step", [TICK // 2, TICK, 200 * MILLISECOND])
@pytest.mark.parametrize("delay", [0, 300 * MILLISECOND])
def test_two_of_one_name_are_reported_and_never_mixed(step, delay):
    first = create_messages("a", range(0, 5 * SECOND, step), delay)
    kept, status = select_messages(first + create_messages("b", range(SECOND + step // 2, 5 * SECOND, step)))
    assert kept == [message for _, message in first]
    assert "Two services publish clock.deadline" in status.problem and not status.lost


@pytest.mark.parametrize("start", [SECOND // 2, SECOND + 10 * TICK])
def test_a_replacement_takes_over_within_a_few_ticks(start):
    kept, status = select_messages(
        create_messages("a", range(0, SECOND, TICK)) + create_messages("b", range(start, 5 * SECOND, TICK))
    )
    assert [message.instance for message in kept] == sorted(message.instance for message in kept)
    assert next(message.time for message in kept if message.instance == "b") <= max(start, SECOND + TAKEOVER)
    assert not status.problem and not status.lost


def test_a_receivers_own_stall_changes_no_publisher():
    both = create_messages("a", range(0, 2 * SECOND, TICK)) + create_messages("b", range(TICK // 2, 2 * SECOND, TICK))
    stalled = [(max(now, SECOND) + now // 1000 if now > 10 * TICK else now, message) for now, message in both]
    assert {message.instance for message in select_messages(stalled)[0]} == {"a"}


def test_a_lossless_receiver_that_is_behind_keeps_all_of_a_restart():
    both = create_messages("a", range(0, SECOND, TICK)) + create_messages("b", range(2 * SECOND, 3 * SECOND, TICK))
    assert len(select_messages([(9 * SECOND, message) for _, message in both], lossless=True)[0]) == len(both)


def test_anyone_may_send_markers():
    markers = [(0, Marker(time=0, source=source, event="start", name="a")) for source in "aabb"]
    assert len(select_messages(markers)[0]) == 4


def test_the_roster_tells_two_of_one_name_from_a_restart():
    def get_roster_entry(*processes):
        registry = Registry()
        for pid in processes:
            registry.handle_heartbeat(control.Heartbeat(0, ServiceStatus(name="face", pid=abs(pid), alive=pid > 0)), 0)
        (status,) = registry.build_roster(0)
        return status.pid, status.alive, bool(status.problem)

    assert get_roster_entry(1, 1, 2, 2) == get_roster_entry(1, 2, -1) == (2, True, False)
    assert get_roster_entry(1, 2, 1, 2) == (2, True, True)


@pytest.mark.parametrize(
    "odd", [{"name": "x" * 201}, {"problem": "x" * 501}, {"lost": -1}, {"pid": 2**63}, {"rate": float("nan")}]
)
def test_a_heartbeat_is_bounded(odd):
    with pytest.raises(MalformedError):
        control.unpack_control(
            control.pack_control(control.Heartbeat(0, ServiceStatus(**{"name": "a"} | odd))), control.Heartbeat
        )


def test_a_cue_needs_a_period_and_a_long_problem_is_cut():
    with pytest.raises(MalformedError):
        control.unpack_control(control.pack_control(control.Reply(0, 0, control.Cue(0, 0))), control.Reply)
    meter = ServiceMetrics("a")
    meter.report_problem("x" * 9999, 0)
    assert control.unpack_control(
        control.pack_control(control.Heartbeat(0, meter.get_status(0))), control.Heartbeat
    ).status.problem


def test_a_compressed_frame_is_small_and_arrives_as_a_picture():
    frame = next(read_video(VIDEO))
    frames = encode_message(frame, compress=True)
    assert sum(map(len, frames)) < frame.image.size / 10
    assert np.abs(decode_message(frames).image.astype(int) - frame.image).mean() < 2


def test_a_huge_or_damaged_jpeg_is_refused():
    address, header = encode_message(VideoFrame(time=0, image=np.zeros((16, 16, 3), np.uint8)), compress=True)
    header, progressive = msgpack.unpackb(header), BytesIO()
    jpeg, random = header["jpeg"], np.random.default_rng(0)
    Image.new("RGB", (16, 16)).save(progressive, "JPEG", progressive=True)

    def get_refusal(content):
        try:
            decode_message([address, msgpack.packb(header | {"jpeg": content})])
        except MalformedError as error:
            return str(error)

    assert "too large" in get_refusal(jpeg.replace(b"\x08\x00\x10\x00\x10", b"\x08\xf0\x00\xf0\x00"))
    assert "baseline" in get_refusal(progressive.getvalue())
    assert all(map(get_refusal, (b"", jpeg[:300], "text", None, 5)))
    damaged = [jpeg[:index] + random.bytes(1) + jpeg[index + 1 :] for index in range(len(jpeg))]
    assert 0 < sum(bool(get_refusal(item)) for item in damaged) < len(damaged)


@pytest.fixture(scope="module")
def bus():
    with Launch("service", "bus") as launch:
        yield launch


@pytest.fixture
def join(bus):
    with ExitStack() as joined:
        yield lambda name="", topics=(), rig="", **options: joined.enter_context(
            BusClient(BusAddress(bus.bus.host, bus.bus.port, rig), name, topics, timeout_s=TIMEOUT_S, **options)
        )


def test_streams_and_rigs_are_kept_apart(join):
    expected = [("", "marker"), ("", "marker@b"), ("", "marker@*"), ("two", "marker@*")]
    readers = [join(topics=[topic], rig=rig) for rig, topic in expected]
    for rig, name in (("", "one"), ("", "one@b"), ("", "one@bb"), ("two", "two@b")):
        sender = join(name, ["marker@*"], rig)
        sender.publish_message(Marker(time=sender.clock.read_time(), event="start", name="a"))
        assert sender.receive_message(sender.clock.read_time() + TIMEOUT_S * SECOND).source == name
    received = [
        [
            item.source
            for item in iter(lambda r=reader: r.receive_message(r.clock.read_time() + 300 * MILLISECOND), None)
        ]
        for reader in readers
    ]
    assert received == [["one"], ["one@b"], ["one", "one@b", "one@bb"], ["two@b"]]


def test_a_lossless_client_keeps_what_is_old(join):
    reader, sender = join(topics=["marker"], lossless=True), join("prompter")
    sender.publish_message(Marker(time=sender.clock.read_time() - 30 * SECOND, event="start", name="a"))
    assert (
        reader.receive_message(reader.clock.read_time() + TIMEOUT_S * SECOND).time
        < reader.clock.read_time() - 29 * SECOND
    )


def test_a_busy_service_keeps_its_clock(join):
    client = join()
    probes = client.clock.probes
    time.sleep(2.5)
    assert client.clock.probes > probes


def test_two_cameras_keep_their_own_delay_and_compression(bus, join):
    reader, frames = join(topics=["video.frame@*"], lossless=True), {}
    camera = ("service", "capture-video", f"--source={VIDEO}", "--loop")
    with (
        Launch(*camera, "--name=left", "--compress=always", "--delay=7", ports=bus.ports),
        Launch(*camera, "--name=right", ports=bus.ports),
    ):
        while len(frames) < 2:
            frame = reader.receive_message(reader.clock.read_time() + TIMEOUT_S * SECOND)
            frames[frame.stream] = frame
    sent = list(read_video(VIDEO))
    assert any(np.array_equal(frames["right"].image, message.image) for message in sent)
    assert not any(np.array_equal(frames["left"].image, message.image) for message in sent)
    phases = {message.time % TICK for message in sent}
    assert frames["right"].time % TICK in phases and (frames["left"].time + 7 * MILLISECOND) % TICK in phases


def test_a_camera_delay_that_would_drop_every_frame_is_refused():
    assert_refused(run_midsag("service", "capture-video", f"--source={VIDEO}", "--delay=500"), "300 ms")


def test_a_recording_may_start_at_the_time_of_the_message_that_closed_the_last():
    senders, fields = (
        PublisherSelector(ServiceMetrics("reader")),
        {"topic": "features.audio", "rate": 25, "basis": "b", "time": TICK},
    )
    closing, opening = Features(values=np.empty((0, 1)), end=TICK, **fields), Features(values=np.ones((1, 1)), **fields)
    assert senders.accept_message(closing, TICK) and senders.accept_message(opening, TICK)
    with pytest.raises(MalformedError, match="repeats"):
        senders.accept_message(opening, TICK)
