"""Start-up, keys, priority and shutdown of real processes. No test depends on speed, so they also run under Wine."""

import subprocess
import sys
from itertools import pairwise

import psutil

from midsag.core.operating_system import read_clock_ns
from midsag.core.timebase import MILLISECOND, SECOND
from midsag.recording import RecordingReader
from midsag.transport.commands import send_command
from midsag_services.cli.demo_files import MODEL, SOURCES
from midsag_services.security.key_generation import make_keys
from rigs import TIMEOUT_S, filter_running, launch, wait_until  # noqa: F401

# ruff: noqa: F811


def test_the_clock_resolves_less_than_a_millisecond():
    readings = [read_clock_ns() for _ in range(10_000)]
    assert min(later - earlier for earlier, later in pairwise(readings) if later != earlier) < MILLISECOND


def test_the_priority_is_lowered():
    script = (
        "import psutil; from midsag.core.operating_system import lower_process_priority;"
        "before = psutil.Process().nice(); lower_process_priority(); print(int(before), int(psutil.Process().nice()))"
    )
    before, after = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert after == psutil.BELOW_NORMAL_PRIORITY_CLASS if psutil.WINDOWS else after == min(before + 10, 19)


def test_a_rig_with_keys_stops_with_a_complete_recording(launch, tmp_path):
    make_keys(tmp_path / "keys", ["localhost"])
    output_directory = tmp_path / "ʃ"
    rig = launch(
        *("run", MODEL, "--audio", SOURCES["capture-audio"], "--seconds=6"),
        *("--keys", tmp_path / "keys", "--record", output_directory),
    )
    assert rig.process.wait(2 * TIMEOUT_S) == 0, rig.output
    (path,) = output_directory.iterdir()
    recording = RecordingReader(path)
    assert recording.lost is not None, "the recorder did not close its file"
    assert any(estimate.valid for estimate in recording.messages(["estimate.fused"]))


def test_the_trainer_runs_and_all_processes_exit_with_a_killed_launcher(launch):
    rig = launch("run", MODEL, "--browser-capture")
    rig.wait_for_output("is running")
    client = rig.create_listener("command.ack@*").client

    def send_action(action):
        arguments = {"action": action, "speaker": "ʃ"}
        return send_command(client, "calibrate", ["trainer"], arguments, b"", TIMEOUT_S * SECOND)["trainer"].results

    send_action("start")
    send_action("finish")
    wait_until(lambda: send_action("state")["state"] == "failed", "the calibration to fail")
    assert "is silent" in send_action("state")["message"]

    send_action("start")
    processes = rig.list_processes()
    assert len(processes) >= 10
    rig.process.kill()
    wait_until(lambda: not filter_running(processes), "the services to exit")
