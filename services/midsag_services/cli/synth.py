"""`midsag synth`."""

from argparse import Namespace
from pathlib import Path

from midsag_services.cli.arguments import Commands, add_command


def register_command(commands: Commands) -> None:
    parser = add_command(commands, "synth", run_command, "make the synthetic speaker; needs the synth extra")
    parser.add_argument("directory", type=Path, metavar="FOLDER", help="a new or empty folder")
    parser.add_argument("--limit", type=int, metavar="N", help="make only this many utterances")


def run_command(arguments: Namespace) -> None:
    from midsag.synth.speaker_builder import make_speaker

    make_speaker(arguments.directory, arguments.limit)
    print(f"Wrote {arguments.directory}")
