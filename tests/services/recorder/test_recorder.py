import os
import re
import signal
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from mcap.reader import make_reader
from msgspec.structs import replace

from midsag.core.timebase import MILLISECOND, SECOND, TICK
from midsag.recording import RecordingReader, RecordingWriter
from midsag.recording.replay import Agreement
from midsag.transport.address import BusAddress
from midsag.transport.client import BusClient
from midsag.transport.commands import send_command
from midsag.wire.messages import Audio, Estimate, Marker, VideoFrame
from midsag_services.cli.demo_files import MODEL, SPEAKER
from midsag_services.launcher.processes import ProcessSupervisor
from midsag_services.recorder.session import Session
from midsag_services.recorder.spool import Spool
from rigs import MIDSAG, TIMEOUT_S, Launch, find_free_ports, launch, wait_until  # noqa: F401
from small_speaker import assert_refused, run_midsag

# ruff: noqa: F811
UNSEEN = SPEAKER / "corpus" / "vcv-ata"


@pytest.fixture(scope="module")
def bus():
    with Launch("service", "bus") as started:
        yield started


@pytest.fixture
def client(bus):
    with BusClient(bus.bus, "microphone", ["command.ack@*"], timeout_s=TIMEOUT_S) as opened:
        yield opened


def create_block(time):
    return Audio(time=time, rate=16_000, samples=np.zeros(320, np.float32))


def publish_blocks(client, count):
    for _ in range(count):
        client.publish_message(create_block(client.clock.read_time()))
        client.wait_until(client.clock.read_time() + 5 * MILLISECOND)


def send_action(client, action):
    return send_command(client, "record", ["recorder"], {"action": action}, timeout_ns=TIMEOUT_S * SECOND)[
        "recorder"
    ].results


@contextmanager
def start_recorder_service(bus, directory, **options):
    with Launch("service", "recorder", f"--output={directory}", ports=bus.ports, **options) as service:
        listener = service.create_listener()
        listener.wait_until(lambda: (status := listener.services.get("recorder")) and status.pid == service.process.pid)
        yield service, listener


def test_the_service_records_only_when_asked_and_its_file_outlives_a_kill(bus, client, tmp_path):
    with start_recorder_service(bus, tmp_path) as (service, _):
        publish_blocks(client, 10)
        assert not send_action(client, "state")["recording"]
        assert not list(tmp_path.iterdir())
        first = send_action(client, "start")["file"]
        publish_blocks(client, 20)
        wait_until(lambda: RecordingReader(first).counts.get("audio.pcm") == 20, "the messages")
        assert not send_action(client, "stop")["recording"]
        publish_blocks(client, 10)
        second = send_action(client, "start")["file"]
        publish_blocks(client, 20)
        wait_until(lambda: RecordingReader(second).counts.get("audio.pcm") == 20, "the messages")
        service.process.kill()
    for path, numbers, lost in ((first, range(11, 31), 0), (second, range(41, 61), None)):
        recording = RecordingReader(path)
        assert [message.seq for message in recording.messages(["audio.pcm"])] == list(numbers)
        assert recording.lost == lost
        assert not recording.names("command")

    # A new service resumes after the kill, unless that was over a minute ago.
    kill_time = Path(second).stat().st_mtime
    for age_s, is_resumed in ((90, False), (-30, True)):
        os.utime(first, (0, 0))
        os.utime(second, (kill_time - age_s,) * 2)
        with start_recorder_service(bus, tmp_path):
            assert send_action(client, "state")["recording"] == is_resumed


@pytest.mark.linux
def test_a_full_disk_is_reported_and_leaves_a_valid_file(bus, client, tmp_path):
    with start_recorder_service(bus, tmp_path) as (service, listener):
        path = send_action(client, "start")["file"]
        publish_blocks(client, 5)
        wait_until(lambda: RecordingReader(path).counts.get("audio.pcm") == 5, "the messages")
        service.process.rlimit(psutil.RLIMIT_FSIZE, (60_000, 60_000))
        publish_blocks(client, 60)
        listener.wait_until(lambda: "recording has stopped" in listener.services["recorder"].problem)
        service.wait_for_output("recording has stopped")
        state = send_action(client, "state")
        assert not state["recording"]
        assert "recording has stopped" in state["trouble"]
    with RecordingReader(path).path.open("rb") as file:
        assert len(list(make_reader(file).iter_messages("audio.pcm"))) >= 5


