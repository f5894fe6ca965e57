import numpy as np
import pytest

from midsag.evaluation.diagnostics.error_breakdown import compute_errors
from midsag.evaluation.diagnostics.verdicts import grade_errors
from midsag.evaluation.scores import score_estimate
from midsag.phones.classes import classify_phones
from planted import REST, create_evaluation, create_run, find_phone_ticks, shrink_truth


def get_errors(evaluation, mean, **options):
    return compute_errors(
        evaluation, create_run(mean, **options), classify_phones(phone.label for phone in evaluation.phones)
    )


def test_an_error_is_found_at_its_phone_place_and_coil():
    evaluation = create_evaluation()
    mean = evaluation.truth.copy()
    mean[find_phone_ticks(evaluation, "k"), 4:6] += 6
    mean[~evaluation.scored] += 100
    results = get_errors(evaluation, mean)
    assert results.phones["k"].coils["TB"].rmse_mm == pytest.approx(6)
    assert results.phones["k"].tongue.rmse_mm == pytest.approx(2, abs=1e-4)
    assert results.places["velar"].coils["TB"].rmse_mm == pytest.approx(6 / np.sqrt(2))
    assert results.places["velar"].tokens == 24
    assert max(phone.tongue.rmse_mm for label, phone in results.phones.items() if label != "k") < 1e-4
    assert results.tongue.rmse_mm == pytest.approx(score_estimate(evaluation, mean).tongue.rmse_mm.value, abs=1e-4)


def test_the_mean_position_is_scored_on_the_ticks_that_the_run_has():
    evaluation = create_evaluation()
    mean = evaluation.mean_position.copy()
    mean[find_phone_ticks(evaluation, "a", "i", "k")] = np.nan
    results = get_errors(evaluation, mean)
    assert results.tongue.share == pytest.approx(1)
    assert grade_errors(results).phones["a"] == "untold"


@pytest.mark.parametrize(("kept", "grade"), [(0, "lost"), (0.19, "lost"), (0.21, "partly"), (0.51, "recovered")])
def test_the_rule(kept, grade):
    evaluation = create_evaluation()
    verdict = grade_errors(get_errors(evaluation, shrink_truth(evaluation, kept), inputs="lips"))
    assert verdict.coils == dict.fromkeys(("TT", "TM", "TB"), grade)
    assert {*verdict.phones.values(), *verdict.places.values()} == {grade}


def test_lost_velars_and_a_lost_tip_are_named():
    evaluation = create_evaluation()
    mean = evaluation.truth.copy()
    mean[find_phone_ticks(evaluation, "k", "g")] = REST
    mean[find_phone_ticks(evaluation, "t", "s"), :2] = REST[:2]
    verdict = grade_errors(get_errors(evaluation, mean))
    assert [place for place, grade in verdict.places.items() if grade == "lost"] == ["velar"]
    assert [phone for phone, grade in verdict.phones.items() if grade == "lost"] == ["g", "k"]
    assert verdict.lost_at_places == {"alveolar": ["TT"]}


def test_rare_sounds_and_sounds_at_the_mean_position_are_not_judged():
    rare = create_evaluation(utterances=4)
    assert set(grade_errors(get_errors(rare, rare.mean_position)).phones.values()) == {"untold"}
    evaluation = create_evaluation()
    evaluation.truth[find_phone_ticks(evaluation, "p")] = REST + 0.1
    assert grade_errors(get_errors(evaluation, evaluation.truth + 0.5)).phones["p"] == "untold"
