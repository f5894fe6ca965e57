"""A video frame's picture as JPEG, for a network or a recording."""

from io import BytesIO

import numpy as np

QUALITY = 90
# The mouth crop is downsampled and sensor noise is white, so these steps rise faster with frequency than the standard
# tables' do. Chroma is finer than luma, because lips differ from skin mostly in colour.
_RELATIVE_STEPS = np.outer([1, 0.6], 1 + 0.15 * np.add.outer(np.arange(8), np.arange(8)).ravel() ** 2)


def compress_image(image: np.ndarray, step: float | None = None) -> bytes:
    """`step` is the quantisation step of mean luma, from 1 (finest) to 255. With None, the quality is `QUALITY`."""
    from PIL import Image

    with BytesIO() as file:
        if step is None:
            Image.fromarray(image).save(file, "JPEG", quality=QUALITY)
        else:
            tables = np.rint(step * _RELATIVE_STEPS).clip(1, 255).astype(int).tolist()
            Image.fromarray(image).save(file, "JPEG", qtables=tables, optimize=True)
        return file.getvalue()


def decompress_image(jpeg: bytes, max_bytes: int) -> np.ndarray:
    """Raises ValueError for a damaged picture, and for one that is too large before decoding any of it."""
    from PIL.JpegImagePlugin import JpegImageFile

    try:
        with JpegImageFile(BytesIO(jpeg)) as image:
            if image.width * image.height * 3 > max_bytes:
                raise ValueError(f"an image of {image.width} × {image.height} is too large")
            if image.info.get("progressive"):  # each of its scans, of any number, costs a pass over the picture
                raise ValueError("an image must be baseline JPEG")
            return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))  # `convert` always copies
    except (OSError, SyntaxError) as error:
        raise ValueError(f"an image is damaged ({error})") from error
