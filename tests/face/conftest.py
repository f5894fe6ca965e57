import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from midsag.face.tracker import learn_reference
from midsag.synth.face import render_face


@pytest.fixture(scope="session")
def bench():
    """The benchmark's functions, so that tests measure as it does."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/face_tracking.py")))


@pytest.fixture(scope="session")
def render():
    def render_images(seed, opening_mm=6.0, size=(400, 300)):
        times = np.arange(30) / 25
        coils = np.outer(np.sin(2 * np.pi * 3 * times), [0, 0.2, 0, -1]) * opening_mm
        return list(render_face(times, coils, ("UL_x", "UL_y", "LL_x", "LL_y"), seed=seed, size=size))

    return render_images


@pytest.fixture(scope="session")
def clip(render):
    return render(1)


@pytest.fixture(scope="session")
def rendered_reference(render):
    return learn_reference(render(0))
