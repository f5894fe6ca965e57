"""`midsag invert`."""

import math
from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from midsag.core.errors import MidsagError
from midsag.core.timebase import TICK_RATE
from midsag.export.formats import FORMATS
from midsag_services.cli.arguments import Commands, add_command, add_model, add_overwrite, parse_comma_list
from midsag_services.cli.evaluate import add_scheduler
from midsag_services.cli.wildcards import expand_wildcards


def register_command(commands: Commands) -> None:
    parser = add_command(commands, "invert", run_command, "estimate the coils of recordings, into files")
    add_model(parser)
    parser.add_argument(
        "paths",
        type=Path,
        nargs="+",
        metavar="FILE_OR_FOLDER",
        help="recordings; a file stands for all files with its stem",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER", help="the output directory")
    parser.add_argument(
        "--format",
        type=parse_formats,
        default="csv",
        metavar="LIST",
        help=f"a comma list of {', '.join(FORMATS)}; mat is for MVIEW and wav for Praat (default: %(default)s)",
    )
    parser.add_argument(
        "--at", type=parse_seconds, metavar="SECONDS", help="the moment that svg shows (default: the middle)"
    )
    parser.add_argument(
        "--rate", type=int, default=TICK_RATE, metavar="HZ", help="25, or interpolated to 50, 100 or 200 (default: 25)"
    )
    parser.add_argument("--resume", action="store_true", help="keep whole outputs of the same model and input")
    add_overwrite(parser, "replace edited estimates, and other recordings' too")
    add_scheduler(parser)


def parse_formats(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys("mat" if name == "mview" else name for name in parse_comma_list(text)))
    if not names or set(names) - set(FORMATS):
        raise ArgumentTypeError(f"give a comma list of {', '.join(FORMATS)}")
    return names


def parse_seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ArgumentTypeError("give seconds from the recording's start")
    return float(text)


def run_command(arguments: Namespace) -> None:
    from midsag.core.outcomes import print_warnings, raise_failures
    from midsag.core.receipts import compute_file_digest
    from midsag.export.batch import Request, invert_files
    from midsag.export.praat_wav import format_channel_list
    from midsag.inference.interpolation import validate_rate
    from midsag.inference.trajectory import list_column_names
    from midsag.models.model import Model

    if arguments.at is not None and "svg" not in arguments.format:
        raise MidsagError("--at chooses the moment of an SVG. Add svg to --format, or leave --at out.")
    validate_rate(arguments.rate)
    model = Model.load(arguments.model)
    request = Request(
        arguments.output, arguments.format, arguments.at, arguments.resume, arguments.overwrite, arguments.rate
    )
    paths = expand_wildcards(arguments.paths)
    outcomes = invert_files(model, compute_file_digest(arguments.model), paths, request, arguments.scheduler)
    print_warnings(outcomes)
    if written := sum(outcome.written for outcome in outcomes):
        print(f"Wrote {written} file{'s' * (written != 1)} to {arguments.output}")
        if "wav" in arguments.format:
            print(f"WAV channels, in m and m/s: {format_channel_list(list_column_names(model.card.channels))}")
    if kept := sum(outcome.kept for outcome in outcomes):
        print(f"Kept {kept} finished file{'s' * (kept != 1)}")
    raise_failures(outcomes)
