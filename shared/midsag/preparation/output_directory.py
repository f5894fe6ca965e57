"""Writing a prepared corpus atomically. Only an earlier prepared corpus is replaced."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from midsag.core.atomic_directory import stage_directory
from midsag.core.errors import MidsagError

MANIFEST = ".prepared.json"


def validate_output_directory(output: Path, raw: Path, sources: Iterable[Path]) -> None:
    if (raw / MANIFEST).exists():
        raise MidsagError(f"{raw}: is a prepared corpus already. Give the directory of raw files.")
    resolved_output = output.resolve()
    if resolved_output.is_relative_to(raw.resolve()) or any(
        path.resolve().is_relative_to(resolved_output) for path in [raw, *sources]
    ):
        raise MidsagError(f"{output}: contains the raw files or lies among them. Give a directory beside {raw}.")
    _validate_replaceable(output)


@contextmanager
def stage_output_directory(output: Path) -> Iterator[Path]:
    """Yield an empty directory, which replaces `output` if the block succeeds."""
    try:
        with stage_directory(output, _validate_replaceable) as partial:
            yield partial
            (partial / MANIFEST).write_text(
                json.dumps({path.name: _get_file_stamp(path) for path in partial.iterdir()})
            )
    except OSError as error:
        raise MidsagError(f"{output}: cannot be written ({error}). Choose another path, or free some space.") from error


def _validate_replaceable(output: Path) -> None:
    if not output.exists():
        return
    if not output.is_dir():
        raise MidsagError(f"{output}: is a file. Give a directory's name.")
    try:
        written = dict(json.loads((output / MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError):
        written = {}
    for path in sorted(output.iterdir()):
        if path.name not in (MANIFEST, ".DS_Store") and written.get(path.name) != _get_file_stamp(path):
            cause = "has changed since it was prepared" if path.name in written else "was not written by `prepare`"
            raise MidsagError(f"{path}: {cause}, and would be lost. Move it away, or give another directory.")


def _get_file_stamp(path: Path) -> list[int]:
    status = path.lstat()
    return [status.st_size, status.st_mtime_ns]
