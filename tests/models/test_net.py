import tracemalloc

import joblib
import numpy as np
import pytest
import soundfile

import midsag
from midsag.models.net.network import Tape, create_empty_history, initialise_weights, run_backward, run_forward
from small_speaker import LONGEST, train_small_model


def test_the_gradient_equals_finite_differences():
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.3, values.shape) for name, values in initialise_weights(3, 5, 2, rng).items()}
    rows, slope = rng.normal(size=(24, 3)), rng.normal(size=(24, 2))

    def compute_loss(weights):
        tape = Tape(np.random.default_rng(1), 0.25)
        return (run_forward(weights, rows, create_empty_history(weights, 2), tape) * slope).sum(), tape

    loss, tape = compute_loss(weights)
    for name, gradient in run_backward(weights, rows, 2, tape, slope).items():
        step = rng.normal(size=gradient.shape) * 1e-7
        assert compute_loss(weights | {name: weights[name] + step})[0] - loss == pytest.approx(
            (gradient * step).sum(), rel=1e-3
        )


@pytest.mark.parametrize("lookahead_ms", [0, 50, 200])
def test_it_reads_exactly_its_look_ahead_and_learns_that_far(lookahead_ms):
    lag, rng = lookahead_ms // 10, np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(250, 1)), 10, axis=0)
    Y = np.roll(X, -lag, axis=0)
    net = midsag.Net(lookahead_ms, members=1, width=16, steps=80).fit(X, Y)
    assert net.score(X, Y) > 0.6
    changed = net.predict(X[:200] + (np.arange(200) >= 100)[:, None])
    assert np.flatnonzero(np.abs(changed - net.predict(X[:200]))[:, 0] > 1e-6)[0] == 100 - lag


def test_a_saved_model_ignores_the_microphones_gain(tmp_path):
    train_small_model("audio", "net", members=1, width=32, steps=60).save(tmp_path / "m")
    samples, rate = soundfile.read(LONGEST.audio)
    estimates = []
    for gain in (1, 0.1, 10, 0):
        soundfile.write(tmp_path / "a.wav", samples * gain, rate, subtype="FLOAT")
        estimates.append(midsag.invert(tmp_path / "m", tmp_path / "a.wav").mean)
    assert estimates[0].std(axis=0).max() > 2
    np.testing.assert_allclose(estimates[1:3], [estimates[0]] * 2, atol=0.01)
    assert np.isfinite(estimates[3]).all()


def test_it_doubts_silence_and_sounds_unlike_speech(tmp_path):
    model = train_small_model("audio", "net", members=2, width=48, steps=190)
    samples, rate = soundfile.read(LONGEST.audio)
    hiss = np.random.default_rng(0).normal(0, 0.01, 3 * rate)
    whistle = np.sin(np.cumsum(0.4 + 0.3 * np.sin(np.arange(3 * rate) / 700))) / 4
    caveats = []
    for sound in (samples, 0 * hiss, hiss, whistle):
        soundfile.write(tmp_path / "a.wav", sound, rate)
        caveats.append(midsag.invert(model, tmp_path / "a.wav").sd.mean())
    assert min(caveats[1:]) > 1.2 * caveats[0]


def test_a_seed_gives_one_model_on_any_number_of_cores():
    X = np.random.default_rng(0).normal(size=(300, 2))
    net = midsag.Net(members=2, width=4, steps=200)
    with joblib.parallel_config("sequential"):
        alone = net.fit(X, X).predict(X)
    np.testing.assert_array_equal(net.fit(X, X).predict(X), alone)


def test_training_allocates_far_less_than_a_copy_of_a_long_corpus():
    rng = np.random.default_rng(0)
    X, Y = (rng.standard_normal((1_000_000, width), np.float32) for width in (40, 4))
    tracemalloc.start()
    try:
        midsag.Net(members=1, width=4, steps=2, bands=40).fit(X, Y, [1000] * 1000)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < X.nbytes / 2
