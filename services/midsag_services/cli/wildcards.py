"""Wildcards in path arguments, which Windows shells pass on unexpanded."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from midsag.core.errors import MidsagError


def expand_wildcards(paths: Iterable[Path]) -> list[Path]:
    """Replace each path that contains * or ? and does not exist with its matches, sorted. Brackets are literal."""
    return [match for path in paths for match in _find_matches(path)]


def _find_matches(path: Path) -> list[Path]:
    if os.path.lexists(path) or not {"*", "?"} & set(str(path)):
        return [path]
    # Unlike Path.glob, this takes absolute patterns and skips hidden files, as a shell does.
    matches = glob.glob(str(path).replace("[", "[[]"))  # noqa: PTH207
    if not matches:
        raise MidsagError(f"{path}: matches no file. Check the directory and the suffix.")
    return sorted(map(Path, matches))
