"""Viterbi decoding with a fixed lag. The search is full: nothing is pruned.

One frame of a small network is too little work for a NumPy call, so a long input is split into segments that advance
together. Each starts from a guess, and is then recomputed from its predecessor's final scores until its own scores
equal those of the previous pass. The result is bit-identical to a sequential search.
"""

from typing import NamedTuple

import numpy as np

from midsag.core.errors import MidsagError
from midsag.models.hmm.arcs import ArcTable
from midsag.models.hmm.graph import Graph
from midsag.models.hmm.states import STATES

_SCORE_RESOLUTION = 2.0**-30
_MAX_STEP_ELEMENTS = 40_000  # arcs × segments, to fit the CPU cache
_MIN_SEGMENT_COUNT = 8  # fewer segments are slower than one
_MIN_SEGMENT_FRAMES, _MAX_SEGMENT_FRAMES = 64, 512
_CHECKPOINT_FRAMES = 16


class Network(NamedTuple):
    """A graph with its scores. Node n has the network states 3n to 3n + 2."""

    state: np.ndarray  # the model state of each network state
    stay: np.ndarray
    leave: np.ndarray
    opening: np.ndarray
    first_arc: np.ndarray
    source: np.ndarray
    arc_score: np.ndarray


def weight_graph(graph: Graph, state: np.ndarray, stay: np.ndarray, bigram_weight: float, penalty: float) -> Network:
    arc_score = bigram_weight * graph.log_probability
    arc_score[: graph.first_arc[len(graph.units)]] -= penalty
    loops = stay[state]
    return Network(
        state.astype(np.uint32),
        np.log(loops),
        np.log1p(-loops),
        bigram_weight * graph.opening,
        graph.first_arc,
        graph.source,
        arc_score,
    )


