"""`midsag measure`."""

from argparse import Namespace
from pathlib import Path

from midsag_services.cli.align import add_study_options
from midsag_services.cli.arguments import (
    Commands,
    add_command,
    add_model,
    add_overwrite,
    parse_comma_list,
    parse_plot_path,
)
from midsag_services.cli.evaluate import add_scheduler
from midsag_services.cli.wildcards import expand_wildcards


def register_command(commands: Commands) -> None:
    parser = add_command(commands, "measure", run_command, "measure each segment of many recordings, into one table")
    add_study_options(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="TABLE.csv", help="the table to write")
    add_model(parser, "--model", help="estimate with it (default: the recordings' own coils, or else base)")
    parser.add_argument("--labels", type=Path, metavar="DIRECTORY", help="of TextGrids, if not beside the recordings")
    parser.add_argument("--speaker-pattern", metavar="REGEX", help="finds the speaker in a recording's name")
    parser.add_argument(
        "--points", type=parse_points, default=(0.5,), metavar="LIST", help="fractions of each segment (default: 0.5)"
    )
    parser.add_argument(
        "--normalise", nargs="?", const="z", choices=("z", "centre"), help="add columns relative to each speaker"
    )
    parser.add_argument(
        "--gestures",
        nargs="?",
        const="auto",
        metavar="SIGNAL",
        help="add landmarks, of each phone's own articulator or of a coil, a channel or lip_aperture",
    )
    parser.add_argument("--plot", type=parse_plot_path, metavar="FILE", help="draw the vowel space: PNG, SVG or PDF")
    parser.add_argument("--by", metavar="COLUMN", help="a panel of the plot for each value of this column")
    parser.add_argument("--coil", default="TM", help="the coil that the plot shows (default: %(default)s)")
    add_overwrite(parser)
    add_scheduler(parser)


def parse_points(text: str) -> tuple[float, ...]:
    return tuple(dict.fromkeys(map(float, parse_comma_list(text))))


def run_command(arguments: Namespace) -> None:
    from midsag.analysis.measure import measure_items
    from midsag.analysis.measurement import Settings
    from midsag.analysis.study import collect_items, list_input_files
    from midsag.core.files import write_atomically
    from midsag.core.outcomes import print_warnings, raise_failures
    from midsag.core.receipts import protect_output

    paths, settings = expand_wildcards(arguments.paths), Settings(arguments.points, arguments.gestures)
    if arguments.scheduler is not None:  # its workers have working directories of their own
        paths = [path.absolute() for path in paths]
    items, outcomes = collect_items(paths, arguments.text, arguments.index, arguments.speaker_pattern)
    inputs = [*list_input_files(items), *filter(None, [arguments.index, arguments.model])]
    table_guard = protect_output(arguments.output, "measure", arguments.overwrite, keep=inputs)
    plot_guard = protect_output(arguments.plot, "measure --plot", arguments.overwrite)
    table = measure_items(items, arguments.model, settings, arguments.normalise, arguments.labels, arguments.scheduler)
    print_warnings(table.outcomes)
    if len(table):
        with table_guard:
            table.save(arguments.output)
        print(f"Wrote {len(table)} segments to {arguments.output}")
    try:
        if len(table) and arguments.plot:
            from matplotlib.figure import Figure

            figure = table.plot_vowels(arguments.by and arguments.by.casefold(), arguments.coil, Figure())
            with plot_guard, write_atomically(arguments.plot) as partial:
                figure.savefig(partial, dpi=150)
            print(f"Drew the vowels in {arguments.plot}")
    finally:
        raise_failures([*outcomes, *table.outcomes])
