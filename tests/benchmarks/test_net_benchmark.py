"""The network's benchmark measures what it says. These tests need neither torch nor real recordings."""

import numpy as np
import pytest

import conditions
from midsag.audio.front_ends import MelFrontEnd
from midsag.dataset.loading import UtteranceFeatures
from net_targets import PROBE, Findings, print_targets
from noises import compute_rms
from trials import Figures

VOICES = list(np.random.default_rng(0).normal(size=(3, 9000)))


def create_sample(seed, length=16_000):
    rng, rows = np.random.default_rng(seed), length // 160
    utterance = UtteranceFeatures(
        str(seed), "01", 100, rng.normal(size=(rows, 6)), fixed_rows={"lips": rng.normal(size=(rows, 4))}
    )
    return conditions.Sample(utterance, np.empty(0), MelFrontEnd()).replace_sound(rng.normal(0, 0.1, length))


def test_noise_has_its_stated_level_and_is_the_same_every_time():
    clean = create_sample(0)
    for name, condition in conditions.list_noisy_conditions(VOICES).items():
        (noisy,), (repeated,) = condition([clean]), condition([clean])
        snr = 20 * np.log10(compute_rms(clean.samples) / compute_rms(noisy.samples - clean.samples))
        assert snr == pytest.approx(int(name.split()[-2]), abs=0.01)
        assert np.array_equal(noisy.observation.audio, repeated.observation.audio)
        assert not np.allclose(noisy.observation.audio, clean.observation.audio)


def test_a_fault_touches_one_input_from_its_start():
    clean = create_sample(0)
    for name, condition in conditions.list_faulty_conditions().items():
        (faulty,) = condition([clean])
        for sensor in ("audio", "lips"):
            same = np.isclose(faulty.get_rows(sensor), clean.get_rows(sensor)).all(axis=1)
            assert same[55:].any() == (not name.startswith(sensor))
            assert same[:45].any() == (not name.startswith(sensor) or "middle" in name)


def test_sound_and_coils_stay_in_step_in_one_long_stream():
    takes, quiet = [create_sample(seed, 8000 + 777 * seed) for seed in range(4)], conditions.list_quiet_conditions()
    last, complete = (quiet[name](takes)[-1].observation for name in (conditions.APART, conditions.JOINED))
    assert np.array_equal(complete.targets[-len(last.targets) :], last.targets)
    np.testing.assert_allclose(complete.audio[-20:], last.audio[-20:], atol=1e-4)


@pytest.mark.parametrize(("error", "verdict"), [(2.9, "met"), (2.92, "MISSED")])
def test_a_target_is_judged_only_on_what_was_measured(capsys, error, verdict):
    outcome = dict.fromkeys(("audio", "lips", "fused"), Figures(error, 0.8, 0.9, 3.0))
    print_targets([Findings("A", {PROBE: 3.0, "fastrvm, early fusion": 4.0}, {conditions.CLEAN: outcome})])
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].split()[0] == verdict
    assert lines[-1].strip() == "not measured"
