"""The outline of a typical head, which the page and the exports both draw."""

from pathlib import Path

# Points are x and y in mm, with the bite plane level. A third number is the fraction of a coil's movement to follow.
HEAD_OUTLINE_JSON = Path(__file__).with_suffix(".json").read_text("utf-8")
