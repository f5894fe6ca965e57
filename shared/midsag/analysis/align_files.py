"""Aligning many recordings into TextGrids."""

from collections.abc import Sequence
from pathlib import Path

from midsag.analysis.study import Item, collect_items, list_input_files
from midsag.core.files import require_output
from midsag.core.outcomes import Outcome
from midsag.core.receipts import protect_output
from midsag.core.workers import is_large_batch, run_tasks


def align_files(
    paths: Sequence[Path], directory: Path, text: str | None = None, index: Path | None = None, overwrite: bool = False
) -> list[Outcome]:
    """Continue after a recording that fails."""
    require_output(directory / "*.TextGrid")
    items, outcomes = collect_items(paths, text, index)
    tasks = [(item, directory / item.textgrid_name, overwrite) for item in items]
    return [*outcomes, *run_tasks(_align_item, tasks, is_large_batch(len(items), list_input_files(items)), "Aligning")]


def _align_item(item: Item, path: Path, overwrite: bool) -> Outcome:
    outcome = Outcome()
    with outcome.catch_failure(item.recording):
        guard = protect_output(path, "align", overwrite)
        alignment = item.align_transcript()
        with guard:
            alignment.save(path)
        outcome.written, outcome.warning = 1, alignment.warning
    return outcome
