"""The offline peers: ridge regression on a layer of wav2vec2 or Whisper, low-passed. They hear the whole utterance.

Usage, for Whisper: python benchmarks/probe.py WEIGHTS.npy OUTPUT_DIRECTORY SOUND...
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
import transformers
from scipy.interpolate import make_interp_spline
from scipy.signal import butter, sosfiltfilt
from torch.nn.functional import gelu

from midsag.audio.front_ends import SAMPLE_RATE
from midsag.audio.reader import read_audio
from midsag.audio.resampling import Resampler
from midsag.core.timebase import TICK_RATE

MODEL, LAYER = "facebook/wav2vec2-base-960h", 4
WHISPER_MODEL, WHISPER_LAYER = "openai/whisper-small", 5
FRAME_RATE, FIRST_CENTRE = 50, 0.0125  # Hz; seconds
LOW_PASS = butter(5, 6, fs=TICK_RATE, output="sos")
STRENGTHS = np.logspace(1.5, 4.5, 7)
INNER_FOLDS = 3
PIECE_SECONDS = 8  # attention costs the square of the length, so a long recording is quicker in pieces


class Probe:
    """`encode_samples` is apart from `fit` and `predict`, so that folds can share its cost."""

    def __init__(self, weights: np.ndarray | None = None) -> None:
        self.weights = weights  # a row a feature, then the intercept
        transformers.logging.set_verbosity_error()  # it would list every weight past the cut
        transformers.logging.disable_progress_bar()
        self._network = self._load_network().eval()

    def _load_network(self) -> torch.nn.Module:
        return transformers.Wav2Vec2Model.from_pretrained(MODEL, num_hidden_layers=LAYER)

    def encode_samples(self, samples: np.ndarray, ticks: int) -> np.ndarray:
        """One utterance's 16 kHz sound to the layer's output, a row a tick."""
        standard = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
        with torch.inference_mode():
            frames = self._network(torch.from_numpy(standard)[None]).last_hidden_state[0].numpy()
        centres = FIRST_CENTRE + np.arange(len(frames)) / FRAME_RATE
        return make_interp_spline(centres, frames, k=1)((np.arange(ticks) / TICK_RATE).clip(centres[0], centres[-1]))

    def fit(self, encoded: Sequence[np.ndarray], targets: np.ndarray, texts: Sequence[str]) -> Self:
        """The ridge's strength is chosen on held-out texts among these."""
        from sklearn.linear_model import RidgeCV
        from sklearn.model_selection import GroupKFold
        from sklearn.preprocessing import StandardScaler

        known = np.isfinite(targets).all(axis=1)
        groups = np.repeat(texts, [len(rows) for rows in encoded])[known]
        ridge = RidgeCV(STRENGTHS, cv=list(GroupKFold(INNER_FOLDS).split(groups, groups=groups)))
        scaler = StandardScaler()
        ridge.fit(scaler.fit_transform(np.concatenate(encoded)[known]), targets[known])
        slopes = ridge.coef_ / scaler.scale_
        self.weights = np.vstack([slopes.T, ridge.intercept_ - slopes @ scaler.mean_])
        return self

    def predict(self, encoded: np.ndarray) -> np.ndarray:
        return sosfiltfilt(LOW_PASS, encoded @ self.weights[:-1] + self.weights[-1], axis=0)

    def encode_file(self, path: Path) -> np.ndarray:
        """It is decoded and resampled as midsag does it."""
        blocks = list(read_audio(path))
        resampler = Resampler(blocks[0].rate, SAMPLE_RATE)
        samples = np.concatenate([resampler.push_samples(block.samples) for block in blocks])
        step = SAMPLE_RATE // TICK_RATE
        ticks = -(-len(samples) // step)
        pieces = np.array_split(np.arange(ticks), -(-ticks // (PIECE_SECONDS * TICK_RATE)))
        return np.vstack(
            [self.encode_samples(samples[piece[0] * step : (piece[-1] + 1) * step], len(piece)) for piece in pieces]
        )

    def invert_file(self, path: Path) -> np.ndarray:
        return self.predict(self.encode_file(path))


class WhisperProbe(Probe):
    """It runs only the encoder's first layers, and pads no sound to 30 s."""

    def _load_network(self) -> torch.nn.Module:
        self._extractor = transformers.WhisperFeatureExtractor()
        layer_counts = {"encoder_layers": WHISPER_LAYER, "decoder_layers": 0}
        return transformers.WhisperModel.from_pretrained(WHISPER_MODEL, **layer_counts).encoder

    def encode_samples(self, samples: np.ndarray, ticks: int) -> np.ndarray:
        samples, encoder = np.pad(samples, (0, ticks * SAMPLE_RATE // TICK_RATE - len(samples))), self._network
        spectra = self._extractor(samples, sampling_rate=SAMPLE_RATE, padding="longest", return_tensors="pt")
        with torch.inference_mode():
            state = gelu(encoder.conv2(gelu(encoder.conv1(spectra.input_features)))).mT
            state = state + encoder.embed_positions.weight[: state.shape[1]]
            for layer in encoder.layers:
                state = layer(state, None)
        return state[0, :: FRAME_RATE // TICK_RATE].numpy()


def main(weights: Path, directory: Path, *sounds: Path) -> None:
    probe = WhisperProbe(np.load(weights))
    directory.mkdir(parents=True, exist_ok=True)
    for sound in sounds:
        rows = probe.invert_file(sound)
        table = np.column_stack([np.arange(len(rows)) / TICK_RATE, rows])
        np.savetxt(directory / f"{sound.stem}.csv", table, "%.3f", ",", header="time, then the channels")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
