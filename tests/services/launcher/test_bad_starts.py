import socket
import subprocess

import numpy as np
import pytest
import soundfile

from midsag.core.timebase import TICK
from midsag.video.writer import write_video
from midsag.wire.messages import VideoFrame
from midsag_services.cli.demo_files import MODEL, SOURCES
from rigs import MIDSAG, TIMEOUT_S, find_free_ports, launch  # noqa: F401

# ruff: noqa: F811
SOUND = SOURCES["capture-audio"]


def assert_refused(rig, *words):
    assert rig.process.wait(TIMEOUT_S) == 1
    lines = [line for line in rig.output.splitlines() if not line.startswith(("This model", "The model reads"))]
    assert len(lines) == 1 and lines[0].startswith("midsag: "), rig.output
    assert all(str(word) in lines[0] for word in words), rig.output


@pytest.mark.parametrize(("option", "device"), [("--audio", "no such microphone"), ("--video", "97")])
def test_a_missing_device(launch, tmp_path, option, device):
    other = ["--video", SOURCES["capture-video"]] if option == "--audio" else ["--audio", SOUND]
    rig = launch("run", MODEL, option, device, *other, env={"PULSE_SERVER": f"unix:{tmp_path}/none"})
    assert_refused(rig, device, "midsag devices")


@pytest.mark.parametrize(("offset", "remedy"), [(1, "--bus"), (3, "--port")])
def test_a_port_in_use(launch, offset, remedy):
    ports = find_free_ports(4)
    with socket.create_server(("127.0.0.1", ports + offset)):
        assert_refused(launch("run", MODEL, "--audio", SOUND, ports=ports), "in use", remedy)


@pytest.mark.parametrize(("option", "name"), [("--audio", "cut.wav"), ("--video", "cut.mp4")])
def test_a_truncated_file(launch, tmp_path, option, name):
    soundfile.write(tmp_path / "cut.wav", np.zeros(16_000), 16_000)
    write_blank_video(tmp_path / "cut.mp4")
    path = tmp_path / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert_refused(launch("run", MODEL, option, path), path, "truncated")


@pytest.mark.parametrize("command", [["run"], ["service", "fusion", "--model"]])
def test_a_corrupt_model(launch, tmp_path, command):
    path = tmp_path / "corrupt.midsag"
    path.write_bytes(MODEL.read_bytes()[:5000])
    assert_refused(launch(*command, path), path)


def test_a_video_with_no_face(launch, tmp_path):
    write_blank_video(tmp_path / "wall.mp4")
    rig = launch("run", MODEL, "--video", tmp_path / "wall.mp4")
    assert rig.process.wait(TIMEOUT_S) == 0
    assert rig.output.count("no face") == 1
    assert "The recording has ended" in rig.output and "Traceback" not in rig.output


@pytest.mark.parametrize(
    "arguments", [["tap", "nonsense"], ["tap", "estimate", "--count=-1"], ["demo", "--no-browser", "--wait=-5"]]
)
def test_a_bad_option(arguments):
    command = [*MIDSAG, *arguments, f"--bus=127.0.0.1:{find_free_ports(3)}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)
    assert result.returncode and "Traceback" not in result.stderr
    assert result.stderr.splitlines()[-1].startswith("midsag")


def write_blank_video(path):
    write_video(path, (VideoFrame(time=i * TICK, image=np.full((120, 160, 3), 128, np.uint8)) for i in range(40)))
