"""Progress bars for long work."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

Item = TypeVar("Item")
_QUIET_SECONDS = 1.0


def show_progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Show a bar on standard error once the work has taken a second; in a log, a line every ten."""
    total = len(items) if total is None and isinstance(items, Sized) else total
    rest, start = iter(items), time.monotonic()
    for done, item in enumerate(rest, 1):
        yield item
        if (spent := time.monotonic() - start) >= _QUIET_SECONDS:
            yield from _wrap_with_bar(rest, description, total, done, spent)
            return


def announce_step(step: str) -> None:
    """Print the name of a step that has no progress count."""
    print(f"{step}…", file=sys.stderr, flush=True)


def _wrap_with_bar(
    items: Iterator[Item], description: str, total: int | None, done: int, spent: float
) -> Iterable[Item]:
    from multiprocessing import current_process

    if current_process().name != "MainProcess":
        return items  # a worker's bar would garble its parent's

    from tqdm import tqdm  # it takes longer to load than a short job takes to run

    interval = 0.1 if sys.stderr.isatty() else 10
    return tqdm(
        items, description, total, leave=False, initial=done, delay=max(0, interval - spent), mininterval=interval
    )
