"""What the network is measured against. It needs the `bench` extra."""

from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from conditions import list_noisy_conditions
from midsag.audio.front_ends import LspFrontEnd
from midsag.core.progress import announce_step, show_progress
from midsag.training.settings import Settings
from midsag.training.splits import split_folds
from net_targets import LATE_RVM, PROBE, RVM_AUDIO, RVM_EARLY
from noises import Voices
from probe import Probe
from protocol import FOLDS, score_pairs, select_tongue
from rvm_peer import cross_validate_on_sample, make_fastrvm
from trials import Speaker, Trial


def measure_peers(speaker: Speaker, voices: Voices, store: Path) -> dict[str, tuple[float, float]]:
    """The RMSE and r of each."""
    corpus, inputs = speaker.get_dataset(LspFrontEnd()), {RVM_AUDIO: ("audio",), RVM_EARLY: ("audio", "lips")}
    announce_step(f"{speaker.name}: fitting fastrvm, which takes minutes")
    fits = Parallel(-1)(delayed(cross_validate_on_sample)(corpus, make_fastrvm(), item) for item in inputs.values())
    late = Trial(speaker, Settings(("audio", "lips"), "rvm", "late"), store).run_conditions(
        list_noisy_conditions(voices, [0])
    )
    return (
        {PROBE: measure_probe(speaker)}
        | {name: result for name, (result, _) in zip(inputs, fits, strict=True)}
        | {f"{LATE_RVM}, {name}": outcome["fused"][:2] for name, outcome in late.items()}
    )


def measure_probe(speaker: Speaker) -> tuple[float, float]:
    corpus, probe, pairs = speaker.get_dataset(LspFrontEnd()), Probe(), []
    encoded = {
        utterance.stem: probe.encode_samples(speaker.sounds[utterance.stem], len(utterance.targets))
        for utterance in show_progress(corpus.utterances, "Running wav2vec2")
    }
    for training, test in split_folds(corpus.utterances, FOLDS):
        texts = [utterance.text for utterance in training]
        probe.fit([encoded[utterance.stem] for utterance in training], select_tongue(corpus, training), texts)
        pairs.append(
            (
                np.concatenate([probe.predict(encoded[utterance.stem]) for utterance in test]),
                select_tongue(corpus, test),
            )
        )
    return score_pairs(pairs)
