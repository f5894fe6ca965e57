"""`midsag load`."""

from argparse import Namespace

from midsag_services.cli.arguments import Commands, add_bus, add_command, add_model
from midsag_services.cli.service import parse_stream_name


def register_command(commands: Commands) -> None:
    parser = add_command(commands, "load", run_command, "change the model while the services run")
    add_model(parser)
    parser.add_argument(
        "--name", type=parse_stream_name, metavar="STREAM", help="change the services of this name instead"
    )
    add_bus(parser)


def run_command(arguments: Namespace) -> None:
    from midsag.core.files import require_file
    from midsag.core.timebase import TICK
    from midsag.transport.address import BusAddress
    from midsag_services.runner.loading import load_model, validate_model_size

    path, bus = arguments.model, BusAddress.parse(arguments.bus)
    require_file(path)
    validate_model_size(path.stat().st_size, str(path))
    switch_time, services = load_model(bus, path.read_bytes(), str(path), arguments.name or "")
    print(f"{path} runs from tick {switch_time // TICK} in {', '.join(services)}.")