def test_a_restarted_recorder_resumes_only_what_was_requested_and_never_stops_the_rig(tmp_path, monkeypatch):
    def restart_recorder():
        child = supervisor._children["recorder"]
        child.kill()
        supervisor.supervise_services(
            lambda: supervisor._children["recorder"] is not child and "recorder" in supervisor._ready, TIMEOUT_S
        )
        return send_action(client, "state")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MIDSAG_RESTART_STATE", "recording")  # of another run
    address = BusAddress("127.0.0.1", find_free_ports(3))
    interrupt_handler = signal.getsignal(signal.SIGINT)
    with ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGINT, interrupt_handler)
        services = {name: [f"--bus={address}"] for name in ("bus", "recorder")}
        supervisor = stack.enter_context(ProcessSupervisor(services, address))
        supervisor.start_services()
        client = stack.enter_context(BusClient(address, topics=["command.ack@*"], timeout_s=TIMEOUT_S))
        assert not send_action(client, "state")["recording"]
        first_file = send_action(client, "start")["file"]
        state = restart_recorder()
        assert state["recording"]
        assert state["file"] != first_file
        send_action(client, "stop")
        assert not restart_recorder()["recording"]
        send_action(client, "start")
        supervisor._services["recorder"].append(f"--output={first_file}")  # not a directory, so no file can be created
        state = restart_recorder()
        assert not state["recording"]
        assert "cannot be written" in state["trouble"]


