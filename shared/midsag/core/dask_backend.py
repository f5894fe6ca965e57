"""joblib's Dask backend, modified to raise instead of blocking indefinitely."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from joblib import parallel_config
from joblib._dask import DaskDistributedBackend

from midsag.core.errors import MidsagError


class ClusterBackend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(2, super().effective_n_jobs(n_jobs))  # joblib would keep one worker's tasks on this machine

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future:
        def forward_failure(done: Future) -> None:
            if error := done.exception():  # joblib is not notified of a task that has killed its workers
                callback(error)

        func.items = [(_run_task_sequentially, (function, *args), kwargs) for function, args, kwargs in func.items]
        future = super().submit(func, callback)
        future.add_done_callback(forward_failure)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if isinstance(out, BaseException):  # a task's own errors come wrapped
            raise MidsagError(
                f"The cluster lost a task ({type(out).__name__}). See whether the scheduler has stopped, "
                "or the workers' logs show too little memory, and run again."
            ) from out
        return super().retrieve_result_callback(out)


def _run_task_sequentially(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A task that waited for tasks of its own would free its worker, until every fold was in memory at once."""
    with parallel_config("sequential"):
        return function(*args, **kwargs)
