"""Writing messages to an MCAP file that is valid after every flush. docs/reference/file-formats.md gives the format."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Self, cast

import msgpack
from mcap.data_stream import RecordBuilder
from mcap.records import DataEnd, Footer
from mcap.writer import MCAP0_MAGIC, Writer

from midsag import __version__
from midsag.core.errors import MidsagError
from midsag.core.files import PRIVATE_MODE, describe_os_error
from midsag.recording import index
from midsag.wire.codec import encode_message
from midsag.wire.messages import Message

FORMAT_VERSION = 2
PROFILE = "midsag"
_FLUSH_BYTES = 4 * 2**20
_INDEX_ENTRY_COUNT = 8192  # per index record: about 35 s of the default topics


def pack_message(message: Message, compress: bool = False, jpeg_step: float | None = None) -> tuple[str, bytes]:
    """The message's name, and its other frames as one msgpack array. `compress` makes a picture a JPEG."""
    address, *frames = encode_message(message, compress=compress, jpeg_step=jpeg_step)
    return address.decode(), msgpack.packb([bytes(frame) for frame in frames])


class RecordingWriter:
    """Only its owner can read the file, which must be new. After a failure, the file holds what the last flush held."""

    def __init__(self, path: Path | str) -> None:
        self.path = path = Path(path)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = _SelfTerminatingFile(path)
        except OSError as error:
            if os.path.lexists(path):
                raise MidsagError(f"{path}: exists already. Choose another name for the recording.") from error
            raise MidsagError(describe_os_error(error, path, "cannot be written")) from error
        # Chunks would need an index, which grows in memory for as long as the recording lasts.
        self._mcap = Writer(cast(IO[bytes], self._file), use_chunking=False)
        self._channels: dict[str, int] = {}
        self._mcap.start(PROFILE, f"midsag {__version__}")
        started = datetime.now().astimezone().isoformat(timespec="seconds")
        self._mcap.add_metadata(PROFILE, {"format": str(FORMAT_VERSION), "started": started})
        self._entries, self._index_offset = bytearray(), self._file.tell()
        self._file.write(index.encode_index_record(b""))
        try:
            self.flush()
        except MidsagError:
            path.unlink()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def size(self) -> int:
        return self._file.written

    def write_message(self, message: Message, arrival: int) -> None:
        self.write_payload(*pack_message(message), message.time, message.seq, arrival)

    def write_payload(self, name: str, data: bytes, time: int, seq: int, arrival: int) -> None:
        if name not in self._channels:
            self._add_entry(self._file.tell())
            self._channels[name] = self._mcap.register_channel(name, PROFILE, schema_id=0)
        time, arrival = max(0, time), max(0, arrival)
        self._mcap.add_message(self._channels[name], arrival, data, time, seq % 2**32)
        self._add_entry(self._file.tell() - len(data) - index.MESSAGE_HEADER.size, self._channels[name], time, arrival)
        if len(self._file.pending) > _FLUSH_BYTES:
            self.flush()

    def write_unix_offset(self, unix_offset: int) -> None:
        """`unix_offset` is Unix time minus bus time, in nanoseconds."""
        self._add_entry(self._file.tell())
        self._mcap.add_metadata("clock", {"unix_offset": str(unix_offset)})

    def flush(self) -> None:
        if len(self._entries) >= _INDEX_ENTRY_COUNT * index.ENTRY.size:
            self._write_index_record()
        self._commit_records(_ENDING)

    def close(self, lost: int = 0) -> None:
        """`lost` counts the messages that are known to be missing."""
        if not self._file.raw.closed:
            self._write_index_record()
            self._mcap.add_metadata("losses", {"messages": str(lost)})
            self._mcap.finish()
            self._commit_records(b"")
            self._file.raw.close()

    def _add_entry(self, offset: int, channel: int = index.NO_CHANNEL, time: int = 0, arrival: int = 0) -> None:
        self._entries += index.ENTRY.pack(channel, time, arrival, offset)

    def _write_index_record(self) -> None:
        previous_offset, self._index_offset = self._index_offset, self._file.tell()
        self._file.write(index.encode_index_record(self._entries))
        self._file.patches[previous_offset + index.RECORD_HEADER.size] = index.NEXT_OFFSET.pack(self._index_offset)
        self._entries.clear()

    def _commit_records(self, ending: bytes) -> None:
        try:
            self._file.commit_pending(ending)
        except OSError as error:
            raise MidsagError(
                f"{self.path}: recording has stopped ({error.strerror}). What came before is safe. "
                "Free some space, or record elsewhere."
            ) from error


def _encode_footer() -> bytes:
    records = RecordBuilder()
    DataEnd(0).write(records)
    Footer(0, 0, 0).write(records)
    return records.end() + MCAP0_MAGIC


_ENDING = _encode_footer()


class _SelfTerminatingFile:
    """Appends a footer after each write, which the next overwrites, so that any reader opens the file after a crash."""

    def __init__(self, path: Path) -> None:
        self.raw = open(path, "xb", 0, opener=lambda name, flags: os.open(name, flags, PRIVATE_MODE))  # noqa: SIM115
        self.pending, self.written = bytearray(), 0
        self.patches: dict[int, bytes] = {}  # by offset; written after the pending data, to which they refer

    def write(self, data: bytes) -> None:
        self.pending += data

    def tell(self) -> int:
        return self.written + len(self.pending)

    def commit_pending(self, ending: bytes) -> None:
        stop = self.tell()
        self.pending += ending
        try:
            self._write_all(self.written, self.pending)
            while self.patches:
                self._write_all(*self.patches.popitem())
            if not ending:
                os.fsync(self.raw.fileno())
        except OSError:
            with self.raw, suppress(OSError):
                self.raw.truncate(self.written + len(_ENDING))
                self._write_all(self.written, _ENDING)
            raise
        self.pending, self.written = bytearray(), stop

    def _write_all(self, offset: int, data: bytes | bytearray) -> None:
        self.raw.seek(offset)
        rest = memoryview(data)
        while rest:
            rest = rest[self.raw.write(rest) :]
