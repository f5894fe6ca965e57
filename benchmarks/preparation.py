"""How well `corpus prepare` does on real sweeps: MIDSAG_DATA=... python benchmarks/preparation.py"""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial.transform import Rotation

from midsag.corpus.coil_files import read_coils
from midsag.formats.dispatch import read_sweep
from midsag.preparation.bite_plane import bite_plane
from midsag.preparation.cleaning import fill_dropouts
from midsag.preparation.head import correct_head, reference_pose
from midsag.preparation.prepare import prepare
from midsag.preparation.rigid import compute_rms_distance

REFERENCES = [0, 1, 2]
NDI = """
[coils.sensors]
JAW = 4
TM = 5
TT = 6
LL = 7
UL = 8
[prepare]
references = [1]
bite_plate = { file = "sub003_biteplate.tsv", incisors = 3, back = 4, right = 5 }
"""


def measure_bite_plane_angle(data: Path) -> float:
    """Degrees between our rotation and the lab's. Their axes are ours, so none is relabelled."""
    plate, raw, peer_result = (
        read_sweep(data / f"formats/ndi/sub003_{name}.tsv").positions[:, 1:] for name in ("biteplate", "oe", "oe_BPC")
    )
    incisors, back, right = np.nanmedian(plate[:, :3], axis=0)
    present = ~np.isnan(raw + peer_result).any(axis=2)
    lab, _ = Rotation.align_vectors(*(item[present] - item[present].mean(axis=0) for item in (peer_result, raw)))
    own_result = Rotation.from_matrix(bite_plane(incisors, back, right=right).rotation)
    return float(np.degrees((own_result * lab.inv()).magnitude()))


def compare_with_lab(data: Path) -> float:
    """mm RMS between the whole command's result and the lab's file, apart from their origins."""
    with TemporaryDirectory() as scratch:
        raw, output = Path(scratch, "raw"), Path(scratch, "prepared")
        raw.mkdir()
        for name in ("sub003_biteplate.tsv", "sub003_oe.tsv"):
            shutil.copyfile(data / "formats/ndi" / name, raw / name)
        (raw / "corpus.toml").write_text(NDI + "low_pass = 0\n")
        prepare(raw, output)
        own_result = read_coils(output / "sub003_oe.csv").values.reshape(-1, 5, 2)
    difference = own_result - read_sweep(data / "formats/ndi/sub003_oe_BPC.tsv").positions[:, [4, 3, 2, 6, 5], :2]
    return float(np.sqrt(np.nanmean(((difference - np.nanmean(difference, axis=(0, 1))) ** 2).sum(axis=2))))


def measure_residual_movement(data: Path) -> dict[str, float]:
    """mm at the mouth's sensors, when up to 10° and 20 mm about each axis are added to a sweep and taken out."""
    sweep = read_sweep(data / "formats/carstens/0023.pos")
    swing = np.sin(2 * np.pi * np.outer(sweep.times, [0.3, 0.7, 1.1, 0.5, 1.3, 2.0]) + np.arange(6))
    turn = Rotation.from_euler("xyz", 10 * swing[:, :3], degrees=True).as_matrix()
    positions = sweep.positions @ turn.swapaxes(1, 2) + 20 * swing[:, None, 3:]
    moved = replace(sweep, positions=positions.astype(np.float32).astype(float))
    pose = reference_pose(sweep, REFERENCES)
    result, unmoved = (correct_head(item, REFERENCES, pose).sweep for item in (moved, sweep))
    added, left, against_unmoved = (
        np.linalg.norm(first.positions - other.positions, axis=2)[:, 3:9]
        for first, other in ((moved, sweep), (result, sweep), (result, unmoved))
    )
    return {
        "added, RMS": np.sqrt(np.mean(added**2)),
        "in the file's own references, RMS": compute_rms_distance(sweep.positions[:, REFERENCES], pose),
        "left against the file, RMS": np.sqrt(np.mean(left**2)),
        "left against the file, at most": left.max(),
        "left against the file corrected alike, at most": against_unmoved.max(),
    }


def fill_error(data: Path, seconds: float) -> float:
    """mm RMS in dropouts cut out of the tongue's sensors."""
    sweep = read_sweep(data / "formats/carstens/0023.pos")
    truth, count, errors = sweep.positions[:, 4:7], int(seconds * 250), []
    for start in range(5, len(truth) - count - 5, 7):
        positions, gap = truth.copy(), slice(start, start + count)
        positions[gap] = np.nan
        errors.append(fill_dropouts(sweep.times, positions, seconds).positions[gap] - truth[gap])
    return float(np.sqrt(np.mean(np.square(errors).sum(axis=-1))))


if __name__ == "__main__":
    directory = Path(os.environ["MIDSAG_DATA"])
    print(
        f"Bite plane against the lab's: {measure_bite_plane_angle(directory):.2f}°, "
        f"{compare_with_lab(directory):.2f} mm RMS"
    )
    for what, size in measure_residual_movement(directory).items():
        print(f"Head movement {what}: {size:.2g} mm")
    for length in (0.02, 0.05, 0.1):
        print(f"Dropouts of {1000 * length:.0f} ms: {fill_error(directory, length):.2f} mm RMS")
