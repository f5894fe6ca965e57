"""`midsag keys`, and a bus that uses them."""

import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress

import pytest
import zmq
from zmq.auth import load_certificate

from midsag.core.errors import MidsagError
from midsag.transport.address import BusAddress
from midsag.transport.client import BusClient
from midsag.transport.sockets import connect_socket
from midsag.wire import control
from midsag.wire.messages import ServiceStatus
from midsag_services.security.key_generation import make_keys
from rigs import MIDSAG, TIMEOUT_S, Launch, find_free_ports, launch  # noqa: F401

# ruff: noqa: F811


def run_midsag(*arguments):
    return subprocess.run([*MIDSAG, *map(str, arguments)], capture_output=True, text=True, timeout=TIMEOUT_S)


@pytest.fixture(scope="module")
def directories(tmp_path_factory):
    """`ours` and `theirs` are whole. `stranger` knows our bus's public key, which is no secret."""
    root = tmp_path_factory.mktemp("keys")
    for name in ("ours", "theirs"):
        make_keys(root / name, ["lab.test"])
    shutil.copytree(root / "theirs" / "client", root / "stranger")
    shutil.copy(root / "ours" / "client" / "bus.key", root / "stranger")
    return root


@pytest.fixture(scope="module")
def bus(directories):
    with Launch("service", "bus", f"--keys={directories / 'ours'}") as bus, pytest.MonkeyPatch.context() as patch:
        patch.setenv("MIDSAG_KEYS", str(directories / "ours" / "client"))
        with BusClient(bus.bus, timeout_s=TIMEOUT_S):
            patch.undo()
        yield bus.bus


@pytest.mark.posix
def test_keys_are_private_apart_and_never_overwritten(tmp_path):
    directory = tmp_path / "keys"
    made = run_midsag("keys", directory, "--host", "Lab.test", "10.0.0.2")
    assert f"https://lab.test:7360/?token={(directory / 'viewer.token').read_text()}" in made.stdout
    assert not any(path.stat().st_mode & 0o077 for path in (directory, *directory.rglob("*")))
    files = {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}
    secret = load_certificate(directory / "bus.key_secret")[1]
    assert [path.name for path, content in files.items() if secret in content] == ["bus.key_secret"]
    assert [path.name for path, content in files.items() if b"PRIVATE KEY" in content] == ["viewer.pem"]
    with pytest.raises(MidsagError, match="never overwritten"):
        make_keys(directory, ["lab.test"])
    assert files == {path: path.read_bytes() for path in files}


@pytest.mark.parametrize("host", ["", "lab:7360", "https://lab", "0.0.0.0", "10.0.0.256", "*.lab", "läb", "a\n"])
def test_a_bad_host_makes_nothing(tmp_path, host):
    with pytest.raises(MidsagError, match="--host"):
        make_keys(tmp_path / "keys", [host])
    assert not list(tmp_path.iterdir())


def test_without_the_key_nothing_is_heard_or_injected(bus, directories):
    def create_sockets(directory):
        made = []
        for kind, endpoint in ((zmq.DEALER, bus.control), (zmq.PUB, bus.publish), (zmq.SUB, bus.subscribe)):
            made.append(zmq_socket := stack.enter_context(context.socket(kind)))
            zmq_socket.linger = 0
            if directory:
                zmq_socket.curve_serverkey = load_certificate(directory / "bus.key")[0]
                zmq_socket.curve_publickey, zmq_socket.curve_secretkey = load_certificate(
                    directory / "client.key_secret"
                )
            zmq_socket.connect(endpoint)
        zmq_socket.subscribe(b"")
        return made

    with zmq.Context() as context, ExitStack() as stack:
        clients = {
            "keyless": create_sockets(None),
            "stranger": create_sockets(directories / "stranger"),
            "foreigner": create_sockets(directories / "theirs" / "client"),
            "member": create_sockets(directories / "ours" / "client"),
        }
        replies, _, received = clients["member"]
        traffic = []
        while traffic.count(b"from-member") < 30 or not any(b"beat-member" in frame for frame in traffic):
            for name, (beats, out, _) in clients.items():
                out.send(f"from-{name}".encode())
                with suppress(zmq.Again):
                    beats.send(
                        control.pack_control(control.Heartbeat(0, ServiceStatus(name=f"beat-{name}"))), zmq.NOBLOCK
                    )
            assert received.poll(1000 * TIMEOUT_S) and len(traffic) < 2000
            while received.poll(10):
                traffic += received.recv_multipart()
        assert replies.poll(1000 * TIMEOUT_S)
        for name in clients.keys() - {"member"}:
            assert name.encode() not in b"".join(traffic)
            assert not clients[name][0].poll(0) and not clients[name][2].poll(0)


@pytest.mark.parametrize(
    ("directory", "cause"),
    [
        (None, "needs a key"),
        ("theirs", "does not match the bus key"),
        ("stranger", "does not know the client key"),
        ("absent", r"bus\.key: is missing"),
    ],
)
def test_a_wrong_key_is_named(bus, directories, monkeypatch, directory, cause):
    monkeypatch.setenv("MIDSAG_KEYS", str(directories / directory) if directory else "")
    with pytest.raises(MidsagError, match=f"{cause}.*--keys"), BusClient(bus, timeout_s=TIMEOUT_S):
        pass


@pytest.mark.parametrize("key", ["", "short", "~" * 40, "#" * 40, "é" * 20, "a" * 45])
def test_a_damaged_key_is_named(bus, tmp_path, monkeypatch, key):
    (tmp_path / "bus.key").write_text(f'curve\n    public-key = "{key}"\n', "utf-8")
    monkeypatch.setenv("MIDSAG_KEYS", str(tmp_path))
    with pytest.raises(MidsagError, match=r"bus\.key: is damaged"), BusClient(bus):
        pass


def test_a_client_with_keys_never_falls_back_to_the_clear(launch, directories, monkeypatch):
    plain = launch("service", "bus")
    plain.create_listener()
    monkeypatch.setenv("MIDSAG_KEYS", str(directories / "ours"))
    with pytest.raises(MidsagError, match="uses no keys"), BusClient(plain.bus):
        pass


def test_a_sensors_keys_cannot_run_a_bus(directories):
    ran = run_midsag(
        "service", "bus", f"--bus=127.0.0.1:{find_free_ports(3)}", f"--keys={directories / 'ours' / 'client'}"
    )
    assert ran.returncode == 1 and "bus.key_secret: is missing" in ran.stderr


def test_beyond_loopback_a_client_needs_keys_or_a_private_network(monkeypatch):
    # 0.0.0.0 does not count as loopback, yet leads to the test's own listener.
    with socket.create_server(("127.0.0.1", 0)) as listener, zmq.Context() as context, context.socket(zmq.PUB) as out:
        endpoint = f"tcp://0.0.0.0:{listener.getsockname()[1]}"
        with pytest.raises(MidsagError, match=r"in the clear.*midsag keys"):
            connect_socket(out, endpoint)
        assert not out.last_endpoint
        monkeypatch.setenv("MIDSAG_PRIVATE_NETWORK", "1")
        connect_socket(out, endpoint)
        listener.settimeout(TIMEOUT_S)
        listener.accept()[0].close()


def test_only_loopback_counts_as_loopback():
    hosts = ["localhost", "127.0.0.1", "127.9.9.9", "0.0.0.0", "*", "lo", "bus", "127.0.0.1.lab.test", "10.0.0.1"]
    assert [host for host in hosts if BusAddress.parse(f"{host}:7350").is_loopback] == hosts[:3]
