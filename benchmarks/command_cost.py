"""The memory, CPU time and elapsed time of a Python command."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

MIDSAG = ("-m", "midsag_services")
# A child's peak starts at its parent's size, so the command is started by a small process of its own.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.monotonic()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss, usage.ru_utime + usage.ru_stime, time.monotonic() - start)
sys.exit(status)
"""


class Cost(NamedTuple):
    megabytes: float  # resident, at the peak
    seconds: float  # of CPU
    elapsed_s: float


def measure_cost(*arguments: str | Path) -> Cost:
    launch = [sys.executable, "-c", _LAUNCHER, sys.executable, *arguments]
    done = subprocess.run(launch, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"python {' '.join(map(str, arguments))} failed:\n{done.stderr}")
    peak, seconds, elapsed_s = map(float, done.stdout.split())
    return Cost(peak / (1e6 if sys.platform == "darwin" else 1e3), seconds, elapsed_s)


def isolate_commands(scratch: Path, use_workers: bool = False) -> None:
    """Later commands keep their bytecode as an installation does, and cache under `scratch`."""
    if not use_workers:
        os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # the peak of one process would omit its workers
    os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
        os.environ["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
