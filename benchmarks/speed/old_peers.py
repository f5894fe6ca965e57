"""Importing peers that need an older setuptools."""

import sys
from importlib import import_module
from importlib.resources import files
from importlib.util import find_spec
from types import ModuleType


def import_peer(name: str) -> ModuleType:
    """pysptk and nnmnkwii import pkg_resources, which is gone. They use it only to find their example files."""
    if "pkg_resources" not in sys.modules and not find_spec("pkg_resources"):
        sys.modules["pkg_resources"] = substitute = ModuleType("pkg_resources")
        substitute.resource_filename = lambda module, path: str(files(module.rpartition(".")[0]) / path)
    return import_module(name)
