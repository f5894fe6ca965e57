"""Measuring the segments of many recordings into one table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from warnings import warn

from midsag.analysis.measurement import AUTOMATIC, Settings, measure_segments
from midsag.analysis.normalisation import SpeakerNormaliser
from midsag.analysis.segments import Segment, create_segments, read_segments
from midsag.analysis.study import Item, collect_items, list_input_files
from midsag.analysis.table import Block, Table
from midsag.analysis.tracks import fit_speaker_anatomy, open_estimates, open_measured_coils
from midsag.core.errors import MidsagError
from midsag.core.outcomes import Outcome, raise_failures
from midsag.core.progress import show_progress
from midsag.core.threads import limit_threads
from midsag.core.workers import is_large_batch, run_tasks, use_cluster
from midsag.models.model import Model
from midsag.models.shipped_cache import load_base_model
from midsag.tract.anatomy import Anatomy

_TEXT_FIELDS = Segment._fields[:-2]


@limit_threads()
def measure(
    paths: Path | str | Iterable[Path | str],
    model: Model | Path | str | None = None,
    *,
    points: Sequence[float] | float = 0.5,
    normalise: str | None = None,
    gestures: bool | str | None = None,
    text: str | None = None,
    index: Path | str | None = None,
    labels: Path | str | None = None,
    speaker_pattern: str | None = None,
    scheduler: str | None = None,
) -> Table:
    """A table with a row for each segment of the recordings in `paths`. The keywords are `midsag measure`'s options.

    With no `model`, it measures the recordings' own coils if they have any, or else the estimates of `base`.
    A recording that fails gives a warning and no rows.
    """
    listed = [paths] if isinstance(paths, str | PathLike) else paths
    items, outcomes = collect_items(
        [Path(path).absolute() for path in listed], text, Path(index) if index else None, speaker_pattern
    )
    settings = Settings(
        tuple(points) if isinstance(points, Iterable) else (points,),
        AUTOMATIC if gestures is True else gestures or None,
    )
    table = measure_items(items, model, settings, normalise, Path(labels) if labels else None, scheduler)
    table.outcomes[:0] = outcomes
    if not len(table):
        raise_failures(table.outcomes)
    for outcome in table.outcomes:
        for message in filter(None, (*outcome.failures, outcome.warning)):
            warn(message, stacklevel=2)
    return table


def measure_items(
    items: Sequence[Item],
    model: Model | Path | str | None,
    settings: Settings,
    normalise: str | None,
    labels: Path | None,
    scheduler: str | None,
) -> Table:
    table = Table(SpeakerNormaliser(normalise) if normalise else None)
    if labels:
        if not labels.is_dir():
            raise MidsagError(f"{labels}: is not a directory. Give the one that holds the TextGrids.")
        paths = (labels.absolute() / item.textgrid_name for item in items)
        items = [
            replace(item, recording=replace(item.recording, labels=path))
            for item, path in zip(items, paths, strict=True)
        ]
    if model is None and any(item.recording.coils for item in items):
        sources = [_Source(None, anatomy) for anatomy in _fit_anatomies(items)]
    else:
        loaded = model if isinstance(model, Model) else Model.load(model) if model else load_base_model()
        sources = [_Source(loaded, loaded.anatomy)] * len(items)
    tasks = [(item, source, settings) for item, source in zip(items, sources, strict=True)]
    with use_cluster(scheduler, list_input_files(items)):
        use_workers = scheduler is not None or is_large_batch(len(items), list_input_files(items))
        for outcome, blocks in run_tasks(_measure_item, tasks, use_workers, "Measuring"):
            table.outcomes.append(outcome)
            for block in blocks:
                table.add_block(block)
    return table


@dataclass(frozen=True)
class _Source:
    model: Model | None  # None for measured coils
    anatomy: Anatomy | None


def _fit_anatomies(items: Sequence[Item]) -> list[Anatomy | None]:
    """One for each speaker and directory, as coils are glued anew in each session."""
    sessions = defaultdict(list)
    for item in items:
        sessions[item.speaker, item.recording.directory].append(item.recording)
    anatomies = {key: fit_speaker_anatomy(sessions[key]) for key in show_progress(sessions, "Fitting mouths")}
    return [anatomies[item.speaker, item.recording.directory] for item in items]


def _measure_item(item: Item, source: _Source, settings: Settings) -> tuple[Outcome, list[bytes]]:
    outcome, recording, blocks = Outcome(), item.recording, []
    with outcome.catch_failure(recording):
        recording.require_usable()
        if recording.labels:
            segments = read_segments(recording.labels)
        else:
            alignment = item.align_transcript()
            segments, outcome.warning = create_segments(alignment.phones, alignment.words), alignment.warning
        if not segments:
            raise MidsagError(f"{recording.labels}: has no labelled segment. Label it, or move it away.")
        with open_estimates(source.model, recording) if source.model else open_measured_coils(recording) as read_window:
            assert source.anatomy
            for batch, numbers in measure_segments(segments, read_window, source.anatomy, settings):
                texts = {name: [getattr(segment, name) for segment in batch] for name in _TEXT_FIELDS}
                if settings.gestures:
                    texts["articulator"] = list(map(settings.choose_signal, batch))
                constants = {"file": item.name, "speaker": item.speaker}
                constants["source"] = "estimated" if source.model else "measured"
                used_names = {*constants, *texts, *numbers}
                constants |= {
                    f"index_{name}" if name in used_names else name: cell for name, cell in item.attributes.items()
                }
                blocks.append(
                    Block({name: [cell] * len(batch) for name, cell in constants.items()} | texts, numbers).pack()
                )
    return outcome, [] if outcome.failures else blocks
