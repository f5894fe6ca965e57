from contextlib import suppress
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from praatio import textgrid

from midsag.core.errors import MidsagError
from midsag.corpus.labels import read_intervals, read_labels
from midsag.formats import labels
from midsag.formats.labels import read_tiers, write_tiers_csv

SAID = [(0.0, 0.25, "sil"), (0.25, 0.5, "é"), (0.5, 0.75, "ʃ"), (0.75, 1.5, "a")]
PLAIN = "".join(f"{start} {end} {label}\n" for start, end, label in SAID)
FORMS = {
    "plain": PLAIN,
    "tabs": PLAIN.replace(" ", "\t"),
    "decimal commas": PLAIN.replace(".", ",").replace(" ", "\t"),
    "spreadsheet": "".join(f'"{a}";"{b}";"{label}";checked\n;;;\n'.replace(".", ",") for a, b, label in SAID),
    "commas": PLAIN.replace(" ", ","),
    "titled": "Speaker 3\n\nstart end label\n" + PLAIN,
    "htk": "".join(f"{start * 1e7:.0f} {end * 1e7:.0f} {label} -71.5 WORD\n" for start, end, label in SAID),
    "triphones": "".join(f"{start * 1e7:.0f} {end * 1e7:.0f} x-{label}+y\n" for start, end, label in SAID),
    "states": "".join(
        f"{first * 1e7:.0f} {last * 1e7:.0f} x^y-{label}+z=x@1_2/A:0-0+1[{state}]\n"
        for start, end, label in SAID
        for state, (first, last) in enumerate(pairwise(np.linspace(start, end, 3)), 2)
    ),
    "xlabel": "separator ;\n#\n" + "".join(f" {end} 121 {label} ; remark\n" for _, end, label in SAID),
}
GRIDS = ("long_textgrid", "short_textgrid")


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    grid, path = textgrid.Textgrid(), tmp_path_factory.mktemp("labels") / "a.TextGrid"
    grid.addTier(textgrid.IntervalTier("phones", SAID, 0, 1.5))
    results = dict(FORMS)
    for form in GRIDS:
        grid.save(str(path), form, includeBlankSpaces=True)
        results[form] = path.read_text("utf-8")
    return results


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", [*FORMS, *GRIDS])
def test_every_form_gives_the_same_intervals(tmp_path, texts, form, encoding):
    for newline in ("\n", "\r\n", "\r"):
        (tmp_path / "a.lab").write_text(texts[form].rstrip(), encoding, newline=newline)
        assert read_intervals(tmp_path / "a.lab") == SAID


@settings(max_examples=100)
@example(["sil", "a", "θ", "a", "sil"])
@given(st.lists(st.text("aeéèɛøœ̃əʃʒŋɲʁːˈθðæ@~中", min_size=1, max_size=3), min_size=1, max_size=30))
def test_utf_8_is_never_taken_for_another_encoding(tmp_path_factory, phones):
    path = tmp_path_factory.getbasetemp() / "symbols.lab"
    path.write_text("".join(f"{index} {index + 1} {phone}\n" for index, phone in enumerate(phones)), "utf-8")
    assert [interval.label for interval in read_intervals(path)] == phones


@pytest.mark.parametrize("form", GRIDS)
def test_a_cut_textgrid_is_refused_wherever_it_is_cut(tmp_path, texts, form):
    complete = texts[form].rstrip().encode()
    for length in range(len(complete)):
        (tmp_path / "a.TextGrid").write_bytes(complete[:length])
        with pytest.raises(MidsagError, match=r"a\.TextGrid"):
            read_intervals(tmp_path / "a.TextGrid")


