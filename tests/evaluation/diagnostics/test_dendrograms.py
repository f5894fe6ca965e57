from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from midsag.evaluation.diagnostics.dendrograms import build_dendrograms, build_tree, compute_mahalanobis_distances
from planted import create_evaluation, create_run, find_phone_ticks


def get_class_sets(tree):
    return {"".join(sorted(members)) for members in tree.classes}


def test_distances_equal_the_textbook_formula_even_with_redundant_channels():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(3, 3))
    groups = [rng.normal(rng.normal(0, 3, 3), 1, (count, 3)) @ mixing for count in (5, 40, 11, 8)]
    pooled = sum((len(group) - 1) * np.cov(group.T) for group in groups) / (64 - 4)
    expected = pdist([group.mean(axis=0) for group in groups], "mahalanobis", VI=np.linalg.inv(pooled))
    assert compute_mahalanobis_distances(groups) == pytest.approx(expected)
    wider = rng.normal(size=(3, 6))
    assert compute_mahalanobis_distances([group @ wider for group in groups]) == pytest.approx(expected)


def test_a_noisy_direction_counts_for_less():
    means = np.array([[0, 0], [20, 0], [0, 2], [20, 2]])
    points = np.repeat(means, 200, axis=0) + np.random.default_rng(0).normal(0, (10, 0.1), (800, 2))
    assert get_class_sets(build_tree(points, np.repeat(list("abcd"), 200), 2)) == {"ab", "cd"}


def test_a_tongue_that_copies_the_face_gets_its_classes():
    evaluation = create_evaluation("i e y u o a")
    rng = np.random.default_rng(1)
    truth = rng.normal(size=evaluation.truth.shape)
    for column, phones in ((0, "iey"), (1, "uo"), (6, "yuo"), (7, "ie")):
        truth[find_phone_ticks(evaluation, *phones), column] += 15
    evaluation = replace(evaluation, truth=truth, face=truth[:, 6:])
    right, copied = create_run(truth), create_run(truth[:, 6:] @ rng.normal(size=(6, 12)), inputs="lips")
    results = build_dendrograms(evaluation, [right, copied], list("ieyuoa"), 3)
    assert (get_class_sets(results.tongue), get_class_sets(results.face)) == ({"eiy", "ou", "a"}, {"ouy", "ei", "a"})
    assert results.recovered[right.label].like_tongue == results.recovered[copied.label].like_face == 1
    assert results.recovered[copied.label].like_tongue < 0.5


def test_too_few_tokens_or_a_still_tongue_give_no_tree():
    assert build_dendrograms(create_evaluation(utterances=2), [], list("aiu"), 3) is None
    evaluation = create_evaluation()
    assert build_dendrograms(evaluation, [create_run(evaluation.mean_position)], list("aiu"), 3).recovered == {}
