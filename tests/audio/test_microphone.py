"""Device choice. The tests with real PortAudio use ALSA devices that exist while a link to the sound server does."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from midsag.audio import microphone
from midsag.core.errors import MidsagError

WINDOWS_INPUTS = [
    ("Microphone (Scarlett 2i2 USB Au", 0),  # MME cuts names to 31 characters
    ("Microphone (Realtek Audio)", 0),
    ("Microphone (Scarlett 2i2 USB Audio)", 1),
    ("Microphone (Realtek Audio)", 1),
    ("Microphone (Scarlett 2i2 USB Audio)", 2),
]


@pytest.fixture
def windows_devices(monkeypatch):
    devices = [
        {"index": index, "name": name, "hostapi": host_api, "max_input_channels": 2}
        for index, (name, host_api) in enumerate(WINDOWS_INPUTS)
    ]
    host_apis = [{"name": name} for name in ("MME", "Windows DirectSound", "Windows WASAPI")]
    module = SimpleNamespace(
        query_devices=lambda: devices, query_hostapis=lambda: host_apis, default=SimpleNamespace(hostapi=0)
    )
    monkeypatch.setitem(sys.modules, "sounddevice", module)


def test_a_name_under_several_host_apis_selects_one_device(windows_devices):
    names = ("scarlett", "realtek", "Microphone (Scarlett 2i2 USB Audio)")
    assert [microphone.find_microphone(name)["index"] for name in names] == [0, 1, 2]
    with pytest.raises(MidsagError, match=r"several inputs: 0 .*, 1 \(Microphone \(Realtek Audio\)\)\."):
        microphone.find_microphone("microphone")
    assert microphone.list_microphones()[4] == (4, "Microphone (Scarlett 2i2 USB Audio) [Windows WASAPI]")


@pytest.fixture
def run_with_alsa(tmp_path):
    """Runs a script in which `plug(name)` connects a stereo device with constant levels, and `unplug` removes it."""
    if not (wrapper := os.environ.get("MIDSAG_WITH_MICROPHONE")):
        pytest.skip("MIDSAG_WITH_MICROPHONE is not set")
    (tmp_path / ".asoundrc").write_text(
        "".join(f'pcm.{name} {{ type pulse server "unix:{tmp_path / name}" }}\n' for name in ("alpha", "beta")), "utf-8"
    )
    soundfile.write(tmp_path / "levels.wav", np.tile([0.25, 0.5], (60 * 48_000, 1)), 48_000)
    prelude = (
        "import os; from midsag.audio.microphone import *\n"
        "plug, unplug = lambda name: os.symlink(os.environ['PULSE_SERVER'].removeprefix('unix:'), name), os.unlink\n"
        "def print_level(device):\n"
        "    try:\n"
        "        with device: print(f'{np.median([device.read_block().samples.max() for _ in range(25)]):.2}')\n"
        "    except MidsagError as error: print(error)\n"
    )

    def run_script(script):
        environment = os.environ | {"HOME": str(tmp_path)}
        command = [wrapper, "levels.wav", sys.executable, "-c", prelude + script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).splitlines()

    return run_script


def test_each_channel_gives_its_own_input(run_with_alsa):
    lines = run_with_alsa("plug('alpha')\nfor channel in 1, 2, 999: print_level(Microphone('alpha', channel))")
    assert lines[:2] == ["0.25", "0.5"]
    assert "has no channel 999" in lines[2]


def test_a_microphone_is_found_after_it_is_plugged_in(run_with_alsa):
    lines = run_with_alsa("device = Microphone('alpha', 1); print_level(device); plug('alpha'); print_level(device)")
    assert "missing or busy" in lines[0]
    assert lines[1] == "0.25"


def test_another_device_at_the_same_index_is_not_opened(run_with_alsa):
    lines = run_with_alsa(
        "plug('alpha'); device = Microphone(str(find_microphone('alpha')['index']), 1); print_level(device)\n"
        "unplug('alpha'); plug('beta'); print_level(device); plug('alpha'); print_level(device)"
    )
    assert lines[0] == lines[2] == "0.25"
    assert "missing or busy" in lines[1]
