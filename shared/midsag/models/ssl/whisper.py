"""The first layers of Whisper's encoder (Radford et al., 2022), in JAX, so that no second framework is installed."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np

from midsag.audio.front_ends import SAMPLE_RATE
from midsag.core.arrays import view_windows
from midsag.core.errors import MidsagError

REPOSITORY = "openai/whisper-small"
LAYER_COUNT = 5  # this layer predicts coil positions best
WIDTH = 768
FRAME_SAMPLES = 320  # frame k is centred on sample k × FRAME_SAMPLES
_HEAD_SIZE = 64
_FFT_SIZE, _HOP, _BAND_COUNT = 400, 160, 80
# In frames. Attention is quadratic in the length, and each padded length is compiled separately.
_MAX_SEGMENT, _OVERLAP, _PADDING_MULTIPLE = 832, 32, 32

Parameters = dict[str, jax.Array]


def compute_hidden_states(samples: np.ndarray) -> np.ndarray:
    """Frames × WIDTH, from 16 kHz `samples` of any length, with the position embedding subtracted."""
    spectra = compute_whisper_mel(samples)
    frame_count = len(spectra) // 2
    segments = []
    for indices in np.array_split(np.arange(frame_count), -(-frame_count // _MAX_SEGMENT)):
        start, stop = max(0, indices[0] - _OVERLAP), min(frame_count, indices[-1] + 1 + _OVERLAP)
        padded = np.pad(spectra[2 * start : 2 * stop], ((0, 2 * ((start - stop) % _PADDING_MULTIPLE)), (0, 0)))
        segments.append(np.asarray(_run_encoder(*_load_parameters(), padded, stop - start))[indices - start])
    return np.concatenate(segments)


def compute_whisper_mel(samples: np.ndarray) -> np.ndarray:
    """Whisper's input features at 100 Hz, with an even row count."""
    padded = np.pad(samples, (_FFT_SIZE // 2, _FFT_SIZE // 2 + _HOP), "reflect")
    frames = view_windows(padded, _FFT_SIZE)[::_HOP][: 2 * (len(samples) // FRAME_SAMPLES + 1)]
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(_FFT_SIZE + 1)[:-1].astype(np.float32))))
    levels = np.log10(np.maximum(power @ _create_slaney_filters(), 1e-10))
    return (np.maximum(levels, levels.max() - 8) / 4 + 1).astype(np.float32)


@cache
def _create_slaney_filters() -> np.ndarray:
    log_step = np.log(6.4) / 27  # the scale is linear up to 15 mel (1 kHz), and logarithmic above
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / log_step, _BAND_COUNT + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(log_step * (mels - 15)))
    bins = np.fft.rfftfreq(_FFT_SIZE, 1 / SAMPLE_RATE)
    filters = [np.interp(bins, corners, [0, 2 / np.ptp(corners), 0]) for corners in view_windows(edges, 3)]
    return np.array(filters, np.float32).T


@cache
def _load_parameters() -> tuple[Parameters, list[Parameters]]:
    try:
        from huggingface_hub import hf_hub_download
        from safetensors import safe_open
    except ImportError as error:
        raise MidsagError(f'{error.name} is not installed. Run pip install ".[pretraining]" in the clone.') from error
    try:
        path = hf_hub_download(REPOSITORY, "model.safetensors")
    except OSError as error:
        raise MidsagError(
            f"{REPOSITORY}: cannot be downloaded from huggingface.co ({type(error).__name__}). "
            "Connect to the internet for the first run, which downloads 1 GB."
        ) from error
    with safe_open(path, "numpy") as file:
        names = file.keys()

        def read_group(prefix: str) -> Parameters:
            return {
                name.removeprefix(prefix): jnp.asarray(file.get_tensor(name).T)
                for name in names
                if name.startswith(prefix) and "layers" not in name.removeprefix(prefix)
            }

        return read_group("model.encoder."), [read_group(f"model.encoder.layers.{i}.") for i in range(LAYER_COUNT)]


@jax.jit
def _run_encoder(stem: Parameters, layers: list[Parameters], spectra: jax.Array, frame_count: int) -> jax.Array:
    state = _apply_convolution(stem, "conv2", _apply_convolution(stem, "conv1", spectra, 1), 2)
    positions = stem["embed_positions.weight"].T[: len(state)]
    mask = jnp.where(jnp.arange(len(state)) < frame_count, 0, -jnp.inf)
    state += positions
    for layer in layers:
        normalised = _apply_layer_norm(layer, "self_attn_layer_norm", state)
        query, key, value = (
            _apply_linear(layer, f"self_attn.{part}_proj", normalised)
            .reshape(len(state), -1, _HEAD_SIZE)
            .swapaxes(0, 1)
            for part in "qkv"
        )
        attended = jax.nn.softmax(query @ key.mT * _HEAD_SIZE**-0.5 + mask) @ value
        state += _apply_linear(layer, "self_attn.out_proj", attended.swapaxes(0, 1).reshape(state.shape))
        hidden = _apply_linear(layer, "fc1", _apply_layer_norm(layer, "final_layer_norm", state))
        state += _apply_linear(layer, "fc2", jax.nn.gelu(hidden))
    return state - positions


def _apply_convolution(parameters: Parameters, name: str, rows: jax.Array, stride: int) -> jax.Array:
    padded, kernel = jnp.pad(rows, ((1, 1), (0, 0))), parameters[f"{name}.weight"]
    outputs = sum(padded[tap : tap + len(rows) : stride] @ matrix for tap, matrix in enumerate(kernel))
    return jax.nn.gelu(outputs + parameters[f"{name}.bias"])


def _apply_linear(parameters: Parameters, name: str, rows: jax.Array) -> jax.Array:
    return rows @ parameters[f"{name}.weight"] + parameters.get(f"{name}.bias", 0)


def _apply_layer_norm(parameters: Parameters, name: str, rows: jax.Array) -> jax.Array:
    return jax.nn.standardize(rows, epsilon=1e-5) * parameters[f"{name}.weight"] + parameters[f"{name}.bias"]
