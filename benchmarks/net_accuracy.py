"""The network on real speech, beside its peers: accuracy, noise, failing inputs, intervals, look-ahead and cost."""

import json
import tempfile
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from conditions import (
    CLEAN,
    list_faulty_conditions,
    list_noisy_conditions,
    list_out_of_domain_conditions,
    list_quiet_conditions,
)
from midsag.core.files import write_atomically
from midsag.models.methods import FUSIONS
from midsag.models.model import Model
from midsag.training.settings import Settings
from midsag_services.cli.train import parse_setting
from net_targets import LOOKAHEAD_MS, Findings, compare_with_best_input, print_targets
from net_timing import measure_reach_ms, measure_tick_ms, measure_training_seconds
from noises import Voices
from protocol import make_parser, report_result
from stem_e2va import SPEAKERS, link_corpus
from trials import STAGES, Outcome, Speaker, Trial

PARTS = ("peers", "accuracy", "noise", "curve", "cost")


def measure_speaker(speaker: Speaker, voices: Voices, store: Path, arguments: Namespace) -> Findings:
    settings = Settings(("audio", "lips"), "net", arguments.fusion, LOOKAHEAD_MS, options=dict(arguments.set))
    parts, results = (
        arguments.only,
        Findings(speaker.name, get_peer_results(speaker, voices, store, "peers" in arguments.only)),
    )
    conditions = list_quiet_conditions() if "accuracy" in parts else {}
    if "noise" in parts:
        conditions |= (
            {CLEAN: list}
            | list_noisy_conditions(voices)
            | list_faulty_conditions()
            | list_out_of_domain_conditions(voices)
        )
    if conditions:
        trial = Trial(speaker, settings, store)
        results.outcomes = trial.run_conditions(conditions)
        print_outcomes(speaker.name, results.outcomes)
        results.reach_ms = measure_reach_ms(Model.load(trial.paths[0]), trial.list_samples(0))
    for lookahead in arguments.lookahead if "curve" in parts else ():
        trial = Trial(speaker, replace(settings, inputs=("audio",), lookahead_ms=lookahead), store)
        figures = trial.run_conditions({CLEAN: list})[CLEAN]["audio"]
        report_result(speaker.name, f"audio alone, {lookahead} ms ahead", figures[:2])
        results.curve[lookahead] = figures.rmse
    if "cost" in parts:
        complete = store / f"{speaker.name}-whole.midsag"
        results.training_seconds = measure_training_seconds(speaker.directory, settings, complete)
        model, utterances = Model.load(complete), speaker.get_dataset(settings.front_end).utterances
        results.tick_ms = {
            sensor: measure_tick_ms(model, modality, utterances) for modality, sensor in model.sensors.items()
        }
    return results


def get_peer_results(speaker: Speaker, voices: Voices, store: Path, expected: bool) -> dict[str, float]:
    """Their figures are kept beside the models, for the later pieces of a run."""
    path = store / f"{speaker.name}-peers.json"
    if expected:
        from net_peers import measure_peers  # loads torch

        results = measure_peers(speaker, voices, store)
        with write_atomically(path) as partial:
            partial.write_text(json.dumps(results))
    results = json.loads(path.read_text()) if path.exists() else {}
    for name, result in results.items():
        report_result(speaker.name, name, result)
    return {name: error for name, (error, _) in results.items()}


def print_outcomes(speaker: str, outcomes: Mapping[str, Outcome]) -> None:
    stages = "".join(f"{stage:>7}" for stage in STAGES.values())
    print(f"{'':36}{'RMSE, mm':>21}{'fused over':>12}{'r':>21}{'in the 90% intervals':>21}{'mean sd, mm':>21}")
    print(f"{'':36}{stages}{'the better':>12}{stages * 3}")
    for name, outcome in outcomes.items():
        errors, *others = (
            "".join(format(value, style) for value in values)
            for values, style in zip(zip(*outcome.values(), strict=True), ("7.3f", "7.3f", "7.1%", "7.2f"), strict=True)
        )
        print(f"{speaker:5} {name:30}{errors}{compare_with_best_input(outcome):+12.1%}{''.join(others)}", flush=True)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--models", type=Path, metavar="FOLDER", help="keep and reuse models; empty it after a change")
    parser.add_argument("--fusion", choices=FUSIONS, default="adaptive", help="default: %(default)s")
    parser.add_argument("--lookahead", type=int, nargs="+", default=[0, 40, 80, 200], metavar="MS", help="of the curve")
    parser.add_argument(
        "--set", type=parse_setting, action="append", default=[], metavar="NAME=VALUE", help="as in training"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        store = arguments.models or Path(directory)
        store.mkdir(parents=True, exist_ok=True)
        speakers, findings = (
            {name: Speaker(link_corpus(arguments.data, name, Path(directory))) for name in SPEAKERS},
            [],
        )
        for name in arguments.speakers:
            voices = [sound for other in SPEAKERS if other != name for sound in speakers[other].sounds.values()]
            findings.append(measure_speaker(speakers[name], voices, store, arguments))
    print_targets(findings)


if __name__ == "__main__":
    main()
