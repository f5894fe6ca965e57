"""Lip and jaw coils to face features, as in the 2010 paper."""

from midsag.face.front_ends import LipFrontEnd
from midsag.stages.feature_grid import FeatureGrid
from midsag.stages.regridding import Regridder
from midsag.stages.stage import Stage
from midsag.wire.codec import MalformedError
from midsag.wire.messages import Coils, Features


class Lips(Stage):
    inputs = ("coils.measured",)

    def __init__(self, front_end: LipFrontEnd, lookahead: int = 0) -> None:
        self._channels = front_end.channels
        self._regridder = Regridder(FeatureGrid("features.face", front_end.rate, front_end.basis, lookahead))
        self.cut = self._regridder.cut

    def process(self, coils: Coils) -> list[Features]:
        if missing := [channel for channel in self._channels if channel not in coils.channels]:
            raise MalformedError(f"the coils lack {', '.join(missing)}, which the model reads")
        columns = [coils.channels.index(channel) for channel in self._channels]
        return self._regridder.push_samples(coils.time + coils.offsets, coils.values[:, columns], coils.end)
