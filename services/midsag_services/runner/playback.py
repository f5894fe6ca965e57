"""Playing a file on the bus, as if a sensor were capturing it now."""

from collections.abc import Callable, Iterable
from itertools import count

from msgspec.structs import replace

from midsag.core.timebase import MILLISECOND
from midsag.transport.message_validation import MAX_EARLINESS
from midsag.wire.control import Playback
from midsag.wire.messages import Message
from midsag_services.runner.chunking import split_message
from midsag_services.runner.devices import create_sensor_client
from midsag_services.runner.options import ServiceOptions

_MAX_LATENESS = 300 * MILLISECOND


def play_file(options: ServiceOptions, read: Callable[[], Iterable[Message]], duration: int) -> None:
    """Publish each chunk when its last sample would have been captured."""
    with create_sensor_client(options, Playback(duration, options.wait_for)) as client:
        cue = client.wait_for_cue()
        joined = client.clock.read_time()
        # A restarted service resumes at the other services' playback position.
        for repeat in count(max(0, (client.clock.read_time() - cue.origin) // cue.period)) if options.loop else [0]:
            # Files start on a tick, so their own times can be cut as the bus's are.
            for captured, message in (piece for block in read() for piece in split_message(block, client.get_next_cut)):
                start = client.wait_for_cue().origin + repeat * cue.period  # the cue moves if the bus clock jumps
                due = start + captured
                if client.clock.read_time() < due + _MAX_LATENESS:
                    client.wait_until(due)
                    # A video's last frame can last for seconds, but no message may reach that far ahead.
                    end = None if message.end is None else min(start + message.end, due + MAX_EARLINESS // 2)
                    client.publish_message(replace(message, time=start + message.time, end=end))
                else:
                    client.metrics.late += due > joined
                    client.wait_until(client.clock.read_time())
