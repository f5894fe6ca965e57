"""The work directory: one file per utterance and step, so that a run resumes and memory is bounded."""

from pathlib import Path

import numpy as np

from midsag.core.files import write_atomically


class Store:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def contains(self, kind: str, key: str) -> bool:
        return self._get_path(kind, key).is_file()

    def load_array(self, kind: str, key: str) -> np.ndarray:
        return np.load(self._get_path(kind, key))

    def save_array(self, kind: str, key: str, values: np.ndarray) -> None:
        with write_atomically(self._get_path(kind, key)) as partial:
            np.save(partial, values)

    def _get_path(self, kind: str, key: str) -> Path:
        return self.directory / kind / f"{key}.npy"
