"""`midsag status`, `tap`, the metrics, and the bus's rosters."""

import json
import subprocess

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from midsag.core.text import sanitise_text
from midsag.core.timebase import MILLISECOND, SECOND
from midsag.transport.address import BusAddress
from midsag.transport.client import BusClient
from midsag.transport.service_metrics import ServiceMetrics
from midsag.wire.control import Heartbeat
from midsag.wire.messages import Command, Marker, ServiceStatus
from midsag_services.bus.rig_registries import MAX_RIGS, RigRegistries
from midsag_services.cli.status import format_table
from midsag_services.cli.tap import describe_message
from midsag_services.viewer.metrics import format_metrics
from rigs import MIDSAG, TIMEOUT_S, Launch, wait_until

SPECIAL_TEXT = 'a\x1b[2J\x9b\u202e"\\\n'
texts = st.text('a"\\n\n\r\x1b{},=# é\u2028') | st.text()
statuses = st.lists(st.builds(ServiceStatus, name=texts, host=texts, version=texts, model=texts, problem=texts))


@pytest.fixture(scope="module")
def bus():
    with Launch("service", "bus") as launch:
        yield launch.bus


def run_with_heartbeat(client, *arguments, keep=lambda: None):
    """Runs a command while the client keeps up its heartbeat."""

    def has_exited():
        keep()
        client.wait_until(client.clock.read_time() + MILLISECOND)
        return process.poll() is not None

    with subprocess.Popen([*MIDSAG, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_until(has_exited, "the command")
        finally:
            process.kill()
        return process.returncode, process.stdout.read()


def test_status_shows_its_own_rig_harmlessly(bus):
    rig = BusAddress(bus.host, bus.port, "booth")
    with BusClient(rig, "face@left", timeout_s=TIMEOUT_S) as client:
        client.metrics.model, client.metrics.lost = SPECIAL_TEXT, 17
        code, shown = run_with_heartbeat(client, "status", f"--bus={rig}", "--require=face@left")
        assert code == 0 and shown.splitlines()[2].split()[:2] == ["face@left", "up"]
        client.wait_until(client.clock.read_time() + 600 * MILLISECOND)
        status_client = run_with_heartbeat(client, "status", f"--bus={rig}", "--json")[1]
        assert all(line.isprintable() for line in (shown + status_client).split("\n"))
        assert [(load["model"], load["lost"]) for load in json.loads(status_client)] == [("", 0), (SPECIAL_TEXT, 17)]
        code, shown = run_with_heartbeat(client, "status", f"--bus={bus}", "--require=face@left")
        assert code == 1 and "face" not in shown


def test_tap_takes_one_stream(bus):
    def publish_streams():
        for stream in ("", "left", "lefter"):
            client.publish_message(Marker(time=client.clock.read_time(), stream=stream, event="start", name="a"))

    with BusClient(bus, timeout_s=TIMEOUT_S) as client:
        _, lines = run_with_heartbeat(client, "tap", "marker@left", "--count=4", f"--bus={bus}", keep=publish_streams)
    assert [json.loads(line)["stream"] for line in lines.splitlines()] == ["left"] * 4


def test_tap_prints_whatever_a_command_holds():
    command = Command(time=0, id="a", verb="b", to=(), arguments={"odd": {b"key": msgpack.Timestamp(1)}})
    assert "Timestamp" in json.dumps(list(describe_message(command, 0)))


def parse_metrics(services):
    return [
        sample for processes in text_string_to_metric_families(format_metrics(services)) for sample in processes.samples
    ]


def test_metrics_are_in_base_units_and_leave_out_what_is_unknown():
    status = ServiceStatus(name="a", alive=False, rate=25.0, delay_ms=120.0, lost=3, late=2, malformed=1)
    values = {sample.name.removeprefix("midsag_service_"): sample.value for sample in parse_metrics([status])}
    counts = {"lost_total": 3, "late_total": 2, "malformed_total": 1}
    assert values == {"info": 1, "up": 0, "rate_hertz": 25, "delay_seconds": 0.12} | counts


@given(statuses)
def test_any_text_stays_a_label_or_a_cell(services):
    labels = [tuple(sample.labels.values()) for sample in parse_metrics(services) if sample.name.endswith("info")]
    expected = {
        tuple(map(sanitise_text, (service.name, service.host, service.version, service.model))) for service in services
    }
    assert sorted(labels) == sorted(expected)
    assert all(line.isprintable() for line in format_table(services).split("\n"))


def test_a_new_client_gets_a_roster_at_once_and_rigs_are_bounded():
    rosters, now = RigRegistries("bus", ServiceMetrics("bus")), 100 * SECOND
    assert len(list(rosters.pop_due_rosters(now))) == 1
    now += 100 * MILLISECOND
    assert not list(rosters.pop_due_rosters(now))
    rosters.handle_heartbeat(b"new", Heartbeat(0), now)
    assert len(list(rosters.pop_due_rosters(now))) == 1
    for index in range(10 * MAX_RIGS):
        rosters.handle_heartbeat(b"many", Heartbeat(0, rig=f"r{index}"), now)
    assert len(list(rosters.pop_due_rosters(now + SECOND))) == MAX_RIGS
    assert [rig for rig, _ in rosters.pop_due_rosters(now + 100 * SECOND)] == [""]
