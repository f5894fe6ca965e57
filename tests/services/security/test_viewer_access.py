"""The viewer's token and TLS, and browsers that freeze."""

import asyncio
import gc
import os
import shutil
import socket
import ssl
import subprocess
import sys
import tracemalloc
from contextlib import closing
from http.client import HTTPSConnection

import numpy as np
import pytest
from playwright.sync_api import Error, expect, sync_playwright

from browser import OFFLINE, start_chromium
from made_up_speaker import create_card, generate_coil_paths
from midsag.core.errors import MidsagError
from midsag.core.timebase import TICK
from midsag.tract.anatomy import fit_anatomy
from midsag.wire.messages import MOUTH_SHAPE, Estimate, FaceView, Roster
from midsag_services.security import key_generation
from midsag_services.security.access import Access
from midsag_services.viewer import access_middleware
from midsag_services.viewer.feed import BACKLOG
from midsag_services.viewer.viewer import Viewer
from rigs import TIMEOUT_S, wait_until

VALUES, CHANNELS = generate_coil_paths()
ANATOMY = fit_anatomy(VALUES, CHANNELS)
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


def create_estimate(tick):
    fields = {"channels": CHANNELS, "inputs": ("audio",), "mean": VALUES[:1].copy(), "sd": np.ones_like(VALUES[:1])}
    return Estimate(topic="estimate.fused", time=tick * TICK, **fields)


@pytest.fixture
def keys(tmp_path, monkeypatch):
    key_generation.make_keys(tmp_path / "keys", ["lab.test"])
    monkeypatch.setenv("MIDSAG_KEYS", str(tmp_path / "keys"))
    return tmp_path / "keys"


@pytest.fixture
def token(keys):
    return (keys / "viewer.token").read_text("utf-8")


@pytest.fixture
def viewer(keys):
    with Viewer(create_card(CHANNELS), ANATOMY, "127.0.0.1", 0, ["lab.test"]) as viewer:
        yield viewer


@pytest.fixture
def get(viewer, keys):
    def get_path(path, source_address=None, **headers):
        trust = ssl.create_default_context(cafile=keys / "authority.crt")
        viewer.process(Roster(time=0, services=()))
        settings = {"timeout": TIMEOUT_S, "context": trust, "source_address": source_address}
        with closing(HTTPSConnection("127.0.0.1", viewer.port, **settings)) as connection:
            connection.request("GET", path, headers=headers | (UPGRADE if path == "/live" else {}))
            return connection.getresponse()

    return get_path


@pytest.mark.parametrize(("path", "status"), [("/", 200), ("/live", 101), ("/metrics", 200), ("/prompter/x", 404)])
def test_everything_needs_the_token_and_its_own_host_and_origin(get, token, path, status):
    cookie = get(f"/?token={token}").headers["Set-Cookie"].partition(";")[0]
    assert get(path).status == 401
    for wrong in ("", token[:-1], token + "a", token.swapcase(), "\xe9"):
        assert get(path, Authorization=f"Bearer {wrong}").status == 401
        assert get(path, Cookie=cookie.partition("=")[0] + "=" + wrong).status == 401
    assert get(f"{path}?token=%ff").status == 401
    assert get(path, Cookie=cookie).status == get(path, Authorization=f"Bearer {token}").status == status
    for foreign in ({"Host": "other.test"}, {"Origin": "https://other.test"}):
        assert get(path, Cookie=cookie, **foreign).status == 403


def test_a_cookie_hides_the_token_and_holds_for_one_address_until_it_expires(get, token, monkeypatch):
    cookie = get(f"/?token={token}").headers["Set-Cookie"].partition(";")[0]
    name, value = cookie.split("=")
    assert token not in cookie and get("/", Cookie=cookie).status == 200
    for forged in (token, f"9{value}"):
        assert get("/", Cookie=f"{name}={forged}").status == 401
    assert get("/", Authorization=f"Bearer {value}").status == get(f"/?token={value}").status == 401
    if sys.platform == "linux":  # elsewhere, loopback has one address
        assert get("/", source_address=("127.0.0.2", 0), Cookie=cookie).status == 401
    monkeypatch.setattr(access_middleware, "COOKIE_SECONDS", -1)
    assert get("/", Cookie=get(f"/?token={token}").headers["Set-Cookie"].partition(";")[0]).status == 401


