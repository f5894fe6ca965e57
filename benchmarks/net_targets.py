"""The network's targets, each judged on what has been measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from conditions import APART, CLEAN, GAINS, JOINED, format_noise_name, list_faulty_conditions, list_noisy_conditions
from noises import NOISES
from trials import Outcome

PROBE, RVM_AUDIO, RVM_EARLY = "probe", "fastrvm, audio", "fastrvm, early fusion"
LATE_RVM = "rvm, late fusion"
LOOKAHEAD_MS, FRAMING_MS = 80, 30
AT_0_DB = [format_noise_name(kind, 0) for kind in NOISES]
Verdict = tuple[str, bool]


@dataclass
class Findings:
    """One speaker's results. Parts that were not run stay empty."""

    speaker: str
    peers: dict[str, float] = field(default_factory=dict)  # RMSE
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by condition
    curve: dict[int, float] = field(default_factory=dict)  # RMSE by look-ahead
    reach_ms: float | None = None
    training_seconds: float | None = None
    tick_ms: dict[str, float] = field(default_factory=dict)


def compare_with_best_input(outcome: Outcome) -> float:
    return outcome["fused"].rmse / min(outcome["audio"].rmse, outcome["lips"].rmse) - 1


def print_targets(speakers: Sequence[Findings]) -> None:
    targets = {
        "Audio alone at least 3% below the probe": _check_audio_alone,
        "Fused at least 22% below fastrvm's early fusion (the goal is 29%)": _check_fused_error,
        "Audio alone with no look-ahead at least 10% below fastrvm": _check_no_lookahead,
        "Fused at most 1% above the better single input": _check_never_worse,
        "Fused at 0 dB at least 20% below late fusion of RVMs": _check_in_noise,
        "A gain of ±20 dB, or one long stream, costs at most 3%": _check_gain_and_stream,
        "The 90% intervals hold 87 to 93% on clean speech, and at least 80% at 0 dB": _check_intervals,
        f"A change reaches back at most {LOOKAHEAD_MS + FRAMING_MS} ms": _check_causality,
        "Training takes at most 300 s, and a tick at most 1 ms a modality": _check_cost,
    }
    for title, judge in targets.items():
        lines = [f"  {'met' if met else 'MISSED':7}{words}" for words, met in judge(speakers)]
        print(title, *lines or ["  not measured"], sep="\n")


def _check_margin(speakers: str, pairs: Sequence[tuple[float, float]], margin: float) -> Iterator[Verdict]:
    if pairs:
        change = fmean(own_result / peer_result for own_result, peer_result in pairs) - 1
        figures = "; ".join(f"{own_result:.3f} against {peer_result:.3f} mm" for own_result, peer_result in pairs)
        yield f"{speakers}: {change:+.1%} ({figures})", change <= -margin


def _format_names(speakers: Sequence[Findings]) -> str:
    return " and ".join(speaker.speaker for speaker in speakers)


def _check_audio_alone(speakers: Sequence[Findings]) -> Iterator[Verdict]:
    for speaker in speakers:
        if speaker.peers and CLEAN in speaker.outcomes:
            yield from _check_margin(
                speaker.speaker, [(speaker.outcomes[CLEAN]["audio"].rmse, speaker.peers[PROBE])], 0.03
            )


def _check_fused_error(speakers: Sequence[Findings]) -> Iterator[Verdict]:
    ready = [speaker for speaker in speakers if speaker.peers and CLEAN in speaker.outcomes]
    return _check_margin(
        _format_names(ready),
        [(speaker.outcomes[CLEAN]["fused"].rmse, speaker.peers[RVM_EARLY]) for speaker in ready],
        0.22,
    )


def _check_no_lookahead(speakers: Sequence[Findings]) -> Iterator[Verdict]:
    ready = [speaker for speaker in speakers if speaker.peers and 0 in speaker.curve]
    return _check_margin(
        _format_names(ready), [(speaker.curve[0], speaker.peers[RVM_AUDIO]) for speaker in ready], 0.10
    )


def _check_never_worse(speakers: Sequence[Findings]) -> Iterator[Verdict]:
    groups = {
        "clean and noisy": [CLEAN, *list_noisy_conditions([])],
        "cut, frozen or silent": list(list_faulty_conditions()),
    }
    for speaker in speakers:
        for group, names in groups.items():
            if speaker.outcomes.keys() >= set(names):
                excess, worst = max((compare_with_best_input(speaker.outcomes[name]), name) for name in names)
                yield f"{speaker.speaker}, {group}: {excess:+.1%} at worst ({worst})", excess <= 0.01


def _check_in_noise(speakers: Sequence[Findings]) -> Iterator[Verdict]:
    for speaker in speakers:
        for name in AT_0_DB:
            if speaker.peers and name in speaker.outcomes:
                pair = speaker.outcomes[name]["fused"].rmse, speaker.peers[f"{LATE_RVM}, {name}"]
                yield from _check_margin(f"{speaker.speaker}, {name}", [pair], 0.20)


def _check_gain_and_stream(speakers: Sequence[Findings]) -> Iterator[Verdict]:
    for speaker in speakers:
        for name, typical in (dict.fromkeys(GAINS, CLEAN) | {JOINED: APART}).items():
            if outcome := speaker.outcomes.get(name):
                cost, stage = max((outcome[key].rmse / speaker.outcomes[typical][key].rmse - 1, key) for key in outcome)
                yield f"{speaker.speaker}, {name}: {cost:+.1%} at worst ({stage})", cost <= 0.03


def _check_intervals(speakers: Sequence[Findings]) -> Iterator[Verdict]:
    for speaker in speakers:
        for name, (low, high) in ({CLEAN: (0.87, 0.93)} | dict.fromkeys(AT_0_DB, (0.8, 1))).items():
            if outcome := speaker.outcomes.get(name):
                fractions = ", ".join(f"{stage} {figures.covered:.1%}" for stage, figures in outcome.items())
                yield (
                    f"{speaker.speaker}, {name}: {fractions}",
                    all(low <= first.covered <= high for first in outcome.values()),
                )


def _check_causality(speakers: Sequence[Findings]) -> Iterator[Verdict]:
    for speaker in speakers:
        if speaker.reach_ms is not None:
            yield f"{speaker.speaker}: {speaker.reach_ms:.0f} ms at most", speaker.reach_ms <= LOOKAHEAD_MS + FRAMING_MS


def _check_cost(speakers: Sequence[Findings]) -> Iterator[Verdict]:
    for speaker in speakers:
        if speaker.training_seconds is not None:
            yield f"{speaker.speaker}: {speaker.training_seconds:.0f} s to train", speaker.training_seconds <= 300
        for sensor, cost in speaker.tick_ms.items():
            yield f"{speaker.speaker}, {sensor}: {cost:.2f} ms of CPU a tick", cost <= 1
