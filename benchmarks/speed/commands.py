"""Whole commands on files, in elapsed time and under default settings, on a small and a large input."""

import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from scipy.signal import resample_poly

from command_cost import MIDSAG, isolate_commands, measure_cost
from midsag_services.cli.demo_files import SOURCES
from speed.live import MICROPHONE_RATE
from speed.rows import Row, find_real_data
from stem_e2va import link_corpus

SHORT_S, FILM_S = 3, 120
SHORT_TARGET_S, FILM_TARGET = 0.7, 10


def measure_rows() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        scratch, words = Path(name), find_real_data("hillenbrand")
        isolate_commands(scratch, use_workers=True)
        corpus = link_corpus(find_real_data("stem-e2va").parent, "CXYF", scratch)
        sounds = [soundfile.read(path) for path in sorted(corpus.glob("*.flac"))]
        speech, rate = np.concatenate([samples for samples, _ in sounds]), sounds[0][1]
        for seconds in (SHORT_S, FILM_S):
            soundfile.write(
                scratch / f"{seconds}.wav",
                resample_poly(speech[: seconds * rate], MICROPHONE_RATE, rate),
                MICROPHONE_RATE,
            )
        output, table = ("-o", scratch / "output", "--overwrite"), ("-o", scratch / "table.csv", "--overwrite")
        short_s = _measure_elapsed_s("invert", "base", scratch / f"{SHORT_S}.wav", *output, round_count=7)
        yield Row(f"invert base, {SHORT_S} s of real speech", short_s, "s", "at most", SHORT_TARGET_S)
        film_s = _measure_elapsed_s("invert", "base", scratch / f"{FILM_S}.wav", "--format=mp4", *output)
        yield Row(
            f"MP4 of {FILM_S} s of real speech, against real time", FILM_S / film_s, "times", "at least", FILM_TARGET
        )
        looped = [
            option for kind in ("video", "audio") for option in ("-stream_loop", "-1", "-i", SOURCES[f"capture-{kind}"])
        ]
        video = scratch / "face.mp4"
        subprocess.run(["ffmpeg", "-v", "error", *looped, "-t", str(FILM_S), "-c:v", "copy", video], check=True)
        film_s = _measure_elapsed_s("invert", "base", video, "--format=mp4", *output)
        yield Row("The same, beside 640 × 480 rendered video", FILM_S / film_s, "times", "at least", FILM_TARGET)

        sentence = (find_real_data("grid") / "s1" / "bbaf2n.mp4", "--text", "bin blue at f two now")
        for job, arguments in {
            "assess, a real sentence": ("assess", *sentence),
            "align, a real sentence": ("align", *sentence, *output),
            "align, Hillenbrand's words": ("align", words, *output),
            "measure, a real sentence": ("measure", *sentence, *table),
            "measure, Hillenbrand's words": ("measure", words, *table),
            "check, a real speaker": ("check", corpus, "--plot", scratch / "coils.png", "--overwrite"),
            "evaluate --model base, a real speaker": (
                "evaluate",
                corpus,
                "--model=base",
                "--report",
                scratch / "a.html",
            ),
        }.items():
            yield Row(job, _measure_elapsed_s(*arguments), "s")


def _measure_elapsed_s(*arguments: str | Path, round_count: int = 1) -> float:
    return statistics.median(measure_cost(*MIDSAG, *arguments).elapsed_s for _ in range(round_count))
