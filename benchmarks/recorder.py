"""Data lost by a killed recorder, fusion delay with a suspended one, and file read and write speed."""

import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

import msgpack
import numpy as np
import psutil
from mcap.reader import make_reader
from mcap.writer import Writer

from midsag.core.timebase import MILLISECOND, SECOND, TICK
from midsag.recording import RecordingReader, RecordingWriter
from midsag.recording.writer import pack_message
from midsag.wire.codec import decode_message
from midsag.wire.messages import Audio, VideoFrame

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rigs import Launch, Listener, wait_until


def report_verdict(description: str, value: float, bound: float) -> None:
    print(f"{description}: {value:.0f} ms (at most {bound:.0f}): {'met' if value <= bound else 'MISSED'}")


def measure_delay_ms(listener: Listener, seconds: float) -> float:
    """The median age of the fused estimates as they arrive."""
    clock, ages = listener.client.clock, []
    while listener.client.receive_message(clock.read_time()):
        pass
    until = clock.read_time() + seconds * SECOND
    while clock.read_time() < until:
        if (message := listener.receive_message()) and message.topic == "estimate.fused":
            ages.append((clock.read_time() - message.time) / MILLISECOND)
    return statistics.median(ages)


def measure_live_recording(directory: Path) -> None:
    with Launch("demo", "--record", directory) as rig:
        listener = rig.create_listener("estimate.fused")
        listener.wait_for_inputs("audio", "video")
        listener.wait_for_roster()
        recorder, running, frozen, reports = psutil.Process(listener.services["recorder"].pid), [], [], []
        for _ in range(3):
            running.append(measure_delay_ms(listener, 2))
            recorder.send_signal(signal.SIGSTOP)
            frozen.append(measure_delay_ms(listener, 1.5))
            recorder.send_signal(signal.SIGCONT)
            wakeups = time.monotonic()
            listener.wait_until(lambda: listener.services["recorder"].problem)
            reports.append((time.monotonic() - wakeups) * 1000)
        print(f"Fused delay: {statistics.mean(running):.0f} ms while recording, {statistics.mean(frozen):.0f} frozen")
        report_verdict("Delay added by a frozen recorder", statistics.mean(frozen) - statistics.mean(running), 10)
        report_verdict("From waking to its report in the roster", reports[0], 1500)
        losses = []
        for count in range(1, 4):
            wait_until(lambda count=count: len(list(directory.iterdir())) == count, "a new file")
            measure_delay_ms(listener, 2)
            listener.wait_for_roster()
            psutil.Process(listener.services["recorder"].pid).kill()
            killed, recording = (
                listener.client.clock.read_time(),
                RecordingReader(sorted(directory.iterdir())[count - 1]),
            )
            losses.append((killed - max(recording.get_times(name)[-1] for name in recording.counts)) / MILLISECOND)
        report_verdict("Lost to SIGKILL, worst of 3", max(losses), 1000)


def measure_file_io(directory: Path) -> None:
    """Ten seconds of sound and 640 × 480 video, beside the mcap library's defaults, which compress."""
    random = np.random.default_rng(0)
    images = random.normal(128, 3, (10, 480, 640, 3)).astype(np.uint8)
    sound = random.normal(0, 0.1, 1920).astype(np.float32)
    messages = [
        message
        for tick in range(250)
        for message in (
            VideoFrame(time=tick * TICK, image=images[tick % 10]),
            Audio(time=tick * TICK, rate=48_000, samples=sound),
        )
    ]
    own_result, peer_result = directory / "ours.mcap", directory / "theirs.mcap"

    def write_ours() -> None:
        with RecordingWriter(own_result) as writer:
            for message in messages:
                writer.write_message(message, message.time)

    def write_theirs() -> None:
        writer = Writer(str(peer_result))
        writer.start()
        channels = {name: writer.register_channel(name, "midsag", 0) for name in ("video.frame", "audio.pcm")}
        for message in messages:
            writer.add_message(channels[message.topic], message.time, pack_message(message)[1], message.time)
        writer.finish()

    def read_ours() -> None:
        list(RecordingReader(own_result).messages(["audio.pcm"]))

    def read_theirs() -> None:
        with peer_result.open("rb") as file:
            for _, _, record in make_reader(file).iter_messages("audio.pcm"):
                decode_message([b"audio.pcm", *msgpack.unpackb(record.data)])

    for description, pair in (("Writing", (write_ours, write_theirs)), ("Reading the sound", (read_ours, read_theirs))):
        spent = []
        for work in pair:
            start = time.process_time()
            work()
            spent.append(time.process_time() - start)
        print(f"{description}: {spent[0]:.3f} s of CPU, {spent[1] / spent[0]:.1f} times the speed of mcap's defaults")
    own_mb, peer_mb = (path.stat().st_size / 1e6 for path in (own_result, peer_result))
    print(f"Size: {own_mb:.0f} MB, and {peer_mb:.0f} MB with mcap's defaults")


if __name__ == "__main__":
    for part in (measure_file_io, measure_live_recording):
        with tempfile.TemporaryDirectory() as scratch:
            part(Path(scratch))
