"""Runs the speed benchmarks, each beside its peer. Exits with 1 where a target is missed or a job fails."""

import os
import sys
import tempfile
from argparse import ArgumentParser
from importlib import import_module
from multiprocessing import get_context

JOBS = (
    *("start", "delay", "click", "load", "capacity", "face", "lsp", "rvm", "gmm", "hmm", "invert"),
    *("commands", "threads", "scaling"),
)


def run_job(job: str, scratch: str) -> None:
    tempfile.tempdir, missed = scratch, False  # jobs share the models and videos that they make there
    for row in import_module(f"speed.{job}").measure_rows():
        print(row, flush=True)
        missed |= row.missed
    sys.exit(missed)


def main() -> None:
    parser = ArgumentParser("python benchmarks", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(JOBS)} (default: all)")
    jobs = parser.parse_args().jobs or JOBS
    if unknown := set(jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(sorted(unknown))}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installation has bytecode
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        for job in jobs:
            # A process each, so that no job inherits another's thread pools.
            process = get_context("fork").Process(target=run_job, args=(job, scratch))
            process.start()
            process.join()
            failed += [job] * bool(process.exitcode)
    sys.exit(f"Missed or failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
