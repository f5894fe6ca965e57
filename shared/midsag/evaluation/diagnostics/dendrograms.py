"""Phones clustered by the Mahalanobis distance between their centres: the 2010 paper's section 6."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import cut_tree, leaves_list, linkage
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score

from midsag.evaluation.diagnostics.tokens import find_complete_rows, find_token_centres, select_tongue
from midsag.evaluation.results import Evaluation, Run

VOWEL_CLASSES = 3
CONSONANT_CLASSES = 9
MIN_TOKENS = 3
MIN_PHONES = 3
# Directions with less than this fraction of the largest variance hold only rounding error.
_RANK_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Tree:
    phones: list[str]
    linkage: np.ndarray  # as SciPy has it, over `phones`
    classes: list[list[str]]  # in the order of the leaves
    mean_distance: float  # between two phones


@dataclass(frozen=True)
class RecoveredTree:
    tree: Tree
    like_tongue: float  # the adjusted Rand index between its classes and the measured tongue's
    like_face: float


@dataclass(frozen=True)
class Dendrograms:
    face: Tree | None
    tongue: Tree
    recovered: dict[str, RecoveredTree]  # by the run's label


def build_dendrograms(
    evaluation: Evaluation, runs: Sequence[Run], phones: Sequence[str], classes: int
) -> Dendrograms | None:
    """None where too few of the `phones` have enough tokens."""
    if not phones:
        return None
    labels = np.array([phone.label for phone in evaluation.phones])
    chosen = np.isin(labels, phones)
    labels, ticks = labels[chosen], find_token_centres(evaluation)[chosen]
    tongue = build_tree(select_tongue(evaluation, evaluation.truth)[ticks], labels, classes)
    if tongue is None:
        return None
    face = None if evaluation.face is None else build_tree(evaluation.face[ticks], labels, classes)
    recovered = {
        run.label: RecoveredTree(
            tree, compute_agreement(tree, tongue), compute_agreement(tree, face) if face else np.nan
        )
        for run in runs
        if (tree := build_tree(select_tongue(evaluation, run.mean)[ticks], labels, classes))
    }
    return Dendrograms(face, tongue, recovered)


def build_tree(points: np.ndarray, labels: np.ndarray, classes: int) -> Tree | None:
    """Single linkage, cut into `classes`, or into one fewer than there are phones."""
    known = find_complete_rows(points)
    names, counts = np.unique(labels[known], return_counts=True)
    phones = names[counts >= MIN_TOKENS].tolist()
    if len(phones) < MIN_PHONES:
        return None
    distances = compute_mahalanobis_distances([points[known & (labels == phone)].astype(float) for phone in phones])
    if not distances.any():
        return None
    links = linkage(distances, "single")
    class_of = cut_tree(links, min(classes, len(phones) - 1)).ravel()
    members: dict[int, list[str]] = {}
    for leaf in leaves_list(links):
        members.setdefault(class_of[leaf], []).append(phones[leaf])
    return Tree(phones, links, list(members.values()), float(distances.mean()))


def compute_mahalanobis_distances(groups: Sequence[np.ndarray]) -> np.ndarray:
    """Condensed distances between the groups' means, under the pooled covariance within groups."""
    means = np.array([group.mean(axis=0) for group in groups])
    within = np.concatenate([group - mean for group, mean in zip(groups, means, strict=True)])
    variances, axes = np.linalg.eigh(within.T @ within / (len(within) - len(groups)))
    kept = variances > _RANK_TOLERANCE * max(variances[-1], _RANK_TOLERANCE)
    return pdist(means @ axes[:, kept] / np.sqrt(variances[kept]))


def compute_agreement(a: Tree, b: Tree) -> float:
    """1 for the same classes, and about 0 for unrelated ones."""
    first, second = (
        {phone: index for index, members in enumerate(tree.classes) for phone in members} for tree in (a, b)
    )
    shared = [phone for phone in first if phone in second]
    return float(adjusted_rand_score([first[phone] for phone in shared], [second[phone] for phone in shared]))
