"""Look-alike archives of the synthetic speaker, served from this machine."""

import hashlib
import io
import tarfile
import threading
import zipfile
from contextlib import suppress
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from midsag.core.errors import MidsagError
from midsag.corpus.coil_files import read_coils
from midsag.corpus.corpus import Corpus
from midsag.corpus.labels import read_intervals, read_labels
from midsag.download.catalogue import CORPORA
from midsag.download.install import install_corpus
from small_speaker import RECORDINGS, assert_refused, run_midsag

SPOKEN = [*RECORDINGS[::6], RECORDINGS[0]]  # the last repeats the first
MOCHA = "ui_x li_x ul_x ll_x tt_x ui_y li_y ul_y ll_y tt_y tb_x td_x v_x **** bn_x tb_y td_y v_y **** bn_y".split()  # noqa: SIM905
MOCHA_COILS = {"li": "JAW", "ul": "UL", "ll": "LL", "tt": "TT", "tb": "TM", "td": "TB"}
SMALL = {"fsew0_001.wav": b"sound" * 99, "fsew0_001.ema": bytes(range(256))}


def read_coil_columns(recording, rate):
    track = read_coils(recording.coils)
    times = np.arange(0, track.times[-1], 10**9 // rate)
    return times / 1e9, dict(zip(track.channels, track.interpolate_positions(times).T, strict=True))


def encode_sound(recording, form):
    file = io.BytesIO()
    soundfile.write(file, *soundfile.read(recording.audio), format=form, subtype="PCM_16")
    return file.getvalue()


def create_zip(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def create_tar(files):
    """A string value is a link's target, and a name that ends in a slash is a directory."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            if name.endswith("/"):
                info.type = tarfile.DIRTYPE
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return file.getvalue()


@cache
def create_pb2007_archive():
    files = {"PB2007/README.txt": "terms", "__MACOSX/PB2007/_seq/item_0000.seq": "junk"}
    for number, recording in enumerate(SPOKEN):
        _, coils = read_coil_columns(recording, 100)
        rows = np.array([coils[f"{coil}_{axis}"] for axis in "xy" for coil in ("JAW", "TT", "TM", "TB", "LL", "UL")]).T
        lines = ["12 " + " ".join(f"PAR{index:02}" for index in range(1, 13))]
        lines += ["# " + " ".join(f"{value / -10:.5f}" for value in row) for row in rows]
        files[f"PB2007/_seq/item_{number:04}.seq"] = "\n".join(lines) + "\n"
        files[f"PB2007/_wav16/item_{number:04}.wav"] = encode_sound(recording, "WAV")
        files[f"PB2007/_lab/item_{number:04}.lab"] = "".join(
            f"{start * 1e7:.0f} {end * 1e7:.0f} {({'sil': '__', 'sp': '_'}).get(label, label)}\n"
            for start, end, label in read_intervals(recording.labels)
        )
    return create_zip(files)


@cache
def create_mocha_archive(speaker):
    files = {"LICENCE.txt": b"terms"}
    for number, recording in enumerate(SPOKEN, 116):
        times, coils = read_coil_columns(recording, 500)
        columns = [
            coils.get(f"{MOCHA_COILS.get(name[:-2])}_{name[-1]}", 0 * times) * (-100 if name[-1] == "x" else 100)
            for name in MOCHA
        ]
        header = ["EST_File Track", "DataType binary", "ByteOrder 01", f"NumFrames {len(times)}", "NumChannels 20"]
        header += [
            "EqualSpace 1",
            "BreaksPresent true",
            *(f"Channel_{index} {name} " for index, name in enumerate(MOCHA)),
        ]
        body = np.column_stack([times, 1 + 0 * times, *columns]).astype("<f4").tobytes()
        stem = f"{speaker}_{number}"
        files[f"{stem}.ema"] = "\n".join([*header, "EST_Header_End\n"]).encode() + body
        files[f"{stem}.wav"] = files[f"{stem}.lar"] = encode_sound(recording, "NIST")
        files[f"{stem}.lab"] = "".join(
            "{} {} {}\n".format(*interval) for interval in read_intervals(recording.labels)
        ).encode()
    return create_tar(files)


@pytest.fixture
def serve(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    root = tmp_path_factory.mktemp("served")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()

        def serve_content(content):
            (root / "archive").write_bytes(content)
            return f"http://127.0.0.1:{server.server_port}/archive"

        yield serve_content
        server.shutdown()


def replace_source(name, source):
    return CORPORA[name]._replace(archives=(CORPORA[name].archives[0]._replace(source=source),))


def install_archive(directory, content, name="mocha-fsew0"):
    (directory / "archive").write_bytes(content)
    return install_corpus(replace_source(name, directory / "archive"), directory / "out")


@pytest.mark.parametrize(("name", "terms"), [("pb2007", "CC BY-SA"), ("mocha-fsew0", "Alan Wrench")])
def test_from_download_to_model(tmp_path, serve, name, terms):
    content, directory = (
        create_pb2007_archive() if name == "pb2007" else create_mocha_archive("fsew0"),
        tmp_path / "new" / "corpus",
    )
    digest = hashlib.sha256(content).hexdigest()
    result = run_midsag("corpus", "get", name, "-o", directory, "--url", serve(content), "--sha256", digest)
    assert result.returncode == 0, result.stderr
    assert terms in result.stdout
    assert [path.read_text("utf-8") for path in (directory / "notices").iterdir()] == ["terms"]
    corpus = Corpus(directory)
    for recording, original in zip(corpus.recordings, SPOKEN, strict=True):
        track, expected = read_coils(recording.coils), read_coils(original.coils)
        assert track.channels == expected.channels
        np.testing.assert_allclose(track.values, expected.interpolate_positions(track.times), atol=0.02)
        assert read_labels(recording.labels, 100, 200) == read_labels(original.labels, 100, 200)
    if name == "pb2007":
        texts = [corpus.get_text(recording) for recording in corpus.recordings]
        assert texts[0] == texts[-1]
        assert len(set(texts)) == len(texts) - 1
    result = run_midsag("train", directory, "-o", tmp_path / "a.midsag", "--method", "mlr")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "a.midsag").exists()


def test_the_corrupt_sentence_is_left_out_and_an_empty_directory_serves(tmp_path):
    (tmp_path / "out").mkdir()
    assert install_archive(tmp_path, create_mocha_archive("msak0"), "mocha-msak0") == len(SPOKEN) - 1
    assert {path.stem[-3:] for path in (tmp_path / "out").glob("*_11*")} == {"116", "117", "119"}
    assert not list(tmp_path.rglob(".midsag*"))


def test_a_failed_download_leaves_nothing(tmp_path, serve):
    url = serve(create_pb2007_archive())
    assert_refused(run_midsag("corpus", "get", "pb2007", "-o", tmp_path / "a", "--url", url), "SHA-256", url)
    for address, cause in ((f"{url}-gone", "404"), ("archive.zip", "not an http")):
        with pytest.raises(MidsagError, match=cause):
            install_corpus(replace_source("pb2007", address), tmp_path / "a" / "b")
    assert not list(tmp_path.iterdir())


def test_a_users_files_are_kept(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/corpus.toml").write_text("mine")
    with pytest.raises(MidsagError, match="new or empty"):
        install_archive(tmp_path, create_tar(SMALL))
    assert [path.read_text("utf-8") for path in (tmp_path / "out").iterdir()] == ["mine"]


@pytest.mark.parametrize("pack", [create_zip, create_tar])
def test_unsafe_archives_are_refused(tmp_path, pack):
    link = zipfile.ZipInfo("fsew0_002.wav")
    link.external_attr = 0o120777 << 16
    cases = [({name: b"x"}, "leads out") for name in ("../../a", "a\\..\\..\\a", str(tmp_path / "a"))]
    cases += [({link if pack is create_zip else link.filename: "../archive"}, "link")]
    cases += [({"padding": bytes(20_000_000)}, "far more"), ({"b/fsew0_001.wav": b"x"}, "twice")]
    for files, cause in cases:
        with pytest.raises(MidsagError, match=cause):
            install_archive(tmp_path, pack(SMALL | files))
        assert [path.name for path in tmp_path.iterdir()] == ["archive"]


def test_another_corpus_is_refused(tmp_path):
    with pytest.raises(MidsagError, match="none of this corpus"):
        install_archive(tmp_path, create_tar(SMALL), "mocha-msak0")


@settings(max_examples=200)
@given(st.sampled_from([create_zip, create_tar]), st.floats(0, 0.999), st.none() | st.integers(1, 255))
def test_a_damaged_archive_never_gives_damaged_files(tmp_path_factory, pack, where, flip):
    directory, content = tmp_path_factory.mktemp("damaged"), bytearray(pack(SMALL))
    index = int(where * len(content))
    content[index:] = [content[index] ^ flip, *content[index + 1 :]] if flip else []
    with suppress(MidsagError):
        install_archive(directory, content)
    if (directory / "out").exists():
        assert {name: (directory / "out" / name).read_bytes() for name in SMALL} == SMALL
    assert not list(directory.glob(".*"))


@pytest.mark.parametrize("pack", [create_zip, create_tar])
def test_a_directory_that_is_named_like_a_notice_is_no_fault(tmp_path, pack):
    assert install_archive(tmp_path, pack(SMALL | {"licence/": b"", "licence/README": b"terms"})) == 1
    assert [path.read_text("utf-8") for path in (tmp_path / "out" / "notices").iterdir()] == ["terms"]