@settings(max_examples=400)
@given(st.sampled_from([*FORMS, *GRIDS]), st.data())
def test_damage_gives_a_clear_error_or_orderly_intervals(tmp_path_factory, texts, form, draws):
    content, path = texts[form].encode(), tmp_path_factory.getbasetemp() / "damaged.lab"
    start = draws.draw(st.integers(0, len(content)))
    garbage = draws.draw(st.binary(max_size=4) | st.sampled_from([b"nan", b"1e999", b"-", b'"', b"\n#\n", b"9" * 30]))
    path.write_bytes(content[:start] + garbage + content[start + draws.draw(st.sampled_from([0, 1, 9, 9999])) :])
    with suppress(MidsagError):
        assert all(-0.01 < start <= end < np.inf for start, end, _ in read_intervals(path))
        assert read_labels(path, 100, 150).phones[-1].stop == 150


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("0 1 a\n1 x b\n", "line 2"),
        ("0 1 a\nx 2 b\n2 3 c\n", "line 2"),
        ("0 1 a\n0.5 2 b\n", "out of order"),
        ("n/a 1 a\n1 2 b\n", "line 1"),
        ("0 nan a\n", "out of order"),
        ("0 3050 h#\n3050 45000 a\n", "samples"),
        ("0 250 sil\n250 900 a\n", "milliseconds"),
        ("she had your dark suit\n", "no line that starts"),
    ],
)
def test_the_cause_is_named(tmp_path, content, cause):
    (tmp_path / "a.lab").write_text(content, "utf-8")
    with pytest.raises(MidsagError, match=cause):
        read_intervals(tmp_path / "a.lab")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.lab").open("wb") as file:
        file.truncate(labels.MAX_BYTES + 1)
    with pytest.raises(MidsagError, match="too big"):
        read_intervals(tmp_path / "a.lab")


def test_a_label_in_a_table_is_no_formula(tmp_path):
    (tmp_path / "a.lab").write_text("0 0.5 =1+1\n0.5 1 a, b\n")
    write_tiers_csv(tmp_path / "a.csv", read_tiers(tmp_path / "a.lab"))
    rows = (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()
    assert rows == ["tier,start,end,label", "phones,0.0,0.5,'=1+1", 'phones,0.5,1.0,"a, b"']


def test_real_textgrids_read_as_in_praat(data, tmp_path):
    parselmouth = pytest.importorskip("parselmouth")
    call, paths = parselmouth.praat.call, sorted((data / "formats/labels").glob("*.TextGrid"))
    assert len(paths) == 7
    for path in paths:
        # ipa.TextGrid miscounts a tier's intervals, which Praat refuses.
        repaired = path.read_bytes().replace(b"size = 8", b"size = 9") if path.stem == "ipa" else path.read_bytes()
        (tmp_path / path.name).write_bytes(repaired)
        grid, expected = parselmouth.read(str(tmp_path / path.name)), []
        for tier in range(1, call(grid, "Get number of tiers") + 1):
            if call(grid, "Is interval tier", tier):
                rows = [
                    tuple(
                        call(grid, f"Get {description} of interval", tier, index)
                        for description in ("start time", "end time", "label")
                    )
                    for index in range(1, call(grid, "Get number of intervals", tier) + 1)
                ]
                expected.append(
                    (call(grid, "Get tier name", tier), [(a, b, text.strip()) for a, b, text in rows if text])
                )
        assert read_tiers(path) == expected, path.name


def test_real_lines_read_as_written(data):
    for name in ("mocha/fsew0_001.lab", "xrmb/jw11_tp005.lab"):
        path = data / "formats" / name
        assert read_intervals(path) == np.genfromtxt(path, dtype=None, encoding="ascii").tolist()
    path = data / "formats/labels/label_phone_align_arctic_a0001.lab"
    rows = np.genfromtxt(path, dtype=None, encoding="ascii", comments=None).tolist()
    assert read_intervals(path) == [(a / 1e7, b / 1e7, text.split("-")[1].split("+")[0]) for a, b, text in rows]


@pytest.mark.parametrize(("name", "first"), [("labels/sample.esps", 0), ("ssff/dfg91_s1em_0666.MAU", 1)])
def test_real_xlabel_files_read_as_written(data, name, first):
    path = data / "formats" / name
    rows = [line.split() for line in path.read_text("utf-8").split("#\n", 1)[1].splitlines() if line.strip()]
    spans = pairwise([0, *(float(row[0]) for row in rows)])
    expected = [(*span, row[2].split(";")[0]) for span, row in zip(spans, rows, strict=True) if len(row) == 3]
    assert read_intervals(path) == expected[first:]
