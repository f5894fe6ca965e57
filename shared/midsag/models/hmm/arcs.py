"""The best arc into every node of a recognition network, in a few array operations per frame."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

_MAX_PADDING_ARCS = 1000  # cheaper than the NumPy calls of one more group


class ArcGroup(NamedTuple):
    """Points of similar in-degree that do not depend on each other, padded to the same in-degree."""

    rows: slice  # of the points in the score buffer
    source_rows: np.ndarray  # in-degree × points
    arc_scores: np.ndarray  # in-degree × points × segments


class ArcTable:
    """Operates on a score buffer with one column per segment. Rows: node exits, junctions, then node entries."""

    def __init__(self, node_count: int, first_arc: np.ndarray, source: np.ndarray, arc_score: np.ndarray) -> None:
        first_arc, source = first_arc.astype(np.intp), source.astype(np.intp)
        self.point_count = len(first_arc) - 1
        self.row_count = self.point_count + node_count
        in_degree = np.diff(first_arc)
        depth = _compute_depths(node_count, first_arc, source)
        depth[:node_count] = depth.max() + 1  # node entries depend on all junctions
        order = np.lexsort((-in_degree, depth))
        target_rows = np.empty_like(order)
        target_rows[order] = np.arange(node_count, self.row_count)
        source_rows = np.r_[:node_count, target_rows[node_count:]][source]
        self._entry_rows, self._groups = target_rows[:node_count], []
        for points in np.split(order, _find_group_starts(depth[order], in_degree[order])):
            # The padding repeats a point's last arc, which does not change the maximum.
            arcs = first_arc[points] + np.minimum(np.arange(in_degree[points].max())[:, None], in_degree[points] - 1)
            rows = slice(target_rows[points[0]], target_rows[points[-1]] + 1)
            self._groups.append(ArcGroup(rows, source_rows[arcs], arc_score[arcs, None]))
        self._first_arc, self._source, self._source_rows = first_arc, source, source_rows
        self._arc_score, self._node_count = arc_score, node_count
        self._incoming_arcs: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}  # cached slices, by point

    def broadcast_scores(self, segment_count: int) -> None:
        """Copy the arc scores for each segment: adding contiguous arrays is twice as fast as broadcasting."""
        self._groups = [
            group._replace(arc_scores=group.arc_scores[..., :1].repeat(segment_count, axis=2)) for group in self._groups
        ]

    def propagate_exits(self, buffer: np.ndarray, entry_scores: np.ndarray) -> None:
        """Fill the rest of buffer from its node exit rows, and write each node's best entry to entry_scores."""
        for rows, source_rows, arc_scores in self._groups:
            candidates = buffer.take(source_rows, axis=0, mode="clip")
            if len(candidates) == 1:
                np.add(candidates[0], arc_scores[0], out=buffer[rows])
            else:
                candidates += arc_scores
                np.maximum.reduce(candidates, axis=0, out=buffer[rows])
        buffer.take(self._entry_rows, axis=0, out=entry_scores, mode="clip")

    def find_predecessor(self, node: int, point_scores: np.ndarray) -> int:
        """Return the node from which node was entered, given one frame's column of the score buffer."""
        point = node
        while True:
            if point not in self._incoming_arcs:
                arcs = slice(*self._first_arc[point : point + 2])
                self._incoming_arcs[point] = self._source[arcs], self._source_rows[arcs], self._arc_score[arcs]
            sources, source_rows, arc_scores = self._incoming_arcs[point]
            point = sources.item((point_scores[source_rows] + arc_scores).argmax())
            if point < self._node_count:
                return point


def _find_group_starts(depth: np.ndarray, in_degree: np.ndarray) -> list[int]:
    """Split points, sorted by depth and then descending in_degree, where the depth changes or padding costs more."""
    run_starts = (np.flatnonzero((np.diff(depth) != 0) | (np.diff(in_degree) != 0)) + 1).tolist()
    starts, padding = [0], 0
    for start, stop in pairwise([*run_starts, len(depth)]):
        padding += (in_degree[starts[-1]] - in_degree[start]) * (stop - start)
        if depth[start] != depth[starts[-1]] or padding > _MAX_PADDING_ARCS:
            starts.append(start)
            padding = 0
    return starts[1:]


def _compute_depths(node_count: int, first_arc: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Return the largest number of arcs from a node to each junction, and 0 for nodes."""
    depth = np.zeros(len(first_arc) - 1, int)
    while True:
        junction_depth = np.maximum.reduceat(depth[source], first_arc[node_count:-1]) + 1
        if np.array_equal(junction_depth, depth[node_count:]):
            return depth
        depth[node_count:] = junction_depth
