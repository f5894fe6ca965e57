import re
from importlib import import_module
from pathlib import Path

from midsag.wire.topics import TOPICS
from midsag.wire.topology import SENSORS, SERVICES


def test_compose_runs_each_service_of_the_table_under_its_name():
    text = (Path(__file__).parents[2] / "docker-compose.yml").read_text("utf-8")
    entries = re.findall(r"(?ms)^  ([\w-]+):\n    <<.*?command: service ([\w-]+).*?test: healthy ([\w-]+)", text)
    assert entries and all(len(set(names)) == 1 for names in entries)
    assert {name for name, *_ in entries} == SERVICES.keys() - {"lsl"}  # LSL needs the host's network


def test_each_row_names_code_and_topics_that_exist():
    for service in SERVICES.values():
        assert callable(import_module(f"midsag_services.{service.package}.service").main)
        assert set(service.outputs) <= TOPICS.keys()
    assert all(SERVICES[sensor.capture_service].role == "capture" for sensor in SENSORS.values())
