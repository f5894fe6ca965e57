import numpy as np
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st

import midsag
from made_up_speaker import COIL_SETS, generate_coil_paths
from midsag.core.coils import STANDARD, find_columns
from midsag.core.errors import MidsagError
from midsag.corpus.coil_files import read_coils
from midsag.corpus.corpus import Corpus
from midsag.tract.anatomy import fit_anatomy
from midsag.tract.tongue import PARAMETERS, PRIOR, SLIDING, compute_coil_distances, fit_tongue, palate_of
from midsag.tract.variables import TIP_LENGTH, VARIABLES, tract_variables
from midsag.tract.walls import PLACE_STEP, get_walls
from midsag_services.cli.demo_files import MODEL, SPEAKER

VALUES, CHANNELS = generate_coil_paths()
ANATOMY = fit_anatomy(VALUES, CHANNELS)
RECORDINGS = Corpus(SPEAKER / "corpus").recordings


def shift_coils(by, anatomy=ANATOMY):
    return anatomy.mean[None] + [by.get(channel, 0) for channel in anatomy.channels]


@pytest.mark.parametrize(
    ("parameter", "channel"),
    [("jaw", "JAW_y"), ("body", "TB_x"), ("dorsum", "TB_y"), ("tip", "TT_y"), ("advance", "TT_x")],
)
def test_a_parameter_is_the_millimetres_that_its_coil_moves(parameter, channel):
    coils = ("TT", "TB", "JAW")
    anatomy = fit_anatomy(*generate_coil_paths(coils))
    shapes = fit_tongue(anatomy, shift_coils({channel: 2}, anatomy))
    np.testing.assert_allclose(shapes.parameters[0], [2 * (name == parameter) for name in PARAMETERS], atol=0.3)


def test_a_tongue_that_rides_on_the_jaw_changes_the_jaw_alone():
    values = VALUES.copy()
    values[:, 1:6:2] += values[:, 7:8] - values[:, 7].mean()
    anatomy = fit_anatomy(values, CHANNELS)
    shapes = fit_tongue(anatomy, shift_coils(dict.fromkeys(["TT_y", "TM_y", "TB_y", "JAW_y"], -3), anatomy))
    np.testing.assert_allclose(shapes.parameters[0], [-3, 0, 0, 0, 0], atol=0.3)


def test_the_tip_depends_on_the_tip_coil_alone():
    rows = shift_coils({"TT_x": -2}) + np.random.default_rng(0).normal(0, 1.5, (50, 12)) * (np.arange(12) > 1)
    contour = fit_tongue(ANATOMY, rows).contour
    assert np.ptp(contour[:, 0], axis=0).max() < 0.01 < 1 < np.ptp(contour[:, 30], axis=0).max()
    assert compute_coil_distances(ANATOMY, rows, contour)[:, 0].max() < 0.01
    assert 5 < np.linalg.norm(contour[0, 0] - rows[0, :2]) < 9


def test_the_fit_is_nearly_that_of_a_general_optimiser():
    values = np.vstack([read_coils(recording.coils).values for recording in RECORDINGS[:10]])
    anatomy = fit_anatomy(values, CHANNELS)
    model = anatomy.tongue_model

    def compute_cost(parameters, row):
        contour = model.mean + parameters @ model.factors
        slid = np.abs(contour[model.coil_points] - anatomy.get_head_frame_coils(row, anatomy.tongue)[0])
        apart = compute_coil_distances(anatomy, row, anatomy.to_corpus_frame(contour[None]))[0]
        return np.sum(apart[1:] ** 2 + SLIDING * slid[1:] ** 2) + PRIOR * np.sum((parameters / model.spread) ** 2)

    def compute_constraints(parameters, row):
        tip, jaw = anatomy.get_head_frame_coils(row, ["TT", "JAW"])[0]
        miss = (model.mean + parameters @ model.factors)[model.coil_points[0]] - tip
        return [miss.real, miss.imag, parameters[0] - jaw.imag + model.jaw_height]

    costs = []
    for row in values[::100, None]:
        own_result = fit_tongue(anatomy, row).parameters[0]
        held = {"type": "eq", "fun": compute_constraints, "args": (row,)}
        best = scipy.optimize.minimize(compute_cost, np.zeros(5), args=(row,), constraints=held)
        costs.append([compute_cost(own_result, row), best.fun])
        np.testing.assert_allclose(compute_constraints(own_result, row), 0, atol=1e-3)
    assert np.divide(*np.sum(costs, axis=0)) == pytest.approx(1, abs=0.1)


