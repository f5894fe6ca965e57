"""Mouth images as independent components: x = m - m0 ≈ C v."""

import warnings

import numpy as np
from msgspec import Struct

from midsag.core.errors import MidsagError
from midsag.face.highlights import CLIPPED, restore_highlights
from midsag.wire.messages import MOUTH_SHAPE

MAX_FRAMES = 4000
GREY = 128
# Directions weaker than this, in grey levels, hold only rounding error.
NOISE_FLOOR = 0.05
_EACH_PIXEL = np.ones(MOUTH_SHAPE[0] * MOUTH_SHAPE[1], np.float32)


class MouthBasis(Struct, frozen=True, eq=False):
    template: np.ndarray  # m0, the neutral lip pose: MOUTH_SHAPE, levelled
    projection: np.ndarray  # components × pixels
    restores_highlights: bool = False  # older models were trained without it

    @property
    def components(self) -> np.ndarray:
        """C: components × pixels."""
        return np.linalg.pinv(self.projection.astype(np.float64)).T.astype(np.float32)

    def project(self, mouths: np.ndarray) -> np.ndarray:
        """n × MOUTH_SHAPE images to n × components weights."""
        if self.restores_highlights and (mouths >= CLIPPED).any():
            mouths = np.array([restore_highlights(mouth, self.template) for mouth in mouths])
        differences = normalise_colour(mouths) - self.template.ravel()
        # One product a frame, so that rounding does not depend on the batch.
        return (self.projection @ differences[:, :, None])[:, :, 0]

    def reconstruct_images(self, weights: np.ndarray) -> np.ndarray:
        """The levelled uint8 images that the weights stand for."""
        images = self.template + (weights @ self.components).reshape(-1, *MOUTH_SHAPE)
        return images.round().clip(0, 255).astype(np.uint8)


def normalise_colour(mouths: np.ndarray) -> np.ndarray:
    """Rows of pixels with each colour's mean scaled to grey, to take out light level and white balance."""
    pixels = mouths.reshape(len(mouths), len(_EACH_PIXEL), 3).astype(np.float32)
    means = _EACH_PIXEL @ pixels / len(_EACH_PIXEL)
    return (pixels * (GREY / np.maximum(means, 1))[:, None]).reshape(len(mouths), 3 * len(_EACH_PIXEL))


def learn_basis(mouths: np.ndarray, components: int = 50, seed: int = 0) -> MouthBasis:
    """Where the images span fewer than `components` directions, the remaining weights are always zero."""
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils.extmath import randomized_svd

    if not len(mouths):
        raise MidsagError("There are no mouth images to learn from. Check the videos with `midsag track`.")
    chosen = np.random.default_rng(seed).permutation(len(mouths))[:MAX_FRAMES]
    images = normalise_colour(mouths[np.sort(chosen)])
    template = _compute_neutral_pose(images)
    centred = images - images.mean(axis=0, dtype=np.float64).astype(np.float32)
    _, strengths, axes = randomized_svd(centred, components, n_iter=4, random_state=seed)
    spreads = strengths / np.sqrt(len(images))
    rank = min(int((spreads > NOISE_FLOOR).sum()), len(images) - 1)
    axes, spreads = axes[:rank], spreads[:rank, None]
    whitening = axes / spreads
    rotation = np.eye(rank)
    if rank > 1:
        with warnings.catch_warnings():
            # Near-Gaussian directions never converge, and any rotation of them is equivalent.
            warnings.simplefilter("ignore", ConvergenceWarning)
            ica = FastICA(whiten=False, max_iter=150, tol=1e-3, random_state=seed)
            rotation = ica.fit((centred @ whitening.T).astype(np.float64)).components_
    projection = np.zeros((components, images.shape[1]), np.float32)
    projection[:rank] = rotation @ whitening
    return MouthBasis(template.reshape(MOUTH_SHAPE), projection, restores_highlights=True)


def _compute_neutral_pose(images: np.ndarray) -> np.ndarray:
    """The mean of the twentieth of the images that lie nearest the median one."""
    distances = np.abs(images - np.median(images[:: 1 + len(images) // 500], axis=0)).sum(axis=1)
    return images[np.argsort(distances)[: 1 + len(images) // 20]].mean(axis=0)
