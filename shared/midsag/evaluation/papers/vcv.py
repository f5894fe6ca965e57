"""MLR from the face on symmetric VCV words alone (2010 paper, 5.3)."""

from collections import Counter
from dataclasses import replace

from midsag.dataset.loading import Dataset, UtteranceFeatures
from midsag.evaluation.assembly import evaluate_datasets
from midsag.evaluation.conditions import Condition
from midsag.evaluation.papers.experiment import score_tongue
from midsag.phones import LONG_PAUSE, PAUSES
from midsag.training.settings import Settings

_VOWELS = {"a": "a", "ɑ": "a", "aa": "a", "i": "i", "iy": "i", "u": "u", "uw": "u", "y": "y"}
_MIN_WORDS = 5


def evaluate_mlr_on_vcvs(corpus: Dataset, face: str, vowels: str) -> tuple[float | None, float | None, str]:
    """RMSE, correlation, and how the words were split."""
    words = [
        (word, _trim_long_pauses(utterance))
        for utterance in corpus.utterances
        if (word := _parse_vcv(utterance)) and word[0] in vowels
    ]
    if missing := [vowel for vowel in vowels if not any(word[0] == vowel for word, _ in words)]:
        return None, None, f"Needs labelled VCV words with /{' '.join(missing)}/."
    if len(words) < _MIN_WORDS:
        return None, None, f"Needs at least {_MIN_WORDS} VCV words."
    if 2 * len({word for word, _ in words}) <= len(words) * 1.2:
        spoken: Counter[tuple[str, str]] = Counter()
        utterances = []
        for word, utterance in words:
            utterances.append(replace(utterance, text=str(spoken[word] % 2)))
            spoken[word] += 1
        note = f"{len(words)} words; one repetition trains and the other tests, both ways."
    else:
        utterances = [replace(utterance, text="".join(word)) for word, utterance in words]
        note = f"{len(words)} words, without the paper's second repetition, so in folds by word."
    settings = Settings((face,), "mlr")
    evaluation = evaluate_datasets(
        {settings.front_end: corpus.replace_utterances(utterances)}, [Condition(settings)], 5, jobs=1
    )
    rmse, correlation = score_tongue(evaluation, evaluation.runs[0])
    return rmse, correlation, note


def _parse_vcv(utterance: UtteranceFeatures) -> tuple[str, str] | None:
    labels = [phone.label for phone in utterance.phones or () if phone.label not in PAUSES]
    if len(labels) != 3 or labels[0] != labels[2]:
        return None
    vowel = _VOWELS.get(labels[0].lower().rstrip(":ː012"))
    return (vowel, labels[1]) if vowel else None


def _trim_long_pauses(utterance: UtteranceFeatures) -> UtteranceFeatures:
    spoken = [phone for phone in utterance.phones or () if phone.label != LONG_PAUSE]
    return utterance.slice_rows(spoken[0].start, spoken[-1].stop)
