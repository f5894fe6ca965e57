"""`train`, `evaluate` and `invert` on one real speaker, and on ten times as much; and their cost with video."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from scipy.io import loadmat, savemat

from command_cost import MIDSAG, isolate_commands, measure_cost
from midsag.config.corpus import CONFIG_NAME
from midsag.corpus.corpus import Corpus
from midsag.models.model import Model
from midsag_services.cli.demo_files import SPEAKER
from speed.rows import Row, find_real_data
from stem_e2va import CONFIG, link_corpus

TIMES, TARGET, MAX_MB_PER_HOUR = 10, 12, 150
# The network's steps do not grow with the corpus, so with few of them the ratio is harder to meet.
STEPS = 5
METHODS = {"net": ("--method", "net", "--set", f"steps={STEPS}"), "rvm": ("--method", "rvm")}
NOISE_DB, COIL_NOISE_MM = -30, 0.1


def measure_rows() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        scratch = Path(name)
        isolate_commands(scratch)
        typical = link_corpus(find_real_data("stem-e2va").parent, "DPM", scratch)
        corpora = typical, write_perturbed_copies(typical, scratch / "large", TIMES)
        measure_cost(*MIDSAG, "train", typical, "-o", scratch / "warming.midsag", "--method", "mlr")
        for method, options in METHODS.items():
            model, report = scratch / f"{method}.midsag", scratch / "report.html"
            yield _measure_growth(f"train, {method}", corpora, ("train",), ("-o", model, *options))
            yield _measure_growth(
                f"evaluate, {method}", corpora, ("evaluate",), ("--no-cache", "--report", report, *options)
            )
            yield _measure_growth(f"invert, {method}", corpora, ("invert", model), ("-o", scratch / method))
        hours = (TIMES - 1) * Model.load(scratch / "warming.midsag").card.seconds / 3600
        model = scratch / "memory.midsag"
        for name, options in {
            "check": ("--plot", scratch / "coils.png", "--overwrite"),
            "train": ("-o", model, "--set", f"steps={STEPS}"),
        }.items():
            typical_mb, large_mb = (measure_cost(*MIDSAG, name, corpus, *options).megabytes for corpus in corpora)
            job, detail = f"{name}: memory for each further hour", f"{large_mb:.0f} MB against {typical_mb:.0f} MB"
            yield Row(job, (large_mb - typical_mb) / hours, "MB", "at most", MAX_MB_PER_HOUR, detail)
        yield from _measure_with_video(scratch)


def write_perturbed_copies(source: Path, directory: Path, count: int) -> Path:
    """Each copy has its own name, text, gain and noise, in the sound and in the coils."""
    directory.mkdir()
    (directory / CONFIG_NAME).write_text(CONFIG.replace(r"(\d\d)$", r"(\d\d-\d+)$"))
    rng = np.random.default_rng(0)
    for recording in Corpus(source).recordings:
        (samples, rate), coils = soundfile.read(recording.audio), loadmat(recording.coils)[recording.stem]
        for copy in range(count):
            noisy = samples + rng.normal(0, samples.std() * 10 ** (NOISE_DB / 20), len(samples))
            soundfile.write(directory / f"{recording.stem}-{copy}.flac", noisy * rng.uniform(0.5, 0.9), rate)
            moved = coils + rng.normal(0, COIL_NOISE_MM, coils.shape)
            savemat(directory / f"{recording.stem}-{copy}.mat", {"coils": moved}, do_compression=True)
    return directory


def _measure_growth(
    job: str, corpora: tuple[Path, Path], before: tuple[str | Path, ...], after: tuple[str | Path, ...]
) -> Row:
    typical, large = (measure_cost(*MIDSAG, *before, corpus, *after) for corpus in corpora)
    time = f"{large.seconds:.3g} s against {typical.seconds:.3g} s"
    memory = f"{large.megabytes:.0f} MB against {typical.megabytes:.0f} MB"
    job = f"{job}: {TIMES} perturbed copies of a real speaker against one"
    return Row(job, large.seconds / typical.seconds, "times", "at most", TARGET, f"{time}; {memory}")


def _measure_with_video(scratch: Path) -> Iterator[Row]:
    corpus, model = SPEAKER / "corpus", scratch / "video.midsag"
    costs = {
        "train": measure_cost(*MIDSAG, "train", corpus, "-o", model, *METHODS["net"]),
        "invert": measure_cost(*MIDSAG, "invert", model, corpus, "-o", scratch / "video"),
    }
    seconds = Model.load(model).card.seconds
    for command, cost in costs.items():
        job = f"{command}, net: {seconds:.0f} s of synthetic sound and video"
        yield Row(job, cost.seconds, "s", detail=f"{cost.megabytes:.0f} MB")
