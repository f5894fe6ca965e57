"""The package as a user gets it: built, installed outside the checkout, and run."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from rigs import find_free_ports

CHECKOUT = Path(__file__).parents[2]
BUS_PORTS = 3


def run_command(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True, timeout=200).stdout


def run_pip(*arguments):
    # The test environment's own hatchling builds, so that no index is needed.
    run_command(sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps", "--no-index", "--no-build-isolation")


def build_wheel(directory):
    run_pip("wheel", CHECKOUT, "--wheel-dir", directory)
    return next(directory.glob("midsag-*.whl"))


def create_git_url(directory):
    """A repository of the work tree as it is now, less what git ignores."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    git = ("git", f"--git-dir={directory}", f"--work-tree={CHECKOUT}")
    run_command("git", "init", "--quiet", "--bare", directory)
    run_command(*git, "add", "pyproject.toml", "README.md", ".gitignore", "shared", "services", cwd=CHECKOUT)
    run_command(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "--no-gpg-sign", "-m", "Snapshot")
    return f"git+{directory.as_uri()}"


def install_package(requirement, environment_directory):
    """Return the new venv's scripts directory.

    With MIDSAG_TEST_FRESH_INSTALL, pip resolves a wheel's dependencies as for a user. Otherwise the test's own are
    reused, without their .pth files, so that the checkout is not importable.
    """
    venv.create(environment_directory)
    paths = sysconfig.get_paths("venv", {"base": environment_directory})
    arguments = ("--python", environment_directory, "install")
    if os.environ.get("MIDSAG_TEST_FRESH_INSTALL") and str(requirement).endswith(".whl"):
        run_command(sys.executable, "-m", "pip", *arguments, "--quiet", "--no-compile", requirement)
    else:
        Path(paths["purelib"], "dependencies.pth").write_text(sysconfig.get_path("purelib"), "utf-8")
        run_pip(*arguments, "--ignore-installed", requirement)
    return Path(paths["scripts"])


@pytest.mark.parametrize("source", [build_wheel, create_git_url])
def test_the_installed_package_runs_demo_and_invert_with_video(source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    scripts = install_package(source(tmp_path / "source"), tmp_path / "venv")
    monkeypatch.chdir(tmp_path)
    for package in ("midsag_services", "midsag"):
        origin = Path(run_command(scripts / "python", "-c", f"import {package}; print({package}.__file__)").strip())
        assert origin.is_relative_to(tmp_path / "venv")

    midsag, speaker = scripts / "midsag", origin.parent / "synth" / "speaker"
    run_command(
        midsag, "invert", speaker / "demo.midsag", speaker / "corpus" / "vcv-isi.mp4", "-o", ".", "--format=csv,mp4"
    )
    assert len(Path("vcv-isi.csv").read_text("utf-8").splitlines()) > 20
    assert Path("vcv-isi.mp4").stat().st_size

    run_command(midsag, "invert", "base", speaker / "corpus" / "vcv-isi.ogg", "-o", "by-base")
    assert "VEL_y" in Path("by-base/vcv-isi.csv").read_text("utf-8")

    first = find_free_ports(BUS_PORTS + 1)
    bus, port = f"--bus=tcp://127.0.0.1:{first}", first + BUS_PORTS
    command = [midsag, "demo", "--no-browser", bus, f"--port={port}", "--seconds=60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            assert f"http://127.0.0.1:{port}/" in demo.stdout.readline()
            lines = run_command(midsag, "tap", "estimate.fused", bus, "--count=75").splitlines()
            with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/", timeout=10) as page:
                assert b"midsag" in page.read()
        finally:
            demo.terminate()
    assert demo.returncode == 0 or os.name == "nt"  # where `terminate` kills

    valid = [estimate for estimate in map(json.loads, lines) if estimate["valid"]]
    assert len(valid) >= 50
    assert any(len(estimate["inputs"]) == 2 for estimate in valid)
    heights = [estimate["channels"]["TT_y"] for estimate in valid]
    assert max(heights) - min(heights) > 1
