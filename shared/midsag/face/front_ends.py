"""How a model turns a face, or the coils that stand in for it, into feature rows."""

import hashlib
from typing import Self

import numpy as np
from msgspec import Struct

from midsag.face.basis import MouthBasis
from midsag.face.reference import FaceReference, FixedRegion

_BATCH_FRAMES = 1000


class FaceFrontEnd(Struct, frozen=True):
    """Each subclass needs a tag, under which a model stores it."""

    rate: int

    @classmethod
    def from_channels(cls, rate: int, channels: tuple[str, ...]) -> Self:
        """For a front end that learns nothing. `channels` are those of the sensor's coils that the corpus has."""
        return cls(rate)

    @property
    def basis(self) -> str:
        """Identifies the features, and ends in `@RATE`."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        raise NotImplementedError


class LipFrontEnd(FaceFrontEnd, tag="LipFrontEnd", frozen=True):
    channels: tuple[str, ...]

    @classmethod
    def from_channels(cls, rate: int, channels: tuple[str, ...]) -> Self:
        return cls(rate, channels)

    @property
    def basis(self) -> str:
        return f"{','.join(self.channels)}@{self.rate}"

    @property
    def width(self) -> int:
        return len(self.channels)


class VideoFrontEnd(FaceFrontEnd, tag="VideoFrontEnd", frozen=True):
    reference: FaceReference | FixedRegion
    mouths: MouthBasis

    @property
    def basis(self) -> str:
        return f"ica-{hashlib.sha256(self.mouths.projection.tobytes()).hexdigest()[:12]}@{self.rate}"

    @property
    def width(self) -> int:
        return len(self.mouths.projection)

    def project_mouths(self, images: np.ndarray, is_tracked: np.ndarray) -> np.ndarray:
        """A row for each element of `is_tracked`, NaN where it is false. `images` are those of the tracked frames."""
        rows = np.full((len(is_tracked), self.width), np.nan)
        for start in range(0, len(images), _BATCH_FRAMES):
            batch = slice(start, start + _BATCH_FRAMES)
            rows[is_tracked.nonzero()[0][batch]] = self.mouths.project(images[batch])
        return rows