@given(COIL_SETS, st.sampled_from([1, 3, 500]), st.booleans(), st.sampled_from([3, 30, 1e6]), st.integers(0, 999))
def test_no_input_puts_the_contour_through_the_palate_or_the_pharynx_wall(coils, frames, traced, wildness, seed):
    random = np.random.default_rng(seed)
    values, channels = generate_coil_paths(coils, frames)
    x = np.linspace(-55, -8, 48)
    trace = np.column_stack([x, 20 - ((x + 35) / 9) ** 2 + random.normal(0, 1, len(x))])
    turn = np.exp(1j * random.uniform(-0.2, 0.2))
    values, trace = ((points.view(complex) * turn + 40 - 70j).view(float) for points in (values, trace))
    anatomy = fit_anatomy(values, channels, trace if traced else None)
    rows = anatomy.mean + random.normal(0, wildness, (60, len(channels)))
    rows.flat[random.integers(0, rows.size, 12)] = [np.nan, np.inf, -1e300] * 4

    shapes = fit_tongue(anatomy, rows)
    seen = np.isfinite(anatomy.get_head_frame_coils(rows, anatomy.tongue)).any(1)
    assert np.isfinite(shapes.contour[seen]).all() and np.isnan(shapes.contour[~seen]).all()
    assert np.isfinite(shapes.parameters[seen]).all() and np.isnan(shapes.parameters[~seen]).all()
    contour, palate = anatomy.to_head_frame(shapes.contour[seen]), anatomy.to_head_frame(palate_of(anatomy))
    line = contour[:, :-1, None] + np.diff(contour)[..., None] * np.linspace(0, 1, 12)
    assert (line.imag < np.interp(line.real, palate.real, palate.imag)).all()
    assert (line.real > anatomy.to_head_frame(anatomy.pharynx).real).all()
    assert all(values.shape == (60,) for values in tract_variables(anatomy, rows).values())


@pytest.mark.parametrize(
    ("coils", "still", "unknown"),
    [
        (STANDARD, [], []),
        (("TT", "TM", "TB", "UL", "LL"), [], []),
        (("TT", "TB"), ["jaw"], ["lip"]),
        (("TM", "JAW"), ["tip", "advance"], ["lip", "tip"]),
        (("TT", "LL"), ["body", "dorsum"], ["lip", "body"]),
    ],
)
def test_what_the_coils_cannot_show_is_not_invented(coils, still, unknown):
    values, channels = generate_coil_paths(coils)
    anatomy = fit_anatomy(values, channels)
    shapes, variables = fit_tongue(anatomy, values[:200]), tract_variables(anatomy, values[:200])
    assert [name for name in PARAMETERS if not shapes[name].any()] == still
    assert set(variables) == set(VARIABLES)
    for name, series in variables.items():
        assert (np.isnan(series) == (name.split("_")[0] in unknown)).all()
    assert np.median(compute_coil_distances(anatomy, values[:200], shapes.contour)) < 1


def test_a_tick_does_not_depend_on_the_others():
    rows = VALUES[:1100].copy()
    rows[::3, find_columns(CHANNELS, ["TM"])] = rows[::5] = np.nan
    complete = fit_tongue(ANATOMY, rows)
    for tick in (0, 1, 3, 1099):
        np.testing.assert_allclose(fit_tongue(ANATOMY, rows[tick : tick + 1]).contour[0], complete.contour[tick])
    assert fit_tongue(ANATOMY, rows[:0]).parameters.shape == (0, 5)


def test_rows_of_the_wrong_shape_are_refused():
    with pytest.raises(MidsagError, match="a row a tick, with TT_x"):
        fit_tongue(ANATOMY, VALUES[:, :6])


def test_the_lips_variables_count_from_closed_lips():
    closed = ANATOMY.mean.copy()
    closed[8:] = *ANATOMY.upper_lip, *ANATOMY.lower_lip
    rows = closed + np.pad([[0, 0, 0, 0], [0, 1, 0, -5], [3, 0, 3, 0], [0, 0, 0, 2]], ((0, 0), (8, 0)))
    variables = tract_variables(ANATOMY, rows)
    np.testing.assert_allclose(variables["lip_aperture"], [0, 6, 0, 0], atol=0.05)
    np.testing.assert_allclose(variables["lip_protrusion"], [0, 0, 3, 0], atol=0.05)


def test_a_raised_part_closes_the_tract_at_its_own_place():
    rows = np.vstack([shift_coils({"TT_y": -5}), shift_coils({"TT_y": 14}), shift_coils({"TM_y": 6, "TB_y": 14})])
    variables = tract_variables(ANATOMY, rows)
    assert variables["tip_degree"][1] < 0.6 and variables["tip_degree"][[0, 2]].min() > 4
    assert variables["body_degree"][2] < 0.6 and variables["body_degree"][:2].min() > 4
    assert 5 < variables["tip_place"][1] < 25 and 40 < variables["body_place"][2] < 70


def test_the_tips_degree_is_its_least_distance_to_the_wall():
    rows = ANATOMY.mean + np.random.default_rng(0).normal(0, 3, (100, len(ANATOMY.mean)))
    along = np.append(0, np.cumsum(np.abs(np.diff(ANATOMY.tongue_model.mean)))) / ANATOMY.size
    tip = ANATOMY.to_head_frame(fit_tongue(ANATOMY, rows).contour)[:, along < TIP_LENGTH]
    gaps, variables = np.abs(tip[..., None] - get_walls(ANATOMY).outer).min(1), tract_variables(ANATOMY, rows)
    np.testing.assert_allclose(variables["tip_degree"], gaps.min(1), atol=1e-6)
    np.testing.assert_array_equal(variables["tip_place"], gaps.argmin(1) * PLACE_STEP)


def test_an_inverted_recording_has_a_tongue():
    trajectory = midsag.invert(MODEL, RECORDINGS[0])
    distances = compute_coil_distances(trajectory.anatomy, trajectory.mean, trajectory.tongue.contour)
    assert np.nanmean(distances) < 0.5
    assert np.nanstd(trajectory.tract_variables["lip_aperture"]) > 0.5