def test_the_link_leads_nowhere_else_and_plain_http_gets_nothing(get, viewer, token):
    for path in ("//other.test", "/\\other.test", "/%2fother.test", "/%09/other.test"):
        location = get(f"{path}?token={token}&a=1").headers["Location"]
        assert location[0] == "/" and location[1] not in "/\\\t" and location.endswith("?a=1")
    assert get("/healthz").status == 200
    with socket.create_connection(("127.0.0.1", viewer.port), TIMEOUT_S) as plain:
        plain.sendall(f"GET /?token={token} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert b"HTTP" not in plain.recv(100)


@pytest.mark.parametrize(("name", "content"), [("viewer.token", ""), ("viewer.token", "abc"), ("viewer.pem", "no")])
def test_a_damaged_token_or_certificate_is_named(keys, name, content):
    (keys / name).write_text(content, "utf-8")
    with pytest.raises(MidsagError, match=f"{name}: is damaged"):
        Access.create_for_listener("0.0.0.0")


def test_an_expired_certificate_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(key_generation, "CERTIFICATE_DAYS", -0.5)
    key_generation.make_keys(tmp_path, ["lab.test"])
    with pytest.raises(MidsagError, match="expired"):
        Access.read_keys(tmp_path)


@pytest.mark.skipif(not (shutil.which("chromium") and shutil.which("certutil")), reason="needs chromium and certutil")
def test_a_browser_that_trusts_the_authority_follows_the_link(viewer, keys, token, tmp_path):
    store = tmp_path / ".pki" / "nssdb"
    store.mkdir(parents=True)
    for action in (["-N", "--empty-password"], ["-A", "-n", "midsag", "-t", "C,,", "-i", keys / "authority.crt"]):
        subprocess.run(["certutil", "-d", f"sql:{store}", *action], check=True)
    site = f"https://lab.test:{viewer.port}/"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=[*OFFLINE, "--no-proxy-server", "--host-resolver-rules=MAP * 127.0.0.1"],
            env=os.environ | {"HOME": str(tmp_path)},
        ).new_page()
        assert page.goto(site).status == 401
        assert page.goto(Access.read_keys(keys).format_link(viewer.port)).ok and page.url == site
        page.wait_for_selector("body[data-state=waiting]")
        viewer.process(create_estimate(7))
        page.wait_for_selector("body[data-tick='7']")
        (cookie,) = page.context.cookies()
        assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Lax")
        assert page.evaluate("[document.cookie, isSecureContext]") == ["", True]

        viewer.show_model(create_card(CHANNELS, speaker="the-next-speaker"), ANATOMY)
        expect(page.locator("body")).to_contain_text("the-next-speaker", timeout=1000 * TIMEOUT_S)
        with pytest.raises(Error, match="ERR_CERT_COMMON_NAME_INVALID"):
            page.goto(site.replace("lab", "other"))


def test_a_token_file_protects_a_private_networks_page_across_a_restart(tmp_path, monkeypatch):
    monkeypatch.setenv("MIDSAG_PRIVATE_NETWORK", "1")
    monkeypatch.setenv("MIDSAG_TOKEN_FILE", str(tmp_path / "token"))
    with start_chromium() as chromium:
        page = chromium.new_page()
        with Viewer(create_card(CHANNELS), ANATOMY, "127.0.0.1", 0) as viewer:
            assert page.goto(f"http://127.0.0.1:{viewer.port}/").status == 401
            assert page.goto(viewer.access.format_link(viewer.port)).ok
            page.wait_for_selector("body[data-state=waiting]")
        with Viewer(create_card(CHANNELS), ANATOMY, "127.0.0.1", viewer.port) as viewer:
            wait_until(lambda: viewer.has_browsers, "the page to reconnect")
            viewer.process(create_estimate(7))
            page.wait_for_selector("body[data-tick='7']")


@pytest.mark.parametrize("requests", [0, 1000])
def test_a_frozen_browser_grows_no_memory(requests):
    """It reads nothing, whether or not it had asked for more."""

    def measure_memory(ticks):
        for tick in ticks:
            viewer.process(FaceView(time=tick * TICK, camera=bytes(50_000), mouth=np.zeros(MOUTH_SHAPE, np.uint8)))
            viewer.process(create_estimate(tick))
            if tick % 8 == 0:
                viewer._run_coroutine(asyncio.sleep(0))  # lets the server send, if it can
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    with Viewer(create_card(CHANNELS), ANATOMY, "127.0.0.1", 0) as viewer, socket.socket() as frozen:
        frozen.connect(("127.0.0.1", viewer.port))
        headers = "".join(f"{name}: {value}\r\n" for name, value in UPGRADE.items())
        frozen.sendall(f"GET /live HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode())
        wait_until(lambda: viewer._browsers, "the connection")
        frozen.sendall(b"\x81\x84\0\0\0\0next" * requests)
        tracemalloc.start()
        try:
            full = measure_memory(range(4 * BACKLOG))
            assert measure_memory(range(4 * BACKLOG, 12 * BACKLOG)) < full + 600_000  # of 200 MB that went by
        finally:
            tracemalloc.stop()
        assert viewer._browsers
