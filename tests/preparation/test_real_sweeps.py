import shutil

import numpy as np

from midsag.corpus.corpus import Corpus
from midsag.corpus.labels import read_intervals
from midsag.preparation.prepare import prepare
from preparation import compare_with_lab, measure_bite_plane_angle, measure_residual_movement


def test_the_bite_plane_is_the_labs_own(data):
    assert measure_bite_plane_angle(data) < 2
    assert compare_with_lab(data) < 0.5


def test_a_known_motion_is_removed(data):
    sizes = measure_residual_movement(data)
    assert sizes["added, RMS"] > 10
    assert sizes["left against the file, RMS"] < sizes["in the file's own references, RMS"] < 0.15
    assert sizes["left against the file corrected alike, at most"] < 0.001


def test_an_mview_file_keeps_its_sound_and_phones(data, tmp_path):
    shutil.copytree(data / "formats/mview", tmp_path / "raw", copy_function=shutil.copyfile)
    prepare(tmp_path / "raw", tmp_path / "prepared")
    (before,), (after,) = (Corpus(tmp_path / name).recordings for name in ("raw", "prepared"))
    np.testing.assert_allclose(
        *(np.concatenate([block.samples for block in item.read_sound()]) for item in (before, after))
    )
    assert len(read_intervals(after.labels)) == len(read_intervals(before.labels)) > 10
