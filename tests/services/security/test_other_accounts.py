"""With no keys, the test's own bus and viewer answer this account alone."""

import json
import os
import subprocess
import sys
from urllib.request import urlopen

import pytest
import zmq

from rigs import TIMEOUT_S, find_free_ports, launch  # noqa: F401

pytestmark = [pytest.mark.linux, pytest.mark.skipif(getattr(os, "geteuid", lambda: 1)(), reason="needs root")]

# It imports first, since the other account may be unable to read this Python.
CLIENT = """
import encodings.idna, json, os, sys, time, zmq
from http.client import HTTPConnection
from midsag.core.errors import MidsagError
from midsag.transport.address import BusAddress
from midsag.transport.client import BusClient

user_id, port = map(int, sys.argv[1:])
os.setuid(user_id)
bus, result, context = BusAddress("127.0.0.1", port), {}, zmq.Context()
subscriber, publisher = context.socket(zmq.SUB), context.socket(zmq.PUB)
subscriber.subscribe(b"")
subscriber.connect(bus.subscribe)
publisher.connect(bus.publish)
for _ in range(100):
    publisher.send(f"from-{user_id}".encode())
    time.sleep(0.01)
result["has_received"] = bool(subscriber.poll(0 if user_id else 60_000))
for path in ("/", "/about", "/live", "/prompter/texts", "/metrics"):
    connection = HTTPConnection("127.0.0.1", port + 3)
    connection.request("GET", path)
    response = connection.getresponse()
    result[path] = [response.status, response.read().decode()]
try:
    with BusClient(bus, timeout_s=5 if user_id else 60):
        result["error"] = ""
except MidsagError as error:
    result["error"] = str(error)
print(json.dumps(result), flush=True)
os._exit(0)
"""


@pytest.mark.parametrize("can_shut_down", [True, False], ids=["posix", "windows"])
def test_another_account_neither_reads_nor_writes(launch, can_shut_down, tmp_path, monkeypatch):  # noqa: F811
    override = f"from midsag.core import operating_system as s; s.CAN_SHUT_DOWN_ZMQ_CONNECTIONS = {can_shut_down}"
    (tmp_path / "sitecustomize.py").write_text(override, "utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    bus = launch("service", "bus")
    viewer = launch("service", "viewer", "--demo", ports=bus.ports)
    listener = bus.create_listener()
    listener.wait_until(lambda: "viewer" in listener.services)
    viewer.simulate_page()
    listener.wait_for_roster()
    with zmq.Context() as context, context.socket(zmq.SUB) as witness:
        witness.subscribe(b"from-")
        witness.connect(bus.bus.subscribe)
        command = [sys.executable, "-c", CLIENT]
        other, owner = (
            json.loads(subprocess.check_output([*command, user_id, str(bus.ports)], timeout=2 * TIMEOUT_S))
            for user_id in ("65534", "0")
        )
        assert witness.poll(1000 * TIMEOUT_S) and witness.recv() == b"from-0"
    assert owner["has_received"] and not other["has_received"]
    assert not owner["error"] and "another account" in other["error"]
    for path in ("/", "/about", "/live", "/prompter/texts"):
        assert owner[path][0] != 403 and other[path][0] == 403 and "account" in other[path][1]
    assert "midsag_service_up" in other["/metrics"][1] and "VocalTractLab" not in other["/metrics"][1]
    with urlopen(f"{viewer.url}metrics", timeout=TIMEOUT_S) as response:
        assert b"VocalTractLab" in response.read()


# A bus of the account 65534 that admits anyone, and a client of each of three accounts.
FOREIGN_BUS = """
import os, sys, threading, zmq
from midsag.transport.address import BusAddress
from midsag.transport.client import BusClient
from midsag_services.bus import service
from midsag_services.runner import supervision
from midsag_services.runner.options import ServiceOptions

address, is_ready = BusAddress("127.0.0.1", int(sys.argv[1])), threading.Event()
supervision.report_ready = is_ready.set
os.environ["MIDSAG_PRIVATE_NETWORK"] = "1"
os.seteuid(65534)
options = ServiceOptions("bus", address, None, None, False, (), 0, "", 0)
threading.Thread(target=service.main, args=(options,), daemon=True).start()
assert is_ready.wait(60)
del os.environ["MIDSAG_PRIVATE_NETWORK"]
for user_id in (0, 65534, 65533):
    os.seteuid(0)
    os.seteuid(user_id)
    try:
        with BusClient(address, timeout_s=60):
            print("joined", flush=True)
    except Exception as error:
        print(error, flush=True)
os._exit(0)
"""


def test_a_client_refuses_another_accounts_permissive_bus():
    command = [sys.executable, "-c", FOREIGN_BUS, str(find_free_ports(3))]
    root, owner, other = subprocess.check_output(command, text=True, timeout=2 * TIMEOUT_S).splitlines()
    assert root == owner == "joined" and "belongs to another account" in other
