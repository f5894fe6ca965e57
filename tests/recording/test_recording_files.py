import tomllib
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import MCAP0_MAGIC
from msgspec.structs import replace

from midsag.core.errors import MidsagError
from midsag.core.timebase import MILLISECOND as MS
from midsag.core.timebase import SECOND, TICK
from midsag.corpus.coil_files import read_coils
from midsag.corpus.corpus import Corpus
from midsag.recording import RecordingReader, RecordingWriter, index, writer
from midsag.recording.corpus_export import create_text_key, export_corpus
from midsag.recording.replay import select_playable_names, shift_timestamps
from midsag.recording.writer import pack_message
from midsag.stages.feature_grid import GRID_PERIOD
from midsag.video.reader import read_video
from midsag.wire.messages import Audio, Coils, Command, Estimate, Marker, VideoFrame
from small_speaker import assert_refused, run_midsag

START = 1000 * SECOND


def generate_sensor_messages(seconds):
    """Each sensor's value tells its own time: in tenths of full scale, in mm, and in steps of 50 of brightness."""
    for time in range(0, seconds * SECOND, 20 * MS):
        samples = (time / SECOND + np.arange(320) / 16_000) / 10
        yield Audio(time=START + time, rate=16_000, samples=samples.astype(np.float32))
        offsets = np.arange(4) * 5 * MS
        values = np.repeat((time + offsets)[:, None] / SECOND, 2, axis=1)
        yield Coils(time=START + time, channels=("TT_x", "TT_y"), offsets=offsets, values=values)
        if time % TICK == 0:
            image = np.full((16, 16, 3), (time + 13 * MS) * 50 // SECOND, np.uint8)
            yield VideoFrame(time=START + time + 13 * MS, image=image)
            rows = np.full((1, 1), time / SECOND)
            yield Estimate(
                topic="estimate.fused", time=START + time, channels=("TT_x",), inputs=("audio",), mean=rows, sd=rows
            )


def create_markers(*events):
    return [
        Marker(time=START + int(time_s * SECOND), event=event, name="a", text=text) for time_s, event, text in events
    ]


def write_recording(path, messages):
    with RecordingWriter(path) as recording:
        for message in messages:
            recording.write_message(message, message.time + 30 * MS)
    return path


def sort_by_time(messages):
    return sorted(messages, key=lambda message: message.time)


def pack_messages(messages):
    return [pack_message(message) for message in messages]


def test_messages_come_back_whole_by_topic_stream_and_time(tmp_path):
    sent = sort_by_time(
        [*generate_sensor_messages(1), *(replace(message, stream="b") for message in generate_sensor_messages(1))]
    )
    recording = RecordingReader(write_recording(tmp_path / "a.mcap", sent))
    assert pack_messages(recording.messages()) == pack_messages(sent)
    assert recording.lost == 0
    assert recording.names("audio") == ["audio.pcm", "audio.pcm@b"]
    assert recording.names("audio@b", "video.frame@") == ["audio.pcm@b", "video.frame"]
    some = recording.messages(["audio.pcm@b"], START + 20 * MS, START + 60 * MS)
    assert [(item.stream, item.time - START) for item in some] == [("b", 20 * MS), ("b", 40 * MS)]
    with recording.path.open("rb") as file:
        assert make_reader(file, validate_crcs=True).get_summary().statistics.message_count == len(sent)


def test_a_file_that_was_never_closed_opens_in_the_mcap_library(tmp_path):
    with RecordingWriter(tmp_path / "a.mcap") as recording:
        for count, message in enumerate(sort_by_time(generate_sensor_messages(1))[:20], 1):
            recording.write_message(message, message.time)
            recording.flush()
            with recording.path.open("rb") as file:
                assert len(list(make_reader(file, validate_crcs=True).iter_messages())) == count
        assert RecordingReader(recording.path).lost is None
        assert RecordingReader(recording.path).is_truncated
    assert not RecordingReader(recording.path).is_truncated


@given(st.floats(0, 1), st.integers(0, 10**6), st.integers(0, 255))
def test_a_cut_file_gives_its_start_and_a_damaged_one_no_traceback(tmp_path_factory, share, place, byte):
    sent = sort_by_time(generate_sensor_messages(1))[:12]
    path = write_recording(tmp_path_factory.mktemp("cut") / "a.mcap", sent)
    complete = path.read_bytes()
    cut = complete[: 200 + int(share * len(complete))]
    path.write_bytes(cut)
    assert pack_messages(RecordingReader(path).messages()) == [
        message for message in pack_messages(sent) if message[1] in cut
    ]
    assert RecordingReader(path).is_truncated == (cut != complete)
    place %= 500
    path.write_bytes(complete[:place] + bytes([byte]) + complete[place + 1 :])
    try:
        assert len(list(RecordingReader(path).messages())) <= len(sent)
    except MidsagError as error:
        assert str(path) in str(error)


def test_indexed_reading_equals_a_scan_after_any_truncation_or_index_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_INDEX_ENTRY_COUNT", 5)
    messages = sort_by_time([*generate_sensor_messages(1), *create_markers((0.5, "start", "late channel"))])[:90]
    path = tmp_path / "a.mcap"
    with RecordingWriter(path) as recording:
        for message in messages:
            recording.write_message(message, message.time)
            recording.flush()
    complete, payloads, random = path.read_bytes(), pack_messages(messages), np.random.default_rng(0)
    for size in random.integers(200, len(complete), 30):
        path.write_bytes(complete[:size])
        expected = [payload for payload in payloads if payload[1] in complete[:size]]
        assert pack_messages(RecordingReader(path).messages()) == expected

    # An open that scanned would stop at a zeroed record header.
    offset = complete.index(payloads[20][1]) - index.MESSAGE_HEADER.size
    path.write_bytes(complete[:offset] + b"\0" + complete[offset + 1 :])
    assert sum(RecordingReader(path).counts.values()) == len(messages)

    # An index record with a wrong checksum is replaced by a scan.
    offset = len(MCAP0_MAGIC)
    while (header := index.RECORD_HEADER.unpack_from(complete, offset))[0] != 0x81 or header[1] < 50:
        offset += index.RECORD_HEADER.size + header[1]
    offset += 30
    path.write_bytes(complete[:offset] + bytes(8) + complete[offset + 8 :])
    assert pack_messages(RecordingReader(path).messages(start=START)) == payloads


def test_bad_files_and_options_are_refused(tmp_path, monkeypatch):
    good = write_recording(tmp_path / "a.mcap", generate_sensor_messages(1))
    before = good.read_bytes()
    with pytest.raises(MidsagError, match="exists already"):
        RecordingWriter(good)
    assert_refused(run_midsag("record", "-o", good), good, "exists already")
    assert_refused(run_midsag("replay", good, "-o", good), good, "exists already")
    assert good.read_bytes() == before
    assert_refused(run_midsag("replay", __file__), "not a midsag recording")
    for options, words in (({"topics": ["sound"]}, "no topic sound"), ({"without": ["fuson"]}, "no service fuson")):
        with pytest.raises(MidsagError, match=words):
            select_playable_names(RecordingReader(good), **options)
    with pytest.raises(MidsagError, match="no marked utterance"):
        export_corpus([good], tmp_path / "corpus")
    with pytest.raises(MidsagError, match="not empty"):
        export_corpus([good], tmp_path)
    monkeypatch.setattr(writer, "FORMAT_VERSION", 99)
    with pytest.raises(MidsagError, match="Upgrade"):
        RecordingReader(write_recording(tmp_path / "later.mcap", []))


def test_commands_and_the_services_under_test_are_never_played(tmp_path):
    command = Command(time=START, id="1", verb="record", to=("recorder",))
    recording = RecordingReader(write_recording(tmp_path / "a.mcap", [command, *generate_sensor_messages(1)]))
    assert select_playable_names(recording, without=["fusion", "capture-video"]) == ["audio.pcm", "coils.measured"]
    with pytest.raises(MidsagError, match="nothing to play"):
        select_playable_names(recording, ["command"])


@given(st.integers(10**9, 10**15), st.sampled_from([0.05, 0.5, 1, 3, 50]))
def test_replay_keeps_ticks_and_ages_at_any_speed(now, speed):
    sent = [(message.time + 30 * MS, message) for message in sort_by_time(generate_sensor_messages(1))]
    played = list(shift_timestamps(iter(sent), now, speed))
    assert now <= played[0][0]
    assert played[-1][0] - played[0][0] == pytest.approx(980 * MS / speed, abs=2)
    assert all(0 <= due - message.time <= 30 * MS + TICK for due, message in played)
    for topic in ("audio.pcm", "estimate.fused"):
        assert all(a < b for a, b in pairwise(message.time for _, message in played if message.topic == topic))
    if speed == 1:
        (shift,) = {new.time - old.time for (_, new), (_, old) in zip(played, sent, strict=True)}
        assert shift % GRID_PERIOD == 0


def test_a_corpus_holds_the_kept_takes_with_their_streams_in_step(tmp_path):
    events = create_markers(
        *((0.11, "start", "../Ça va?"), (0.7, "stop", "")),
        *((0.8, "start", "slip"), (1.1, "discard", "")),
        *((1.2, "start", "cough"), (1.6, "stop", ""), (1.7, "discard", "")),
        *((1.8, "start", "../ça  va?"), (2.4, "stop", "")),
        *((2.5, "start", "你好"), (2.9, "stop", "")),
        *((3.0, "start", "hole"), (3.6, "stop", "")),
        (3.7, "start", "unfinished"),
    )
    received = [
        message
        for message in generate_sensor_messages(4)
        if (message.topic, message.time) != ("audio.pcm", START + 3300 * MS)
    ]
    count, excluded = export_corpus(
        [write_recording(tmp_path / "a.mcap", sort_by_time([*received, *events]))], tmp_path / "corpus"
    )
    assert count == 3
    assert excluded == ["'hole': the sound breaks off after 0.33 s"]
    corpus = Corpus(tmp_path / "corpus")
    assert not corpus.left_out
    assert [corpus.get_text(recording) for recording in corpus.recordings] == [
        *[create_text_key("../ça va?")] * 2,
        create_text_key("你好"),
    ]
    assert "你好" in tomllib.loads((corpus.directory / "texts.toml").read_text("utf-8")).values()
    for recording, start, stop in zip(corpus.recordings, (0.093, 1.773, 2.493), (0.7, 2.4, 2.9), strict=True):
        samples, rate = soundfile.read(recording.audio)
        np.testing.assert_allclose(samples * 10, np.arange(round((stop - start) * rate)) / rate + start, atol=1e-5)
        coils = read_coils(recording.coils)
        np.testing.assert_allclose(coils.values[:, 0], coils.times / SECOND + start, atol=1e-4)
        frames = list(read_video(recording.video))
        assert [frame.time for frame in frames] == list(range(0, round((stop - start) * SECOND), TICK))
        errors = [frame.image.mean() / 50 - frame.time / SECOND - start for frame in frames]
        assert abs(np.mean(errors)) < 0.035  # H.264 moves the brightness, but by less than a frame's step


def test_a_corpus_is_cut_from_the_chosen_streams(tmp_path):
    left = [
        replace(message, stream="left", image=0 * message.image)
        for message in generate_sensor_messages(1)
        if message.topic == "video.frame"
    ]
    path = write_recording(
        tmp_path / "a.mcap",
        sort_by_time([*generate_sensor_messages(1), *left, *create_markers((0.3, "start", "a"), (0.8, "stop", ""))]),
    )
    with pytest.raises(MidsagError, match="Add coils to --topics"):
        export_corpus([path], tmp_path / "corpus", ["video.frame@left"])
    export_corpus([path], tmp_path / "corpus", ["audio", "coils", "video.frame@left"])
    [recording] = Corpus(tmp_path / "corpus").recordings
    assert recording.audio
    assert max(frame.image.mean() for frame in read_video(recording.video)) < 3
