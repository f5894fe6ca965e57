"""Validating the output path of a command that writes a model."""

from collections.abc import Iterable
from pathlib import Path

from midsag.core.errors import MidsagError
from midsag.core.files import require_output, require_replaceable
from midsag.models.model import Model


def require_model_output(path: Path, speaker: str | None, overwrite: bool, keep: Iterable[Path] = ()) -> None:
    """Models are not edited by hand, so one of `speaker`, or of anyone for None, is replaced with no receipt."""
    require_output(path, keep)
    require_replaceable(path, overwrite, lambda: _is_valid_model(path), "is not a model that this midsag can read")
    if speaker is not None:
        cause = f"is the model of another speaker than {speaker}"
        require_replaceable(path, overwrite, lambda: Model.load(path).card.speaker == speaker, cause)


def _is_valid_model(path: Path) -> bool:
    try:
        Model.load(path)
    except MidsagError:
        return False
    return True
