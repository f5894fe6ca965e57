"""`midsag devices`."""

from argparse import Namespace

from midsag.core.errors import MidsagError
from midsag_services.cli.arguments import Commands, add_command


def register_command(commands: Commands) -> None:
    add_command(commands, "devices", run_command, "list microphones and cameras")


def run_command(arguments: Namespace) -> None:
    from midsag.audio.microphone import list_microphones
    from midsag.video.camera import list_cameras

    for title, find in (("Microphones (--audio)", list_microphones), ("Cameras (--video)", list_cameras)):
        try:
            lines = [f"{number:2}  {name}" for number, name in find()] or ["none found"]
        except MidsagError as error:
            lines = [str(error)]
        print(f"{title}:", *lines, sep="\n  ")