class Viterbi:
    """Gives each frame the network state that it has on the best path `lag` frames later."""

    def __init__(self, network: Network, lag: int) -> None:
        _check_indices(network)
        self._lag, self._time, self._traced_time = lag, 0, -1
        self._node_count, self._width = len(network.opening), int(network.state.max()) + 1
        self._arcs = ArcTable(self._node_count, network.first_arc, network.source, _quantize_scores(network.arc_score))
        # Internal state index: position in the node × node count + node, so that each position is contiguous.
        self._network_state = np.arange(len(network.state), dtype=np.int32).reshape(-1, STATES).T.ravel()
        self._model_state = network.state[self._network_state].astype(np.intp)
        self._stay = _quantize_scores(network.stay[self._network_state, None])
        self._leave = _quantize_scores(network.leave[self._network_state, None])
        self._opening = _quantize_scores(network.opening[:, None])
        self._scores = np.full((len(network.state), 1), -np.inf)
        self._max_segment_count = _MAX_STEP_ELEMENTS // len(network.source)
        is_segmented = self._max_segment_count >= _MIN_SEGMENT_COUNT
        self._block_frames = self._max_segment_count * _MAX_SEGMENT_FRAMES if is_segmented else _CHECKPOINT_FRAMES
        # Ring buffers indexed by time. The best arc is found from _point_scores, only where a traceback needs it.
        self._ring_size = lag + self._block_frames
        self._entered = np.empty((self._ring_size, len(network.state)), bool)
        self._point_scores = np.empty((self._ring_size, self._arcs.point_count))
        self._best_state = np.empty(self._ring_size, np.intp)
        self._path = np.empty(self._ring_size, np.intp)

    def push_densities(self, log_densities: np.ndarray) -> np.ndarray:
        """Takes frames × model states, and returns the frames that are now decided."""
        if log_densities.shape[1] < self._width:
            raise ValueError("The HMM's network has states with no Gaussian")
        decided = []
        while len(log_densities):
            start_time = self._time
            self._time += self._search_block(log_densities[: self._block_frames])
            log_densities = log_densities[self._time - start_time :]
            for time in range(max(start_time, self._lag), self._time):
                self._trace_path(time)
                decided.append(self._path.item((time - self._lag) % self._ring_size))
        return self._network_state[decided]

    def flush_states(self) -> np.ndarray:
        if self._time:
            self._trace_path(self._time - 1)
        times = np.arange(max(self._time - self._lag, 0), self._time)
        return self._network_state[self._path[times % self._ring_size]]

    def _search_block(self, log_densities: np.ndarray) -> int:
        """Search the leading frames that fill equal segments, and return their count."""
        segment_count = min(len(log_densities) // _MIN_SEGMENT_FRAMES, self._max_segment_count)
        if segment_count < _MIN_SEGMENT_COUNT:
            segment_count = 1
        frame_count = len(log_densities) - len(log_densities) % segment_count
        densities = log_densities[:frame_count].reshape(segment_count, -1, log_densities.shape[1])
        times = np.arange(self._time, self._time + frame_count).reshape(segment_count, -1).T
        if segment_count != self._stay.shape[1]:
            self._arcs.broadcast_scores(segment_count)
            self._stay = self._stay[:, :1].repeat(segment_count, axis=1)
            self._leave = self._leave[:, :1].repeat(segment_count, axis=1)
        checkpoints: dict[int, np.ndarray] = {}
        initial_scores = np.hstack([self._scores, np.zeros((len(self._scores), segment_count - 1))])
        for _ in range(segment_count):  # each pass makes at least one more segment exact
            scores = initial_scores.copy()
            for offset in range(0, len(times), _CHECKPOINT_FRAMES):
                steps = slice(offset, offset + _CHECKPOINT_FRAMES)
                self._advance_scores(scores, densities[:, steps], times[steps])
                if offset in checkpoints and np.array_equal(scores, checkpoints[offset]):
                    break
                checkpoints[offset] = scores.copy()
            final_scores = checkpoints[max(checkpoints)]
            if np.array_equal(initial_scores[:, 1:], final_scores[:, :-1]):
                break
            initial_scores[:, 1:] = final_scores[:, :-1]
        self._scores = final_scores[:, -1:]
        return frame_count

    def _advance_scores(self, scores: np.ndarray, densities: np.ndarray, times: np.ndarray) -> None:
        """Update scores (states × segments) in place. densities is segments × steps × model states."""
        node_count, arcs = self._node_count, self._arcs
        # The exit scores overlap both arrays: they are the last rows of leaving and the first rows of buffer.
        workspace = np.empty((len(scores) + arcs.row_count, scores.shape[1]))
        entering, buffer = workspace[: len(scores)], workspace[len(scores) :]
        leaving, entry_scores = workspace[node_count : node_count + len(scores)], workspace[:node_count]
        point_scores, segments = buffer[: arcs.point_count].T, np.arange(scores.shape[1])
        # Copying before the transposition reads memory in order.
        densities = np.ascontiguousarray(densities).transpose(1, 2, 0).astype(np.float64, order="C")
        for step_densities, time, slots in zip(densities, times[:, 0].tolist(), times % self._ring_size, strict=True):
            np.add(scores, self._leave, out=leaving)
            arcs.propagate_exits(buffer, entry_scores)
            if time == 0:
                entry_scores[:, :1] = self._opening
            scores += self._stay
            self._entered[slots] = (entering > scores).T
            self._point_scores[slots] = point_scores
            np.maximum(scores, entering, out=scores)
            scores += step_densities.take(self._model_state, axis=0, mode="clip")
            self._best_state[slots] = best_states = scores.argmax(axis=0)
            scores -= scores[best_states, segments]  # so that hours of input lose no precision

    def _trace_path(self, end_time: int) -> None:
        """Update _path to the best path that ends at end_time, over the last lag + 1 frames."""
        path, entered, node_count = self._path.data, self._entered.data, self._node_count
        ring_size, traced_time = self._ring_size, self._traced_time
        state = self._best_state.item(end_time % self._ring_size)
        start_time = max(end_time - self._lag, 0)
        for time in range(end_time, start_time - 1, -1):
            slot = time % ring_size
            if time <= traced_time and path[slot] == state:
                break  # merged with the previous traceback
            path[slot] = state
            if time > start_time and entered[slot, state]:
                if state >= node_count:
                    state -= node_count
                else:
                    state = (STATES - 1) * node_count + self._arcs.find_predecessor(state, self._point_scores[slot])
        self._traced_time = end_time


def _quantize_scores(scores: np.ndarray) -> np.ndarray:
    """Sums of these and float32 densities are exact, so passes whose paths have merged have identical scores."""
    return np.rint(scores / _SCORE_RESOLUTION) * _SCORE_RESOLUTION


def _check_indices(network: Network) -> None:
    """The indices come from a file. The search clips them unchecked, and a cycle of junctions would never end."""
    first_arc, source, node_count = network.first_arc, network.source, len(network.opening)
    point_count = len(first_arc) - 1
    is_valid = (
        first_arc.dtype == source.dtype == np.uint32
        and 0 < len(network.state) == STATES * node_count < STATES * point_count
        and first_arc[0] == 0
        and first_arc[-1] == len(source) == len(network.arc_score)
        and (first_arc[:-1] < first_arc[1:]).all()
        and source.max() < point_count
        and (np.maximum.reduceat(source, first_arc[node_count:-1]) < np.arange(node_count, point_count)).all()
    )
    if not is_valid:
        raise MidsagError("The model's HMM is damaged. Copy the file again, or make one with `midsag train`.")
