"""A small ensemble of causal networks, with a mean and a standard deviation for each output."""

from collections.abc import Sequence
from copy import copy
from itertools import zip_longest
from typing import Any, ClassVar, Self

import numpy as np

from midsag.audio.mel import BANDS
from midsag.audio.voice_activity import find_frames_near_speech
from midsag.core.arrays import get_statistics_stride
from midsag.core.progress import show_progress
from midsag.core.threads import limit_threads
from midsag.models.estimator import (
    Estimator,
    Stream,
    compute_short_speech_factor,
    compute_spread,
    split_rows,
)
from midsag.models.net.adaptation import warp_weights
from midsag.models.net.inputs import DEPTH, FRAME_MS, remove_gain, standardise_frames
from midsag.models.net.intervals import compute_sd_factors, split_calibration_sets
from midsag.models.net.network import Weights
from midsag.models.net.novelty import fit_whitening
from midsag.models.net.stream import NetStream
from midsag.models.net.training_set import compute_output_scaling, create_training_set

_CALIBRATING = 3
_MIN_PARALLEL_STEPS = 200
_TUNING_STEPS, _TUNING_RATE = 100, 0.5
_TUNING_SD_FACTOR = 1.2  # the deviations are calibrated within the same few texts, and new texts bring more error


class Net(Estimator):
    """An ensemble of `members` causal networks of `width` channels, trained for `steps` batches on frames at 100 Hz.

    Up to three members each leave out a twelfth of the texts, to calibrate the deviations.
    bands: how many of the leading features are log-mel. Their gain is taken out, and training adds noise to them.
    robust: training also adds rooms, babble and band limits to the log-mel features.
    """

    frame_rate = 100
    audio_features = "mel"
    training_dtypes = (np.float32, np.float16)
    default_fusion = "adaptive"
    supports_groups = True
    supports_fine_tuning = True
    standby_settings: ClassVar = {"members": 2, "steps": 500}  # the face alone matters only when the audio fails
    calibration_settings: ClassVar = {"members": 2, "steps": 300}
    minimums: ClassVar = {"lookahead_ms": 0, "members": 1, "width": 1, "steps": 1, "bands": 0, "random_state": 0}
    # The defaults for a model file that lacks these attributes.
    depth_ = 14.0
    whitening_: np.ndarray | None = None
    added_sd_: np.ndarray | float = 0.0  # the additional error for a voice outside the training data

    weights_: Weights

    def __init__(
        self,
        lookahead_ms: int = 80,
        members: int = 5,
        width: int = 96,
        steps: int = 700,
        bands: int = 0,
        random_state: int = 0,
        robust: bool = False,
    ) -> None:
        self.lookahead_ms = lookahead_ms
        self.members = members
        self.width = width
        self.steps = steps
        self.bands = bands
        self.random_state = random_state
        self.robust = robust

    @limit_threads()
    def fit(self, X: Any, Y: Any, lengths: Sequence[int] | None = None, groups: Sequence[str] | None = None) -> Self:
        """`groups` gives each utterance's text, so that the deviations are calibrated on texts not trained on."""
        self.check_settings()
        X, Y = self._store_shapes(X, Y, lengths)
        if self.bands > X.shape[1] or len(X) < 2:
            raise ValueError("The network needs two frames, and at least as many features as `bands`")
        stride = get_statistics_stride(len(X))
        levelled = np.concatenate(
            [remove_gain(rows.astype(float), self.bands)[0][::stride].copy() for rows in split_rows(X, lengths)]
        )
        self.lag_, self.depth_ = self.lookahead_ms // FRAME_MS, DEPTH
        self.input_scaling_ = np.array([levelled.mean(axis=0), compute_spread(levelled)])
        self.whitening_ = fit_whitening(standardise_frames(levelled, *self.input_scaling_))
        return self._train_ensemble(X, Y, lengths, groups, self.steps)

    @property
    def supports_voice_adaptation(self) -> bool:
        return self.bands == self.n_features_in_

    @limit_threads()
    def fine_tune(self, X: np.ndarray, Y: np.ndarray, lengths: Sequence[int]) -> Self:
        starts = [{name: values[index] for name, values in self.weights_.items()} for index in range(self.members)]
        tuned = copy(self)._train_ensemble(X, Y, lengths, None, _TUNING_STEPS, _TUNING_RATE, starts)
        tuned.output_scaling_[2] *= compute_tuning_sd_factor(len(X))
        return tuned

    def add_target_error(self, sd: np.ndarray) -> None:
        self.added_sd_ = sd

    def create_stream(self, stride: int = 1) -> Stream:
        return NetStream(self, self.weights_, stride)

    def _adapt_voice(self, utterances: Sequence[np.ndarray], sd_factor: float) -> None:
        frames = np.concatenate([remove_gain(rows, self.bands, self.depth_)[0] for rows in utterances])
        frames = frames[find_frames_near_speech(np.concatenate(utterances))]
        if self.whitening_ is not None:
            self.weights_ = warp_weights(self.weights_, frames, self.whitening_)
            self.members = len(self.weights_["first"])
        self.input_scaling_ = np.array([frames.mean(axis=0), compute_spread(frames)])
        self.whitening_ = fit_whitening(standardise_frames(frames, *self.input_scaling_))
        self.added_sd_ = sd_factor * self._get_new_speaker_sd(self.output_scaling_[1])

    def _train_ensemble(
        self,
        X: np.ndarray,
        Y: np.ndarray,
        lengths: Sequence[int] | None,
        groups: Sequence[str] | None,
        steps: int,
        rate: float = 1.0,
        starts: Sequence[Weights] = (),
    ) -> Self:
        self.output_scaling_ = compute_output_scaling(Y)
        for outdated in ("added_sd_", "new_speaker_sd_"):
            vars(self).pop(outdated, None)
        rng = np.random.default_rng(self.random_state)
        fractions = split_calibration_sets(split_rows(np.arange(len(X)), lengths), groups, rng)[
            : min(self.members, _CALIBRATING)
        ]
        members = self._train_members(X, Y, fractions, rng, steps, rate, starts)
        trials = (
            (NetStream(self, weights, 1), rows)
            for weights, fraction in zip(members, fractions, strict=False)
            for rows in fraction
        )
        self.output_scaling_[2] = compute_sd_factors(X, Y, trials)
        self.weights_ = {name: np.concatenate([member[name] for member in members]) for name in members[0]}
        return self

    def _train_members(
        self,
        X: np.ndarray,
        Y: np.ndarray,
        fractions: list[list[np.ndarray]],
        rng: np.random.Generator,
        steps: int,
        rate: float,
        starts: Sequence[Weights],
    ) -> list[Weights]:
        from joblib import delayed

        from midsag.core.workers import create_parallel
        from midsag.models.net.training import train_member

        cores = -1 if self.members > 1 and steps >= _MIN_PARALLEL_STEPS else 1
        members = create_parallel(cores, return_as="generator")(
            delayed(train_member)(
                create_training_set(X, Y, self.output_scaling_, held_out or ()),
                self.input_scaling_.astype(np.float32),
                bands=self.bands,
                lag=self.lag_,
                width=self.width,
                steps=steps,
                rng=own_rng,
                robust=self.robust and self.bands == BANDS,
                rate=rate,
                start=start,
            )
            for held_out, own_rng, start in zip_longest(fractions, rng.spawn(self.members), starts)
        )
        return [
            {name: values[None] for name, values in weights.items()}
            for weights in show_progress(members, "Training networks", self.members)
        ]


def compute_tuning_sd_factor(frame_count: int) -> float:
    return _TUNING_SD_FACTOR * compute_short_speech_factor(frame_count / Net.frame_rate)
