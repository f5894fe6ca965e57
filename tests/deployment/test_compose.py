"""Real containers, under a project name, an image name and ports that no user's containers have."""

import json
import os
import re
import secrets
import shutil
import subprocess
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import HTTPCookieProcessor, build_opener, urlopen

import numpy as np
import pytest
from mcap.reader import make_reader

from midsag.core.timebase import SECOND
from midsag.transport.commands import send_command
from midsag_services.cli.demo_files import SOURCES
from midsag_services.security.key_generation import make_keys
from rigs import TIMEOUT_S, find_free_ports, launch, wait_until  # noqa: F401
from small_speaker import train_small_model

ROOT = Path(__file__).parents[2]
OVERRIDES = sorted(path.stem for path in (ROOT / "deploy").glob("*.yml"))
pytestmark = pytest.mark.timeout(900)


def run_docker(*arguments, env=None):
    result = subprocess.run(["docker", *arguments], cwd=ROOT, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def require_docker(*command, missing):
    if not shutil.which("docker") or subprocess.run(["docker", *command], capture_output=True).returncode:
        if os.environ.get("MIDSAG_TEST_IMAGE"):
            pytest.fail(f"MIDSAG_TEST_IMAGE is set, but {missing}")
        pytest.skip(missing)


class Project:
    def __init__(self, *overrides, **settings):
        require_docker("compose", "version", missing="Docker Compose is not installed")
        files = ["docker-compose.yml"] * ("sensor" not in overrides) + [f"deploy/{name}.yml" for name in overrides]
        self._options = [f"--project-name=midsag-test-{secrets.token_hex(4)}", f"--env-file={os.devnull}"]
        self._options += [f"--file={file}" for file in files]
        self.port = find_free_ports(1)
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(("MIDSAG", "COMPOSE"))}
        self._env |= {f"MIDSAG_{name.upper()}": str(value) for name, value in {"port": self.port, **settings}.items()}

    def __call__(self, *arguments):
        return run_docker("compose", *self._options, *arguments, env=self._env)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        print(self("logs", "--tail=20"))
        self("down", "--timeout=1")

    def list_containers(self):
        results = json.loads(run_docker("inspect", *self("ps", "--all", "--quiet").split()))
        return {recording["Config"]["Labels"]["com.docker.compose.service"]: recording for recording in results}

    def read_fused_estimates(self, count):
        lines = self(
            "exec", "-T", "bus", "timeout", str(TIMEOUT_S), "midsag", "tap", "estimate.fused", f"--count={count}"
        )
        return [json.loads(line) for line in lines.splitlines()]


@pytest.fixture(scope="module")
def image():
    """MIDSAG_TEST_IMAGE names one that is built already."""
    require_docker("info", missing="no Docker engine is reachable")
    if not (name := os.environ.get("MIDSAG_TEST_IMAGE")):
        Project(image=(name := "midsag-test"))("build")
    return name


def has_every_fused_tick(project):
    """For two seconds; a machine that is busy with other work may need several tries."""
    estimates = project.read_fused_estimates(50)
    steps = np.diff([estimate["time"] for estimate in estimates])
    return np.allclose(steps, 1 / 25) and ["audio", "video"] in [estimate["inputs"] for estimate in estimates]


def test_the_demo_is_healthy_gives_25_hz_and_outlives_a_restart(image):
    with Project(image=image) as project:
        project("up", "--wait", "--wait-timeout=240")
        before = project.list_containers()
        assert [message["State"]["Health"]["Status"] for message in before.values()] == ["healthy"] * 11
        # The costly way to ask prints a table.
        wait_until(lambda: not project("exec", "-T", "bus", "healthy", "fusion"), "a check without Python")
        assert project("exec", "-T", "bus", "id", "-u").strip() != "0"
        site, browser = f"http://127.0.0.1:{project.port}/", build_opener(HTTPCookieProcessor())
        with browser.open(re.search(r"http\S+", project("logs", "viewer"))[0], timeout=TIMEOUT_S) as page:
            assert page.url == site and b"midsag" in page.read()
        with pytest.raises(HTTPError, match="401"):
            urlopen(f"{site}about", timeout=TIMEOUT_S)
        # The host routes to a container only through an address of its own on that network.
        host_addresses = subprocess.check_output(["ip", "-4", "-oneline", "address"], text=True)
        for service, route_count in (("bus", 0), ("viewer", 1)):
            networks = before[service]["NetworkSettings"]["Networks"].values()
            assert sum(f"br-{network['NetworkID'][:12]}" in host_addresses for network in networks) == route_count
        wait_until(lambda: has_every_fused_tick(project), "25 Hz")

        project("stop", "face")
        wait_until(
            lambda: "1" in project("exec", "-T", "bus", "sh", "-c", "healthy face >/dev/null; echo $?"), "no face"
        )
        assert ["audio"] in [estimate["inputs"] for estimate in project.read_fused_estimates(25)]
        project("start", "face")
        before = project.list_containers()

        project("restart", "invert-audio")
        wait_until(lambda: has_every_fused_tick(project), "25 Hz after the restart")
        after = project.list_containers()
        assert all(message["State"]["Running"] for message in after.values())
        restarted = [name for name in after if after[name]["State"]["StartedAt"] != before[name]["State"]["StartedAt"]]
        assert restarted == ["invert-audio"]

        project("restart", "viewer")
        wait_until(lambda: project("logs", "viewer").count("?token=") == 2, "the restarted viewer")
        assert browser.open(f"{site}about", timeout=TIMEOUT_S).status == 200


