import subprocess
import sys

import numpy as np
import pytest

import coil_writers as writers
from coil_writers import generate_movement, write_sample


def run_convert(*arguments):
    command = [sys.executable, "-c", "from midsag_services.cli import main; main()", "convert", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def read_converted_table(path, *options):
    output = path.parent / "out" / "a.csv"
    result = run_convert(path, "-o", output, *options)
    assert result.returncode == 0, result.stderr
    header, *rows = (line.split(",") for line in output.read_text("utf-8").splitlines())
    return header, np.array(rows)


def test_with_no_map_every_sensor_keeps_its_axes(tmp_path):
    header, rows = read_converted_table(writers.write_ag501(tmp_path, generate_movement()))
    assert header == ["time", *(f"Sensor_{number}_{axis}" for number in range(1, 9) for axis in "xyz")]
    np.testing.assert_allclose(rows[:, 0].astype(float), np.arange(12) / 250)
    np.testing.assert_allclose(rows[:, 1:19].astype(float), generate_movement().reshape(12, -1))
    assert (rows[:, 19:] == "").all()


@pytest.mark.parametrize("way", ["beside", "--config", "--coils"])
def test_a_map_gives_midsags_channels(tmp_path, way):
    path = write_sample(writers.write_pb2007 if way == "--coils" else writers.write_ag501, tmp_path)
    options = [] if way == "beside" else [way]
    if way == "--config":
        options.append((tmp_path / "corpus.toml").rename(tmp_path / "other.toml"))
    header, rows = read_converted_table(path, *options)
    assert header[:4] == ["time", "TT_x", "TT_y", "TM_x"]
    np.testing.assert_allclose(rows[:, 1:].astype(float), generate_movement()[..., ::2].reshape(12, -1))


def test_sensor_names_stay_text(tmp_path):
    path = writers.write_deeplabcut(tmp_path, generate_movement())
    path.write_text(path.read_text("utf-8").replace("TT", "=1+2").replace("TM", "@SUM(A1)"), "utf-8")
    header, _ = read_converted_table(path, "--rate", 60, "--scale", 0.5)
    assert header[1:5] == ["Sensor_1_2_x", "Sensor_1_2_y", "SUM_A1_x", "SUM_A1_y"]


def test_the_source_is_never_overwritten(tmp_path):
    path = write_sample(writers.write_table, tmp_path)
    before, result = path.read_bytes(), run_convert(path, "-o", path)
    assert (result.returncode, path.read_bytes()) == (1, before)
    assert "is one of the inputs" in result.stderr
