import numpy as np
import pytest

from midsag.core.timebase import TICK
from midsag.stages.fusion import Fusion
from midsag.wire.codec import MalformedError
from midsag.wire.messages import Deadline, Estimate, Features
from small_speaker import train_small_model


def create_estimate(modality, tick, value=1.0):
    mean = np.full((1, 12), value)
    channels = train_small_model().card.channels
    return Estimate(topic=f"estimate.{modality}", time=tick * TICK, channels=channels, inputs=(), mean=mean, sd=mean)


def collect_sent_ticks(fusion, *messages):
    outputs = [output for message in messages for output in fusion.process(message)]
    return [(output.time // TICK + row, output.inputs) for output in outputs for row in range(len(output.mean))]


def test_waits_for_both_inputs_until_the_deadline():
    fusion = Fusion(train_small_model())
    assert collect_sent_ticks(fusion, create_estimate("audio", 5)) == []
    assert collect_sent_ticks(fusion, create_estimate("face", 5)) == [(5, ("audio", "video"))]
    assert collect_sent_ticks(fusion, create_estimate("face", 6), Deadline(time=5 * TICK)) == []
    assert collect_sent_ticks(fusion, Deadline(time=6 * TICK)) == [(6, ("video",))]
    assert collect_sent_ticks(fusion, create_estimate("audio", 6)) == []
    (empty_rows,) = fusion.process(Deadline(time=7 * TICK))
    assert not empty_rows.valid
    assert np.isnan(empty_rows.mean).all()


def test_an_input_that_has_gone_quiet_adds_no_delay_until_it_returns():
    fusion = Fusion(train_small_model())
    for tick in range(3):
        assert collect_sent_ticks(fusion, create_estimate("audio", tick), Deadline(time=tick * TICK)) == [
            (tick, ("audio",))
        ]
    assert collect_sent_ticks(fusion, create_estimate("audio", 3)) == [(3, ("audio",))]
    assert collect_sent_ticks(fusion, create_estimate("face", 3), create_estimate("audio", 4)) == []
    assert collect_sent_ticks(fusion, create_estimate("face", 4)) == [(4, ("audio", "video"))]


def test_early_fusion_reads_features_and_falls_back_to_an_estimate():
    model = train_small_model("audio,video", "rvm", "early")
    fusion = Fusion(model)

    def create_features(modality, tick, basis=None):
        front_end = model.front_ends[modality]
        values = np.zeros((1, front_end.width))
        return Features(
            topic=f"features.{modality}", time=tick * TICK, rate=25, basis=basis or front_end.basis, values=values
        )

    assert collect_sent_ticks(fusion, create_features("audio", 0), create_features("face", 0)) == [
        (0, ("audio", "video"))
    ]
    assert collect_sent_ticks(
        fusion, create_features("audio", 1), create_estimate("audio", 1), Deadline(time=TICK)
    ) == [(1, ("audio",))]
    with pytest.raises(MalformedError, match="another model"):
        fusion.process(create_features("face", 2, basis="ica-000000000000@25"))
