"""Index records: private MCAP records that list the records before them, so that a reader need not scan those.

They form a forward linked list, which stays usable when the file is truncated at any byte.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from mcap.opcode import Opcode

RECORD_HEADER = struct.Struct("<BQ")  # opcode, length
MESSAGE_HEADER = struct.Struct("<BQHIqq")  # opcode, length, channel, sequence, arrival, capture time
NEXT_OFFSET = struct.Struct("<Q")  # follows an index record's header; 0 until the next index record is written
ENTRY = struct.Struct("<Hqqq")
ENTRY_DTYPE = np.dtype([("channel", "<u2"), ("time", "<i8"), ("arrival", "<i8"), ("offset", "<i8")])
NO_CHANNEL = 0  # in the entry of a record that is not a message
_INDEX_OPCODE = 0x81
_INDEX_HEADER = struct.Struct("<BQQ")  # opcode, length, offset of the next index record
_MAX_ENTRY_BYTES = 2**24  # of one record, decompressed


def encode_index_record(entries: bytes | bytearray) -> bytes:
    """The entries are transposed bytewise, which puts their nearly constant high bytes into runs."""
    data = zlib.compress(np.frombuffer(entries, np.uint8).reshape(-1, ENTRY.size).T.tobytes(), 1)
    return _INDEX_HEADER.pack(_INDEX_OPCODE, NEXT_OFFSET.size + len(data), 0) + data


def _decode_entries(data: bytes) -> bytes | None:
    """None if `data` is damaged."""
    decompressor = zlib.decompressobj()
    try:
        columns = np.frombuffer(decompressor.decompress(data, _MAX_ENTRY_BYTES), np.uint8).reshape(ENTRY.size, -1)
    except (zlib.error, ValueError):
        return None
    return columns.T.tobytes() if decompressor.eof and not decompressor.unused_data else None


def read_entries(file: BinaryIO, offset: int, file_size: int) -> np.ndarray:
    """Return an `ENTRY_DTYPE` row for each complete record from `offset` on. Payloads are never read."""
    entries = bytearray()
    while True:
        file.seek(offset)
        header = file.read(MESSAGE_HEADER.size)
        if len(header) < MESSAGE_HEADER.size:
            break
        opcode, length, channel, _, arrival, time = MESSAGE_HEADER.unpack(header)
        end = offset + RECORD_HEADER.size + length
        # After a power cut, a file can end in zeros.
        if end > file_size or opcode in (0, Opcode.DATA_END):
            break
        if opcode == Opcode.MESSAGE:
            entries += ENTRY.pack(channel, time, arrival, offset)
        elif opcode == _INDEX_OPCODE:
            for linked_entries, linked_end in _read_linked_records(file, header, end, file_size):
                entries += linked_entries
                end = linked_end
        else:
            entries += ENTRY.pack(NO_CHANNEL, 0, 0, offset)
        offset = end
    return np.frombuffer(entries, ENTRY_DTYPE)


def _read_linked_records(file: BinaryIO, header: bytes, end: int, file_size: int) -> Iterator[tuple[bytes, int]]:
    """Yield the entries and end offset of each index record after that with `header`, up to the first invalid one."""
    _, _, offset = _INDEX_HEADER.unpack_from(header)
    while end <= offset <= file_size - _INDEX_HEADER.size:
        file.seek(offset)
        opcode, length, next_offset = _INDEX_HEADER.unpack(file.read(_INDEX_HEADER.size))
        start, end = offset + _INDEX_HEADER.size, offset + RECORD_HEADER.size + length
        if opcode != _INDEX_OPCODE or not start < end <= file_size:
            return
        if (entries := _decode_entries(file.read(end - start))) is None:
            return
        yield entries, end
        offset = next_offset
