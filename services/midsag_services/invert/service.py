"""One modality's features to its estimate. Runs as `invert-audio` and as `invert-face`."""

from midsag_services.runner.loop import run_model_stage
from midsag_services.runner.options import ServiceOptions


def main(options: ServiceOptions) -> None:
    run_model_stage(options)
