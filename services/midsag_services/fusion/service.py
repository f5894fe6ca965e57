"""The modalities' estimates, or their features, to `estimate.fused`."""

from midsag.core.timebase import MILLISECOND
from midsag_services.runner.loop import run_model_stage
from midsag_services.runner.options import ServiceOptions

_INPUTS = ("estimate.audio", "estimate.face", "features.audio", "features.face")


def main(options: ServiceOptions) -> None:
    run_model_stage(options, _INPUTS, options.wait_ms * MILLISECOND)
