"""The network: residual causal convolutions, a step every 40 ms, and their gradient.

Rows are in time order. Where `spacing` sequences are interleaved, one step back is `spacing` rows back.
Weights may have a leading axis for the members of an ensemble.
"""

from dataclasses import dataclass, field

import numpy as np

DILATIONS = (1, 2, 4, 1, 2)
TAPS = 3

Weights = dict[str, np.ndarray]


@dataclass
class Tape:
    """The activations that a training pass keeps for backpropagation."""

    rng: np.random.Generator
    dropout: float
    activations: list[np.ndarray] = field(default_factory=list)


def initialise_weights(inputs: int, width: int, outputs: int, rng: np.random.Generator) -> Weights:
    blocks = len(DILATIONS)
    weights = {
        "first": rng.normal(0, inputs**-0.5, (inputs, width)),
        "blocks": rng.normal(0, (TAPS * width * blocks) ** -0.5, (blocks, TAPS, width, width)),
        "biases": np.zeros((blocks + 1, 1, width)),
        "last": np.zeros((width, outputs)),
        "offset": np.zeros((1, outputs)),
    }
    return {name: values.astype(np.float32) for name, values in weights.items()}


def create_empty_history(weights: Weights, spacing: int) -> list[np.ndarray]:
    *members, _, width = weights["first"].shape
    return [np.zeros((*members, (TAPS - 1) * dilation * spacing, width), np.float32) for dilation in DILATIONS]


def run_forward(weights: Weights, rows: np.ndarray, history: list[np.ndarray], tape: Tape | None = None) -> np.ndarray:
    """Continue from `history`, and update it."""
    count = len(rows)
    state = rows @ weights["first"] + weights["biases"][..., -1, :, :]
    for block, past in enumerate(history):
        joined, shift = np.concatenate([past, _apply_activation(state, tape)], axis=-2), past.shape[-2] // (TAPS - 1)
        history[block] = joined[..., count:, :]
        state += weights["biases"][..., block, :, :]
        for tap in range(TAPS):
            state += joined[..., tap * shift : tap * shift + count, :] @ weights["blocks"][..., block, tap, :, :]
    return _apply_activation(state, tape) @ weights["last"] + weights["offset"]


def _apply_activation(state: np.ndarray, tape: Tape | None) -> np.ndarray:
    active = np.maximum(state, 0)
    if tape:
        kept = tape.rng.integers(0, 256, active.shape, np.uint8) >= round(256 * tape.dropout)
        active *= kept * np.float32(1 / (1 - tape.dropout))
        tape.activations.append(active)
    return active


def run_backward(weights: Weights, rows: np.ndarray, spacing: int, tape: Tape, slope: np.ndarray) -> Weights:
    """The gradient of each weight from that of the outputs, for one member's pass from an empty history."""
    *inner, last = tape.activations
    gain, count = np.float32(1 / (1 - tape.dropout)), len(rows)
    gradient = {"last": last.T @ slope, "offset": slope.sum(axis=0, keepdims=True)}
    gradient |= {name: np.empty_like(weights[name]) for name in ("blocks", "biases")}
    slope = slope @ (gain * weights["last"].T) * (last > 0)
    for block, active in reversed(list(enumerate(inner))):
        gradient["biases"][block] = slope.sum(axis=0)
        inward = np.zeros_like(slope)
        for tap in range(TAPS):
            back = (TAPS - 1 - tap) * DILATIONS[block] * spacing
            gradient["blocks"][block, tap] = active[: count - back].T @ slope[back:]
            inward[: count - back] += slope[back:] @ (gain * weights["blocks"][block, tap].T)
        slope += inward * (active > 0)
    gradient["biases"][-1], gradient["first"] = slope.sum(axis=0), rows.T @ slope
    return gradient
