"""`midsag tap`."""

import json
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from midsag.core.timebase import MILLISECOND, SECOND, TICK
from midsag_services.cli.arguments import Commands, add_bus, add_command, parse_count

if TYPE_CHECKING:
    from midsag.wire.messages import Message


def register_command(commands: Commands) -> None:
    parser = add_command(
        commands, "tap", run_command, "print a topic's messages, as a JSON object a line", endless=True
    )
    parser.add_argument(
        "topic",
        metavar="TOPIC[@STREAM]",
        help="such as estimate.fused; estimate gives all estimates, and @* all streams",
    )
    add_bus(parser)
    parser.add_argument("--count", type=parse_count, metavar="N", help="stop after this many lines")


def run_command(arguments: Namespace) -> None:
    from itertools import islice

    from midsag.transport.address import BusAddress
    from midsag.transport.client import BusClient
    from midsag.wire.topics import require_topic

    require_topic(arguments.topic.partition("@")[0])
    with BusClient(BusAddress.parse(arguments.bus), topics=[arguments.topic], timeout_s=10) as client:
        messages = filter(None, iter(lambda: client.receive_message(client.clock.read_time() + SECOND), ...))
        lines = (line for message in messages for line in describe_message(message, client.clock.read_time()))
        for line in islice(lines, arguments.count):
            print(json.dumps(line), flush=True)


def describe_message(message: "Message", now: int) -> Iterator[dict[str, Any]]:
    """Format a message; an estimate gives one line per tick."""
    import msgspec
    import numpy as np

    from midsag.wire.messages import Coils, Estimate, Message

    def create_line(time: int) -> dict[str, Any]:
        return {
            "topic": message.topic,
            "stream": message.stream,
            "time": time / SECOND,
            "source": message.source,
            "seq": message.seq,
            "age_ms": round((now - time) / MILLISECOND, 2),
            "valid": message.valid,
        }

    def map_by_channel(channels: tuple[str, ...], row: np.ndarray) -> dict[str, float | None]:
        return {name: None if np.isnan(mm) else round(mm, 4) for name, mm in zip(channels, row.tolist(), strict=True)}

    def summarise_value(value: object) -> object:
        return {"shape": value.shape} if isinstance(value, np.ndarray) else repr(value)

    if isinstance(message, Estimate):
        for row, (mean, sd) in enumerate(zip(message.mean, message.sd, strict=True)):
            values = {"channels": map_by_channel(message.channels, mean), "sd": map_by_channel(message.channels, sd)}
            yield create_line(message.time + row * TICK) | {"inputs": message.inputs} | values
    elif isinstance(message, Coils):
        for offset, positions in zip(message.offsets.tolist(), message.values, strict=True):
            yield create_line(message.time + offset) | {"channels": map_by_channel(message.channels, positions)}
    else:
        own = {
            name: {"bytes": len(value)} if isinstance(value, bytes) else value
            for name, value in msgspec.structs.asdict(message).items()
            if name not in Message.__struct_fields__
        }
        yield create_line(message.time) | msgspec.to_builtins(own, enc_hook=summarise_value, str_keys=True)
