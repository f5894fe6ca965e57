"""Filling in colours that bright light has clipped. Skin loses red first, long before green and blue."""

import numpy as np

CLIPPED = 250  # under 255, as each pixel of a mouth image averages several of the camera's
MIN_PIXELS = 10


def restore_highlights(mouth: np.ndarray, template: np.ndarray) -> np.ndarray:
    """A clipped colour is taken to differ from the template as the pixel's least clipped colour does."""
    pixels, typical = mouth.reshape(-1, 3).astype(np.float32), np.maximum(template.reshape(-1, 3), 1)
    clipped = pixels >= CLIPPED
    guide = np.lexsort((-pixels.sum(axis=0), clipped.sum(axis=0)))[0]
    expected = typical * (pixels[:, guide] / typical[:, guide])[:, None]
    for colour in np.flatnonzero(clipped.any(axis=0)):
        lost = clipped[:, colour]
        known = ~lost & ~clipped[:, guide]
        if known.sum() >= MIN_PIXELS:
            gain = pixels[known, colour].sum() / max(expected[known, colour].sum(), 1)
            pixels[lost, colour] = np.maximum(pixels[lost, colour], gain * expected[lost, colour])
    return pixels.reshape(mouth.shape)
