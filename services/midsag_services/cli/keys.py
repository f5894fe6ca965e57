"""`midsag keys`."""

import socket
from argparse import Namespace
from pathlib import Path

from midsag.transport import keys
from midsag_services.cli.arguments import DEFAULT_PORT, Commands, add_command


def register_command(commands: Commands) -> None:
    parser = add_command(commands, "keys", run_command, "make the keys that a bus and a viewer need on a network")
    parser.add_argument("directory", type=Path, metavar="FOLDER", help="a new or empty folder")
    parser.add_argument(
        "--host",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="each name or IP address by which browsers reach the viewer (default: this machine's name)",
    )


def run_command(arguments: Namespace) -> None:
    from midsag_services.security.access import Access
    from midsag_services.security.key_generation import CERTIFICATE_DAYS, make_keys

    directory = arguments.directory
    make_keys(directory, arguments.host or [socket.gethostname()])
    print(
        f"On this machine:     pass --keys {directory}\n"
        f"On other machines:   copy {directory / keys.CLIENT} there, and pass it with --keys\n"
        f"On a tablet:         install and trust {directory / keys.AUTHORITY} (good for {CERTIFICATE_DAYS} days)\n"
        f"The viewer's link:   {Access.read_keys(directory).format_link(DEFAULT_PORT)}"
    )
