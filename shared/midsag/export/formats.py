"""The formats of `invert`. Each module has `write(path, result)`, and is imported only when it is asked for."""

from typing import NamedTuple


class Format(NamedTuple):
    suffix: str
    module: str


FORMATS = {
    "csv": Format(".csv", "csv_table"),
    "mat": Format(".mat", "mview"),
    "wav": Format(".wav", "praat_wav"),
    "ssff": Format(".ssff", "ssff"),
    "est": Format(".est", "est"),
    "textgrid": Format(".TextGrid", "textgrid"),
    "svg": Format(".svg", "svg"),
    "mp4": Format(".mp4", "mp4"),
}
