"""`midsag status`."""

from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from midsag.core.errors import MidsagError
from midsag.core.text import sanitise_text
from midsag_services.cli.arguments import Commands, add_bus, add_command

if TYPE_CHECKING:
    from midsag.wire.messages import ServiceStatus

_TIMEOUT_S = 5  # seconds
_WORDS = ("service", "state", "host", "version", "model")
_NUMBERS = ("rate/s", "delay ms", "clock ms", "lost", "late", "malformed")


def register_command(commands: Commands) -> None:
    parser = add_command(commands, "status", run_command, "show how each service is doing")
    add_bus(parser)
    parser.add_argument("--json", action="store_true", help="print a list with an object for each service")
    parser.add_argument(
        "--require", action="append", default=[], metavar="NAME", help="fail unless this service is alive; repeatable"
    )


def run_command(arguments: Namespace) -> None:
    import json

    import msgspec

    services = sorted(_fetch_roster(arguments.bus), key=lambda status: status.name)
    if arguments.json:
        # msgspec writes NaN as null, and json escapes all but ASCII.
        print(json.dumps(json.loads(msgspec.json.encode(services)), indent=2))
    else:
        print(format_table(services))
    if absent := set(arguments.require) - {status.name for status in services if status.alive}:
        raise MidsagError(f"{', '.join(sorted(absent))}: not running on {arguments.bus}. Start it, or check --bus.")


def _fetch_roster(bus: str) -> Sequence["ServiceStatus"]:
    from midsag.transport.address import BusAddress
    from midsag.transport.client import BusClient

    with BusClient(BusAddress.parse(bus), topics=["bus.roster@*"], timeout_s=_TIMEOUT_S) as client:
        return client.wait_for_roster().services


def format_table(services: Sequence["ServiceStatus"]) -> str:
    rows = [(*_WORDS, *_NUMBERS), *map(_format_row, services)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligners = [str.ljust] * len(_WORDS) + [str.rjust] * len(_NUMBERS)
    lines = [
        "  ".join(align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True)) for row in rows
    ]
    problems = [sanitise_text(f"{status.name}: {status.problem}") for status in services if status.problem]
    return "\n".join(lines + [""] * bool(problems) + problems)


def _format_row(status: "ServiceStatus") -> tuple[str, ...]:
    words = (status.name, "up" if status.alive else "DOWN", status.host, status.version, status.model)
    measures = ((status.rate or None, 1), (status.delay_ms, 1), (status.clock_error_ms, 2))
    return (
        *(sanitise_text(word) or "-" for word in words),
        *("-" if value is None else f"{value:.{digits}f}" for value, digits in measures),
        *map(str, (status.lost, status.late, status.malformed)),
    )
