"""Files that the tests write themselves: whole, cut and corrupted."""

import re
import struct
import tracemalloc

import h5py
import numpy as np
import pytest

import coil_writers as writers
from coil_writers import WRITERS, generate_movement, write_sample
from midsag.config.corpus import CoilLayout
from midsag.core.coils import STANDARD, list_channels
from midsag.core.errors import MidsagError
from midsag.corpus.coil_files import COIL_SUFFIXES, read_coils, read_palate
from midsag.formats.dispatch import read_sweep
from midsag.formats.mview import read_embedded_audio, read_embedded_phones

every_format = pytest.mark.parametrize("writer", WRITERS)
EXPECTED = generate_movement()[..., ::2].reshape(12, -1)
MAX_BYTES = 20e6


@pytest.fixture
def little_memory():
    import scipy.io  # noqa: F401  (so that its import is not counted)

    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < MAX_BYTES


def try_read_track(path):
    try:
        track = read_coils(path)
    except MidsagError as error:
        assert re.fullmatch(rf"{re.escape(str(path.with_suffix('')))}\.\w+: .+\. [A-Z].+\.", str(error), re.DOTALL)
        return None
    assert (np.diff(track.times) > 0).all()
    assert track.values.shape == (len(track.times), len(track.channels))
    assert not np.isinf(track.values).any()
    return track


def corrupt_bytes(content, rng):
    """Half the damage is near the start, where the sizes are."""
    damaged = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        index = rng.integers(min(len(content), rng.choice([300, len(content)])))
        patch = [rng.bytes(1), rng.bytes(4), b"\xff\xff\xff\x7f", b"\0\0\0\0", b"99999999999", b"", b"\n"][
            rng.integers(7)
        ]
        damaged[index : index + (len(patch) if rng.random() < 0.8 else rng.integers(20))] = patch
    return bytes(damaged)


def replace_bytes(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))


@every_format
def test_every_format_gives_the_same_coils(tmp_path, writer):
    path = write_sample(writer, tmp_path)
    track = read_coils(path)
    assert path.suffix in COIL_SUFFIXES
    assert track.channels == list_channels(STANDARD)
    np.testing.assert_allclose(track.values, EXPECTED, atol=1e-4)
    np.testing.assert_allclose(track.times / 1e9, np.arange(12) / WRITERS[writer][0], atol=1e-6)


@every_format
def test_a_cut_file_is_refused_or_gives_its_first_samples(tmp_path, writer):
    path = write_sample(writer, tmp_path)
    content = path.read_bytes()
    refusals = 0
    for size in [0, len(content) - 1, *np.random.default_rng(1).integers(len(content), size=40)]:
        path.write_bytes(content[:size])
        track = try_read_track(path)
        refusals += track is None
        if track:
            # Text truncated inside its last number cannot be distinguished from complete text. That corrupts one point.
            complete = len(track.times) - 1
            np.testing.assert_allclose(track.values[:complete], EXPECTED[:complete], atol=1e-4)
            assert (~np.isclose(track.values[complete], EXPECTED[complete], atol=1e-4)).sum() <= 2
    assert refusals > 30


@every_format
def test_a_corrupt_file_is_refused_or_well_formed(tmp_path, writer, little_memory):
    path = write_sample(writer, tmp_path)
    content, rng = path.read_bytes(), np.random.default_rng(2)
    for _ in range(30):
        path.write_bytes(corrupt_bytes(content, rng))
        try_read_track(path)
    path.write_bytes(rng.bytes(len(content)))
    assert try_read_track(path) is None


@pytest.mark.parametrize(
    ("writer", "old", "new"),
    [
        (writers.write_ag501, b"00000100", b"99999999"),
        (writers.write_ag501, b"Channels=8", b"Channels=800000000"),
        (writers.write_est_binary, b"NumFrames 12", b"NumFrames 900000000000"),
        (writers.write_est_binary, b"NumChannels 20", b"NumChannels 2000000000"),
        (writers.write_est_text, b"NumFrames 12", b"NumFrames 13"),
        (writers.write_ssff, b"orix FLOAT 1", b"orix FLOAT 900000000"),
        (writers.write_ssff, b"orix FLOAT 1", b"orix FLOAT 9000"),
        (writers.write_matrix_v4, struct.pack("<ii", 12, 18), struct.pack("<ii", 120_000_000, 18)),
        (writers.write_mview, struct.pack("<4i", 5, 8, 1, 7), struct.pack("<4i", 5, 8, 1, 700_000_000)),
        (writers.write_mview, struct.pack("<ii", 7, 1600), struct.pack("<ii", 7, 1_600_000_000)),
        (writers.write_mview, struct.pack("<ii", 7, 1600), struct.pack("<ii", 9000, 1600)),  # SciPy alone crashes
        (writers.write_mview, struct.pack("<4i", 5, 8, 1, 2), struct.pack("<4i", 5, 0, 1, 0)),
    ],
)
def test_a_header_that_claims_too_much_is_refused(tmp_path, writer, old, new, little_memory):
    path = write_sample(writer, tmp_path)
    replace_bytes(path, old, new)
    with pytest.raises(MidsagError, match="truncated"):
        read_sweep(path)


def test_a_v73_array_with_no_data_behind_it_is_refused(tmp_path, little_memory):
    path = write_sample(writers.write_mview_v73, tmp_path)
    with h5py.File(path, "a") as file:
        file.create_dataset("b", (10**5, 10**4), "f8", compression="gzip")
    with pytest.raises(MidsagError, match="sizes do not fit"):
        read_sweep(path)


