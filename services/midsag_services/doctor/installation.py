"""Checks that need no device. Each returns a description, or raises MidsagError with the remedy."""

import platform
import socket
import tempfile
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from midsag import __version__
from midsag.core.errors import MidsagError
from midsag.core.files import find_existing_parent

# The distributions with native code that a live rig loads, and their modules.
_NATIVE_MODULES = {
    "aiohttp": "aiohttp",
    "av": "av",
    "msgspec": "msgspec",
    "numpy": "numpy",
    "opencv-python-headless": "cv2",
    "pyzmq": "zmq",
    "scikit-learn": "sklearn",
    "scipy": "scipy.signal",
    "soundfile": "soundfile",
}


def check_versions() -> str:
    versions = [f"midsag {__version__}", f"Python {platform.python_version()}", platform.platform()]
    for distribution, module in _NATIVE_MODULES.items():
        try:
            import_module(module)
            versions.append(f"{distribution} {version(distribution)}")
        except (ImportError, OSError) as error:
            raise MidsagError(
                f"{distribution} cannot be loaded ({error}). "
                f"Run `python -m pip install --force-reinstall {distribution}`, then install midsag again."
            ) from error
    return ", ".join(versions)


def check_directories() -> str:
    from platformdirs import user_cache_path

    directories = (Path.cwd(), Path(tempfile.gettempdir()), user_cache_path("midsag"))
    for directory in directories:
        try:
            tempfile.TemporaryFile(dir=find_existing_parent(directory / "*")).close()
        except OSError as error:
            raise MidsagError(
                f"{directory}: cannot be written ({error.strerror}). Change its permissions, or work elsewhere."
            ) from error
    return f"can write to {', '.join(map(str, directories))}"


def check_ports(host: str, ports: range, option: str) -> str:
    for port in ports:
        try:
            socket.create_server(("" if host == "*" else host, port)).close()
        except OSError as error:
            raise MidsagError(
                f"Port {port} of {host} is in use or not permitted. Stop the other midsag, or pass another {option}."
            ) from error
    return f"{', '.join(map(str, ports))} free on {host}"
