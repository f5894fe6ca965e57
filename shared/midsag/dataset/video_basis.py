"""Learning the mouth basis from a corpus."""

import numpy as np

from midsag.core.errors import MidsagError
from midsag.dataset.loading import Dataset
from midsag.face.basis import MAX_FRAMES, learn_basis
from midsag.face.front_ends import VideoFrontEnd


def fit_video(corpus: Dataset, rate: int, seed: int = 0) -> VideoFrontEnd:
    images = [utterance.mouths.images for utterance in corpus.utterances if utterance.mouths]
    if not images or corpus.reference is None:
        raise MidsagError(f"{corpus.speaker}: too few recordings have video. Add more, or use --inputs audio.")
    basis = learn_basis(sample_images(images, MAX_FRAMES), seed=seed)
    return VideoFrontEnd(rate, corpus.reference, basis)


def sample_images(images: list[np.ndarray], count: int) -> np.ndarray:
    """About `count` images, evenly spaced through each recording."""
    stride = max(1, sum(map(len, images)) // count)
    return np.concatenate([image[::stride] for image in images])
