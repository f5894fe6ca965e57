"""`midsag.align` beside pocketsphinx, on real speech: GRID's word boundaries and Hillenbrand's vowel boundaries."""

import csv
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pocketsphinx import Decoder

import midsag
from midsag.audio.front_ends import SAMPLE_RATE
from midsag.audio.samples import read_samples
from midsag.phones.dictionary import find_pronunciations, remove_stress
from protocol import make_parser

TOLERANCE_S, MIN_FRACTION, MIN_SPEED_RATIO = 0.05, 0.8, 2
_PADDING_S, _GRID_RATE, _PEER_RATE = 0.2, 25_000, 100
Spans = list[tuple[float, float]]


class Case(NamedTuple):
    samples: np.ndarray
    words: list[str]
    expected: Spans  # of each word, or of the vowel of a lone word


def read_grid(data: Path) -> Iterator[Case]:
    for path in sorted((data / "grid" / "s1").glob("*.align")):
        rows = [row for row in map(str.split, path.read_text().splitlines()) if row[2] not in ("sil", "sp")]
        spans = [(int(start) / _GRID_RATE, int(end) / _GRID_RATE) for start, end, _ in rows]
        yield Case(read_samples(path.with_suffix(".mp4")), [row[2] for row in rows], spans)


def read_hillenbrand(data: Path) -> Iterator[Case]:
    with (data / "hillenbrand" / "index.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            span = float(row["vowel_start"]), float(row["vowel_end"])
            yield Case(read_samples(data / "hillenbrand" / row["file"]), [row["word"]], [span])


def align_by_midsag(case: Case) -> Spans:
    alignment = midsag.align(case.samples, " ".join(case.words), SAMPLE_RATE)
    return [interval[:2] for interval in (alignment.words if len(case.words) > 1 else alignment.phones[1:2])]


def create_peer() -> Callable[[Case], Spans]:
    decoder = Decoder(lm=None, bestpath=False, loglevel="FATAL")

    def align_case(case: Case) -> Spans:
        """It needs a pause around a word, and a second pass for the phones."""
        for word in case.words:
            if not decoder.lookup_word(word):
                decoder.add_word(word, " ".join(map(remove_stress, find_pronunciations(word)[0])))
        samples = np.pad(case.samples, round(_PADDING_S * SAMPLE_RATE)).clip(-1, 1) * 32760
        raw = (samples + np.random.default_rng(0).normal(0, 2, len(samples))).astype(np.int16).tobytes()
        try:
            for start_pass in (lambda: decoder.set_align_text(" ".join(case.words)), decoder.set_alignment):
                start_pass()
                decoder.start_utt()
                decoder.process_raw(raw, full_utt=True)
                decoder.end_utt()
        except RuntimeError:
            return []
        frames = []
        for word in decoder.get_alignment():
            if not word.name.startswith(("<", "[")):
                phones = [(phone.start, phone.start + phone.duration) for phone in word]
                frames.append((phones[0][0], phones[-1][1]) if len(case.words) > 1 else phones[1])
        return [(start / _PEER_RATE - _PADDING_S, end / _PEER_RATE - _PADDING_S) for start, end in frames]

    return align_case


def measure_aligner(align_case: Callable[[Case], Spans], cases: list[Case]) -> tuple[float, float]:
    """The fraction of boundaries within the tolerance, where a failure counts as wrong, and the elapsed time."""
    hits, start = [], time.perf_counter()
    for case in cases:
        spans = align_case(case)
        errors = (
            np.subtract(spans, case.expected) if len(spans) == len(case.expected) else np.ones((len(case.expected), 2))
        )
        hits += (np.abs(errors).ravel() <= TOLERANCE_S + 1e-9).tolist()
    return float(np.mean(hits)), time.perf_counter() - start


def main() -> None:
    data, peer, is_met = make_parser(__doc__).parse_args().data, create_peer(), True
    for name, cases in (("GRID words", list(read_grid(data))), ("Hillenbrand vowels", list(read_hillenbrand(data)))):
        (own_fraction, own_time), (peer_fraction, peer_time) = (
            measure_aligner(aligner, cases) for aligner in (align_by_midsag, peer)
        )
        print(f"{name}: {own_fraction:.1%} within 50 ms, pocketsphinx {peer_fraction:.1%}")
        print(f"  {peer_time / own_time:.1f} times as fast")
        is_met &= own_fraction >= MIN_FRACTION and peer_time >= MIN_SPEED_RATIO * own_time
    sys.exit(0 if is_met else "MISSED")


if __name__ == "__main__":
    main()
