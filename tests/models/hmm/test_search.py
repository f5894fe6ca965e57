"""The fast searches against listing every path."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import norm

from hmm_decoding import build_dense_scores
from midsag.core.errors import MidsagError
from midsag.models.hmm.chain import compute_occupancies, create_label_windows, open_windows, select_fitting_phones
from midsag.models.hmm.contexts import ANY, SPANS, list_units
from midsag.models.hmm.densities import compute_log_densities
from midsag.models.hmm.graph import build_graph
from midsag.models.hmm.states import States, Statistics, compute_powers
from midsag.models.hmm.viterbi import Viterbi, weight_graph
from midsag.phones import Phone

CONTEXTS = ("none", "left", "right", "both")
seeds = st.integers(0, 10_000)


def create_random_network(rng, context, phones=2):
    graph = build_graph([rng.integers(phones, size=size) for size in (1, 4)], context, phones)
    states = np.arange(3 * len(graph.units))
    return graph, weight_graph(graph, states, rng.uniform(0.1, 0.9, len(states)), rng.uniform(0, 2), rng.normal())


def find_best_of_all_paths(network, densities):
    """The best path through each number of frames."""
    start, steps = build_dense_scores(network)
    paths, scores, best = np.flatnonzero(start > -np.inf)[:, None], start[start > -np.inf], []
    for frame in densities:
        scores = scores + frame[paths[:, -1]]
        best.append(paths[scores.argmax()].tolist())
        path, state = np.nonzero(steps[paths[:, -1]] > -np.inf)
        scores, paths = scores[path] + steps[paths[path, -1], state], np.column_stack([paths[path], state])
    return best


@pytest.mark.parametrize("context", CONTEXTS)
@given(seeds, st.integers(0, 12), st.integers(0, 10))
def test_viterbi_equals_exhaustive_search_at_every_lag(context, seed, lag, cut):
    rng = np.random.default_rng(seed)
    _, network = create_random_network(rng, context)
    densities = rng.normal(size=(10, len(network.state))) * 3
    best, viterbi = find_best_of_all_paths(network, densities), Viterbi(network, lag)
    path = np.concatenate(
        [viterbi.push_densities(densities[:cut]), viterbi.push_densities(densities[cut:]), viterbi.flush_states()]
    )
    assert path.tolist() == [best[min(time + lag, 9)][time] for time in range(10)]


@pytest.mark.parametrize("context", CONTEXTS)
@given(seeds)
def test_the_network_joins_only_agreeing_contexts_and_allows_every_sequence(context, seed):
    rng = np.random.default_rng(seed)
    graph, network = create_random_network(rng, context, phones=3)
    joined = build_dense_scores(network)[1][2::3, ::3] > -np.inf

    def is_compatible(first, second):
        return ((first == second) | (first == ANY) | (second == ANY)).all(axis=-1)

    before, after = np.nonzero(joined)
    assert is_compatible(graph.units[before, 1:], graph.units[after, :2]).all()
    reached = np.ones(len(joined), bool)
    for unit in list_units(rng.integers(3, size=12)):
        reached = joined[reached].any(axis=0) & is_compatible(graph.units, unit)
    assert reached.any()


@pytest.mark.parametrize("context", CONTEXTS[:3])
def test_the_bigram_sums_to_one_and_prefers_what_it_saw(context):
    graph = build_graph([np.tile([0, 1, 2], 9)], context, 4)
    states = np.arange(3 * len(graph.units))
    bigram = 2 * np.exp(build_dense_scores(weight_graph(graph, states, np.full(len(states), 0.5), 1, 0))[1][2::3, ::3])
    np.testing.assert_allclose(bigram.sum(axis=1), 1)
    nodes = graph.units[:, SPANS[context]].tolist()
    first, second = (nodes.index(unit[SPANS[context]]) for unit in ([0, 1, 2], [1, 2, 0]))
    assert bigram[first, second] > 0.8


def test_densities_are_gaussian_whatever_the_batch():
    rng = np.random.default_rng(0)
    rows, mean, sd = rng.normal(size=(7, 6)), rng.normal(size=(1111, 6)), rng.uniform(0.1, 2, (1111, 6))
    weights = States(mean, sd**2, None).compute_weights().T.astype(np.float32, order="C")
    densities = compute_log_densities(compute_powers(rows), weights)
    np.testing.assert_allclose(densities, norm.logpdf(rows[:, None], mean, sd).sum(axis=2), atol=1e-3)
    np.testing.assert_array_equal(densities[3:4], compute_log_densities(compute_powers(rows[3:4]), weights))


@given(seeds, st.booleans())
def test_forward_backward_equals_the_sum_over_all_paths(seed, labelled):
    rng = np.random.default_rng(seed)
    rows, chain, edge = rng.normal(size=(11, 2)), rng.integers(4, size=6), rng.integers(12)
    states = States(rng.normal(size=(4, 2)), rng.uniform(0.5, 2, (4, 2)), rng.uniform(0.1, 0.9, 4))
    windows = create_label_windows([Phone("a", 0, edge), Phone("b", edge, 11)], 11) if labelled else open_windows(2, 11)
    edges = np.array([(0, *cuts, 11) for cuts in combinations(range(1, 11), 5)])
    if labelled:
        edges = edges[((edges[:, :-1] >= windows.first) & (edges[:, 1:] <= windows.stop)).all(axis=1)]
    durations, stay = np.diff(edges), states.stay[chain]
    densities = norm.logpdf(rows[:, None], states.mean, np.sqrt(states.variance)).sum(axis=2)
    scores = np.array([densities[np.arange(11), chain.repeat(duration)].sum() for duration in durations])
    scores += (durations - 1) @ np.log(stay) + np.log(1 - stay).sum()
    [result] = compute_occupancies([rows], [chain], [windows], states.compute_weights(), states.stay)
    assert result.log_likelihood == pytest.approx(logsumexp(scores))
    np.testing.assert_allclose(result.durations, np.exp(scores - logsumexp(scores)) @ durations)


@given(st.lists(st.integers(0, 7), min_size=1, max_size=20))
def test_any_labels_leave_a_path(lengths):
    edges = np.cumsum([0, 3, *lengths]).tolist()
    phones, frames = select_fitting_phones([Phone("a", *span) for span in pairwise(edges)], edges[-1]), edges[-1]
    states = States(np.zeros((1, 1)), np.ones((1, 1)), np.array([0.5]))
    chain, windows = np.zeros(3 * len(phones), int), create_label_windows(phones, frames)
    [(durations, _)] = compute_occupancies(
        [np.zeros((frames, 1))], [chain], [windows], states.compute_weights(), states.stay
    )
    assert durations.sum() == pytest.approx(frames)
    assert durations.min() > 0.999


@pytest.mark.parametrize("context", CONTEXTS)
@pytest.mark.parametrize("lag", [0, 6, 2000])
@pytest.mark.parametrize("density_scale", [0.01, 3])  # paths merge late at 0.01, which needs more passes
def test_segmented_search_equals_sequential_search(context, lag, density_scale):
    rng = np.random.default_rng(0)
    _, network = create_random_network(rng, context, phones=3)
    densities = rng.standard_normal((1203, len(network.state)), np.float32) * density_scale
    segmented, sequential = Viterbi(network, lag), Viterbi(network, lag)
    expected = np.concatenate(
        [*map(sequential.push_densities, np.array_split(densities, 100)), sequential.flush_states()]
    )
    actual = np.concatenate([*map(segmented.push_densities, np.array_split(densities, 2)), segmented.flush_states()])
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("damage", ["junction cycle", "unsorted offsets", "missing arc"])
def test_damaged_network_is_rejected(damage):
    _, network = create_random_network(np.random.default_rng(0), "both")
    if damage == "junction cycle":
        network.source[-1] = len(network.first_arc) - 2
    elif damage == "unsorted offsets":
        network.first_arc[1] = network.first_arc[3]
    else:
        network = network._replace(source=network.source[:-1])
    with pytest.raises(MidsagError, match="damaged"):
        Viterbi(network, 0)


def test_batched_forward_backward_equals_single_utterances():
    rng = np.random.default_rng(0)
    states = States(rng.normal(size=(4, 2)), rng.uniform(0.5, 2, (4, 2)), rng.uniform(0.1, 0.9, 4))
    weights, utterances = states.compute_weights(), []
    for index in range(70):  # more than one batch
        edges = np.cumsum([0, *rng.integers(3, 20, rng.integers(1, 6))]).tolist()
        phones, frame_count = [Phone("a", *span) for span in pairwise(edges)], edges[-1]
        windows = create_label_windows(phones, frame_count) if index % 2 else open_windows(len(phones), frame_count)
        utterances.append((rng.normal(size=(frame_count, 2)), rng.integers(4, size=3 * len(phones)), windows))
    totals, expected_totals = (Statistics(np.zeros((4, 5)), np.zeros((4, 3))) for _ in range(2))
    occupancies = compute_occupancies(*zip(*utterances, strict=True), weights, states.stay, totals)
    for actual, (rows, chain, windows) in zip(occupancies, utterances, strict=True):
        [expected] = compute_occupancies([rows], [chain], [windows], weights, states.stay, expected_totals)
        np.testing.assert_allclose(actual.durations, expected.durations)
        assert actual.log_likelihood == pytest.approx(expected.log_likelihood)
    np.testing.assert_allclose(np.hstack(totals), np.hstack(expected_totals))
