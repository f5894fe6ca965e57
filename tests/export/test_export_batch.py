import errno
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import psutil
import pytest
import soundfile

import midsag
from long_recording import write_repeated_speech
from midsag.export import batch
from midsag.export.batch import Request, invert_files
from midsag.export.formats import FORMATS
from midsag_services.cli.demo_files import MODEL
from rigs import filter_running, wait_until
from small_speaker import CORPUS, LONGEST, assert_refused, copy_corpus, run_midsag

SPEAKER = midsag.Model.load(MODEL)


def count_outcomes(paths, request, digest="a"):
    outcomes = invert_files(SPEAKER, digest, paths, request)
    return tuple(
        map(sum, zip(*((outcome.written, outcome.kept, len(outcome.failures)) for outcome in outcomes), strict=True))
    )


@pytest.mark.posix
def test_every_kind_of_bad_file_is_listed_and_the_rest_is_done(tmp_path):
    corpus, out = copy_corpus(tmp_path / "corpus", 2, (".ogg",)), tmp_path / "out"
    for name in ("empty.flac", "twice.wav", "twice.ogg"):
        (corpus / name).touch()
    (corpus / "text.mp4").write_text("no film")
    (corpus / "dangling.wav").symlink_to("nowhere")
    arguments = "invert", MODEL, corpus, tmp_path / "absent.wav", "-o", out, "--format", "csv, EST", "--resume"
    assert_refused(run_midsag(*arguments), "5 of 7", "empty", "twice", "text.mp4", "dangling", "absent.wav")
    assert sorted(path.suffix for path in out.iterdir()) == [".csv", ".csv", ".est", ".est"]
    assert run_midsag(*arguments).stdout == "Kept 4 finished files\n"


def test_resume_keeps_only_whole_outputs_of_the_same_model_and_input(tmp_path):
    corpus, out = copy_corpus(tmp_path / "corpus", 2, (".ogg",)), tmp_path / "out"
    request = Request(out, ("csv", "ssff"), resume=True)
    assert count_outcomes([corpus], request) == (4, 0, 0)
    assert count_outcomes([corpus], request) == (0, 4, 0)
    complete = (out / "string-01.csv").read_bytes()
    (out / "string-01.csv").write_bytes(complete[:2000])
    assert count_outcomes([corpus], request) == (0, 3, 1)
    assert count_outcomes([corpus], replace(request, overwrite=True)) == (1, 3, 0)
    assert (out / "string-01.csv").read_bytes() == complete
    shutil.copy(CORPUS / "string-02.ogg", corpus / "string-01.ogg")
    assert count_outcomes([corpus], request) == (2, 2, 0)
    assert count_outcomes([corpus], request, "another model") == (4, 0, 0)
    assert count_outcomes([corpus], Request(out, ("csv",))) == (2, 0, 0)
    for index, expected in ((1, (1, 0, 0)), (1, (0, 1, 0)), (2, (1, 0, 0))):
        assert count_outcomes([corpus / "string-01.ogg"], Request(out, ("svg",), index, True)) == expected


def test_only_earlier_exports_are_replaced(tmp_path):
    sound, out = write_repeated_speech(tmp_path / "a.wav", 0.005), tmp_path / "out"
    request = Request(out, tuple(FORMATS.keys() - {"textgrid"}))
    assert count_outcomes([sound], request) == count_outcomes([sound], request) == (7, 0, 0)
    for path in out.iterdir():
        path.write_text("time,TT_x\n")
    assert count_outcomes([sound], request) == (0, 0, 7)
    assert {path.read_text("utf-8") for path in out.iterdir()} == {"time,TT_x\n"}


def test_another_recordings_estimate_is_not_replaced(tmp_path):
    first, second = (copy_corpus(tmp_path / name, 1, (".ogg",)) for name in "ab")
    assert count_outcomes([first], Request(tmp_path / "out")) == (1, 0, 0)
    assert_refused(run_midsag("invert", MODEL, second, "-o", tmp_path / "out"), "another recording's", "--overwrite")


