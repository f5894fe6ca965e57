"""How near the tongue model's contour comes to the measured coils of held-out texts (real speakers)."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from midsag.core.timebase import TICK
from midsag.corpus.coil_files import read_coils
from midsag.corpus.corpus import Corpus
from midsag.tract.anatomy import fit_anatomy
from midsag.tract.tongue import compute_coil_distances, fit_tongue
from stem_e2va import SPEAKERS, link_corpus

FOLDS = 4


def measure_distances(corpus: Corpus) -> None:
    texts = sorted({corpus.get_text(recording) for recording in corpus.recordings})
    blocks, folds = [], []
    for recording in corpus.recordings:
        assert recording.coils
        track = read_coils(recording.coils)
        blocks.append(track.interpolate_positions(np.arange(0, track.end, TICK)))
        folds += [texts.index(corpus.get_text(recording)) % FOLDS] * len(blocks[-1])
    rows = np.vstack(blocks)

    distances: dict[str, list[np.ndarray]] = {"fitted": [], "TM hidden": [], "mean tongue": []}
    for fold in range(FOLDS):
        held_out = np.equal(folds, fold)
        anatomy, test = fit_anatomy(rows[~held_out], track.channels), rows[held_out]
        without_middle = np.where([channel.startswith("TM") for channel in track.channels], np.nan, test)
        for results, given in zip(distances.values(), (test, without_middle, anatomy.mean[None]), strict=True):
            results.append(compute_coil_distances(anatomy, test, fit_tongue(anatomy, given).contour))

    print(f"{corpus.speaker}: {len(rows)} ticks, {len(texts)} texts; mean (95th percentile) in mm")
    for name, results in distances.items():
        columns = zip(anatomy.tongue, np.vstack(results).T, strict=True)
        cells = (f"{coil} {np.nanmean(mm):.2f} ({np.nanquantile(mm, 0.95):.2f})" for coil, mm in columns)
        print(f"  {name:12}", *cells, sep="  ")


if __name__ == "__main__":
    if "MIDSAG_DATA" not in os.environ:
        sys.exit("Set MIDSAG_DATA to the directory that holds stem-e2va.")
    with tempfile.TemporaryDirectory() as directory:
        for speaker in SPEAKERS:
            measure_distances(Corpus(link_corpus(Path(os.environ["MIDSAG_DATA"]), speaker, Path(directory))))
