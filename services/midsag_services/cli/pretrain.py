"""`midsag pretrain`."""

from argparse import Namespace
from pathlib import Path

from midsag.core.errors import MidsagError
from midsag_services.cli.arguments import Commands, add_command, add_model, add_overwrite, parse_count


def register_command(commands: Commands) -> None:
    parser = add_command(commands, "pretrain", run_command, "make a base model from speech and transcripts")
    parser.add_argument("speech", type=Path, nargs="+", metavar="DIRECTORY", help="with a subdirectory a speaker")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL", help="the model file to write")
    parser.add_argument(
        "--work", type=Path, required=True, metavar="DIRECTORY", help="keeps features and checkpoints, to resume from"
    )
    optional_directories = {
        "accented": "speech of learners of English, whose errors must not be learned as correct",
        "noises": "sounds with no speech",
        "rooms": "room impulse responses",
    }
    for name, content in optional_directories.items():
        parser.add_argument(f"--{name}", type=Path, action="append", default=[], metavar="DIRECTORY", help=content)
    parser.add_argument("--steps", type=parse_count, default=8000, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--batch", type=parse_count, default=40, metavar="N", help="crops a step (default: %(default)s)"
    )
    parser.add_argument(
        "--word-lists",
        type=parse_count,
        default=220,
        metavar="N",
        help="for each synthetic voice (default: %(default)s)",
    )
    add_model(parser, "--start", help="a base model to train further (default: random weights)")
    parser.add_argument("--credits", default="", metavar="TEXT", help="the data's credits, for the model's card")
    add_overwrite(parser)


def run_command(arguments: Namespace) -> None:
    from midsag_services.cli.model_output import require_model_output

    require_model_output(arguments.output, "base", arguments.overwrite)
    try:
        from midsag.pretraining.recipe import pretrain
    except ImportError as error:
        raise MidsagError(f'{error.name} is not installed. Run pip install ".[pretraining]" in the clone.') from error
    model = pretrain(
        arguments.speech,
        arguments.work,
        arguments.steps,
        arguments.batch,
        arguments.noises,
        arguments.rooms,
        arguments.credits,
        arguments.accented,
        arguments.word_lists,
        arguments.start,
    )
    model.save(arguments.output)
    print(f"Saved {arguments.output}: {model.card.training_data}")
