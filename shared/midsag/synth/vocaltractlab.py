"""Sound and coils from VocalTractLab. It is GPL, so only this module imports it, and only when called."""

import ctypes
import os
import tempfile
from pathlib import Path
from types import ModuleType
from xml.etree import ElementTree

import numpy as np

from midsag.core.arrays import interpolate_rows
from midsag.core.coils import STANDARD, list_channels
from midsag.core.errors import MidsagError
from midsag.core.timebase import TICK_RATE
from midsag.synth.script import Utterance

AUDIO_RATE = 44_100
COIL_RATE = 100
CHANNELS = list_channels(STANDARD)
MM_PER_CM = 10
SAMPA = str.maketrans("θðʃʒçŋɛø", "TDSZCNE2")
REST_VOWEL = "@"
REST_S = 0.04
# The default score releases lung pressure 120 ms before the last phone ends, so its label would cover silence.
LONGER_BREATH_S = 0.08
SEMITONE_REFERENCE_HZ = 1.0
# In the upper outline, the points from the uvula to the gum of the upper incisors.
PALATE_POINTS = slice(9, 22)


def load_synthesiser() -> ModuleType:
    try:
        import vocaltractlab_cython
    except ImportError as error:
        raise MidsagError(
            "VocalTractLab is not installed. It is GPL, so it comes only with the `synth` extra: "
            "in midsag's source directory, run `pip install '.[synth]'`."
        ) from error
    return vocaltractlab_cython


def synthesise_utterance(utterance: Utterance) -> tuple[np.ndarray, np.ndarray]:
    """The sound at AUDIO_RATE, and CHANNELS in mm at COIL_RATE, both exactly as long as the utterance."""
    synthesiser = load_synthesiser()
    with tempfile.TemporaryDirectory() as scratch:
        score = _write_score(utterance, Path(scratch))
        sound = synthesiser.gesture_file_to_audio(str(score))
        coils = _trace_coils(score, np.arange(utterance.ticks * COIL_RATE // TICK_RATE) / COIL_RATE)
    return sound[: utterance.ticks * AUDIO_RATE // TICK_RATE], coils


def extract_palate() -> np.ndarray:
    """The hard and the raised soft palate in the coils' frame: points × (x, y) in mm, front to back."""
    synthesiser = load_synthesiser()
    outline = synthesiser.get_outlines(synthesiser.get_shape(REST_VOWEL, "tract"))["upper"]
    return MM_PER_CM * outline[PALATE_POINTS][::-1]


def _write_score(utterance: Utterance, directory: Path) -> Path:
    segments, score = directory / "phones.seg", directory / "score.ges"
    segments.write_text(
        "".join(
            f"name = {phone.translate(SAMPA)}; duration_s = {length:.3f};\n"
            for phone, length in zip(utterance.phones, np.diff(utterance.bounds_s), strict=True)
        )
    )
    load_synthesiser().phoneme_file_to_gesture_file(str(segments), str(score))
    tree = ElementTree.parse(score)
    tiers = {tier.attrib["type"].removesuffix("-gestures"): tier for tier in tree.getroot()}

    # Start in the posture in which every score ends, so that utterances join without a jump.
    _lengthen_gesture(tiers["vowel"][0], -REST_S)
    tiers["vowel"].insert(0, _create_gesture(REST_VOWEL, REST_S, 0.012))
    _lengthen_gesture(tiers["lung-pressure"][1], LONGER_BREATH_S)
    semitones = 12 * np.log2(np.array(utterance.pitch_hz) / SEMITONE_REFERENCE_HZ)
    step = utterance.bounds_s[-1] / len(semitones)
    tiers["f0"][:] = [_create_gesture(f"{target:.3f}", step, 0.03) for target in semitones]
    _lengthen_gesture(tiers["f0"][-1], 0.01)  # so that rounding never leaves the sound short
    tree.write(score)
    return score


def _create_gesture(value: str, length_s: float, time_constant_s: float) -> ElementTree.Element:
    timing = {"duration_s": f"{length_s:.6f}", "time_constant_s": str(time_constant_s)}
    return ElementTree.Element("gesture", {"value": value, "slope": "0", **timing, "neutral": "0"})


def _lengthen_gesture(gesture: ElementTree.Element, seconds: float) -> None:
    gesture.set("duration_s", f"{float(gesture.attrib['duration_s']) + seconds:.6f}")


def _trace_coils(score: Path, times_s: np.ndarray) -> np.ndarray:
    # The Python package does not wrap this call, but it has loaded and set up the library that has it.
    library = next(Path(load_synthesiser().__path__[0]).glob("libVocalTractLabApi.*"))
    export = score.with_suffix(".ema")
    if code := ctypes.CDLL(str(library)).vtlGesturalScoreToEma(os.fsencode(score), os.fsencode(export)):
        raise MidsagError(f"VocalTractLab could not trace the coils (error {code}). Reinstall the `synth` extra.")
    _comment, header, *rows = export.read_text().splitlines()
    columns = dict(zip(header.split(), np.loadtxt(rows).T, strict=True))
    traces = [columns[f"{channel.replace('_', '-')}[cm]"] for channel in CHANNELS]
    return MM_PER_CM * interpolate_rows(columns["time[s]"], np.column_stack(traces), times_s)
