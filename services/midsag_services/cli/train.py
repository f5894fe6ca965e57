"""`midsag train`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from midsag.models.methods import DEFAULT_METHOD, FUSIONS, METHODS
from midsag_services.cli.arguments import Commands, add_command, add_overwrite, add_region, parse_comma_list
from midsag_services.cli.wildcards import expand_wildcards

if TYPE_CHECKING:
    from midsag.corpus.corpus import Corpus
    from midsag.models.card import ModelCard


def register_command(commands: Commands) -> None:
    parser = add_command(commands, "train", run_command, "train a model on the corpus of one speaker, or of several")
    add_corpus_options(parser)
    parser.add_argument(
        "others", type=Path, nargs="*", metavar="CORPUS", help="more speakers, who are mapped into the first's mouth"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL", help="the model file to write")
    parser.add_argument(
        "--inputs",
        type=parse_comma_list,
        help="audio, and video or lips (default: audio,video where there is video)",
    )
    parser.add_argument("--method", choices=METHODS, default=DEFAULT_METHOD, help="default: %(default)s")
    parser.add_argument("--fusion", choices=FUSIONS, help="default: adaptive for pretrained and net, else early")
    parser.add_argument("--lookahead", type=int, metavar="MS", help="the most of the future that the model may use")
    parser.add_argument(
        "--set", type=parse_setting, action="append", default=[], metavar="NAME=VALUE", help="a setting of the method"
    )
    parser.add_argument(
        "--force", action="store_true", help="train even if the units, axes, coil order or timing look wrong"
    )
    add_overwrite(parser)


def add_corpus_options(parser: ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, metavar="CORPUS", help="the corpus directory")
    parser.add_argument("--seed", type=int, default=0, help="the seed of every random choice (default: %(default)s)")
    add_region(parser)


def parse_setting(text: str) -> tuple[str, Any]:
    name, value = text.split("=", 1)
    return name.replace("-", "_"), parse_setting_value(value)


def parse_setting_value(text: str) -> Any:
    try:
        return json.loads(text.lower())
    except ValueError:
        return text


def open_corpus(arguments: Namespace) -> "Corpus":
    from msgspec.structs import replace

    from midsag.corpus.corpus import Corpus

    corpus = Corpus(arguments.corpus)
    if arguments.region:
        corpus.config = replace(corpus.config, region=arguments.region)
    if corpus.left_out:
        names = ", ".join(corpus.left_out[:5]) + ", …" * (len(corpus.left_out) > 5)
        print(f"Left out {len(corpus.left_out)} without both coils and sound or video: {names}", file=sys.stderr)
    return corpus


def run_command(arguments: Namespace) -> None:
    from midsag.core.files import announce_private_file
    from midsag.training.train import train
    from midsag_services.cli.model_output import require_model_output

    arguments.corpus, *others = expand_wildcards([arguments.corpus, *arguments.others])
    corpora = [open_corpus(arguments), *(open_corpus(Namespace(corpus=path, region=None)) for path in others)]
    inputs = [file for corpus in corpora for file in corpus.files]
    require_model_output(arguments.output, corpora[0].speaker, arguments.overwrite, keep=inputs)
    model = train(
        corpora,
        arguments.inputs,
        arguments.method,
        arguments.fusion,
        arguments.lookahead,
        arguments.seed,
        dict(arguments.set),
        arguments.force,
    )
    model.save(arguments.output)
    if model.has_face_images:
        announce_private_file(arguments.output, "small pictures of the speaker's face")
    _print_errors(model.card)
    print(f"Saved {arguments.output}" + ". It reads whole utterances, so it is for files only." * model.whole_utterance)


def _print_errors(card: "ModelCard") -> None:
    if len(card.trained_on) > 1:
        print(f"Trained on {', '.join(card.trained_on)}, in the mouth of {card.speaker}.")
    print(f"{card.speaker}: {card.utterances} utterances, {card.seconds:.0f} s. Tongue error on held-out texts:")
    for name, error in card.held_out.items():
        if name == "mean":
            print(f"  {'the mean position':18}{error.rmse_mm:6.2f} mm")
        elif name != "fused" or card.fusion:
            label = f"{card.fusion} fusion" if name == "fused" else name
            print(f"  {label:18}{error.rmse_mm:6.2f} mm   r = {error.correlation:.3f}")
