"""How well the independent components reconstruct unseen mouths: the audiovisual paper's figures 1 and 2."""

from dataclasses import dataclass

import numpy as np

from midsag.face.basis import MouthBasis, normalise_colour
from midsag.wire.messages import MOUTH_SHAPE

SHOWN_COMPONENTS = 25
SHOWN_MOUTHS = 8
_MAX_MOUTHS = 1000


@dataclass(frozen=True)
class Mouths:
    template: np.ndarray
    components: np.ndarray  # the strongest, as images around mid-grey
    originals: np.ndarray  # levelled, from the nearest to the template to the farthest
    reconstructions: np.ndarray
    count: int  # of components in use
    explained: float  # the fraction of the squared difference from the template that they explain


def reconstruct_mouths(basis: MouthBasis, images: np.ndarray) -> Mouths:
    images = images[:: 1 + len(images) // _MAX_MOUTHS]
    components, weights = basis.components, basis.project(images)
    differences = normalise_colour(images) - basis.template.ravel()
    sizes = np.square(differences).sum(axis=1)
    missed = np.square(differences - weights @ components).sum()
    shown = np.argsort(sizes)[np.linspace(0, len(images) - 1, min(SHOWN_MOUTHS, len(images))).astype(int)]
    used = components[basis.projection.any(axis=1)]
    strongest = used[np.argsort(-np.linalg.norm(used, axis=1))[:SHOWN_COMPONENTS]]
    return Mouths(
        template=_create_images(basis.template)[0],
        components=_create_images(127.5 + 127.5 * strongest / np.abs(strongest).max(axis=1, keepdims=True)),
        originals=_create_images(normalise_colour(images[shown])),
        reconstructions=basis.reconstruct_images(weights[shown]),
        count=len(used),
        explained=float(1 - missed / sizes.sum()) if sizes.any() else np.nan,
    )


def _create_images(pixels: np.ndarray) -> np.ndarray:
    return pixels.reshape(-1, *MOUTH_SHAPE).round().clip(0, 255).astype(np.uint8)
