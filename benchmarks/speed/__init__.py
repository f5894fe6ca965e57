"""The speed benchmarks. Each job is a module whose `measure_rows()` yields rows; `python benchmarks` runs them."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tests"))  # which start rigs and browsers
