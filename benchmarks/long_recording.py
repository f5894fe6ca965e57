"""Peak memory of `midsag invert` on a long recording beside a short one, for each format."""

import argparse
import sys
import tempfile
from pathlib import Path

import soundfile

from command_cost import MIDSAG, Cost, measure_cost
from midsag_services.cli.demo_files import MODEL, SPEAKER

ALLOWED = 1.2


def write_repeated_speech(path: Path, minutes: float) -> Path:
    """Repeat the synthetic speaker's demo audio."""
    samples, rate = soundfile.read(SPEAKER / "demo" / "demo.ogg")
    total = round(minutes * 60 * rate)
    with soundfile.SoundFile(path, "w", rate, 1) as file:
        for start in range(0, total, len(samples)):
            file.write(samples[: total - start])
    return path


def measure_peak_and_time(model: Path, sound: Path, formats: str) -> Cost:
    with tempfile.TemporaryDirectory() as output:
        return measure_cost(*MIDSAG, "invert", model, sound, "-o", output, "--format", formats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=["csv", "mat", "wav", "ssff", "est", "svg", "mp4"])
    parser.add_argument("--model", type=Path, default=MODEL)
    parser.add_argument("--minutes", type=float, default=60, help="of the long one; the short one is a tenth")
    arguments = parser.parse_args()
    ratios = []
    with tempfile.TemporaryDirectory() as directory:
        short = write_repeated_speech(Path(directory, "short.wav"), arguments.minutes / 10)
        long = write_repeated_speech(Path(directory, "long.wav"), arguments.minutes)
        for formats in arguments.formats:
            (low, _), (high, seconds) = (
                measure_peak_and_time(arguments.model, sound, formats) for sound in (short, long)
            )
            ratios.append(high / low)
            print(f"{formats}: {low:.0f} MB, {high:.0f} MB, ratio {ratios[-1]:.2f}; {seconds:.0f} s of CPU", flush=True)
    sys.exit(max(ratios) > ALLOWED)


if __name__ == "__main__":
    main()
