import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from midsag.models.trajectory import FixedLagSmoother, generate_trajectory


def solve_dense(mean, variance):
    frames, outputs = len(mean), mean.shape[1] // 2
    windows = np.vstack([np.eye(frames), np.diff(np.eye(frames), axis=0)])
    columns = []
    for output in range(outputs):
        target = np.r_[mean[:, output], mean[1:, outputs + output]]
        precision = np.diag(1 / np.r_[variance[:, output], variance[1:, outputs + output]])
        columns.append(np.linalg.solve(windows.T @ precision @ windows, windows.T @ precision @ target))
    return np.column_stack(columns)


def generate_distributions(seed, frames):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(frames, 6)) * 10, np.exp(rng.normal(size=(frames, 6)) * 2)


@given(st.integers(0, 1000), st.integers(1, 40), st.integers(1, 4))
def test_the_banded_solve_equals_the_dense_one(seed, frames, pieces):
    mean, variance = generate_distributions(seed, frames)
    trajectory = generate_trajectory(np.array_split(mean, pieces), np.array_split(variance, pieces))
    np.testing.assert_allclose(trajectory, solve_dense(mean, variance), atol=1e-7)


@given(st.integers(0, 1000), st.integers(1, 25), st.integers(0, 8), st.integers(1, 6))
def test_the_smoother_equals_a_dense_solve_of_what_it_has_seen(seed, frames, lag, chunks):
    mean, variance = generate_distributions(seed, frames)
    smoother = FixedLagSmoother(3, lag)
    parts = list(map(smoother.push_frames, np.array_split(mean, chunks), np.array_split(variance, chunks)))
    assert sum(map(len, parts)) == max(0, frames - lag)
    expected = [solve_dense(mean[: index + lag + 1], variance[: index + lag + 1])[index] for index in range(frames)]
    np.testing.assert_allclose(np.concatenate([*parts, smoother.flush_frames()]), expected, atol=1e-7)
