from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from midsag.core.errors import MidsagError
from midsag.preparation.bite_plane import bite_plane
from midsag.preparation.head import TRIPOD, correct_head, in_reference_frame, reference_pose
from midsag.preparation.palate import match_palate, palate_outline
from midsag.preparation.rigid import fit_rigid
from raw_sweeps import PLATE, REFERENCES, generate_palate_sweep, generate_speech, get_palate_height, to_room_frame

TIMES = np.arange(200) / 100
generators = st.integers(0, 2**32).map(np.random.default_rng)


@given(generators, st.sampled_from([[0], [0, 1, 2]]))
def test_any_head_movement_comes_out_in_the_bite_plane(rng, references):
    mouth = generate_speech(rng, TIMES)
    plate, sweep = to_room_frame(rng, TIMES, PLATE), to_room_frame(rng, TIMES, mouth)
    original = sweep.positions.copy()
    pose = reference_pose(plate, references)
    incisors, left, right = correct_head(plate, references, pose).sweep.positions[0, 3:]
    steady = correct_head(sweep, references, pose).sweep.positions[:, 3:]
    back = (left + right) / 2
    for positions in ({"left": left, "right": right}, {"back": back, "left": left}, {"back": back, "right": right}):
        np.testing.assert_allclose(bite_plane(incisors, **positions)(steady), mouth, atol=1e-6)
    np.testing.assert_array_equal(sweep.positions, original)


@given(generators)
def test_correcting_again_by_three_references_changes_nothing(rng):
    sweep = to_room_frame(rng, TIMES, generate_speech(rng, TIMES))
    sweep.positions[:] += rng.normal(0, 0.1, sweep.positions.shape)
    once = correct_head(sweep, [0, 1, 2], REFERENCES)
    assert once.movement > 5 and 0.05 < once.residual < 0.2
    assert correct_head(once.sweep, [0, 1, 2], REFERENCES).movement < 1e-9


@given(generators)
def test_sensors_in_their_references_frame_are_recognised(rng):
    raw = to_room_frame(rng, TIMES, generate_speech(rng, TIMES))
    positions = correct_head(raw, [0], TRIPOD).sweep.positions
    positions[:, 0] = raw.positions[:, 0]
    assert in_reference_frame([raw], [0]) is False
    assert in_reference_frame([replace(raw, positions=positions)], [0]) is True
    still = replace(raw, positions=raw.positions[[0] * 200], rotations=raw.rotations[[0] * 200])
    assert in_reference_frame([still], [0]) is None


def test_a_fourth_reference_covers_a_dropout_and_three_do_not():
    rng, four = np.random.default_rng(0), np.vstack([REFERENCES, [1, 8, 0]])
    mouth = generate_speech(rng, TIMES)
    sweep = to_room_frame(rng, TIMES, mouth, four)
    sweep.positions[50:60, 1] = np.nan
    np.testing.assert_allclose(correct_head(sweep, [0, 1, 2, 3], four).sweep.positions[:, 4:], mouth, atol=1e-6)
    missing = np.isnan(correct_head(sweep, [0, 1, 2], REFERENCES).sweep.positions).all(axis=(1, 2))
    assert np.flatnonzero(missing).tolist() == list(range(50, 60))


@given(generators)
def test_a_fit_is_never_a_reflection(rng):
    points = rng.normal(0, 30, (5, 3))
    assert np.linalg.det(fit_rigid(points, points * [1, 1, -1]).rotation) == pytest.approx(1)


def test_sensors_on_one_line_are_refused():
    line = np.outer([0, 1, 2], [30.0, 10, 5])
    with pytest.raises(MidsagError, match="one line"):
        reference_pose(to_room_frame(np.random.default_rng(0), TIMES, PLATE, line), [0, 1, 2])
    with pytest.raises(MidsagError, match="one line"):
        bite_plane(*line)


@given(generators)
def test_the_outline_leaves_out_the_way_in_and_stray_samples(rng):
    trace = generate_palate_sweep(np.arange(600))[:, 0, :2]
    way_in = np.linspace([-8, -5], [-55, 5], 300)
    points = np.vstack([way_in, trace, [[-30, 60], [np.nan, np.nan]]]) + rng.normal(0, 0.1, (902, 2))
    outline = palate_outline(points)
    assert np.ptp(outline[:, 0]) > 45
    assert abs(outline[:, 1] - get_palate_height(outline[:, 0])).max() < 0.5


@pytest.mark.parametrize(("seed", "back"), [(0, -55), (1, -40), (2, -62), (3, -48)])
def test_palates_of_different_lengths_are_matched(seed, back):
    rng = np.random.default_rng(seed)
    turn, shift = Rotation.from_euler("z", rng.uniform(-0.2, 0.2)).as_matrix()[:2, :2], rng.normal(0, 10, 2)
    first, second = (
        generate_palate_sweep(np.arange(600), end)[:, 0, :2] + rng.normal(0, 0.1, (600, 2)) for end in (-55, back)
    )
    motion, residual = match_palate(palate_outline(second @ turn.T + shift), palate_outline(first))
    tongue = np.array([[-12.0, 2], [-45, 6]])
    assert residual < 0.2
    np.testing.assert_allclose(motion(tongue @ turn.T + shift), tongue, atol=0.5)
