"""The base model that is inside the package."""

from pathlib import Path

BASE_NAME = "base"
BASE_PATH = Path(__file__).with_name("base.midsag")


def resolve_model_path(name: Path | str) -> Path:
    """`base` is the shipped model, unless the working directory has a file of that name."""
    path = Path(name)
    return BASE_PATH if path == Path(BASE_NAME) and not path.is_file() else path
