"""Fitting the RVM beside fastrvm, on the same random training frames of real speech."""

from collections.abc import Iterator

from midsag import RVM
from rvm_accuracy import load_speaker
from rvm_peer import PEER_FRAMES, cross_validate_on_sample, make_fastrvm
from speed.rows import Row, find_real_data

CASES = (
    *((speaker, inputs) for speaker in ("DPM", "CXYF") for inputs in (("audio",), ("lips",))),
    ("DPM", ("audio", "lips")),
)
FOLD_COUNT, TARGET = 2, 10


def measure_rows() -> Iterator[Row]:
    for speaker, inputs in CASES:
        corpus = load_speaker(find_real_data("stem-e2va").parent, speaker, inputs)
        ((own_rmse, _), own_s), ((peer_rmse, _), peer_s) = (
            cross_validate_on_sample(corpus, estimator, inputs, PEER_FRAMES, FOLD_COUNT)
            for estimator in (RVM(), make_fastrvm())
        )
        case = f"{PEER_FRAMES:,} frames of {' and '.join(inputs)}, real ({speaker})"
        times, errors = f"{own_s:.3g} s against {peer_s:.3g} s", f"{own_rmse:.3f} mm against {peer_rmse:.3f} mm"
        yield Row(f"RVM fit against fastrvm, {case}", peer_s / own_s, "times", "at least", TARGET, times)
        yield Row(f"RVM's RMSE above fastrvm's, {case}", 100 * (own_rmse / peer_rmse - 1), "%", "at most", 1, errors)
