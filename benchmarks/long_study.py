"""Time and peak memory of `midsag measure` on 1 and on 10 hours of real speech: in many files, and in one."""

import csv
import tempfile
from collections.abc import Iterator
from functools import cache
from itertools import cycle, product
from pathlib import Path

import soundfile

from midsag.audio.front_ends import SAMPLE_RATE
from midsag.audio.samples import read_samples
from midsag.core.operating_system import create_symlink
from process_cost import measure_command
from protocol import make_parser


def generate_utterances(source: Path, hours: float) -> Iterator[dict[str, str]]:
    """Rows of LibriSpeech's index, repeated."""
    with (source / "index.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["text"]]
    seconds = 0.0
    for row in cycle(rows):
        yield row
        if (seconds := seconds + soundfile.info(source / row["file"]).duration) >= 3600 * hours:
            return


def link_study(source: Path, directory: Path, hours: float) -> None:
    for number, row in enumerate(generate_utterances(source, hours)):
        path = directory / row["speaker"] / f"{number}.opus"
        path.parent.mkdir(exist_ok=True)
        create_symlink(path, (source / row["file"]).resolve())
        path.with_suffix(".txt").write_text(row["text"], "utf-8")


def write_one_file(source: Path, directory: Path, hours: float) -> None:
    rows, read_file = list(generate_utterances(source, hours)), cache(read_samples)
    with soundfile.SoundFile(directory / "study.wav", "w", SAMPLE_RATE, 1) as file:
        for row in rows:
            file.write(read_file(source / row["file"]))
    (directory / "study.txt").write_text("\n".join(row["text"] for row in rows), "utf-8")


def main() -> None:
    parser, layouts = make_parser(__doc__), {"many": link_study, "one": write_one_file}
    parser.add_argument("--files", nargs="+", choices=layouts, default=list(layouts))
    arguments = parser.parse_args()
    for layout, hours in product(arguments.files, (1, 10)):
        with tempfile.TemporaryDirectory() as directory:
            layouts[layout](arguments.data / "librispeech", Path(directory), hours)
            command = ["measure", directory, "-o", f"{directory}/table.csv", "--normalise"]
            elapsed_s, cpu_s, peak_bytes, status = measure_command(command)
        if status:
            raise SystemExit(f"`measure` exited with status {status}.")
        cost = f"{elapsed_s:.0f} s, {cpu_s:.0f} s of CPU, {peak_bytes / 1e6:.0f} MB in all"
        print(f"{hours} h in {layout} file(s): {cost}", flush=True)


if __name__ == "__main__":
    main()
