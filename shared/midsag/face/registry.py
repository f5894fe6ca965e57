"""The front end of each face sensor in the topology table."""

from functools import reduce
from operator import or_
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from midsag.face.front_ends import FaceFrontEnd
from midsag.wire.topology import FACE_SENSORS, SENSORS

FRONT_END_CLASSES: dict[str, type[FaceFrontEnd]] = {
    name: resolve_name(SENSORS[name].front_end) for name in FACE_SENSORS
}

if TYPE_CHECKING:
    StoredFaceFrontEnd = FaceFrontEnd
else:
    StoredFaceFrontEnd = reduce(or_, FRONT_END_CLASSES.values())  # msgspec decodes a union, not a base class
