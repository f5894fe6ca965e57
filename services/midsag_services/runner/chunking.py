"""Splitting a file's blocks as a sensor would: at the times that complete an estimate."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from midsag.core.timebase import SECOND, ceil_to_index
from midsag.wire.messages import Audio, Coils, Message

NextCut = Callable[[int], int]


def split_message(message: Message, next_cut: NextCut) -> Iterator[tuple[int, Message]]:
    """Yield each chunk with the time at which its capture would have ended."""
    if isinstance(message, Audio):
        return _split_audio(message, next_cut)
    if isinstance(message, Coils):
        return _split_coils(message, next_cut)
    return iter([(message.time, message)])


def _split_audio(block: Audio, next_cut: NextCut) -> Iterator[tuple[int, Audio]]:
    start, time, length = 0, block.time, len(block.samples)
    while start < length:
        stop = min(ceil_to_index((next_cut(time) - block.time) * block.rate, SECOND), length)
        piece = replace(block, time=time, samples=block.samples[start:stop], end=block.end if stop == length else None)
        start, time = stop, block.time + stop * SECOND // block.rate
        yield time, piece


def _split_coils(block: Coils, next_cut: NextCut) -> Iterator[tuple[int, Coils]]:
    start, times = 0, block.time + block.offsets
    while start < len(times):
        time = int(times[start])
        stop = int(times.searchsorted(next_cut(time - 1), "right"))
        rows, end = slice(start, stop), block.end if stop == len(times) else None
        start = stop
        yield (
            int(times[stop - 1]),
            replace(block, time=time, offsets=times[rows] - time, values=block.values[rows], end=end),
        )
