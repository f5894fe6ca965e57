"""The 2010 paper's experiment (section 5), and the figures of its tables 2 to 4."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from midsag.audio.front_ends import LspFrontEnd
from midsag.dataset.loading import DatasetsByFrontEnd
from midsag.evaluation.conditions import Condition, build_conditions
from midsag.evaluation.papers.experiment import choose_face, find_run, score_tongue
from midsag.evaluation.papers.vcv import evaluate_mlr_on_vcvs
from midsag.evaluation.results import Comparison, Evaluation, Run

_CONTEXTS = ("none", "left", "right", "both")
_COMPONENTS = (16, 32, 64, 128)
# RMSE and correlation, for each context or number of components.
_HMM = ((4.22, 0.55), (3.68, 0.68), (3.67, 0.68), (3.64, 0.70))
_HMM_ORACLE = ((2.74, 0.85), (2.23, 0.89), (2.17, 0.90), (1.71, 0.94))
_GMM_BY_WINDOW = {
    90: ((3.49, 0.70), (3.20, 0.75), (3.06, 0.78), (2.93, 0.80)),
    110: ((3.44, 0.71), (3.19, 0.75), (3.02, 0.78), (2.90, 0.80)),
    130: ((3.47, 0.70), (3.19, 0.75), (3.04, 0.78), (2.94, 0.80)),
    150: ((3.46, 0.70), (3.18, 0.75), (3.03, 0.78), (2.95, 0.79)),
    170: ((3.49, 0.69), (3.18, 0.75), (2.98, 0.79), (3.27, 0.75)),
}
# Percent correct and accuracy.
_RECOGNITION_FROM_FACE = ((58.91, 47.86), (71.28, 46.93), (71.03, 44.41), (69.46, 53.71))
_RECOGNITION_FROM_AUDIO = ((88.90, 68.99), (92.61, 78.14), (93.66, 80.90), (87.12, 80.83))
_VCV = {"aiu": (3.29, 0.84), "aiuy": (3.67, 0.77)}

Figures = tuple[float | None, float | None]


class TongueFromFace:
    title = "Ben Youssef, Badin and Bailly (2010): Can tongue be recovered from face?"
    folds = 5

    def __init__(self, sensors: set[str], has_labels: bool, seed: int) -> None:
        self._face = choose_face(sensors, "lips", "video")
        face, audio = [(self._face,)], [("audio",)] * ("audio" in sensors)

        def list_conditions(
            inputs: list[tuple[str]], method: str, oracle: bool = False, **options: Any
        ) -> list[Condition]:
            return (
                build_conditions(inputs, [method], ["late"], options | {"whole_utterance": [True]}, seed, oracle)
                if inputs
                else []
            )

        # The largest mixtures go first, so that no core is left with one at the end.
        self.conditions = [
            *list_conditions(audio, "gmm", components=[128], context_ms=[110]),
            *list_conditions(
                face,
                "gmm",
                components=_COMPONENTS[::-1],
                context_ms=list(_GMM_BY_WINDOW),
                mapping=["mmse", "mle"],
            ),
        ]
        if has_labels:
            self.conditions += list_conditions(face, "hmm", oracle=True, context=_CONTEXTS)
            self.conditions += list_conditions(face, "hmm", context=["both"], durations=["zscore"])
            self.conditions += list_conditions(audio, "hmm", context=_CONTEXTS)
        self.conditions += build_conditions(face + audio, ["mlr"], ["late"], {}, seed)

    def compare_results(self, evaluation: Evaluation, labelled: DatasetsByFrontEnd) -> Iterator[Comparison]:
        face = self._face

        def compare_errors(
            description: str, published: Figures, method: str, sensor: str, **settings: Any
        ) -> Iterator[Comparison]:
            run = find_run(evaluation, method, sensor, **settings)
            return _compare_figures(
                f"{method.upper()} from {sensor}{description}",
                published,
                score_tongue(evaluation, run),
                _explain_missing_run(run, method),
            )

        yield from compare_errors("", (3.88, 0.59), "mlr", face)
        for vowels, published in _VCV.items():
            rmse, correlation, note = evaluate_mlr_on_vcvs(labelled[LspFrontEnd()], face, vowels)
            yield from _compare_figures(
                f"MLR from {face}, VCVs with /{' '.join(vowels)}/", published, (rmse, correlation), note
            )
        for context, recognised, oracle in zip(_CONTEXTS, _HMM, _HMM_ORACLE, strict=True):
            yield from compare_errors(
                f", context {context}", recognised, "hmm", face, context=context, durations="recognised"
            )
            yield from compare_errors(
                f", context {context}, true phones", oracle, "hmm", face, oracle=True, context=context
            )
        yield from compare_errors(", context both", (2.22, 0.89), "hmm", "audio", context="both")
        for sensor, table in ((face, _RECOGNITION_FROM_FACE), ("audio", _RECOGNITION_FROM_AUDIO)):
            for context, (correct, accuracy) in zip(_CONTEXTS, table, strict=True):
                run = find_run(evaluation, "hmm", sensor, context=context, durations="recognised")
                counts, description = run.recognition if run else None, f"from {sensor}, context {context}"
                yield Comparison(
                    f"Phones correct {description}",
                    "%",
                    correct,
                    counts.percent_correct if counts else None,
                    _explain_missing_run(run, "hmm"),
                )
                yield Comparison(
                    f"Phone accuracy {description}",
                    "%",
                    accuracy,
                    counts.accuracy if counts else None,
                    _explain_missing_run(run, "hmm"),
                )
        for (window, row), index in product(_GMM_BY_WINDOW.items(), range(len(_COMPONENTS))):
            description = f", {_COMPONENTS[index]} components, {window} ms"
            yield from compare_errors(
                description, row[index], "gmm", face, components=_COMPONENTS[index], context_ms=window, mapping="mle"
            )
        yield from compare_errors(", 128 components, 110 ms", (2.55, 0.86), "gmm", "audio")

        best: dict[str, Any] = {"components": 128, "context_ms": 110}
        mle, mmse = (find_run(evaluation, "gmm", face, mapping=mapping, **best) for mapping in ("mle", "mmse"))
        yield _compare_gain(evaluation, "RMSE gain of MLE over MMSE, 128 components, 110 ms", 5, mle, mmse)
        own, zscore = (find_run(evaluation, "hmm", face, context="both", durations=d) for d in ("recognised", "zscore"))
        yield _compare_gain(evaluation, "RMSE gain of recognised over z-scored durations", 4, own, zscore)


def _explain_missing_run(run: Run | None, method: str) -> str:
    return "" if run else "Needs phone labels and this input." if method == "hmm" else "Needs this input."


def _compare_figures(description: str, published: Figures, measured: Figures, note: str) -> Iterator[Comparison]:
    for unit, published_value, measured_value in zip(("mm", "r"), published, measured, strict=True):
        yield Comparison(description, unit, published_value, measured_value, note)


def _compare_gain(
    evaluation: Evaluation, description: str, published: float, better: Run | None, worse: Run | None
) -> Comparison:
    low, high = score_tongue(evaluation, better)[0], score_tongue(evaluation, worse)[0]
    return Comparison(
        description,
        "%",
        published,
        100 * (1 - low / high) if low and high else None,
        _explain_missing_run(better, "hmm"),
    )
