"""One conformance suite for every estimator."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import midsag
from midsag.models.estimator import concatenate_predictions, get_estimator_class
from midsag.models.methods import METHODS
from midsag.phones import Phone

QUICK = {
    "net": {"members": 2, "width": 16, "steps": 60},
    "hmm": {"context": "none", "bigram_weight": 1.0},
    "gmm": {"components": 2, "floor": 0.01},
}


def smooth_task(seed, frames=600):
    rng = np.random.default_rng(seed)
    X = gaussian_filter1d(rng.normal(size=(frames, 3)), 4, axis=0) * 4
    Y = np.column_stack([2 * X[:, 0] + np.sin(X[:, 1]), 50 - X[:, 2]])
    return X, Y + rng.normal(scale=0.1, size=Y.shape)


class SelfLabellingHMM(midsag.HMM):
    """The HMM needs phones, so each short stretch is named after the cell in which its outputs lie."""

    def fit(self, X, Y, lengths=None):
        outputs = np.reshape(Y, (len(Y), -1))
        cells = np.floor((outputs - outputs.mean(axis=0)) / (outputs.std(axis=0) + 1e-9))
        phones = [Phone(str(cells[index + 1]), index, index + 3) for index in range(0, len(outputs) - 2, 3)]
        return super().fit(X, Y, lengths, [phones])


# The methods that need real spectra are in test_pretrained.py.
@pytest.fixture(params=[name for name in METHODS if not get_estimator_class(name).face_method])
def estimator(request):
    kind = SelfLabellingHMM if request.param == "hmm" else get_estimator_class(request.param)
    return kind(**QUICK.get(request.param, {}))


def test_learns_and_leaves_its_inputs_alone(estimator):
    X, Y = smooth_task(0)
    X.flags.writeable = Y.flags.writeable = False
    settings = estimator.get_params()
    assert vars(estimator) == settings
    assert estimator.fit(X, Y) is estimator
    assert estimator.get_params() == settings
    assert all(name.endswith("_") for name in vars(estimator).keys() - settings.keys())
    assert estimator.score(*smooth_task(1)) > 0.6


def test_works_with_scikit_learn_and_is_repeatable(estimator):
    X, Y = smooth_task(0)
    assert cross_val_score(estimator, X, Y, cv=2).min() > 0.5
    mean, sd = clone(estimator).fit(X, Y[:, 0]).predict(X, return_std=True)
    assert mean.shape == sd.shape == (len(X),)
    np.testing.assert_allclose(mean, estimator.fit(X, Y[:, 0]).predict(X), atol=1e-6)


@pytest.mark.parametrize("stride", [1, 4])
def test_a_stream_equals_one_call(estimator, stride):
    X, Y = smooth_task(0)
    mean, sd = estimator.fit(X, Y).predict(X[:101], return_std=True)
    stream = estimator.create_stream(stride)
    result = concatenate_predictions([*map(stream.push, np.split(X[:101], [0, 1, 2, 9, 50])), stream.flush()])
    np.testing.assert_allclose(result.mean, mean[::stride], atol=1e-4)
    np.testing.assert_allclose(result.sd, sd[::stride], atol=1e-4)


def test_constant_columns_and_repeated_rows_fit(estimator):
    X, Y = smooth_task(0, 60)
    X, Y = np.tile(np.c_[X, np.ones(60)], (4, 1)), np.tile(np.c_[Y, np.full(60, 7.0)], (4, 1))
    mean, sd = estimator.fit(X, Y).predict(X, return_std=True)
    assert np.isfinite(mean + sd).all()
    np.testing.assert_allclose(mean[:, 2], 7, atol=0.05)
    np.testing.assert_allclose(estimator.fit(X * 0, Y * 0 + 3).predict(X * 0), 3, atol=0.05)


def test_bad_input_is_named(estimator):
    X, Y = smooth_task(0)
    with pytest.raises(ValueError, match="not fitted"):
        estimator.predict(X)
    with pytest.raises(ValueError, match="NaN"):
        estimator.fit(X * np.nan, Y)
    with pytest.raises(ValueError, match="features"):
        estimator.fit(X, Y).predict(X[:, :2])


def test_the_rvm_is_sparse_and_knows_its_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(-10, 10, (1000, 1))
    truth = np.column_stack([np.sinc(X / np.pi), 10 * np.cos(X / 2)])
    rvm = midsag.RVM(width=0.3).fit(X, truth + rng.normal(size=truth.shape) * [0.1, 2])
    mean, sd = rvm.predict(X, return_std=True)
    assert len(rvm.relevance_vectors_) < 20
    assert (np.abs(mean - truth).mean(axis=0) < [0.02, 0.4]).all()
    np.testing.assert_allclose(sd.mean(axis=0), [0.1, 2], rtol=0.1)
