import shutil

import numpy as np
import pytest
import soundfile
from scipy.io import loadmat, savemat

from midsag.core.errors import MidsagError
from midsag.corpus.coil_files import read_coils
from midsag.corpus.corpus import Corpus
from midsag.corpus.labels import read_intervals
from midsag.corpus.recordings import Recording, find_recording, list_recordings
from midsag.formats.matrix import is_lone_matrix
from small_speaker import RECORDINGS


def touch_files(directory, names):
    for name in names.split():
        (directory / name).touch()


def test_an_ambiguous_stem_fails_alone_and_on_use(tmp_path):
    touch_files(tmp_path, "a.wav a.flac a.csv b.wav b.pos")
    bad, good = list_recordings(tmp_path)
    assert good.get_file("audio") == tmp_path / "b.wav"
    for use in (bad.read_sound, lambda: Corpus(tmp_path), lambda: find_recording(tmp_path / "a.csv")):
        with pytest.raises(MidsagError, match=r"a\.wav is a second audio file"):
            use()
    assert find_recording(tmp_path / "a.wav").audio == tmp_path / "a.wav"


def test_a_file_finds_the_same_recording_as_its_directory(tmp_path):
    touch_files(tmp_path, "a.wav a.csv a-1.wav a-1.csv a.b.wav a.b.lab a0.wav a0.pos A.wav ab.wav é.wav é.csv")
    recordings = list_recordings(tmp_path)
    assert len(recordings) == (6 if (tmp_path / "AB.wav").exists() else 7)  # a file system may ignore letter case
    assert [find_recording(recording.audio) for recording in recordings] == recordings


@pytest.mark.parametrize("compressed", [False, True])
def test_a_lone_matrix_is_known_by_its_first_bytes(tmp_path, compressed):
    numbers = np.random.default_rng(0).normal(size=(500, 6))
    signal = {"NAME": "AUDIO", "SRATE": 16_000, "SIGNAL": numbers[:, 0]}
    for name, variables in {"a": {"x": numbers}, "b": {"x": signal}, "c": {"x": numbers, "y": signal}}.items():
        savemat(tmp_path / f"{name}.mat", variables, do_compression=compressed)
    (tmp_path / "d.mat").write_bytes((tmp_path / "a.mat").read_bytes()[:-8])
    touch_files(tmp_path, "e.mat")
    assert [path.stem for path in tmp_path.iterdir() if is_lone_matrix(path)] == ["a"]
    assert [recording.stem for recording in list_recordings(tmp_path) if not recording.audio] == ["a"]


def test_what_is_not_speech_is_no_recording(tmp_path):
    touch_files(
        tmp_path, "a.wav a.tsv a.param a.lab a.TextGrid s_biteplate.tsv s_biteplate.wav 7.pos 7.wav roof.csv b.lab"
    )
    (tmp_path / "corpus.toml").write_text('palate = "roof.csv"\n[prepare.palate]\nfile = "7.pos"\nsensor = 1\n')
    files = {"audio": "a.wav", "coils": "a.tsv", "labels": "a.TextGrid"}
    assert list_recordings(tmp_path) == [Recording(tmp_path, "a", **{k: tmp_path / name for k, name in files.items()})]


def test_ssff_sensors_of_any_name_are_coils_and_formants_are_not(tmp_path):
    for name, column in {"a.tt": "tt_posx", "a.ul": "ul_posx", "b.fms": "fm", "b.palxyz": "pal_x"}.items():
        (tmp_path / name).write_text(f"SSFF -- (c) SHLRC\nColumn {column} FLOAT 1\n", "utf-8")
    assert list_recordings(tmp_path) == [Recording(tmp_path, "a", coils=tmp_path / "a.tt")]


def test_a_damaged_matlab_file_is_not_passed_over(tmp_path):
    (tmp_path / "a.mat").write_text("MATLAB 5.0")
    with pytest.raises(MidsagError, match=r"a\.mat"):
        list(list_recordings(tmp_path)[0].read_sound())


def test_the_channel_and_the_offset_apply(tmp_path):
    shutil.copy(RECORDINGS[0].video, tmp_path / "a.mp4")
    soundfile.write(tmp_path / "a.wav", np.tile([0.5, -0.25], (800, 1)), 8000)
    (recording,) = list_recordings(tmp_path)
    before = list(recording.read_frames())
    (tmp_path / "corpus.toml").write_text("[audio]\nchannel = 2\n[video]\noffset = -0.07\n")
    assert set(next(recording.read_sound()).samples) == {-0.25}
    after = list(recording.read_frames())
    assert [frame.time for frame in after] == [frame.time - 70_000_000 for frame in before[2:]]
    assert after[-1].end == before[-1].end - 70_000_000
    (tmp_path / "corpus.toml").write_text("[video]\noffset = -900\n")
    with pytest.raises(MidsagError, match="offset"):
        list(recording.read_frames())


@pytest.mark.parametrize("directory", ["ssff", "mocha", "xrmb", "mview"])
def test_a_real_directory_is_one_whole_recording(data, directory):
    (recording,) = list_recordings(data / "formats" / directory)
    seconds = list(recording.read_sound())[-1].end / 1e9
    assert read_coils(recording.coils).end / 1e9 == pytest.approx(seconds, abs=0.3)
    assert read_intervals(recording.labels)[-1].end == pytest.approx(seconds, rel=0.1)


def test_an_mview_file_gives_its_own_sound_and_phones(data):
    recording = find_recording(data / "formats/mview/F01_B01_S01_R01_N.mat")
    first = loadmat(recording.coils, simplify_cells=True)[recording.stem][0]
    np.testing.assert_allclose(next(recording.read_sound()).samples, first["SIGNAL"], atol=1e-6)
    assert read_intervals(recording.labels) == [(*phone["OFFS"], phone["LABEL"]) for phone in first["PHONES"]]
