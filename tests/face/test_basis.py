import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from midsag.core.errors import MidsagError
from midsag.face.basis import learn_basis, normalise_colour
from midsag.wire.messages import MOUTH_SHAPE

pytestmark = pytest.mark.filterwarnings("error")


def generate_mixtures(frames, causes):
    random = np.random.default_rng(0)
    sources = random.laplace(size=(frames, causes))
    patterns = random.normal(0, 3, (causes, np.prod(MOUTH_SHAPE)))
    return (120 + sources @ patterns).round().clip(0, 255).astype(np.uint8).reshape(-1, *MOUTH_SHAPE), sources


@pytest.fixture(scope="module")
def mouths():
    return generate_mixtures(1500, 6)[0]


@pytest.fixture(scope="module")
def basis(mouths):
    return learn_basis(mouths, 6)


def test_independent_causes_come_apart(mouths, basis):
    correlations = np.corrcoef(generate_mixtures(1500, 6)[1].T, basis.project(mouths).T)[:6, 6:]
    assert np.abs(correlations).max(axis=1).min() > 0.98


def test_weights_give_back_the_image_and_the_template_gives_none(mouths, basis):
    images = basis.reconstruct_images(basis.project(mouths))
    assert np.abs(images.reshape(1500, -1) - normalise_colour(mouths)).mean() < 0.5
    assert np.abs(basis.project(basis.template[None])).max() < 1e-3


def test_light_level_and_white_balance_do_not_matter(mouths, basis):
    relit = (mouths * np.array([0.7, 0.6, 0.4])).round().astype(np.uint8)
    assert np.abs(basis.project(relit) - basis.project(mouths)).max() < 0.05


@given(st.integers(0, 100), st.integers(0, 100))
def test_the_batch_does_not_matter(mouths, basis, start, count):
    part = slice(start, start + count)
    assert np.array_equal(basis.project(mouths[part]), basis.project(mouths[:200])[part])


@pytest.mark.parametrize(("frames", "causes"), [(1, 3), (2, 3), (3, 1), (20, 30), (200, 0), (200, 2)])
def test_few_frames_or_causes_still_give_fifty_finite_weights(frames, causes):
    images = generate_mixtures(frames, causes)[0]
    weights = learn_basis(images).project(np.concatenate([images, np.zeros_like(images)]))
    assert weights.shape == (2 * frames, 50)
    assert weights.dtype == np.float32
    assert np.isfinite(weights).all()


def test_no_frames_are_refused(mouths):
    with pytest.raises(MidsagError, match="no mouth images"):
        learn_basis(mouths[:0])


def test_a_model_loads_without_opencv_or_scikit_learn():
    code = "import sys, midsag.face.basis, midsag.face.reference; print({'cv2', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
