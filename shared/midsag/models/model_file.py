"""The model file: a ZIP archive of `model.json` and the `.npy` arrays that it names. Nothing is pickled."""

import io
import json
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from midsag.core.errors import MidsagError
from midsag.core.files import require_file, write_atomically
from midsag.models.estimator import Estimator, get_estimator_class, get_method_name

FORMAT_VERSION = 2
MAX_BYTES = 2**30
_DESCRIPTION = "model.json"

Loaded = TypeVar("Loaded")


def save_archive(path: Path, model: msgspec.Struct, is_private: bool = False) -> None:
    members: dict[str, bytes] = {}

    def encode_value(value: Any) -> Any:
        if isinstance(value, Estimator):
            learned = {name: field for name, field in vars(value).items() if name.endswith("_")}
            return {"method": get_method_name(value), "settings": value.get_params(), "learned": learned}
        if isinstance(value, np.generic):
            return value.item()
        name, buffer = f"{len(members)}.npy", io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        members[name] = buffer.getvalue()
        return {"$array": name}

    description = {"format": FORMAT_VERSION, "model": msgspec.to_builtins(model, enc_hook=encode_value)}
    members[_DESCRIPTION] = json.dumps(description, indent=1).encode()
    with write_atomically(path, is_private) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def load_archive(path: Path, kind: type[Loaded]) -> Loaded:
    require_file(path)
    return read_archive(path, str(path), kind)


def read_archive(
    source: Path | io.BytesIO, name: str, kind: type[Loaded], estimator_names: Collection[str] | None = None
) -> Loaded:
    """With `estimator_names`, the other estimators get no `weights_`, so they can neither run nor be saved."""
    try:
        with zipfile.ZipFile(source) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError("it unpacks to more than 1 GiB")
            description = json.loads(archive.read(_DESCRIPTION))
            if description["format"] > FORMAT_VERSION:
                raise MidsagError(
                    f"{name}: is in model format {description['format']}, and this midsag reads up to "
                    f"{FORMAT_VERSION}. Upgrade midsag."
                )
            if estimator_names is not None:
                for estimator_name, node in description["model"]["estimators"].items():
                    if estimator_name not in estimator_names:
                        _remove_weights(node)
            model = _attach_arrays(description["model"], archive)
        if description["format"] == 1:
            _migrate_format_1(model)
        return msgspec.convert(model, kind, dec_hook=_restore_estimator)
    except _DAMAGE as error:
        raise MidsagError(
            f"{name}: is damaged or not a midsag model ({error}). Copy it again, or make one with `midsag train`."
        ) from error


_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,
    msgspec.ValidationError,
    OSError,
    EOFError,
    LookupError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
)


def _remove_weights(node: Any) -> None:
    if isinstance(node, dict):
        node.pop("weights_", None)
        for child in node.values():
            _remove_weights(child)


def _attach_arrays(node: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(node, list):
        return [_attach_arrays(child, archive) for child in node]
    if not isinstance(node, dict):
        return node
    if "$array" in node:
        return np.load(io.BytesIO(archive.read(node["$array"])))
    return {key: _attach_arrays(child, archive) for key, child in node.items()}


def _migrate_format_1(model: dict[str, Any]) -> None:
    """Its line spectra cover the whole band."""
    if (front_end := model["audio"]) and front_end["type"] == "LspFrontEnd":
        front_end["band_hz"] = 8000


def _restore_estimator(kind: type, node: Any) -> Any:
    if kind is not Estimator:
        return node
    estimator = get_estimator_class(node["method"])(**node["settings"])
    for name, field in node["learned"].items():
        if name.endswith("_"):
            is_estimator = isinstance(field, dict) and field.keys() == node.keys()
            vars(estimator)[name] = _restore_estimator(Estimator, field) if is_estimator else field
    return estimator
