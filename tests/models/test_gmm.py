from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import midsag
from midsag.models.mixture import run_expectation_maximisation
from midsag.models.mixture_regression import MixtureRegression
from small_speaker import LONGEST, assert_refused, run_midsag, train_small_model


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([0.01, 0.3]))
def test_em_never_lowers_the_likelihood(seed, floor):
    rng = np.random.default_rng(seed)
    rows = np.tanh(rng.normal(size=(700, 2)) @ rng.normal(size=(2, 4))) + rng.normal(size=(700, 4)) / 20
    reported, independent = [], []
    for mixture, likelihood in islice(run_expectation_maximisation(rows, 5, floor, seed), 12):
        densities = [np.log(w) + multivariate_normal(m, c).logpdf(rows) for w, m, c in zip(*mixture, strict=True)]
        independent.append(logsumexp(densities, axis=0).mean())
        reported.append(likelihood)
    np.testing.assert_allclose(reported, independent, atol=1e-3)
    assert np.diff(independent).min() > -1e-6
    assert independent[-1] > independent[0]


def generate_noisy_task(seed):
    rng = np.random.default_rng(seed)
    hidden = gaussian_filter1d(rng.normal(size=(4000, 1)), 8, axis=0) * 5
    return hidden + rng.normal(size=hidden.shape) / 3, np.abs(hidden)


def test_it_learns_what_mlr_cannot_and_the_trajectory_helps():
    gmm = midsag.GMM(components=4, context_ms=10, mapping="mmse").fit(*generate_noisy_task(0))
    mmse = gmm.score(*generate_noisy_task(1))
    assert midsag.MLR().fit(*generate_noisy_task(0)).score(*generate_noisy_task(1)) < 0.3 < 0.6 < mmse
    assert gmm.set_params(mapping="mle").score(*generate_noisy_task(1)) > mmse


@pytest.mark.parametrize("lookahead_ms", [0, 20, 40, 120])
def test_it_reads_exactly_its_look_ahead(lookahead_ms):
    X, Y = generate_noisy_task(0)
    gmm = midsag.GMM(components=2, lookahead_ms=lookahead_ms).fit(X, Y)
    changed = gmm.predict(X[:200] + (np.arange(200) >= 100)[:, None])
    assert np.flatnonzero(np.abs(changed - gmm.predict(X[:200]))[:, 0] > 1e-9)[0] == 100 - lookahead_ms // 10


def test_a_whole_utterance_model_inverts_files_and_refuses_to_run_live(tmp_path):
    train_small_model("audio", "gmm", components=4, whole_utterance=True).save(tmp_path / "m")
    assert np.isfinite(midsag.invert(tmp_path / "m", LONGEST).mean).all()
    assert_refused(run_midsag("run", tmp_path / "m", "--audio", LONGEST.audio, "--no-browser"), "whole utterances")
    assert_refused(run_midsag("service", "invert-audio", "--model", tmp_path / "m"), "whole utterances")


@given(st.integers(0, 1000))
def test_the_regression_equals_conditioning_each_gaussian(seed):
    rng = np.random.default_rng(seed)
    lower = np.tril(rng.normal(size=(3, 5, 5)) / 3, -1) + np.eye(5)
    weights, means, inputs = rng.dirichlet([2, 2, 2]), rng.normal(size=(3, 5)), rng.normal(size=(9, 2))
    means[:, 2:] += 1000  # far from the origin, which single precision must not feel
    fractions, centres, variances = [], [], []
    for weight, mean, covariance in zip(weights, means, lower @ lower.mT, strict=True):
        slope = np.linalg.solve(covariance[:2, :2], covariance[:2, 2:])
        fractions.append(weight * multivariate_normal(mean[:2], covariance[:2, :2]).pdf(inputs)[:, None])
        centres.append(mean[2:] + (inputs - mean[:2]) @ slope)
        variances.append(np.diag(covariance[2:, 2:] - covariance[2:, :2] @ slope))
    fractions, centres, variances = fractions / np.sum(fractions, axis=0), np.array(centres), np.array(variances)
    expected = (fractions * centres).sum(axis=0)
    whitening, regressions = np.linalg.inv(lower[:, :2, :2]).mT, lower[:, 2:, :2].mT
    regression = MixtureRegression(
        np.log(weights), means[:, None, :2], whitening, regressions, means[:, None, 2:], variances
    )
    mean, variance = regression.predict_distributions(inputs)
    np.testing.assert_allclose(mean, expected, atol=1e-5, rtol=0)
    np.testing.assert_allclose(
        variance, (fractions * (variances[:, None] + (centres - expected) ** 2)).sum(0), rtol=1e-4
    )


def test_a_wild_frame_does_not_spoil_the_trajectory_long_after_it():
    X, Y = generate_noisy_task(0)
    gmm, extreme = midsag.GMM(components=4).fit(X, Y), X.copy()
    extreme[100] = 1e30
    np.testing.assert_allclose(gmm.predict(extreme)[1000:], gmm.predict(X)[1000:], atol=1e-4)
