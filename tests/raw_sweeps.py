"""Made-up articulograph files: a known mouth, in a head that moves about a room."""

import numpy as np
from scipy.spatial.transform import Rotation

from midsag.formats.sweep import Sweep

# In the speaker's frame: x forwards, y up, z to the right.
REFERENCES = np.array([[-110.0, 20, 70], [-115, 18, -68], [-8, 75, 2]])
PLATE = np.array([[0.0, 0, 0], [-35, 0, -20], [-35, 0, 20]])  # incisors, left, right
RESTING = np.array([[-12.0, 2, 0], [-28, 8, 1], [-45, 6, 0], [-2, -12, 0], [10, 8, 0], [9, -10, 1]])
SENSORS = "[coils.sensors]\nTT = 4\nTM = 5\nTB = 6\nJAW = 7\nUL = 8\nLL = 9\n"


def generate_waves(rng, times, shape, size):
    frequency, phase = rng.uniform(0.3, 3, shape), rng.uniform(0, 7, shape)
    return size * np.sin(2 * np.pi * np.multiply.outer(times, frequency) + phase)


def generate_speech(rng, times):
    return RESTING + generate_waves(rng, times, RESTING.shape, 3)


def get_palate_height(x):
    return np.interp(x, [-62, -48, -38, -30, -24, -19, -15, -9, -6], [14, 19.4, 20, 19.6, 18, 15, 11.4, 8.4, 7])


def generate_palate_sweep(times, back=-55, front=-6):
    x = np.linspace(back, front, len(times))
    return np.column_stack([x, get_palate_height(x), 0 * x])[:, None]


def to_room_frame(rng, times, mouth, references=REFERENCES):
    """The references come first. Every sensor carries the head's rotation."""
    turn = Rotation.from_rotvec(rng.normal(0, 0.3, 3) + generate_waves(rng, times, 3, 0.08))
    shift = rng.normal(0, 40, 3) + generate_waves(rng, times, 3, 12)
    parts = [np.broadcast_to(part, (len(times), *part.shape[-2:])) for part in (references, mouth)]
    positions = np.concatenate(parts, axis=1) @ turn.as_matrix().swapaxes(1, 2) + shift[:, None]
    rotations = np.repeat(turn.as_quat()[:, None, [3, 0, 1, 2]], positions.shape[1], axis=1)
    return Sweep(tuple(str(index + 1) for index in range(positions.shape[1])), times, positions, rotations)


def write_ag501(path, sweep):
    samples = np.zeros((len(sweep.times), 16, 7), "<f4")
    samples[:, : len(sweep.sensors), :3] = sweep.positions
    samples[:, : len(sweep.sensors), 3:6] = 1
    rate = round(1 / (sweep.times[1] - sweep.times[0]))
    header = f"AG50xDATA_V003\n00004096\nNumberOfChannels=16\nSamplingFrequencyHz={rate}\n"
    path.write_bytes(header.encode().ljust(4096, b"\0") + samples.tobytes())


def write_ndi(path, sweep):
    titles = "Sensor {0} Id\tSensor {0} Status\tX[mm]\tY[mm]\tZ[mm]\tQ0\tQx\tQy\tQz"
    header = "\t".join(["Time[s]\tMeasId\tWavId", *map(titles.format, sweep.sensors)])
    cells = np.concatenate([np.zeros_like(sweep.positions[..., :2]), sweep.positions, sweep.rotations], axis=2)
    rows = np.column_stack([sweep.times, np.zeros((len(cells), 2)), cells.reshape(len(cells), -1)])
    np.savetxt(path, rows, "%.6f", "\t", header=header, comments="")
