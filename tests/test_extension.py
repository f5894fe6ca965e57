"""A method and a sensor are each added to a copy of the library with one file and one line, and then used."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import midsag
from midsag_services.cli.demo_files import SOURCES, SPEAKER
from rigs import MIDSAG, launch  # noqa: F401

# ruff: noqa: F811
METHOD_FILE = """
import numpy as np
from midsag.models.estimator import FrameEstimator, Prediction

class NearestNeighbour(FrameEstimator):
    def _fit(self, X, Y, lengths):
        self.inputs_, self.outputs_ = X, Y

    def map_frames(self, X):
        mean = self.outputs_[np.linalg.norm(X[:, None] - self.inputs_, axis=2).argmin(axis=1)]
        return Prediction(mean, np.ones_like(mean))
"""
METHOD_LINE = '    "nearest": "midsag.toy_method:NearestNeighbour",\n'
SENSOR_FILE = """
import numpy as np
from midsag.face.front_ends import FaceFrontEnd
from midsag.stages.feature_grid import FeatureGrid
from midsag.stages.regridding import Regridder
from midsag.stages.stage import Stage

class ColourFrontEnd(FaceFrontEnd, tag="ColourFrontEnd", frozen=True):
    width = 3
    basis = property(lambda self: f"colour@{self.rate}")

class Colour(Stage):
    inputs = ("video.frame",)

    def __init__(self, front_end, lookahead=0):
        self.regridder = Regridder(FeatureGrid("features.face", front_end.rate, front_end.basis, lookahead))

    def process(self, frame):
        colour = frame.image[::8, ::8].mean(axis=(0, 1))
        return self.regridder.push_samples(np.array([frame.time]), colour[None], frame.end)
"""
SENSOR_LINE = '    "colour": Sensor("face", "video", "midsag.toy_sensor:ColourFrontEnd", "midsag.toy_sensor:Colour"),\n'


def insert_line(path, after, line):
    text = path.read_text("utf-8")
    assert after in text
    path.write_text(text.replace(after, after + line), "utf-8")


@pytest.fixture(scope="module")
def extended_library(tmp_path_factory):
    """The directory to import from. It also holds `corpus`, and `toy.midsag`, which uses both additions."""
    root = tmp_path_factory.mktemp("extended")
    library = shutil.copytree(Path(midsag.__file__).parent, root / "midsag", ignore=shutil.ignore_patterns("vcv-[iu]*"))
    (library / "toy_method.py").write_text(METHOD_FILE, "utf-8")
    insert_line(library / "models" / "methods.py", "\nMETHODS = {\n", METHOD_LINE)
    (library / "toy_sensor.py").write_text(SENSOR_FILE, "utf-8")
    insert_line(library / "wire" / "topology.py", "LIPS_AND_JAW),\n", SENSOR_LINE)
    (root / "corpus").mkdir()
    for path in SPEAKER.glob("corpus/vcv-a[bdgmst]a.*"):
        shutil.copy(path, root / "corpus")
    run_command(root, "train", "corpus", "--method=nearest", "--inputs=audio,colour", "-o", "toy.midsag")
    return root


def run_command(root, *arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(root), os.environ.get("PYTHONPATH", "")])}
    return subprocess.check_output([*MIDSAG, *arguments], cwd=root, env=environment, text=True)


def test_the_additions_invert_and_evaluate(extended_library):
    run_command(extended_library, "invert", "toy.midsag", "corpus/vcv-ada.ogg", "-o", "output")
    estimated, measured = (
        np.genfromtxt(extended_library / directory / "vcv-ada.csv", delimiter=",", names=True)
        for directory in ("output", "corpus")
    )
    expected = np.interp(estimated["time"], measured["time"], measured["TT_y"])
    np.testing.assert_allclose(estimated["TT_y"], expected, atol=0.01)  # each training frame is its own neighbour
    arguments = ("corpus", "--method=nearest", "--inputs=colour", "--folds=2", "--jobs=1", "--no-cache")
    assert "NEAREST colour" in run_command(extended_library, "evaluate", *arguments)


def test_the_additions_run_live(extended_library, launch):
    sources = ("--audio", SOURCES["capture-audio"], "--video", SOURCES["capture-video"], "--loop")
    search_path = os.pathsep.join([str(extended_library), os.environ.get("PYTHONPATH", "")])
    rig = launch("run", extended_library / "toy.midsag", *sources, env={"PYTHONPATH": search_path})
    rig.create_listener("estimate.fused").wait_for_inputs("audio", "colour")
