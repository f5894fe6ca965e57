"""Playing a recording on the bus."""

from collections.abc import Set
from itertools import chain, islice

from midsag.core.errors import MidsagError
from midsag.core.progress import show_progress
from midsag.core.timebase import MILLISECOND
from midsag.recording.replay import TimedMessages, shift_timestamps
from midsag.transport.address import BusAddress
from midsag.transport.client import BusClient
from midsag.wire.topology import STAGE_SERVICES, list_output_names

_MAX_LATENESS = 300 * MILLISECOND


def play_recording(bus: BusAddress, names: Set[str], timed: TimedMessages, speed: float) -> None:
    with BusClient(bus, "replay", ["bus.roster"], timeout_s=10) as client:
        _validate_no_conflicts(
            [status.name for status in client.wait_for_roster().services if status.alive], names, speed
        )
        first = list(islice(timed, 1))  # sorts the recording, which must finish before playback starts
        late = 0
        for due, message in show_progress(
            shift_timestamps(chain(first, timed), client.clock.read_time(), speed), "Playing"
        ):
            while client.receive_message(due) or client.clock.read_time() < due:
                pass
            late += client.clock.read_time() > due + _MAX_LATENESS
            client.metrics.late = late
            client.publish_message(message)
    if late:
        raise MidsagError(
            f"{late} messages went out over 0.3 s late, so their readers may have dropped them. "
            "Lower --speed, or write to a file with -o."
        )


def _validate_no_conflicts(services: list[str], names: Set[str], speed: float) -> None:
    stages = [service for service in services if service.partition("@")[0] in STAGE_SERVICES]
    if stages and speed != 1:
        raise MidsagError(
            f"Services on the bus ({', '.join(stages)}) keep real time, and would give other estimates at this speed. "
            "Leave out --speed, or stop them and pass --model, which runs their stages in step with the recording."
        )
    if competitors := [service for service in services if list_output_names(service) & names]:
        raise MidsagError(
            "The recording holds what running services publish too. "
            f"Stop them, or pass --without {','.join(competitors)}."
        )