def test_a_trajectory_has_every_column_of_the_csv_and_the_wav_is_safe_to_play(tmp_path):
    count_outcomes([LONGEST.audio], Request(tmp_path, ("csv", "wav")))
    table = np.genfromtxt(tmp_path / f"{LONGEST.stem}.csv", delimiter=",", names=True)
    trajectory = midsag.invert(SPEAKER, str(LONGEST.audio))
    for column in table.dtype.names:
        np.testing.assert_allclose(trajectory[column], table[column], atol=0.06)
    with pytest.raises(KeyError, match="TT_z"):
        trajectory["TT_z"]
    assert np.abs(soundfile.read(tmp_path / f"{LONGEST.stem}.wav")[0]).max() < 1


@pytest.mark.linux
def test_files_with_a_face_and_the_cache_are_private(tmp_path):
    (cache := tmp_path / "midsag").mkdir(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path))
        count_outcomes([copy_corpus(tmp_path / "corpus", 1, (".ogg",))], Request(tmp_path / "out"))
    SPEAKER.save(model := tmp_path / "a.midsag")
    midsag.track_video(str(LONGEST.video), str(preview := tmp_path / "a.mp4"))
    assert [path.stat().st_mode & 0o777 for path in (cache, model, preview)] == [0o700, 0o600, 0o600]


@pytest.mark.parametrize("target", ["midsag.export.inversion_result.TemporaryFile", "pathlib.Path.replace"])
def test_a_full_disk_is_named(tmp_path, monkeypatch, target):
    monkeypatch.setattr(target, Mock(side_effect=OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))))
    (outcome,) = invert_files(SPEAKER, "a", [LONGEST.audio], Request(tmp_path))
    assert "disk is full" in outcome.failures[0]


def test_workers_exit_with_a_killed_parent():
    code = (
        "import time; from joblib import delayed; from midsag.core.workers import create_parallel\n"
        "for _ in create_parallel(2, return_as='generator')(map(delayed(time.sleep), [0, 999, 999])): print(flush=True)"
    )
    with psutil.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        parent.stdout.readline()
        workers = parent.children()
        parent.kill()
    assert len(workers) >= 2
    wait_until(lambda: not filter_running(workers), "the workers to exit")


def test_a_directory_is_listed_once_for_all_the_files_named_in_it(tmp_path, monkeypatch):
    corpus = copy_corpus(tmp_path / "corpus", 3, (".ogg",))
    monkeypatch.setattr(batch, "list_file_names", listing := Mock(wraps=batch.list_file_names))
    assert count_outcomes(list(corpus.iterdir()), Request(tmp_path / "out")) == (3, 0, 0)
    listing.assert_called_once_with(corpus)


def test_workers_write_the_same_files(tmp_path, monkeypatch):
    corpus = copy_corpus(tmp_path / "corpus", 3, (".ogg",))
    (corpus / "broken.wav").write_bytes(b"RIFF")
    assert count_outcomes([corpus], Request(tmp_path / "alone")) == (3, 0, 1)
    monkeypatch.setattr("midsag.core.workers._MIN_PARALLEL_RECORDINGS", 2)
    assert count_outcomes([corpus], Request(tmp_path / "shared")) == (3, 0, 1)
    for path in (tmp_path / "alone").iterdir():
        assert path.read_bytes() == (tmp_path / "shared" / path.name).read_bytes()


@pytest.mark.parametrize(("options", "remedy"), [(["--format", "csv,textgrid"], "hmm"), (["--at", "1"], "svg")])
def test_what_cannot_be_done_is_refused_before_any_work(tmp_path, options, remedy):
    assert_refused(run_midsag("invert", MODEL, CORPUS, "-o", tmp_path / "out", *options), remedy)
    assert not (tmp_path / "out").exists()
