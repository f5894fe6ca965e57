"""Inverting many recordings into a directory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from itertools import chain
from pathlib import Path

from midsag.config.corpus import CONFIG_NAME
from midsag.core.errors import MidsagError
from midsag.core.files import require_output
from midsag.core.outcomes import Outcome
from midsag.core.receipts import has_receipt, renew_receipts
from midsag.core.threads import limit_threads
from midsag.core.timebase import TICK_RATE
from midsag.core.workers import is_large_batch, run_tasks, use_cluster
from midsag.corpus.recordings import Recording, find_recording, list_file_names, list_recordings
from midsag.export import provenance
from midsag.export.formats import FORMATS
from midsag.export.inversion_result import InversionResult, open_inversion_result
from midsag.export.recognition import require_recogniser
from midsag.inference.narrow_band import find_harmful_band_limit_hz
from midsag.models.model import Model
from midsag.wire.topology import SENSORS

# Less work than this is done before worker processes would have started.
_MIN_PARALLEL_VIDEOS = 6


@dataclass(frozen=True)
class Request:
    directory: Path
    formats: tuple[str, ...] = ("csv",)
    at: float | None = None  # seconds, for svg
    resume: bool = False
    overwrite: bool = False
    rate: int = TICK_RATE


def invert_files(
    model: Model, model_digest: str, paths: Sequence[Path], request: Request, scheduler: str | None = None
) -> list[Outcome]:
    """Continue after a path or a recording that fails. `model_digest` identifies this model's outputs."""
    if "textgrid" in request.formats:
        require_recogniser(model)
    if scheduler is not None:  # its workers have working directories of their own
        paths, request = [path.absolute() for path in paths], replace(request, directory=request.directory.absolute())
    recordings, outcomes = _collect_recordings(model, paths)
    if not recordings:
        return outcomes
    _require_directory(request.directory, recordings)
    tasks = [(model, model_digest, recording, request) for recording in recordings]
    files = (
        file
        for recording in recordings
        for file in (recording.audio, recording.video, recording.coils, recording.directory / CONFIG_NAME)
    )
    with use_cluster(scheduler, filter(None, files), request.directory):
        use_workers = scheduler is not None or _needs_workers(model, recordings, request)
        return [*outcomes, *run_tasks(_invert_recording, tasks, use_workers, "Inverting")]


def _collect_recordings(model: Model, paths: Sequence[Path]) -> tuple[list[Recording], list[Outcome]]:
    recordings: dict[Path, Recording] = {}
    outcomes, list_names = [Outcome() for _ in paths], cache(list_file_names)
    for path, outcome in zip(paths, outcomes, strict=True):
        with outcome.catch_failure(path):
            matches = _list_usable_recordings(model, path) if path.is_dir() else [find_recording(path, list_names)]
            recordings |= {recording.directory.resolve() / recording.stem: recording for recording in matches}
    return list(recordings.values()), [outcome for outcome in outcomes if outcome.failures]


def _list_usable_recordings(model: Model, directory: Path) -> list[Recording]:
    recordings = [recording for recording in list_recordings(directory) if _has_model_input(model, recording)]
    if not recordings:
        raise MidsagError(f"{directory}: contains no {' or '.join(model.card.inputs)} recording. Check the directory.")
    return recordings


def _has_model_input(model: Model, recording: Recording) -> bool:
    """A lone table in a directory, such as a list of texts, is a recording only to a model of the lips alone."""
    if any(SENSORS[sensor].source != "coils" for sensor in model.card.inputs):
        return bool(recording.audio or recording.video)
    return bool(recording.coils)


def _require_directory(directory: Path, recordings: Sequence[Recording]) -> None:
    stem, count = Counter(recording.stem for recording in recordings).most_common(1)[0]
    if count > 1:
        raise MidsagError(f"{count} recordings are called {stem}, and would share a file. Invert each directory alone.")
    if directory.exists() and any(map(directory.samefile, {recording.directory for recording in recordings})):
        raise MidsagError(
            f"{directory}: contains the recordings, where an estimate would be mistaken for measured coils. "
            "Choose another -o."
        )
    require_output(directory / f"{stem}.*")


def _needs_workers(model: Model, recordings: Sequence[Recording], request: Request) -> bool:
    renders_video, reads_video = "mp4" in request.formats, "video" in model.card.inputs
    videos = sum(renders_video or bool(recording.video and reads_video) for recording in recordings)
    read = [
        (recording.audio, recording.video) if renders_video or reads_video else (recording.audio or recording.video,)
        for recording in recordings
    ]
    return videos >= _MIN_PARALLEL_VIDEOS or is_large_batch(len(recordings), chain.from_iterable(read))


@limit_threads()
def _invert_recording(model: Model, model_digest: str, recording: Recording, request: Request) -> Outcome:
    outcome = Outcome()
    with outcome.catch_failure(recording):
        recording.require_usable()
        origin = provenance.describe_origin(model_digest, recording)
        pending = {}
        for name in request.formats:
            path = request.directory / f"{recording.stem}{FORMATS[name].suffix}"
            origin_key = f"{origin} at {request.at}" if name == "svg" else f"{origin} at {request.rate} Hz"
            with outcome.catch_failure(path):
                if request.resume and has_receipt(path, origin_key):
                    outcome.kept += 1
                else:
                    provenance.require_replaceable_estimate(path, recording, request.overwrite)
                    pending[name] = path, origin_key
        if not pending:
            return outcome
        with open_inversion_result(model, recording, request.at, "textgrid" in pending, request.rate) as result:
            for name, (path, origin_key) in pending.items():
                with outcome.catch_failure(path):
                    with renew_receipts(path, [origin_key, provenance.describe_source(recording)]):
                        import_module(f"midsag.export.{FORMATS[name].module}").write(path, result)
                    outcome.written += 1
            outcome.warning = "\n".join(
                filter(None, [_describe_unused_input(result), _describe_band_limit(model, recording)])
            )
    return outcome


def _describe_band_limit(model: Model, recording: Recording) -> str:
    if limit_hz := find_harmful_band_limit_hz(model, recording):
        return (
            f"{recording}: its sound ends at {limit_hz / 1000:g} kHz, so this model's estimate is little better than "
            "a guess, as its deviations show. Use a model of the default method, or a wide-band recording."
        )
    return ""


def _describe_unused_input(result: InversionResult) -> str:
    for sensor in set(result.model.card.inputs) - result.inputs:
        cause = "its video shows no face" if sensor == "video" and result.recording.video else f"it has no {sensor}"
        return f"{result.recording}: {cause}, so the estimate is from {min(result.inputs)} alone."
    return ""
