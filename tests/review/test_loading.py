import shutil
from io import BytesIO
from pathlib import Path, PurePosixPath, PureWindowsPath

import av
import numpy as np
import pytest
import soundfile
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace

import midsag
from midsag.core.errors import MidsagError
from midsag.core.timebase import SECOND, TICK
from midsag.corpus.coil_files import read_coils
from midsag.corpus.recordings import find_recording
from midsag.recording import RecordingReader, RecordingWriter
from midsag.review import media
from midsag.review.limits import Upload, require_acceptable
from midsag.review.loading import open_directory, validate_source
from midsag.review.mcap_source import McapSource
from midsag.review.remote_file import RemoteFile
from midsag.review.window import WINDOW_TICKS, compute_window
from midsag.wire.messages import Audio, Marker

SPEAKER = Path(midsag.__file__).with_name("synth") / "speaker"
MODEL = midsag.Model.load(SPEAKER / "demo.midsag")
START = 1000 * SECOND


def write_recording(path, messages):
    with RecordingWriter(path) as writer:
        for message in sorted(messages, key=lambda message: message.time):
            writer.write_message(replace(message, time=message.time + START, end=None), message.time + START)


def test_a_bus_recording_gives_what_its_files_give(tmp_path):
    files = find_recording(SPEAKER / "corpus/vcv-iki.ogg")
    coils = read_coils(files.coils)
    marks = [
        Marker(time=5 * TICK, event="start", name="a", text="iki"),
        Marker(time=15 * TICK, event="stop", name="a"),
    ]
    write_recording(tmp_path / "a.mcap", [*files.read_sound(), *files.read_frames(), *coils.split_blocks(), *marks])
    source = McapSource(RecordingReader(tmp_path / "a.mcap"))
    window, expected = compute_window(MODEL, source, 0), midsag.invert(MODEL, files)
    np.testing.assert_allclose(np.concatenate([block.mean for block in window.estimates]), expected.mean)
    assert ("audio", "video") in [block.inputs for block in window.estimates]
    np.testing.assert_allclose(window.coils.values, coils.interpolate_positions(window.coils.offsets), atol=1e-3)
    assert source.read_tiers() == ([("takes", [(0.2, 0.6, "iki")])], True)
    assert not source.notes


@pytest.mark.parametrize("model_name", [SPEAKER / "demo.midsag", "base"], ids=["demo", "base"])
def test_a_window_with_its_lead_in_equals_the_whole_inversion(tmp_path, model_name):
    model, index = midsag.Model.load(model_name), 5
    samples, rate = soundfile.read(SPEAKER / "demo/demo.ogg")
    soundfile.write(tmp_path / "a.wav", np.resize(samples, 26 * rate), rate)
    expected = midsag.invert(model, tmp_path / "a.wav").mean[index * WINDOW_TICKS :][:WINDOW_TICKS]
    window = compute_window(model, open_directory(tmp_path), index)
    actual = np.concatenate([block.mean for block in window.estimates])[-WINDOW_TICKS:]
    np.testing.assert_allclose(actual, expected, atol=0.1)


def test_a_remote_file_reads_like_a_local_one():
    rng = np.random.default_rng(0)
    content = rng.bytes(3 * 2**20)
    with RemoteFile(len(content), lambda offset, size: content[offset : offset + size]).open_handle() as file:
        for offset, size in rng.integers(0, [len(content) + 2**18, 2**20], (50, 2)).tolist():
            file.seek(offset)
            assert file.read(size) == content[offset : offset + size]


def test_a_second_pass_over_interleaved_messages_fetches_no_byte_again():
    fetched_sizes = []

    def fetch_range(offset, size):
        fetched_sizes.append(size)
        return bytes(size)

    remote_file = RemoteFile(6_000_000, fetch_range)
    for first_offset, size in ((0, 8000), (8000, 52_000)):
        with remote_file.open_handle() as file:
            for offset in range(first_offset, remote_file.size, 60_000):
                file.seek(offset)
                assert len(file.read(size)) == size
    assert sum(fetched_sizes) == remote_file.size


@given(rate=st.sampled_from([8000, 24_000, 44_100]), gap=st.integers(0, 20), click=st.integers(1, 9))
def test_sound_stays_at_its_time_after_a_gap(rate, gap, click):
    silence = np.zeros(rate * 10 // 25, np.float32)
    clicked = silence.copy()
    clicked[click * rate // 25] = 1
    blocks = [Audio(time=0, rate=rate, samples=silence), Audio(time=(10 + gap) * TICK, rate=rate, samples=clicked)]
    track, seconds = media.render_sound_track(blocks, 50), (10 + gap + click) / 25
    with av.open(BytesIO(media.encode_sound_segment(track))) as container:
        played = np.concatenate([frame.to_ndarray()[0] for frame in container.decode()])
    assert len(played) == 2 * media.RATE
    assert played.argmax() / media.RATE == pytest.approx(seconds, abs=0.001)
    assert media.compute_spectrogram(track, slice(None)).sum(axis=1).argmax() == round(seconds * media.COLUMN_RATE)


@given(st.text("ab./\\:\0 ", max_size=6))
@example("..")
@example("/a")
@example("..\\a")
@example("c:a")
def test_a_name_that_is_accepted_stays_in_its_directory(name):
    try:
        require_acceptable([Upload(name, 1)])
    except MidsagError:
        return
    for directory in (PurePosixPath("/in"), PureWindowsPath("d:/in")):
        assert (directory / name).parent == directory and name != ".."


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["a.ogg", "b.ogg"], "are different recordings"),
        (["a.TextGrid"], "holds only labels. Choose it together with its sound"),
        (["a.csv"], "has no audio or video, which the model reads"),
    ],
)
def test_files_that_are_not_one_recording_are_refused(tmp_path, names, words):
    for name in names:
        shutil.copy(SPEAKER / f"corpus/vcv-iki{Path(name).suffix}", tmp_path / name)
    with pytest.raises(MidsagError, match=words):
        validate_source(open_directory(tmp_path), MODEL.card)


def test_a_gap_gives_invalid_rows_and_a_span_of_days_is_refused(tmp_path):
    block = np.zeros(160, np.float32)
    write_recording(
        tmp_path / "a.mcap", [Audio(time=time * SECOND, rate=16_000, samples=block) for time in (0, 90_000)]
    )
    source = McapSource(RecordingReader(tmp_path / "a.mcap"))
    window = compute_window(MODEL, source, 100)
    assert window.estimates and not any(block.valid for block in window.estimates)
    assert not window.track.any()
    with pytest.raises(MidsagError, match=r"spans 25\.0 hours"):
        validate_source(source, MODEL.card)
