"""`midsag align`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from midsag_services.cli.arguments import Commands, add_command, add_overwrite
from midsag_services.cli.wildcards import expand_wildcards


def register_command(commands: Commands) -> None:
    parser = add_command(commands, "align", run_command, "find the times of a transcript's words and phones")
    add_study_options(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIRECTORY", help="for the TextGrids")
    add_overwrite(parser)


def add_study_options(parser: ArgumentParser) -> None:
    parser.add_argument("paths", type=Path, nargs="+", metavar="FILE_OR_DIRECTORY", help="with its subdirectories")
    parser.add_argument("--text", help="what every recording says (default: the index's text, or STEM.txt)")
    parser.add_argument(
        "--index", type=Path, metavar="FILE", help="a table of file, speaker, text and more (default: any index.csv)"
    )


def run_command(arguments: Namespace) -> None:
    from midsag.analysis.align_files import align_files
    from midsag.core.outcomes import print_warnings, raise_failures

    paths = expand_wildcards(arguments.paths)
    outcomes = align_files(paths, arguments.output, arguments.text, arguments.index, arguments.overwrite)
    print_warnings(outcomes)
    if written := sum(outcome.written for outcome in outcomes):
        print(f"Wrote {written} TextGrid{'s' * (written != 1)} to {arguments.output}")
    raise_failures(outcomes)
