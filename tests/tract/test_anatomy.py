import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from made_up_speaker import COIL_SETS, generate_coil_paths
from midsag.core.coils import find_columns, list_channels
from midsag.tract.anatomy import fit_anatomy

LANDMARKS = ("palate", "incisor", "upper_lip", "lower_lip", "jaw", "uvula", "pharynx")


def compute_clearances(anatomy, values):
    """How far each tongue sample lies below the palate."""
    tongue = anatomy.rotate_to_head_frame(values[:, find_columns(anatomy.channels, anatomy.tongue)].reshape(-1, 2))
    return np.interp(tongue[:, 0], *anatomy.rotate_to_head_frame(anatomy.palate).T) - tongue[:, 1]


@given(COIL_SETS, st.sampled_from([1, 3, 2000]))
def test_any_coils_give_a_head_with_its_parts_in_order(coils, frames):
    anatomy = fit_anatomy(*generate_coil_paths(coils, frames))
    assert all(np.isfinite(getattr(anatomy, name)).all() for name in LANDMARKS)
    palate = anatomy.rotate_to_head_frame(anatomy.palate)
    back_to_front = [
        anatomy.rotate_to_head_frame(anatomy.pharynx)[0],
        anatomy.rotate_to_head_frame(anatomy.uvula)[0],
        *palate[:, 0],
        0,
    ]
    assert (np.diff(back_to_front) > 0).all()
    assert anatomy.tongue == tuple(coil for coil in ("TT", "TM", "TB", "TR") if coil in coils)


@given(COIL_SETS.filter(lambda coils: "TT" in coils), st.floats(-500, 500), st.floats(-500, 500))
def test_the_head_follows_the_origin(coils, x, y):
    values, channels = generate_coil_paths(coils)
    current, is_present = fit_anatomy(values, channels), fit_anatomy(values + [x, y] * len(coils), channels)
    for name in LANDMARKS:
        np.testing.assert_allclose(getattr(is_present, name) - (x, y), getattr(current, name), atol=1)


def test_the_palate_rests_on_the_tongues_reach():
    values, channels = generate_coil_paths()
    assert -0.5 < np.quantile(compute_clearances(fit_anatomy(values, channels), values), 0.002) < 1.5


def test_a_trace_in_any_order_is_the_palate():
    x = np.linspace(-50, -10, 60)
    trace = np.column_stack([x, 24 - ((x + 35) / 8) ** 2])
    anatomy = fit_anatomy(*generate_coil_paths(), palate=np.random.default_rng(0).permutation(trace))
    assert anatomy.palate_traced
    np.testing.assert_allclose(np.interp(x, *anatomy.palate.T), trace[:, 1], atol=0.5)


def test_gaps_a_dead_coil_and_a_loose_one_leave_the_head_in_place():
    values, channels = generate_coil_paths()
    clean = fit_anatomy(values, channels)
    values[::7, :2] = np.nan
    values[100:130, 2:4] += 80
    values[:, find_columns(channels, ["JAW"])] = np.nan
    damaged = fit_anatomy(values, channels)
    np.testing.assert_allclose(damaged.palate, clean.palate, atol=1)
    assert np.isnan(damaged.mean).tolist() == [channel.startswith("JAW") for channel in channels]


def test_a_tilted_corpus_is_set_upright():
    values, channels = generate_coil_paths()
    values[:, find_columns(channels, ["UL", "LL"])] += (0, 10, -3, -10)
    tilted = (values.view(complex) * np.exp(-0.3j)).view(float)
    level, turned = fit_anatomy(values, channels), fit_anatomy(tilted, channels)
    assert turned.pitch - level.pitch == pytest.approx(-0.3, abs=0.05)


@pytest.mark.parametrize("speaker", ["CXYF", "DPM"])
def test_a_real_tongue_fits_its_head(data, speaker):
    files = sorted((data / "stem-e2va" / speaker).glob("*.mat"))
    recorded = np.vstack([scipy.io.loadmat(file)[file.stem][::10] for file in files])
    values = recorded[:, [36, 38, 30, 32, 24, 26, 0, 2, 6, 8]]
    anatomy = fit_anatomy(values, list_channels(["TT", "TM", "TB", "UL", "LL"]))
    assert -0.5 < np.quantile(compute_clearances(anatomy, values), 0.001) < 2
    tip, lip = anatomy.rotate_to_head_frame(values[:, :2]), anatomy.rotate_to_head_frame(values[:, 6:8])
    assert np.quantile(tip[:, 0], 0.999) < 0 < lip[:, 0].min()
