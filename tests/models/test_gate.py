"""The gate of adaptive fusion, on made-up estimates."""

import numpy as np
import pytest
from msgspec.structs import replace

from midsag.models.evidence import CUES, Evidence, EvidenceStream
from midsag.models.gate import Gate
from midsag.models.signal_quality import QualityMeter, TrainingRange, Trust
from midsag.training.gate_fitting import fit_gate

USUAL = TrainingRange(np.zeros(3), np.ones(3), 1.0)


def compute_measures(*inputs):
    return np.stack([QualityMeter(USUAL).push_rows(rows) for rows in inputs], axis=1)


@pytest.mark.parametrize("seed", range(20))
def test_any_gate_stays_among_the_parts_that_are_there(seed):
    rng, ticks = np.random.default_rng(seed), 60
    gate = Gate.create_prior_gate(2)
    gate = replace(
        gate,
        cue_range=np.outer([0, -50, 50], np.ones(len(CUES))),
        slopes=rng.normal(size=gate.slopes.shape) * 100,
        stretch_slopes=rng.normal(size=len(CUES)) * 100,
    )
    means, sds = rng.normal(size=(ticks, 3, 2)) * 10, 10 ** rng.uniform(-4, 4, (ticks, 3, 2))
    missing = rng.random((ticks, 3)) < 0.4
    missing[missing.all(axis=1), 0] = False
    means[missing] = sds[missing] = np.nan
    inputs = np.cumsum(rng.normal(size=(2, ticks, 3)) * (rng.random((2, ticks, 1)) < 0.3), axis=1)
    inputs[rng.random((2, ticks)) < 0.1] = np.nan
    mean, sd = gate.combine_predictions(
        EvidenceStream().push_estimates(np.concatenate([means, sds], axis=2), compute_measures(*inputs))
    )
    assert (mean >= np.nanmin(means, axis=1) - 1e-9).all()
    assert (mean <= np.nanmax(means, axis=1) + 1e-9).all()
    assert (sd >= 0.6 * np.nanmin(sds, axis=1)).all()
    alone = missing.sum(axis=1) == 2
    np.testing.assert_allclose(sd[alone], np.nanmin(sds, axis=1)[alone])


def test_trust_fades_from_a_frozen_input_and_comes_back_but_ignores_a_pause_of_both():
    audio, face = np.random.default_rng(0).normal(size=(2, 120, 3))
    face[20:50], audio[70:100], face[70:100] = face[20], audio[70], face[70]
    trust = Trust().push_rows(compute_measures(audio, face))
    assert (trust[:, 0] == 1).all()
    assert (trust[30:50, 1] == 0).all()
    assert (trust[:24, 1] == 1).all()
    assert (trust[53:, 1] == 1).all()
    assert np.abs(np.diff(trust[:, 1])).max() < 0.34


def test_a_camera_at_half_the_tick_rate_is_trusted():
    audio, face = np.random.default_rng(0).normal(size=(2, 100, 3))
    assert (Trust().push_rows(compute_measures(audio, np.repeat(face[:50], 2, axis=0)))[20:] == 1).all()


def test_a_gate_learns_when_to_leave_an_overconfident_part_and_how_wide_to_be():
    def generate_examples(seed, ticks=6000):
        rng, clean = np.random.default_rng(seed), np.arange(ticks) % 2 == 0
        truth, cues = rng.normal(size=(ticks, 2)), np.zeros((ticks, len(CUES)))
        cues[:, CUES.index("face liveliness")] = 3 * ~clean  # an unfitted gate ignores this cue
        error_sds = np.where(clean[:, None], [1, 2, 1], [6, 2, 6])[:, :, None]
        means = truth[:, None] + error_sds * rng.normal(size=(ticks, 3, 2))
        return Evidence(means, np.zeros_like(means), np.ones((ticks, 3)), cues), truth, clean

    gate, (evidence, truth, clean) = fit_gate(*generate_examples(0), [0, 1]), generate_examples(1)
    mean, sd = gate.combine_predictions(evidence)
    for ticks, best_possible in ((clean, 0.667), (~clean, 1.81)):
        assert (mean - truth)[ticks].std() < 1.05 * best_possible
        assert (np.abs(mean - truth) < 1.645 * sd)[ticks].mean() == pytest.approx(0.9, abs=0.03)
