import asyncio
from contextlib import closing
from http.client import HTTPConnection

import aiohttp
import numpy as np
import pytest

from made_up_speaker import create_card, generate_coil_paths
from midsag.core.errors import MidsagError
from midsag.core.timebase import TICK
from midsag.tract.anatomy import fit_anatomy
from midsag.wire.messages import Estimate, Roster, ServiceStatus
from midsag_services.viewer.feed import BACKLOG
from midsag_services.viewer.viewer import Viewer

VALUES, CHANNELS = generate_coil_paths()
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def create_viewer(port):
    return Viewer(create_card(CHANNELS), fit_anatomy(VALUES, CHANNELS), "127.0.0.1", port)


@pytest.fixture
def viewer():
    with create_viewer(0) as viewer:
        yield viewer


def get_path(viewer, path, **headers):
    with closing(HTTPConnection("127.0.0.1", viewer.port, timeout=10)) as connection:
        connection.request("GET", path, headers=headers | (UPGRADE if path == "/live" else {}))
        return connection.getresponse()


@pytest.mark.parametrize(("path", "status"), [("/", 200), ("/healthz", 200), ("/live", 101)])
def test_only_local_hosts_and_its_own_origin_are_answered(viewer, path, status):
    for host in ("localhost", "LOCALHOST:9", "127.0.0.1:8000", "[::1]:8000"):
        assert get_path(viewer, path, Host=host).status == status
        assert get_path(viewer, path, Host=host, Origin=f"http://{host}").status == status
    for host in ("midsag.example", "localhost.example", "127.0.0.1.example:80", "localhost:1@a.example", ""):
        assert get_path(viewer, path, Host=host, Origin=f"http://{host}").status == 403
    for origin in ("http://midsag.example", "null", "", "http://localhost:9", "https://localhost:8000"):
        assert get_path(viewer, path, Host="localhost:8000", Origin=origin).status == 403


def test_only_the_pages_files_are_served_under_a_strict_policy(viewer):
    assert "default-src 'none'" in get_path(viewer, "/").headers["Content-Security-Policy"]
    assert get_path(viewer, "/live/main.js").headers["Content-Type"].startswith("text/javascript")
    assert {get_path(viewer, path).status for path in ("/viewer.py", "/../viewer.py", "/..%2fviewer.py")} == {404}


def test_a_port_that_cannot_be_had_names_the_option(viewer):
    for port in (viewer.port, 70_000):
        with pytest.raises(MidsagError, match=f"{port}.*--port"), create_viewer(port):
            pass


def test_a_frozen_browser_delays_no_other_and_wakes_to_the_present(viewer):
    async def request_batch(connection):
        await connection.send_str("next")
        return await connection.receive_json()

    async def run_browser():
        async with aiohttp.ClientSession(f"http://127.0.0.1:{viewer.port}") as session:
            frozen, active = [await session.ws_connect("/live") for _ in range(2)]
            for connection in (frozen, active):
                assert (await connection.receive_json())["card"]["speaker"] == "made-up"
            for tick in range(2 * BACKLOG):
                row = VALUES[tick : tick + 1]
                fields = {"channels": CHANNELS, "inputs": ("audio",), "mean": row, "sd": np.ones_like(row)}
                assert viewer.process(Estimate(topic="estimate.fused", time=tick * TICK, **fields)) == []
                assert [row["tick"] for row in (await request_batch(active))["rows"]] == [tick]
            return await request_batch(frozen)

    viewer.process(Roster(time=0, services=(ServiceStatus(name="bus"),)))
    batch = asyncio.run(run_browser())
    assert [row["tick"] for row in batch["rows"]] == list(range(BACKLOG, 2 * BACKLOG))
    assert batch["services"][0]["name"] == "bus"
