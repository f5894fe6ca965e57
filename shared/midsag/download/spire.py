"""SPIRE-EMA's pickled utterances, converted to coil tables and labels."""

import codecs
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy._core import multiarray

from midsag.core.coils import list_channels
from midsag.core.errors import MidsagError
from midsag.corpus.conversion import write_table

_RATE, _COLUMN_COUNT = 100, 18
# The other sensors are on the lips' corners and the throat. Its TB and TD are TM and TB here.
_X_COLUMNS = {"TT": 12, "TM": 14, "TB": 16, "JAW": 8, "UL": 0, "LL": 2}
_MAX_PICKLE_BYTES = 2**24
_ALLOWED_GLOBALS = {
    "_codecs.encode": codecs.encode,
    "numpy.ndarray": np.ndarray,
    "numpy.dtype": np.dtype,
    **{
        f"numpy.{package}.multiarray.{name}": getattr(multiarray, name)
        for package in ("core", "_core")
        for name in ("_reconstruct", "scalar")
    },
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _ALLOWED_GLOBALS:
            raise pickle.UnpicklingError(f"it refers to {module:.40}.{name:.40}, and only arrays are loaded")
        return _ALLOWED_GLOBALS[f"{module}.{name}"]


def convert_utterance(path: Path) -> None:
    """Replace STEM.pt with STEM.csv and STEM.lab, on the time axis of the untrimmed sound."""
    try:
        with zipfile.ZipFile(path) as archive:
            (member,) = (info for info in archive.infolist() if info.filename.endswith("/data.pkl"))
            if member.file_size > _MAX_PICKLE_BYTES:
                raise ValueError(f"its pickle has {member.file_size} bytes")
            fields = _ArrayUnpickler(archive.open(member)).load()
        positions, first_frame = np.asarray(fields["ema_trimmed"], float), int(fields["begin_end"][0])
        if positions.shape[1:] != (_COLUMN_COUNT,):
            raise ValueError(f"ema_trimmed has shape {positions.shape}, not frames × {_COLUMN_COUNT}")
        edges = (first_frame + np.cumsum([0, *fields["durations"]])) / _RATE
        intervals = zip(edges[:-1], edges[1:], fields["phonemes"], strict=True)
        labels = "".join(f"{start:.2f} {end:.2f} {label}\n" for start, end, label in intervals)
    except (zipfile.BadZipFile, pickle.UnpicklingError, EOFError, LookupError, TypeError, ValueError) as error:
        raise MidsagError(
            f"{path.parent.name}/{path.name}: is not a SPIRE-EMA utterance ({error}). "
            "Nothing was kept. Get a new copy from the corpus's authors."
        ) from error
    columns = [column + axis for column in _X_COLUMNS.values() for axis in (0, 1)]
    times = (first_frame + np.arange(len(positions))) / _RATE
    header = ["time", *list_channels(_X_COLUMNS)]
    write_table(path.with_suffix(".csv"), header, np.column_stack([times, positions[:, columns]]))
    path.with_suffix(".lab").write_text(labels, "utf-8")
    path.unlink()
