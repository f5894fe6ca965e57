import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from midsag.audio import lsp

TIME = np.arange(lsp.FRAME_SAMPLES + 1)


def generate_vowel(seed):
    noise = np.random.default_rng(seed).normal(size=len(TIME))
    return lfilter([0.01], np.poly([0.95 * np.exp(0.3j), 0.95 * np.exp(-0.3j), 0.9j, -0.9j]).real, noise)


@given(st.integers(0, 10_000))
def test_equals_least_squares_and_polynomial_roots(seed):
    frame = generate_vowel(seed)
    windowed = (frame[1:] - 0.97 * frame[:-1]) * np.hamming(384)
    past = np.column_stack([windowed[16 - lag : -lag] for lag in range(1, 17)])
    polynomial = np.r_[1, -np.linalg.lstsq(past, windowed[16:])[0], 0]
    angles = np.angle(np.r_[np.roots(polynomial + polynomial[::-1]), np.roots(polynomial - polynomial[::-1])])
    expected = np.sort(angles[(angles > 1e-6) & (angles < np.pi - 1e-6)])
    result = lsp.compute_lsp_and_rms(frame[None])[0]
    np.testing.assert_allclose(result[:16], expected, atol=1e-5)
    assert result[16] == pytest.approx(np.sqrt(np.mean(frame[1:] ** 2)))


HARD_FRAMES = {
    "silence": 0.0 * TIME,
    "constant": 1.0 + 0 * TIME,
    "tone": np.sin(0.4 * TIME),
    "nyquist": (-1.0) ** TIME,
    "growing": np.sin(0.7 * TIME) * 1.08 ** (TIME - 384.0),
    "last sample": 1.0 * (TIME == 384),
    "first sample": 1.0 * (TIME == 1),
    "dying": np.sin(0.7 * TIME) * 0.1**TIME,
    "onset": np.sin(0.2 * TIME) * (TIME > 372),
    "square": np.sign(np.sin(0.1 * TIME)),
    "faint": 1e-30 * generate_vowel(0),
    "huge": 1e30 * generate_vowel(0),
}


@pytest.mark.parametrize("name", HARD_FRAMES)
def test_hard_frames_give_ordered_finite_pairs(name):
    pairs = lsp.compute_lsp_and_rms(HARD_FRAMES[name][None])[0, :16]
    assert (np.diff(np.r_[0, pairs, np.pi]) > 0).all()


def test_the_growing_frame_really_is_unstable():
    lpc = lsp.compute_covariance_lpc(HARD_FRAMES["growing"][None, 1:] * np.hamming(384))
    assert np.abs(np.roots(lpc[0])).max() > 1


def test_a_frame_gives_the_same_row_alone_and_among_many():
    frames = np.array([*map(generate_vowel, range(150)), *HARD_FRAMES.values()])
    alone = np.concatenate([lsp.compute_lsp_and_rms(frame[None]) for frame in frames])
    np.testing.assert_allclose(lsp.compute_lsp_and_rms(frames), alone, rtol=1e-12)