@pytest.mark.parametrize("writer", [writers.write_mview, writers.write_mview_compressed, writers.write_mview_v73])
def test_mview_holds_sound_and_phones(tmp_path, writer):
    path = write_sample(writer, tmp_path)
    samples, rate = read_embedded_audio(path)
    np.testing.assert_array_equal(samples, writers.SOUND)
    assert (rate, read_embedded_phones(path)) == (16000, writers.PHONES)
    path = write_sample(writers.write_matrix_v4, tmp_path)
    assert (read_embedded_audio(path), read_embedded_phones(path)) == (None, [])


@pytest.mark.parametrize(
    "writer",
    [
        writers.write_table,
        writers.write_bare_table,
        writers.write_ndi,
        writers.write_deeplabcut,
        writers.write_microbeam,
    ],
)
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: re.sub("[,\t]", ";", text).replace(".", ","),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: re.sub("([,\t])", r" \1 ", text.swapcase()),
        lambda text: "Speaker 3\n\n" + text.replace("\n", "\n\n"),
        lambda text: text.replace("\n", "\t\n" if "\t" in text else ",\n"),
    ],
    ids=["decimal commas", "windows", "case and spaces", "title and empty rows", "trailing separators"],
)
def test_tables_as_spreadsheets_save_them(tmp_path, writer, saved):
    path = write_sample(writer, tmp_path)
    path.write_bytes(saved(path.read_text("utf-8")).encode())
    np.testing.assert_allclose(read_coils(path).values, EXPECTED)


def test_each_way_to_mark_a_missing_sample(tmp_path):
    assert np.isnan(read_sweep(write_sample(writers.write_ag501, tmp_path)).positions[:, 6:]).all()
    assert np.isnan(read_sweep(write_sample(writers.write_microbeam, tmp_path)).positions[:, [3, 7]]).all()
    for writer, old, new in [
        (writers.write_est_text, b"\n0 1 ", b"\n0 0 "),
        (writers.write_deeplabcut, b",0.9,", b",0.5,"),
        (writers.write_ndi, f"\t{EXPECTED[0, 0]:.10g}\t".encode(), b"\t-3.697314E28\t"),
    ]:
        path = write_sample(writer, tmp_path)
        replace_bytes(path, old, new)
        assert np.isnan(read_coils(path).values[:, 0]).tolist() == [True] + [False] * 11


def test_ndi_stamps_in_milliseconds_that_repeat(tmp_path):
    path = write_sample(writers.write_ndi, tmp_path, 4)
    for old, new in [("Time[s]", "timestamp"), ("\n0.01\t", "\n0\t"), ("\n0.02\t", "\n20\t"), ("\n0.03\t", "\n30\t")]:
        replace_bytes(path, old.encode(), new.encode())
    np.testing.assert_allclose(read_sweep(path).times, [0, 0.01, 0.02, 0.03])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [(b"\tQz\t", b"\tnote\t", "a sensor lacks"), (b"\n0.01", b"\nabout 0.01", "line 3, column Time")],
)
def test_an_edited_ndi_table_names_the_cause(tmp_path, old, new, cause):
    path = write_sample(writers.write_ndi, tmp_path)
    replace_bytes(path, old, new)
    with pytest.raises(MidsagError, match=cause):
        read_sweep(path)


def test_corpus_toml_overrides_a_format(tmp_path):
    path = write_sample(writers.write_mview, tmp_path)
    (tmp_path / "a.param").write_text("Rate=3\nFirst=0.5\n")
    (tmp_path / "corpus.toml").write_text(
        '[coils]\naxes = ["y", "x"]\ny = "down"\nunits = "cm"\noffset = 0.25\nsensors.TT = "tr"\n'
        'offset_file = { suffix = ".param", key = "First" }'
    )
    track = read_coils(path)
    np.testing.assert_allclose(track.values, generate_movement()[:, 2, [1, 0]] * [10, -10])
    assert track.times[0] == 750_000_000
    (tmp_path / "a.param").write_text("Rate=3\n")
    with pytest.raises(MidsagError, match=r"a\.param: has no line `First="):
        read_coils(path)


@pytest.mark.parametrize(
    ("writer", "keys", "message"),
    [
        (writers.write_ag501, "", "which of its sensors"),
        (writers.write_ndi, "sensors.TT = 2", "no sensor 2, only Sensor 1, Sensor 3"),
        (writers.write_deeplabcut, "rate = 60", "`scale`"),
        (writers.write_bare_table, "rate = 60\nsensor_width = 7", "no multiple of 7"),
        (writers.write_table, 'scale = 2\nunits = "cm"', "not both"),
        (writers.write_table, 'axes = ["x", "x"]', "two different"),
    ],
)
def test_a_wrong_layout_is_named(tmp_path, writer, keys, message):
    path = write_sample(writer, tmp_path)
    (tmp_path / "corpus.toml").write_text(f"[coils]\n{keys}", "utf-8")
    with pytest.raises(MidsagError, match=message):
        read_coils(path)


@pytest.mark.parametrize("scale", [(-1, 1), (1000, 1000)], ids=["MOCHA", "microbeam"])
def test_a_dat_palate_tells_its_own_unit_and_direction(tmp_path, scale):
    trace, path = np.array([[-4.0, 4], [-20, 16], [-60, 25]]), tmp_path / "pal.dat"
    np.savetxt(path, trace * scale, "%g")
    np.testing.assert_allclose(read_palate(path, CoilLayout(scale=0.01)), trace)
    np.savetxt(path, trace / 1000, "%g")
    with pytest.raises(MidsagError, match="no palate's length"):
        read_palate(path, CoilLayout())
