"""The command line as Windows shells call it: wildcards unexpanded, and output in a legacy code page."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from midsag.core.errors import MidsagError
from midsag_services.cli.demo_files import MODEL, SPEAKER
from midsag_services.cli.wildcards import expand_wildcards
from rigs import MIDSAG


def run_command(*arguments):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    return subprocess.run([*MIDSAG, *map(str, arguments)], capture_output=True, encoding="utf-8", env=environment)


def test_wildcards_match_as_in_a_shell_and_brackets_are_literal(tmp_path):
    directory = tmp_path / "take [1]"
    directory.mkdir()
    for name in ("b.wav", "a.wav", "._a.wav", "ab.wav", "a.csv"):
        (directory / name).touch()
    assert [path.name for path in expand_wildcards([directory / "*.wav"])] == ["a.wav", "ab.wav", "b.wav"]
    assert [path.name for path in expand_wildcards([tmp_path / "*" / "?.wav"])] == ["a.wav", "b.wav"]
    assert expand_wildcards([directory / "missing.wav"]) == [directory / "missing.wav"]
    with pytest.raises(MidsagError, match=r"\*\.flac: matches no file"):
        expand_wildcards([directory / "*.flac"])


def test_invert_expands_wildcards_and_prints_ipa(tmp_path):
    for stem in ("vcv-ishi", "vcv-isi"):
        shutil.copy(SPEAKER / "corpus" / f"{stem}.ogg", tmp_path)
    result = run_command("invert", MODEL, tmp_path / "*.ogg", "-o", tmp_path / "ʃ")
    assert result.returncode == 0, result.stderr
    assert result.stdout.strip() == f"Wrote 2 files to {tmp_path / 'ʃ'}"
    assert sorted(path.stem for path in (tmp_path / "ʃ").glob("*.csv")) == ["vcv-ishi", "vcv-isi"]


def test_replay_expands_wildcards():
    result = run_command("replay", Path(__file__).parents[2] / "rec*" / "released" / "format-1.*ap", "--list")
    assert "audio.pcm" in result.stdout, result.stderr


@pytest.mark.parametrize("command", [("calibrate", MODEL), ("train",)], ids=lambda command: command[0])
def test_an_unmatched_wildcard_is_named_in_utf_8(command, tmp_path):
    result = run_command(*command, tmp_path / "ʃ*", "-o", tmp_path / "new.midsag")
    assert result.returncode == 1
    assert "ʃ*: matches no file" in result.stderr
