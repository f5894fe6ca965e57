"""What the papers' experiments share."""

from collections.abc import Iterator
from typing import Any, Protocol

from midsag.core.errors import MidsagError
from midsag.dataset.loading import DatasetsByFrontEnd
from midsag.evaluation.conditions import Condition
from midsag.evaluation.results import Comparison, Evaluation, Run
from midsag.evaluation.scores import score_estimate


class Experiment(Protocol):
    title: str
    folds: int
    conditions: list[Condition]

    def compare_results(self, evaluation: Evaluation, labelled: DatasetsByFrontEnd) -> Iterator[Comparison]: ...


def choose_face(sensors: set[str], *preferred: str) -> str:
    for sensor in preferred:
        if sensor in sensors:
            return sensor
    raise MidsagError("The papers' experiments need video or lip coils, and this corpus has neither. Use --method.")


def find_run(evaluation: Evaluation, method: str, sensor: str, oracle: bool = False, **settings: Any) -> Run | None:
    requested = (method, (sensor,), oracle)
    runs = (run for run in evaluation.runs if (run.method, run.inputs, run.oracle) == requested)
    return next((run for run in runs if settings.items() <= run.settings.items()), None)


def score_tongue(evaluation: Evaluation, run: Run | None) -> tuple[float, float] | tuple[None, None]:
    """RMSE and correlation."""
    if run is None:
        return None, None
    tongue = score_estimate(evaluation, run.mean, run.inputs).tongue
    return tongue.rmse_mm.value, tongue.correlation.value
