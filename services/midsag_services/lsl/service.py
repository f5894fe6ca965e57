"""Publishes estimates and markers as Lab Streaming Layer streams."""

from midsag.core.timebase import SECOND
from midsag.wire.codec import MalformedError
from midsag.wire.messages import Estimate, Marker
from midsag_services.lsl.outlets import Outlets
from midsag_services.runner.lsl import import_pylsl, measure_lsl_offset
from midsag_services.runner.options import ServiceOptions


def main(options: ServiceOptions) -> None:
    pylsl = import_pylsl()
    outlets = Outlets(pylsl, options.bus)
    with options.create_client(["estimate@*", "marker@*"]) as client:
        while True:
            message = client.receive_message(client.clock.read_time() + SECOND)
            if isinstance(message, Estimate | Marker):
                try:
                    outlets.push_message(message, measure_lsl_offset(pylsl, client.clock))
                except MalformedError as error:
                    client.metrics.count_malformed_message(str(error), client.clock.read_time())
