"""A seekable file whose bytes are fetched on demand, for a file that only the browser can open."""

import io
from collections import deque
from collections.abc import Callable
from typing import Any, BinaryIO

_MIN_FETCH_BYTES, _MAX_GAP_BYTES, MAX_FETCH_BYTES = 2**16, 2**18, 2**20
_CACHE_BYTES = 2**25  # a window and its lead-in, with JPEG video


class RemoteFile:
    """`fetch_range(offset, size)` returns exactly `size` bytes. All handles share one cache."""

    def __init__(self, size: int, fetch_range: Callable[[int, int], bytes]) -> None:
        self.size, self._fetch_range = size, fetch_range
        self._extents: deque[tuple[int, bytes]] = deque()  # offset and data, newest first

    def read_from(self, offset: int) -> memoryview:
        """At least one byte from `offset`, which is below `size`. The read-ahead doubles while reads are sequential."""
        for start, data in self._extents:
            if start <= offset < start + len(data):
                return memoryview(data)[offset - start :]
        fetch_start, fetch_size = offset, _MIN_FETCH_BYTES
        if self._extents:
            start, data = self._extents[0]
            if 0 <= (gap := offset - start - len(data)) < _MAX_GAP_BYTES:
                # The gap holds other topics' messages, which the next pass over this range reads.
                fetch_start, fetch_size = offset - gap, gap + min(2 * len(data), MAX_FETCH_BYTES - gap)
        data = self._fetch_range(fetch_start, min(fetch_size, self.size - fetch_start))
        self._extents.appendleft((fetch_start, data))
        while sum(len(cached) for _, cached in self._extents) > _CACHE_BYTES:
            self._extents.pop()
        return memoryview(data)[offset - fetch_start :]

    def open_handle(self) -> BinaryIO:
        return io.BufferedReader(_Handle(self))


class _Handle(io.RawIOBase):
    def __init__(self, file: RemoteFile) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._file.size}[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._file.size:
            return 0
        data = self._file.read_from(self._position)[: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
