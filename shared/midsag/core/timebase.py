"""Time, in integer nanoseconds so that live and file runs round identically."""

SECOND = 1_000_000_000
MILLISECOND = 1_000_000
TICK_RATE = 25
TICK = SECOND // TICK_RATE
# How far past its own time a feature frame may read its sensor.
REACH = 30 * MILLISECOND


def ceil_to_index(time: int, step: int = TICK) -> int:
    """The index of the first grid point at or after `time`."""
    return -(-time // step)


def ceil_to_tick(time: int) -> int:
    """The time of the first tick at or after `time`."""
    return ceil_to_index(time) * TICK
