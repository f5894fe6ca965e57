"""The size at which pictures enter the pipeline."""

MAX_SIDE = 640


def fit_size(width: float, height: float, long_side: int = MAX_SIDE) -> tuple[int, int]:
    """The same shape, shrunk where needed so that neither side is above `long_side`."""
    scale = min(1.0, long_side / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))
