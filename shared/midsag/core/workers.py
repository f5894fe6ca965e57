"""Running joblib's tasks in worker processes, or on a Dask cluster."""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Any, TypeVar

from midsag.core.errors import MidsagError
from midsag.core.operating_system import wait_for_parent_exit
from midsag.core.progress import announce_step, show_progress

if TYPE_CHECKING:
    from distributed import Client

Result = TypeVar("Result")
_SCHEDULER_TIMEOUT = 10  # seconds
_WORKER_TIMEOUT = 60
_MIN_PARALLEL_RECORDINGS, _MIN_PARALLEL_BYTES = 200, 24_000_000


def create_parallel(job_count: int, **options: Any) -> Any:
    """A `joblib.Parallel` whose local workers exit with this process, also if it is killed."""
    from joblib import Parallel

    return Parallel(job_count, initializer=_watch_parent, initargs=(os.getpid(),), **options)


def is_large_batch(recording_count: int, files: Iterable[Path | None]) -> bool:
    """Whether reading the sound in `files` takes longer than starting worker processes."""
    size = sum(file.stat().st_size for file in files if file and file.exists())
    return recording_count >= _MIN_PARALLEL_RECORDINGS or (recording_count > 1 and size >= _MIN_PARALLEL_BYTES)


def run_tasks(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], use_workers: bool, description: str
) -> Iterator[Result]:
    """Yield `function(*task)` for each task in order, with progress."""
    if use_workers:
        from joblib import delayed

        # Mapping a model's arrays to disk would leave a face in a temporary directory.
        results = create_parallel(-1, return_as="generator", max_nbytes=None)(
            delayed(function)(*task) for task in tasks
        )
    else:
        results = (function(*task) for task in tasks)
    yield from show_progress(results, description, len(tasks)) if len(tasks) > 1 else results


def _watch_parent(parent_id: int) -> None:
    def exit_with_parent() -> None:
        wait_for_parent_exit(parent_id)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def use_cluster(address: str | None, reads: Iterable[Path] = (), writes: Path | None = None) -> Iterator[None]:
    """Inside, joblib's tasks go to the scheduler at `address`; with None, they stay on this machine.

    Every worker must find the files of `reads` and the directory `writes` at the same absolute paths.
    """
    if address is None:
        yield
        return
    if not find_spec("distributed"):
        raise MidsagError("--scheduler needs Dask. Install it with `pip install 'dask[distributed]'`.")
    from joblib import parallel_config

    from midsag.core.dask_backend import ClusterBackend

    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs tracebacks of what is raised here
    with _connect_scheduler(address) as client:
        _require_workers(client, address)
        _require_files(client, reads)
        if writes:
            _require_shared_directory(client, writes)
        with parallel_config(ClusterBackend(client=client)):
            yield


def _connect_scheduler(address: str) -> "Client":
    from distributed import Client

    try:
        if not address:  # Dask would take it for this machine's own address
            raise ValueError("it is empty")
        return Client(address, timeout=_SCHEDULER_TIMEOUT, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
        raise MidsagError(
            f"No Dask scheduler answers at {address!r} ({error}). Start `dask scheduler`, and give the address "
            "that it prints, such as tcp://127.0.0.1:8786."
        ) from error


def _require_workers(client: "Client", address: str) -> None:
    from importlib.metadata import version

    if not client.nthreads():
        announce_step(f"Waiting for a worker at {address}")
        try:
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT)
        except TimeoutError as error:
            raise MidsagError(f"{address}: has no workers. Start one with `dask worker {address}`.") from error
    versions = client.run(version, "midsag", on_error="return")
    try:
        versions["the scheduler"] = client.run_on_scheduler(version, "midsag")  # it unpacks the tasks
    except ImportError as error:
        versions["the scheduler"] = error
    for machine, peer_version in versions.items():
        if peer_version != (own_version := version("midsag")):
            installed = f"midsag {peer_version}" if isinstance(peer_version, str) else "no midsag"
            raise MidsagError(
                f"{address}: {machine} has {installed}. Install midsag {own_version} there, and start it again."
            )


def _require_files(client: "Client", files: Iterable[Path]) -> None:
    """A file that cannot be read here either is left to fail in its own task."""
    sizes = {str(file): size for file in files if (size := _get_file_size(str(file))) is not None}
    for worker, file in client.run(_find_mismatched_file, sizes).items():
        if file:
            raise MidsagError(
                f"{file}: the worker at {worker} cannot read it, or has another file of that name. "
                "Mount the directory at the same path on every worker."
            )


def _require_shared_directory(client: "Client", directory: Path) -> None:
    """Otherwise each worker would write to a directory of that name on its own disk."""
    directory.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=directory, prefix=".midsag-") as token:
        for worker, shared in client.run(_can_write_beside, token.name).items():
            if not shared:
                raise MidsagError(
                    f"{directory}: the worker at {worker} does not share it, or may not write there. "
                    "Choose an -o that is mounted at the same path on every worker."
                )


def _get_file_size(file: str) -> int | None:
    return Path(file).stat().st_size if os.access(file, os.R_OK) else None


def _find_mismatched_file(sizes: dict[str, int]) -> str | None:
    return next((file for file, size in sizes.items() if _get_file_size(file) != size), None)


def _can_write_beside(token: str) -> bool:
    return os.access(token, os.F_OK) and os.access(Path(token).parent, os.W_OK)
