"""The recognition network: a node for each phone in context, joined only where their contexts agree.

Only the pairs that training saw have an arc of their own. The rest pass through junctions, which take no time
and stand for the phones that the two units share. That keeps the arcs in proportion to the nodes.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from midsag.models.hmm.bigram import Bigram, History
from midsag.models.hmm.contexts import ANY, SPANS, Context, list_units


class Graph(NamedTuple):
    """Points are the nodes, then the junctions. A junction's arcs come from points before it."""

    units: np.ndarray  # of each node
    opening: np.ndarray  # the log probability that an utterance starts with each node
    first_arc: np.ndarray  # into each point, and then the number of arcs
    source: np.ndarray  # of each arc
    log_probability: np.ndarray


def build_graph(sequences: Sequence[np.ndarray], context: Context, phones: int) -> Graph:
    span = SPANS[context]
    bigram = Bigram((list(map(tuple, list_units(sequence)[:, span].tolist())) for sequence in sequences), phones)
    order = span.stop - span.start
    # All the unseen left neighbours of a pair inherit the same model, so they share one node.
    nodes = sorted(bigram.units) * (order == 3) + list(product(range(phones), repeat=min(order, 2)))
    junctions = [
        history for size in reversed(range(order > 1, order)) for history in product(range(phones), repeat=size)
    ]
    node_indices = {unit: index for index, unit in enumerate(nodes)}
    junction_indices = {history: len(nodes) + index for index, history in enumerate(junctions)}

    arcs = []
    for unit, node in node_indices.items():
        arcs.append((node, junction_indices[unit[:-1]], bigram.get_probability(unit[-1], unit[:-1])))
        if len(unit) < order:
            arcs.append((junction_indices[unit], node, 1.0))
            continue
        arcs.append((junction_indices[unit[1:]], node, bigram.get_back_off_weight(unit)))
        arcs += [
            (node_indices[*unit[1:], phone], node, bigram.get_probability(phone, unit))
            for phone in bigram.followers[unit]
        ]
    arcs += [
        (junction_indices[history[1:]], index, bigram.get_back_off_weight(history))
        for history, index in junction_indices.items()
        if len(history) == 2
    ]

    target, source, probability = map(np.array, zip(*sorted(arcs), strict=True))
    openings = np.array([bigram.openings[unit] for unit in nodes]) + 1 / len(nodes)
    return Graph(
        units=np.array([_pad_unit(unit, span) for unit in nodes]),
        opening=np.log(openings / openings.sum()),
        first_arc=np.searchsorted(target, np.arange(len(nodes) + len(junctions) + 1)).astype(np.uint32),
        source=source.astype(np.uint32),
        log_probability=np.log(probability),
    )


def _pad_unit(unit: History, span: slice) -> History:
    return (ANY,) * (span.stop - len(unit)) + unit + (ANY,) * (3 - span.stop)
