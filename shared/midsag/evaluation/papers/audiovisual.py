"""The audiovisual paper's experiment (section 5)."""

from collections.abc import Iterator

from midsag.core.errors import MidsagError
from midsag.dataset.loading import DatasetsByFrontEnd
from midsag.evaluation.conditions import build_conditions
from midsag.evaluation.papers.experiment import choose_face, score_tongue
from midsag.evaluation.results import Comparison, Evaluation

# The paper plots its correlations and states only their order, which is all that can be quoted.
_PUBLISHED_ORDER = {
    "audio": "Published as a plot: the lowest of the four.",
    "face": "Published as a plot: above audio.",
    "early": "Published as a plot: marginally above video.",
    "late": "Published as a plot: clearly the highest.",
}


class AudiovisualInversion:
    title = "The audiovisual paper: independent components of the mouth, and relevance vector machines"
    folds = 10

    def __init__(self, sensors: set[str], has_labels: bool, seed: int) -> None:
        face = choose_face(sensors, "video", "lips")
        if "audio" not in sensors:
            raise MidsagError("The audiovisual paper's experiment needs sound, and this corpus has none. Add it.")
        self.conditions = build_conditions([("audio",), (face,), ("audio", face)], ["rvm"], ["early", "late"], {}, seed)

    def compare_results(self, evaluation: Evaluation, labelled: DatasetsByFrontEnd) -> Iterator[Comparison]:
        for run in evaluation.runs:
            note = _PUBLISHED_ORDER[run.fusion or ("audio" if run.inputs == ("audio",) else "face")]
            substitute = " Lip coils stand in for video here." * ("lips" in run.inputs)
            yield Comparison(run.label, "r", None, score_tongue(evaluation, run)[1], note + substitute)
