"""No command overwrites a file that the user changed. Commands run in this process, which saves their start-up time."""

import shutil
import signal
import sys
from pathlib import Path

import pytest

from midsag.core.errors import MidsagError
from midsag.core.receipts import has_receipt, protect_output
from midsag.video.reader import read_video
from midsag.video.writer import write_video
from midsag_services.cli import main
from midsag_services.cli.demo_files import SPEAKER
from small_speaker import LONGEST, copy_corpus

RECORDING = Path(__file__).parents[2] / "recording/released/format-1.mcap"
EVALUATE = "evaluate corpus --method=mlr --inputs=audio --folds=2 --jobs=1 --no-cache"
TRACK = "track short.mp4 --region=0.2,0.2,0.8,0.8"
USER_CONTENT = b"the user's notes\n"
# The command, its output file, and whether --overwrite is run too, which some lack and others take too long for.
COMMANDS = [
    ("convert a.csv -o out.csv", "out.csv", True),
    ("convert a.TextGrid -o out.csv", "out.csv", True),
    ("check corpus", "corpus-coils.png", False),
    (f"{TRACK} -o out.mp4", "out.mp4", True),
    (f"{TRACK} --json out", "out", True),
    ("assess a.ogg --text heed --json out", "out", True),
    (f"{EVALUATE} --json out", "out", True),
    (f"{EVALUATE} --report out", "out", False),
    ("train corpus --method=mlr --inputs=audio --force -o out", "out", True),
    ("invert a.midsag a.ogg -o out", "out/a.csv", False),
    ("calibrate a.midsag corpus -o out", "out", False),
    ("pretrain corpus --work work -o out", "out", False),
    ("record -o out --bus tcp://127.0.0.1:1", "out", False),
    ("replay a.mcap -o out", "out", False),
    ("replay a.mcap --corpus out", "out/corpus.toml", False),
    ("synth out", "out/corpus/corpus.toml", False),
    ("keys out", "out/notes", False),
    ("corpus get spire-ema --from a.csv a.csv -o out", "out/corpus.toml", False),
    ("corpus prepare corpus -o out", "out/corpus.toml", False),
]


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    copy_corpus(directory / "corpus", 4, (".ogg", ".csv"))
    for path in (LONGEST.audio, LONGEST.coils, LONGEST.labels, RECORDING, SPEAKER / "demo.midsag"):
        shutil.copy(path, directory / f"a{path.suffix}")
    write_video(directory / "short.mp4", list(read_video(LONGEST.video))[:3])
    return directory


@pytest.fixture
def run_command(input_directory, tmp_path, monkeypatch, capsys):
    """Return a function that runs a command line, and returns its error message or an empty string."""
    monkeypatch.chdir(shutil.copytree(input_directory, tmp_path / "work"))
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run_command_line(command):
        monkeypatch.setattr(sys, "argv", ["midsag", *command.split()])
        capsys.readouterr()
        try:
            main()
        except SystemExit:
            return capsys.readouterr().err
        return ""

    return run_command_line


@pytest.mark.parametrize(("command", "output_name", "is_completed"), COMMANDS, ids=[row[0] for row in COMMANDS])
def test_a_command_replaces_only_its_unedited_output(run_command, command, output_name, is_completed):
    output = Path(output_name)
    output.parent.mkdir(parents=True, exist_ok=True)

    def assert_kept(content):
        output.write_bytes(content)
        error = run_command(command)
        assert f"midsag: {output}: " in error or f"midsag: {output.parts[0]}: " in error
        assert output.read_bytes() == content
        return error

    error = assert_kept(USER_CONTENT)
    if is_completed:
        assert "--overwrite" in error
        assert run_command(f"{command} --overwrite") == run_command(command) == ""
        assert output.read_bytes() != USER_CONTENT
        assert_kept(output.read_bytes()[:-30] + USER_CONTENT)


@pytest.mark.parametrize(
    "command", ["train corpus --method=mlr --inputs=audio --force", "calibrate base a.ogg --ignore coils"]
)
def test_another_speakers_model_is_kept(run_command, command):
    content = Path(shutil.copy("a.midsag", "out")).read_bytes()
    assert "another speaker" in run_command(f"{command} -o out")
    assert Path("out").read_bytes() == content
    assert run_command(f"{command} -o out --overwrite") == run_command(f"{command} -o out") == ""


def write_output(path, text, overwrite=False):
    with protect_output(path, "test", overwrite):
        path.write_text(text, "utf-8")


def test_receipts_do_not_accumulate_and_survive_a_move(tmp_path, cache_directory):
    first, second = tmp_path / "first", tmp_path / "second"
    write_output(second, "0")
    for index in range(10):
        write_output(first, str(index))
    assert len(list(cache_directory.glob("receipts/**/*"))) == 4  # a directory and a receipt for each output
    assert has_receipt(second.rename(tmp_path / "moved"), "test")
    assert not has_receipt(first, "another command")


def test_an_unusable_cache_does_not_prevent_writing(tmp_path, cache_directory):
    cache_directory.touch()
    write_output(path := tmp_path / "out", "first")
    with pytest.raises(MidsagError, match="--overwrite"):
        write_output(path, "second")
    write_output(path, "second", overwrite=True)
    assert path.read_text("utf-8") == "second"


def test_an_edit_is_kept_during_the_work_and_after_a_failed_overwrite(tmp_path):
    write_output(path := tmp_path / "out", "first")
    guard = protect_output(path, "test", overwrite=False)
    path.write_bytes(USER_CONTENT)
    with pytest.raises(MidsagError, match="has been edited"), guard:
        path.unlink()
    with pytest.raises(KeyboardInterrupt), protect_output(path, "test", overwrite=True):
        raise KeyboardInterrupt
    assert not has_receipt(path, "test")
    assert path.read_bytes() == USER_CONTENT
