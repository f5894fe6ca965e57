"""A bus and a viewer on an address that is not loopback, in a network namespace with no way out."""

import secrets
import shutil
import subprocess
import sys

import pytest

from midsag_services.security.key_generation import make_keys
from rigs import MIDSAG, TIMEOUT_S, wait_until

HOST = "10.77.0.1"
BUS = f"--bus=tcp://{HOST}:7350"
SCRAPE = """
import http.client, ssl, sys
trust = ssl.create_default_context(cafile=sys.argv[2])
trust.verify_flags |= ssl.VERIFY_X509_STRICT
connection = http.client.HTTPSConnection(sys.argv[1], 7360, context=trust)
connection.request("GET", "/metrics", headers={"Authorization": "Bearer " + sys.argv[3]})
answer = connection.getresponse()
print(answer.status, answer.read().decode())
"""


@pytest.fixture
def inside():
    name = f"midsag-{secrets.token_hex(4)}"
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", name], capture_output=True).returncode:
        pytest.skip("network namespaces cannot be made here")
    try:
        for command in ("link set lo up", f"address add {HOST}/32 dev lo"):
            subprocess.run(["ip", "-n", name, *command.split()], check=True)
        yield ["ip", "netns", "exec", name]
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)


def run_command(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)


@pytest.mark.parametrize("service", [["bus", BUS], ["viewer", "--demo", "--host=0.0.0.0"]])
def test_without_keys_it_refuses_to_listen(inside, service):
    ran = run_command(*inside, *MIDSAG, "service", *service)
    assert ran.returncode == 1 and "midsag keys" in ran.stderr and len(ran.stderr.splitlines()) == 1


def test_with_keys_the_metrics_come_through_curve_and_tls(inside, tmp_path):
    def scrape_metrics(token):
        return run_command(*inside, sys.executable, "-c", SCRAPE, HOST, tmp_path / "authority.crt", token).stdout

    make_keys(tmp_path, [HOST])
    started = [
        subprocess.Popen([*inside, *MIDSAG, "service", *service, BUS, f"--keys={tmp_path}"])
        for service in (["bus"], ["viewer", "--demo", "--host=0.0.0.0"])
    ]
    try:
        token = (tmp_path / "viewer.token").read_text("utf-8")
        wait_until(lambda: 'midsag_service_up{service="viewer"} 1' in scrape_metrics(token), "the metrics")
        assert scrape_metrics("wrong").startswith("401")
        assert not run_command(
            *inside, *MIDSAG, "status", BUS, f"--keys={tmp_path / 'client'}", "--require=viewer"
        ).returncode
    finally:
        for process in started:
            process.terminate()
            process.wait()
