import json
import signal
import subprocess

import numpy as np
import psutil
import pytest

from midsag.core.timebase import TICK
from rigs import MIDSAG, TIMEOUT_S, filter_running, launch, wait_until  # noqa: F401

# ruff: noqa: F811


def assert_consecutive(ticks):
    assert list(ticks) == list(range(min(ticks), max(ticks) + 1))


def test_the_demo_loses_no_tick_at_the_loop_seam_or_when_a_service_dies(launch):
    demo = launch("demo")
    listener = demo.create_listener("estimate.fused", "audio.pcm")
    listener.wait_until(lambda: listener.messages and listener.messages[-1].end is not None)
    seam = listener.messages[-1].end // TICK
    listener.wait_until(lambda: max(listener.fused) > seam + 10)
    listener.wait_for_inputs("audio", "video")
    listener.wait_for_roster()
    assert min(listener.fused) < seam - 400
    assert_consecutive(listener.fused)
    pids = {status.pid for status in listener.services.values() if status.alive}
    assert len(pids) >= 8 and pids <= {process.pid for process in demo.list_processes()}
    assert not any(status.malformed for status in listener.services.values())

    for name, other in (("face", "audio"), ("capture-audio", "video")):
        target_process = psutil.Process(listener.services[name].pid)
        target_process.suspend()  # so that the outage lasts until it has been seen, however quick the restart
        listener.wait_for_inputs(other)
        target_process.kill()
        listener.wait_for_inputs("audio", "video")
        listener.wait_until(
            lambda name=name, target_process=target_process: listener.services[name].pid != target_process.pid
        )
        assert f"{name} stopped (status " in demo.output
    assert_consecutive(listener.fused)

    psutil.Process(listener.services["bus"].pid).kill()
    demo.wait_for_output("bus stopped")
    listener.wait_for_inputs("audio", "video")

    tap = [*MIDSAG, "tap", "estimate.fused", f"--bus={demo.bus}", "--count=3"]
    lines = [json.loads(line) for line in subprocess.check_output(tap, timeout=TIMEOUT_S).splitlines()]
    assert np.diff([line["time"] for line in lines]) == pytest.approx([0.04, 0.04])
    assert "TT_x" in lines[0]["channels"]
    assert "Traceback" not in demo.output


@pytest.mark.posix
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_stopping_the_launcher_leaves_no_process(launch, signal_name):
    stop = signal.Signals[signal_name]
    # A shell's background job inherits an ignored SIGINT, and would hand it on.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    demo = launch("demo")
    signal.signal(signal.SIGINT, inherited)
    demo.wait_for_output("is running")
    processes = demo.list_processes()
    assert len(processes) > 8
    demo.process.send_signal(stop)
    assert demo.process.wait(TIMEOUT_S) == (-stop if stop == signal.SIGKILL else 0)
    if stop == signal.SIGKILL:
        wait_until(lambda: not filter_running(processes), "the services to stop")
    assert not filter_running(processes)
    assert "Traceback" not in demo.output
