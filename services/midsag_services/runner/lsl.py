"""Lab Streaming Layer's optional library, and its clock."""

from types import ModuleType

from midsag.core.errors import MidsagError
from midsag.core.timebase import SECOND
from midsag.transport.clock import BusClock


def import_pylsl() -> ModuleType:
    try:
        import pylsl
    except ImportError as error:
        raise MidsagError("Lab Streaming Layer needs pylsl. Install it with `pip install pylsl`.") from error
    except RuntimeError as error:
        raise MidsagError(
            "pylsl cannot load its library, liblsl. Install that (`conda install -c conda-forge liblsl`), "
            "and give its path in PYLSL_LIB."
        ) from error
    return pylsl


def measure_lsl_offset(pylsl: ModuleType, clock: BusClock) -> int:
    """Use the fastest of several readings, since the process can be preempted between the two clocks."""
    readings = [(clock.read_time(), pylsl.local_clock(), clock.read_time()) for _ in range(3)]
    before, seconds, after = min(readings, key=lambda reading: reading[2] - reading[0])
    return (before + after) // 2 - round(seconds * SECOND)
