"""`midsag doctor`."""

from argparse import Namespace
from collections.abc import Callable

from midsag.core.errors import MidsagError
from midsag_services.cli import devices
from midsag_services.cli.arguments import Commands, add_audio_channel, add_bus, add_command, add_port


def register_command(commands: Commands) -> None:
    parser = add_command(
        commands, "doctor", run_command, "test the installation, the ports, the microphone and the camera"
    )
    parser.add_argument("--audio", metavar="DEVICE|FILE", help="default: the system's microphone")
    add_audio_channel(parser)
    parser.add_argument("--video", metavar="DEVICE|FILE", help="default: the first camera, which is optional")
    add_bus(parser)
    add_port(parser)


def run_command(arguments: Namespace) -> None:
    from midsag.transport.address import BusAddress
    from midsag_services.doctor.installation import check_directories, check_ports, check_versions
    from midsag_services.runner.options import validate_audio_channel

    validate_audio_channel(arguments.audio, arguments.audio_channel)
    bus, port = BusAddress.parse(arguments.bus), arguments.port
    results = [
        is_installed := _run_check("Versions", check_versions),
        _run_check("Directories", check_directories),
        _run_check("Bus ports", lambda: check_ports(bus.host, range(bus.port, bus.port + 3), "--bus")),
        _run_check("Page port", lambda: check_ports("127.0.0.1", range(port, port + 1), "--port")),
    ]
    if is_installed:
        from midsag_services.doctor.sensors import check_face, check_level

        devices.run_command(arguments)
        print("Speak and face the camera for the next few seconds.", flush=True)
        results += [
            _run_check("Microphone", lambda: check_level(arguments.audio, arguments.audio_channel)),
            _run_check("Camera", lambda: check_face(arguments.video or "0"), is_optional=not arguments.video),
        ]
    if not all(results):
        raise MidsagError(f"{results.count(False)} of {len(results)} checks failed. The remedies are above.")


def _run_check(name: str, check: Callable[[], str], is_optional: bool = False) -> bool:
    try:
        status, description = "ok", check()
    except MidsagError as error:
        status, description = ("warning", f"{error} Audio alone works.") if is_optional else ("FAILED", str(error))
    print(f"{status:8}{name}: {description}", flush=True)
    return status != "FAILED"