@pytest.mark.posix
def test_a_frozen_recorder_says_so_and_loses_nothing_that_queued(bus, client, tmp_path):
    path = tmp_path / "a.mcap"
    command = [*MIDSAG, "record", "-o", path, "--topics=audio", f"--bus={bus.bus}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "Recording to" in process.stderr.readline()
            process.send_signal(signal.SIGSTOP)
            publish_blocks(client, 250)
            process.send_signal(signal.SIGCONT)
            # It may report the silence first, if it resumes before it reads the queue.
            assert "falling behind" in next(line for line in process.stderr if "Nothing reaches" not in line)
            process.send_signal(signal.SIGINT)
            assert "250 messages" in process.communicate()[0]
        finally:
            process.kill()
    assert (process.returncode, RecordingReader(path).counts) == (0, {"audio.pcm": 250})


def test_a_stalled_disk_costs_pictures_first_and_bounded_memory(tmp_path):
    class Stalled(RecordingWriter):
        def write_payload(self, *record):
            freed.wait()
            super().write_payload(*record)

    freed = threading.Event()
    spool = Spool(Stalled(tmp_path / "a.mcap"), max_bytes=10**6)
    for time in range(100):
        spool.put_message(VideoFrame(time=time, image=np.zeros((100, 100, 3), np.uint8)), time)
        spool.put_message(create_block(time), time)
    wait_until(lambda: spool.lag > 0.1, "the lag")
    freed.set()
    spool.close(spool.dropped)
    recording = RecordingReader(tmp_path / "a.mcap")
    assert recording.counts == {"audio.pcm": 100, "video.frame": 100 - recording.lost}
    assert recording.path.stat().st_size < 1.01e6


def test_a_gap_in_the_sequence_is_reported_and_noted_in_the_file(bus, client, tmp_path):
    session = Session(bus.bus, tmp_path / "a.mcap", ["audio"])
    publish_blocks(client, 2)
    client._seq["audio.pcm", ""] += 3
    publish_blocks(client, 1)
    wait_until(lambda: session.receive_messages() or session.lost, "the loss")
    assert "losing messages" in session.problem
    session.close()
    assert RecordingReader(session.path).lost == 3


def test_stopping_waits_for_what_follows_a_marker_and_video_can_be_compressed(bus, client, tmp_path, monkeypatch):
    monkeypatch.setattr("midsag_services.recorder.session._AFTER_MARKER", 1.5)
    session = Session(bus.bus, tmp_path / "a.mcap", ["marker", "video"], compress=True)
    client.publish_message(Marker(time=client.clock.read_time(), event="stop", name="a"))
    wait_until(lambda: session.receive_messages() or session.messages, "the marker")
    frame = VideoFrame(time=client.clock.read_time(), image=np.full((200, 200, 3), 90, np.uint8))
    (late := threading.Timer(0.12, client.publish_message, [frame])).start()
    session.close()
    late.join()
    (kept,) = RecordingReader(session.path).messages(["video.frame"])
    np.testing.assert_allclose(kept.image, frame.image, atol=2)
    assert session.path.stat().st_size < frame.image.nbytes / 10


@pytest.mark.parametrize("speed", [0.5, 4])
def test_replay_plays_at_another_speed(bus, tmp_path, speed):
    with RecordingWriter(tmp_path / "a.mcap") as writer:
        for time in range(SECOND, 2 * SECOND, 2 * TICK):
            writer.write_message(create_block(time), time)
    with BusClient(bus.bus, topics=["audio.pcm"], lossless=True) as listener:
        run_midsag("replay", writer.path, f"--speed={speed}", f"--bus={bus.bus}")
        times = [listener.receive_message(listener.clock.read_time() + TIMEOUT_S * SECOND).time for _ in range(13)]
    assert set(np.diff(times)) == {2 * TICK / speed}


@pytest.mark.slow
def test_replaying_raw_topics_gives_the_recorded_estimates_again(launch, tmp_path):
    # A stalled machine drops old input, which no replay repeats. Only then is the run made again.
    for attempt in range(4):
        directory = tmp_path / str(attempt)
        sources = ("--audio", f"{UNSEEN}.ogg", "--video", f"{UNSEEN}.mp4")
        rig = launch("run", MODEL, *sources, "--wait=5000", "--lossless", "--record", directory)
        assert rig.process.wait(TIMEOUT_S) == 0, rig.output
        (path,) = directory.iterdir()
        result = run_midsag("replay", path, "--model", MODEL, "--wait=5000", "-o", directory / "again.mcap")
        if results := re.search(r"(\d+) of \1 fused ticks .* 0\.000 mm\. 0 more", result.stdout):
            break
    assert results, result
    assert int(results[1]) >= 15
    recording = RecordingReader(path)
    assert recording.lost == 0

    # And on a bus, where real services stand in for the two that are left out.
    bus = launch("service", "bus")
    for service in ("invert-audio", "fusion"):
        launch("service", service, "--model", MODEL, "--wait=5000", ports=bus.ports)
    bus_listener = bus.create_listener()
    bus_listener.wait_until(lambda: {"invert-audio", "fusion"} <= bus_listener.services.keys())
    replay = ("replay", path, f"--bus={bus.bus}")
    assert_refused(run_midsag(*replay), "--without", "fusion")
    assert_refused(run_midsag(*replay, "--without=invert-audio,fusion", "--speed=2"), "keep real time")
    with BusClient(bus.bus, topics=["estimate.fused", "audio.pcm"], lossless=True) as listener:
        run_midsag(*replay, "--without=invert-audio,fusion")
        agreement, shift = Agreement(recording), None
        while agreement.ticks < 15:
            message = listener.receive_message(listener.clock.read_time() + TIMEOUT_S * SECOND)
            if isinstance(message, Estimate) and shift:
                agreement.add_message(replace(message, time=message.time - shift))
            elif not (shift or isinstance(message, Estimate)):
                shift = message.time - recording.get_times("audio.pcm")[0]
    assert shift % TICK == 0
    assert (agreement.largest, agreement.other_inputs) == (0, 0)
