"""Extracting files from an untrusted ZIP or tar archive."""

import gzip
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from midsag.core.errors import MidsagError
from midsag.core.progress import show_progress

MAX_MEMBERS = 50_000
MAX_GROWTH = 100  # times the archive's size; recordings shrink to a half or a third
_MIN_BYTE_LIMIT = 10_000_000
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError)
_UNSUPPORTED = (RuntimeError, UnicodeError)  # passwords, rare compressions, names that are not text


class _Member(NamedTuple):
    name: str
    size: int  # neither library reads past it
    is_directory: bool
    plain: bool  # a file, not a link or a device
    open: Callable[[], IO[bytes] | None]


def unpack_archive(archive: Path, source: str, max_bytes: int, get_target: Callable[[str], Path | None]) -> None:
    """Copy each member for which `get_target` returns a path. `source` names the archive in messages."""

    def create_error(cause: str) -> MidsagError:
        return MidsagError(f"{source}: {cause}. Nothing was kept. Get a new copy from the corpus's authors.")

    room = min(max_bytes, max(MAX_GROWTH * archive.stat().st_size, _MIN_BYTE_LIMIT))
    try:
        for count, member in enumerate(show_progress(_list_members(archive), "Unpacking"), 1):
            path = PureWindowsPath(member.name)  # which knows both separators, and drives
            room -= member.size
            if path.anchor or ".." in path.parts:
                raise create_error(f"holds {member.name[:80]!r}, a path that leads out of the directory")
            if room < 0 or member.size < 0 or count > MAX_MEMBERS:
                raise create_error("unpacks to far more than a corpus of its size")
            if member.is_directory or "__MACOSX" in path.parts or not (target := get_target(path.as_posix())):
                continue
            if not member.plain or not (content := member.open()):
                raise create_error(f"holds {member.name[:80]!r} as a link or a device, not as a file")
            if target.exists():
                raise create_error(f"holds {target.name} twice")
            target.parent.mkdir(parents=True, exist_ok=True)
            with content, target.open("xb") as file:
                shutil.copyfileobj(content, file)
    except (*_DAMAGE, *_UNSUPPORTED) as error:
        raise create_error(
            "is damaged, truncated, or not a ZIP or tar archive that opens without a password"
        ) from error


def _list_members(archive: Path) -> Iterator[_Member]:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if info.header_offset < 0:
                    raise zipfile.BadZipFile(info.filename)
                plain = not stat.S_ISLNK(info.external_attr >> 16)
                yield _Member(info.filename, info.file_size, info.is_dir(), plain, partial(zipped.open, info))
        return
    with tarfile.open(archive) as tar:
        for entry in tar:
            yield _Member(entry.name, entry.size, entry.isdir(), entry.isfile(), partial(tar.extractfile, entry))
        # tarfile stops silently at a damaged header, and gzip's checksum is at the very end.
        rest = tar.fileobj.read(_MIN_BYTE_LIMIT) if tar.fileobj else b""
        if not rest or any(rest):
            raise tarfile.ReadError("no end-of-archive marker")
