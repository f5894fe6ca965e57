"""Creating a directory's content atomically."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os.path import lexists
from pathlib import Path
from tempfile import TemporaryDirectory

from midsag.core.errors import MidsagError
from midsag.core.files import require_output

_SCRATCH = ".midsag-"


@contextmanager
def stage_directory(directory: Path, validate_replaceable: Callable[[Path], None] | None = None) -> Iterator[Path]:
    """Yield a hidden directory on the same disk, whose content reaches `directory` only if the block succeeds.

    `directory` must be new or empty, unless `validate_replaceable` is given and accepts it; it is then replaced whole.
    What is put beside the hidden directory is removed in either case.
    """
    validate = validate_replaceable or _require_empty_directory
    validate(directory)
    require_output(directory / "*")
    target = directory.resolve()
    # An empty directory is kept, since it may be a mount point or a shell's working directory.
    is_kept = target.is_dir() and not validate_replaceable
    scratch_parent = target if is_kept else next(path for path in target.parents if path.is_dir())
    with TemporaryDirectory(prefix=_SCRATCH, dir=scratch_parent) as scratch:
        staged, replaced = Path(scratch, "staged"), Path(scratch, "replaced")
        staged.mkdir()
        yield staged
        validate(directory)  # files may have been added during the work
        if is_kept:
            for path in list(staged.iterdir()):
                path.rename(target / path.name)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if target.exists():
                target.rename(replaced)
            staged.rename(target)
        finally:
            if replaced.exists() and not target.exists():
                replaced.rename(target)


def _require_empty_directory(directory: Path) -> None:
    """Temporary files left by a killed process are ignored."""
    used = (
        any(not path.name.startswith(_SCRATCH) for path in directory.iterdir())
        if directory.is_dir()
        else lexists(directory)
    )
    if used:
        raise MidsagError(f"{directory}: is not an empty directory, and is never overwritten. Name a new or empty one.")
