"""The two papers' experiments, with their published figures."""

from collections.abc import Callable

from midsag.evaluation.papers.audiovisual import AudiovisualInversion
from midsag.evaluation.papers.experiment import Experiment
from midsag.evaluation.papers.tongue_from_face import TongueFromFace

PAPERS: dict[str, Callable[[set[str], bool, int], Experiment]] = {
    "2010": TongueFromFace,
    "audiovisual": AudiovisualInversion,
}