def test_the_base_model_runs_on_the_demos_sound_with_idle_face_services(image):
    with Project("base", image=image) as project:
        project("up", "--detach")
        wait_until(lambda: all(row["inputs"] == ["audio"] for row in project.read_fused_estimates(25)), "estimates")
        assert "VEL_y" in project.read_fused_estimates(1)[0]["channels"]
        assert not any(container["RestartCount"] for container in project.list_containers().values())


def test_own_model_with_capture_on_the_host_is_recorded(image, tmp_path, launch, monkeypatch):  # noqa: F811
    make_keys(keys := tmp_path / "keys", [])
    monkeypatch.setenv("MIDSAG_KEYS", str(keys))
    train_small_model("audio", "mlr").save(model := tmp_path / "my speaker.midsag")
    (directory := tmp_path / "recordings").mkdir()
    ports, user = find_free_ports(4), f"{os.getuid()}:{os.getgid()}"
    settings = {
        "image": image,
        "model": model,
        "recordings": directory,
        "bus_ports": f"{ports}-{ports + 2}",
        "user": user,
        "keys": keys,
    }
    with Project("own-model", "host-capture", "record", **settings) as project:
        project("up", "--detach", "acoustic", "invert-audio", "fusion", "viewer", "recorder")
        capture = launch("service", "capture-audio", "--source", SOURCES["capture-audio"], "--loop", ports=ports)
        listener = capture.create_listener("estimate.fused", "command.ack@*", name="test")
        listener.wait_until(lambda: "recorder" in listener.services)
        listener.wait_for_inputs("audio")
        assert not list(directory.iterdir())
        send_command(listener.client, "record", ["recorder"], timeout_ns=TIMEOUT_S * SECOND)
        wait_until(lambda: any(path.stat().st_size > 100_000 for path in directory.iterdir()), "a first file")
        project("kill", "recorder")
        project("start", "recorder")
        wait_until(lambda: sum(path.stat().st_size > 100_000 for path in directory.iterdir()) == 2, "a second file")
        project("stop", "recorder")
    for recording in directory.iterdir():
        with recording.open("rb") as file:
            topics = {channel.topic for _, channel, _ in make_reader(file).iter_messages()}
        assert {"audio.pcm", "estimate.fused"} <= topics


@pytest.mark.parametrize("overrides", ["", *OVERRIDES, "own-model linux-devices record prompts second-machine"])
def test_overrides_are_valid_and_open_only_what_they_say(overrides, tmp_path):
    paths = {name: tmp_path / f"my {name}" for name in ("model", "keys", "recordings", "prompts")}
    project = Project(*overrides.split(), **paths, bus_host="192.0.2.1")
    services = json.loads(project("config", "--format=json"))["services"]
    published = {(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", ())}
    expected = {("viewer", "127.0.0.1")} if overrides != "sensor" else set()
    expected |= {("bus", "127.0.0.1")} if "host-capture" in overrides else set()
    expected |= {("bus", "192.0.2.1")} if "second-machine" in overrides else set()
    assert published == expected
    assert ("recorder" in services) == ("record" in overrides)
    assert ("trainer" in services) == (overrides != "sensor")
    assert overrides != "browser-capture" or not any(name.startswith("capture") for name in services)
    for name, service in services.items():
        assert service["restart"] == "unless-stopped"
        assert service["healthcheck"]["test"][-1].split()[-1] == name
        assert ("MIDSAG_KEYS" in service["environment"]) == (overrides == "sensor" or "bus" in dict(published))
