"""The causal encoder, a step every 40 ms. One definition runs on NumPy arrays live, and on JAX arrays in training.

Rows are in time order. Where `spacing` sequences are interleaved, one step back is `spacing` rows back.
"""

from types import ModuleType
from typing import Any

import numpy as np

from midsag.audio.mel import BANDS
from midsag.models.net.inputs import WINDOW

Array = Any  # of NumPy or JAX
Weights = dict[str, Array]

WIDTH = 256
DILATIONS = (1, 2, 1, 4, 1, 6, 2, 1)
TAPS = 4
_HIDDEN_WIDTH = 512
# A gated average over the last 2.6 s describes the voice and the channel to the later blocks.
_POOLING_BLOCK, _POOLING_STEPS, _POOLING_WIDTH = 3, 64, 64
_FACE_BLOCK, _FACE_WIDTH = 4, 64
_BLOCK_NAMES = [f"block{block}" for block in range(len(DILATIONS))]
# NumPy converts a Python scalar at each call, which costs more than the arithmetic on one row.
_ZERO, _WIDTH_FLOAT, _EPSILON = (np.array(value, np.float32) for value in (0, WIDTH, 1e-6 * WIDTH))
LEVEL_CENTRE, LEVEL_SCALE = -7.0, 3.5  # of log-mel values relative to the peak level


def initialise_encoder(rng: np.random.Generator) -> Weights:
    weights = create_linear_layer("input", BANDS * WINDOW, WIDTH, rng)
    weights |= create_linear_layer("pooling_in", WIDTH, _POOLING_WIDTH + 1, rng)
    weights |= create_linear_layer("pooling_out", _POOLING_WIDTH, WIDTH, rng, 0)
    for name in _BLOCK_NAMES:
        taps = rng.normal(0, 0.4, (TAPS, WIDTH)) + 0.7 * (np.arange(TAPS) == TAPS - 1)[:, None]
        weights[f"{name}.taps"] = taps.astype(np.float32)
        weights |= create_linear_layer(f"{name}_in", WIDTH, _HIDDEN_WIDTH, rng)
        weights |= create_linear_layer(f"{name}_out", _HIDDEN_WIDTH, WIDTH, rng, 0.2)
    return weights


def initialise_face_branch(feature_count: int, rng: np.random.Generator) -> Weights:
    """It adds nothing to the encoder's state until it is trained."""
    weights = create_linear_layer("face_in", feature_count * WINDOW, _FACE_WIDTH, rng)
    return weights | create_linear_layer("face_out", _FACE_WIDTH, WIDTH, rng, 0)


def select_encoder_weights(weights: Weights) -> Weights:
    """Without heads and without the face branch."""
    return {name: values for name, values in weights.items() if name.startswith(("input", "pooling", "block"))}


def round_weights(weights: Weights) -> Weights:
    """Half precision in float32 arrays, which halves the compressed file and needs no conversion live."""
    return {name: np.asarray(values, np.float16).astype(np.float32) for name, values in weights.items()}


def create_linear_layer(name: str, inputs: int, outputs: int, rng: np.random.Generator, gain: float = 1.0) -> Weights:
    matrix = rng.normal(0, gain / np.sqrt(inputs), (inputs, outputs))
    return {f"{name}.matrix": matrix.astype(np.float32), f"{name}.bias": np.zeros(outputs, np.float32)}


def apply_linear(weights: Weights, name: str, rows: Array) -> Array:
    return rows @ weights[f"{name}.matrix"] + weights[f"{name}.bias"]


def create_empty_history(spacing: int) -> dict[str, Array]:
    history = {
        name: np.zeros(((TAPS - 1) * dilation * spacing, WIDTH), np.float32)
        for name, dilation in zip(_BLOCK_NAMES, DILATIONS, strict=True)
    }
    return history | {"pooling": np.zeros((_POOLING_STEPS * spacing, _POOLING_WIDTH + 1), np.float32)}


def run_encoder(weights: Weights, windows: Array, history: dict[str, Array]) -> Array:
    """Steps × WIDTH from steps × (features × WINDOW). It continues from `history`, and updates it.

    The features are standardised log-mel bands, which may be followed by those of the face.
    """
    xp, face = windows.__array_namespace__(), windows[:, BANDS * WINDOW :]
    state = apply_linear(weights, "input", windows[:, : BANDS * WINDOW])
    for block, name in enumerate(_BLOCK_NAMES):
        if block == _POOLING_BLOCK:
            state = state + _pool_context(xp, weights, _normalise_rows(xp, state), history)
        if block == _FACE_BLOCK and face.shape[1]:
            state = state + apply_linear(weights, "face_out", xp.maximum(apply_linear(weights, "face_in", face), 0))
        mixed = _convolve_channels(xp, weights[f"{name}.taps"], _normalise_rows(xp, state), history, name)
        hidden = xp.maximum(apply_linear(weights, f"{name}_in", mixed), _ZERO)
        state = state + apply_linear(weights, f"{name}_out", hidden * hidden)
    return _normalise_rows(xp, state)


def _convolve_channels(xp: ModuleType, taps: Array, rows: Array, history: dict[str, Array], name: str) -> Array:
    """A depthwise causal convolution."""
    count, shift = len(rows), len(history[name]) // (TAPS - 1)
    joined = xp.concat([history[name], rows])
    history[name] = joined[count:]
    if count == 1:  # live, where the number of calls sets the cost
        return xp.add.reduce(joined[::shift] * taps, 0, keepdims=True)
    return sum(joined[tap * shift : tap * shift + count] * taps[tap] for tap in range(TAPS))


def _normalise_rows(xp: ModuleType, rows: Array) -> Array:
    return rows * xp.sqrt(_WIDTH_FLOAT / (xp.add.reduce(rows * rows, 1, keepdims=True) + _EPSILON))


def _pool_context(xp: ModuleType, weights: Weights, rows: Array, history: dict[str, Array]) -> Array:
    count, length = len(rows), len(history["pooling"])
    spacing, projected = length // _POOLING_STEPS, apply_linear(weights, "pooling_in", rows)
    gate = (1 + xp.tanh(projected[:, :1])) / 2
    joined = xp.concat([history["pooling"], xp.concat([gate, gate * projected[:, 1:]], axis=1)])
    history["pooling"] = joined[count:]
    # Doubling the span at each pass gives window sums whose rounding does not depend on the chunk size.
    sums, span = joined[spacing:], spacing
    while span < length:
        sums, span = sums[span:] + sums[:-span], 2 * span
    return apply_linear(weights, "pooling_out", sums[:, 1:] / (sums[:, :1] + 1))
