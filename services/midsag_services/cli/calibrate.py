"""`midsag calibrate`."""

from argparse import Namespace
from pathlib import Path

from midsag_services.cli.arguments import Commands, add_command, add_model, add_overwrite
from midsag_services.cli.wildcards import expand_wildcards


def register_command(commands: Commands) -> None:
    parser = add_command(commands, "calibrate", run_command, "adapt a model to a new speaker, from a minute of speech")
    add_model(parser)
    parser.add_argument("paths", type=Path, nargs="+", metavar="FILE_OR_FOLDER", help="the new speaker's recordings")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL", help="the model file to write")
    parser.add_argument("--speaker", metavar="NAME", help="default: as in corpus.toml, or the folder's name")
    parser.add_argument(
        "--ignore", choices=("video", "coils"), action="append", default=[], help="leave these files out; repeatable"
    )
    add_overwrite(parser)


def run_command(arguments: Namespace) -> None:
    from midsag.calibration.adaptation import describe_calibration
    from midsag.calibration.from_files import calibrate
    from midsag.core.files import announce_private_file
    from midsag.models.model import Model
    from midsag_services.cli.model_output import require_model_output

    original, paths = Model.load(arguments.model), expand_wildcards(arguments.paths)
    require_model_output(arguments.output, arguments.speaker, arguments.overwrite, keep=[arguments.model, *paths])
    model = calibrate(original, paths, arguments.speaker, arguments.ignore)
    require_model_output(arguments.output, model.card.speaker, arguments.overwrite)  # the files may give the name
    model.save(arguments.output)
    if model.has_face_images:
        announce_private_file(arguments.output, "small pictures of the speaker's face")
    print(f"{describe_calibration(model, original)}\nWrote {arguments.output}")
