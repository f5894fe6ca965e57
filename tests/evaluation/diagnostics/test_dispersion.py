from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from midsag.evaluation.diagnostics.dispersion import compute_dispersion, compute_spread_ratio, fit_ellipse
from midsag.evaluation.diagnostics.tokens import find_token_centres
from planted import create_evaluation, shrink_truth

EVALUATION = create_evaluation()


@given(st.floats(0, 2), st.floats(-5, 5))
def test_spread_is_the_shrinkage_whatever_the_offset(kept, offset):
    assert compute_spread_ratio(EVALUATION, shrink_truth(EVALUATION, kept) + offset) == pytest.approx(kept, abs=1e-9)


def test_an_ellipse_has_the_axes_of_its_points():
    turn = np.radians(30)
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    results = fit_ellipse(np.random.default_rng(0).normal(0, (3, 1), (50_000, 2)) @ rotation + (5, -2))
    assert (*results.centre, *results.radii) == pytest.approx((5, -2, 6, 2), abs=0.05)
    assert results.degrees == pytest.approx(30, abs=0.5)


def test_only_a_large_tongue_error_at_the_centre_counts():
    middle, mean = find_token_centres(EVALUATION), EVALUATION.truth.copy()
    mean[middle[:7], 5] -= 10.1
    mean[middle[10:20], :6] += 9.9
    mean[middle[20:30] - 1] += 30
    mean[middle[30:40], 6:] += 30
    mean[middle[40]] = np.nan
    results = compute_dispersion(EVALUATION, mean)
    assert (results.large_errors, results.tokens) == (7, 119)
    assert np.subtract(results.estimated["TB"].centre, results.measured["TB"].centre) == pytest.approx((0, -10.1))


def test_reach_is_the_shrinkage_of_the_large_errors():
    wide = replace(EVALUATION, truth=shrink_truth(EVALUATION, 4))
    middle = wide.truth[find_token_centres(wide)].mean(axis=0)
    assert compute_dispersion(wide, middle + 0.25 * (wide.truth - middle)).reach == pytest.approx(0.25)
