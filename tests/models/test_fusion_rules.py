import numpy as np
import pytest

from midsag.models.estimator import Prediction
from midsag.models.fusion_rules import EarlyFusion, LateFusion

RNG = np.random.default_rng(0)


def test_early_fusion_gives_both_inputs_the_same_mean_deviation():
    audio, face = RNG.normal(size=(500, 3)) * [0.1, 0.2, 0.3], RNG.normal(size=(500, 5)) * 7
    joined = EarlyFusion.fit(audio, face).join_features(audio, face)
    assert joined[:, :3].std(axis=0).mean() == pytest.approx(face.std(axis=0).mean())


def test_late_fusion_weighs_by_squared_correlation_and_predicts_its_own_error():
    truth, shared, first, second = RNG.normal(size=(4, 20_000, 1))
    audio, face = truth + (shared + first) / 2, truth + shared + second
    rule = LateFusion.fit(audio, face, truth)
    by_audio, by_face = (np.corrcoef(prediction[:, 0], truth[:, 0])[0, 1] ** 2 for prediction in (audio, face))
    assert rule.audio_weight[0] == pytest.approx(by_audio / (by_audio + by_face))
    fused = rule.combine_predictions(
        *(Prediction(prediction, (prediction - truth).std() + 0 * prediction) for prediction in (audio, face))
    )
    assert fused.sd.mean() == pytest.approx((fused.mean - truth).std(), rel=0.01)
