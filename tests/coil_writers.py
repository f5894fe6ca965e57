"""Small files in each lab format, all of one movement."""

import h5py
import numpy as np
from scipy.io import savemat

COILS = ("TT", "TM", "TB", "JAW", "UL", "LL")
PHONES = [(0.0, 0.05, "sp"), (0.05, 0.1, "AH0")]
SOUND = np.sin(np.arange(400) / 5).astype(np.float32) / 2


def generate_movement(samples=12):
    """Samples × COILS × (forwards, sideways, up), in mm."""
    rest = np.array([[-10, 1, -5], [-30, 2, 3], [-50, 3, 1], [-1, 4, -20], [9, 5, 6], [8, 6, -15]])
    return rest + np.random.default_rng(0).normal(size=(samples, 6, 3)).round(2)


def _format_text(rows, separator, start=""):
    return "".join(start + separator.join(f"{cell:.10g}" for cell in row) + "\n" for row in rows)


def _add_time_column(values, rate=100):
    return np.column_stack([np.arange(len(values)) / rate, values.reshape(len(values), -1)])


def _write_parts(path, *parts):
    path.write_bytes(b"".join(part.encode() if isinstance(part, str) else part for part in parts))
    return path


def write_ag500(directory, points, channels=12, header=""):
    rows = np.zeros((len(points), channels, 7), "<f4")
    rows[:, :6, :3] = points
    return _write_parts(directory / "a.pos", header, rows.tobytes())


def write_ag501(directory, points):
    header = "AG50xDATA_V003\n00000100\nNumberOfChannels=8\nSamplingFrequencyHz=250\n"
    return write_ag500(directory, points, 8, header.ljust(100, "\0"))


def write_ndi(directory, points):
    titles = "Sensor {0} Id\tSensor {0} Status\tX[mm]\tY[mm]\tZ[mm]\tQ0\tQx\tQy\tQz"
    header = "\t".join(["Time[s]\tMeasId\tWavId", *(titles.format(number) for number in (1, 3, 4, 5, 6, 7))])
    blocks = np.ones((len(points), 6, 9))
    blocks[..., 2:5] = points[..., [0, 2, 1]]
    return _write_parts(
        directory / "a.tsv", header, "\n", _format_text(np.insert(_add_time_column(blocks), [1, 1], 0, axis=1), "\t")
    )


_MOCHA_NAMES = "ui_x li_x ul_x ll_x tt_x ui_y li_y ul_y ll_y tt_y tb_x td_x v_x **** bn_x tb_y td_y v_y **** bn_y"
_MOCHA_COILS = ("tt", "tb", "td", "li", "ul", "ll")


def _create_mocha_rows(points):
    channels = {f"{name}_x": -100 * points[:, index, 0] for index, name in enumerate(_MOCHA_COILS)}
    channels |= {f"{name}_y": 100 * points[:, index, 2] for index, name in enumerate(_MOCHA_COILS)}
    ones = np.ones(len(points))
    return _add_time_column(np.column_stack([ones, *(channels.get(name, ones) for name in _MOCHA_NAMES.split())]), 500)


def _format_est_header(points, kind):
    names = "".join(f"Channel_{index} {name}  \n" for index, name in enumerate(_MOCHA_NAMES.split()))
    sizes = f"NumFrames {len(points)}\nNumChannels 20\n"
    return f"EST_File Track\nDataType {kind}\n{sizes}BreaksPresent true\n{names}EST_Header_End\n"


def write_est_binary(directory, points):
    header = _format_est_header(points, "binary\nByteOrder 01")
    return _write_parts(directory / "a.ema", header, _create_mocha_rows(points).astype("<f4").tobytes())


def write_est_big_endian(directory, points):
    header = _format_est_header(points, "binary\nByteOrder 10")
    return _write_parts(directory / "a.est", header, _create_mocha_rows(points).astype(">f4").tobytes())


def write_est_text(directory, points):
    return _write_parts(
        directory / "a.est", _format_est_header(points, "ascii"), _format_text(_create_mocha_rows(points), " ")
    )


def write_bare_mocha(directory, points):
    return _write_parts(directory / "a.ema", _format_text(_create_mocha_rows(points), " "))


def write_microbeam(directory, points):
    pellets = np.full((len(points), 8, 2), 1e6)
    pellets[:, [2, 4, 5, 6, 0, 1]] = 1000 * points[..., ::2]
    return _write_parts(directory / "a.txy", _format_text(_add_time_column(pellets, 1 / 6866), "\t"))


def write_pb2007(directory, points):
    ordered = points[:, [3, 0, 1, 2, 5, 4]] / -10
    title = " ".join(["12", *(f"PAR{number:02}" for number in range(1, 13))])
    return _write_parts(
        directory / "a.seq", title, "\n", _format_text(np.hstack([ordered[..., 0], ordered[..., 2]]), "\t", "#\t")
    )


def write_ssff(directory, points):
    for index, name in enumerate(("t_tip", "t_mid", "t_back", "jaw", "upper_lip", "lower_lip")):
        columns = "".join(f"Column c_{column} FLOAT 1\n" for column in ("posx", "posy", "posz", "orix", "oriy"))
        header = f"SSFF -- (c) SHLRC\nMachine IBM-PC\nRecord_Freq 200\nStart_Time 0\n{columns}{'-' * 17}\n"
        rows = points[:, index, [1, 0, 2, 0, 0]] * [1, -1, 1, 0, 0]
        _write_parts(directory / f"a.{name}", header, rows.astype("<f4").tobytes())
    return directory / "a.t_tip"


def write_deeplabcut(directory, points):
    header = ["scorer" + ",net" * 18, "bodyparts" + "".join(f",{coil}" * 3 for coil in COILS)]
    values = points[..., [0, 2, 1]] * [2, -2, 0] + [0, 0, 0.9]
    return _write_parts(
        directory / "a.csv",
        "\n".join([*header, "coords" + ",x,y,likelihood" * 6, _format_text(_add_time_column(values, 1), ",")]),
    )


def write_table(directory, points):
    header = ",".join(["time", *(f"{coil}_{axis}" for coil in COILS for axis in "xy")])
    return _write_parts(directory / "a.csv", header, "\n", _format_text(_add_time_column(points[..., ::2]), ","))


def write_bare_table(directory, points):
    return _write_parts(directory / "a.tsv", _format_text(points.reshape(len(points), -1), "\t"))


def write_matrix_v4(directory, points):
    savemat(directory / "a.mat", {"a": points.reshape(len(points), -1)}, format="4")
    return directory / "a.mat"


def _create_mview_elements(points):
    phones = [{"LABEL": label, "OFFS": np.array([[start, end]])} for start, end, label in PHONES]
    signals = {"AUDIO": SOUND[:, None]}
    signals |= dict(zip(("TT", "TB", "TR", "JAW", "UL", "LL"), points.swapaxes(0, 1), strict=True))
    return [
        {
            "NAME": name,
            "SRATE": np.array([[100.0 if index else 16000.0]]),
            "SIGNAL": signal,
            "PHONES": [] if index else phones,
        }
        for index, (name, signal) in enumerate(signals.items())
    ]


def _create_struct_array(value):
    if not isinstance(value, list) or not value:
        return value
    array = np.empty((1, len(value)), [(field, object) for field in value[0]])
    for index, element in enumerate(value):
        array[0, index] = tuple(map(_create_struct_array, element.values()))
    return array


def write_mview(directory, points, compressed=False):
    savemat(directory / "a.mat", {"a": _create_struct_array(_create_mview_elements(points))}, do_compression=compressed)
    # Its first line holds the date, which would change the seeded damage.
    return _write_parts(directory / "a.mat", "MATLAB 5.0".ljust(116), (directory / "a.mat").read_bytes()[116:])


def write_mview_compressed(directory, points):
    return write_mview(directory, points, compressed=True)


def _store_value(group, name, value):
    if isinstance(value, list) and value:
        node, kind, others = group.create_group(name), "struct", group.file.require_group("#refs#")
        for field in value[0]:
            references = [[_store_value(others, str(len(others)), element[field]).ref] for element in value]
            node.create_dataset(field, data=references, dtype=h5py.ref_dtype)
    elif isinstance(value, list):
        node, kind = group.create_dataset(name, data=np.zeros(2, "u8")), "double"
        node.attrs["MATLAB_empty"] = np.uint8(1)
    elif isinstance(value, str):
        node, kind = group.create_dataset(name, data=np.frombuffer(value.encode("utf-16-le"), "u2")[:, None]), "char"
    else:
        node, kind = group.create_dataset(name, data=value.T, compression="gzip" if value.size > 99 else None), "double"
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


def write_mview_v73(directory, points):
    with h5py.File(directory / "a.mat", "w", userblock_size=512) as file:
        _store_value(file, "a", _create_mview_elements(points))
    return _write_parts(
        directory / "a.mat", "MATLAB 7.3".ljust(124), b"\0\2IM", (directory / "a.mat").read_bytes()[128:]
    )


_NUMBERED = "sensors = { TT = 1, TM = 2, TB = 3, JAW = 4, UL = 5, LL = 6 }"
# Each writer's rate, and what it needs under [coils].
WRITERS = {
    write_ag500: (200, _NUMBERED),
    write_ag501: (250, _NUMBERED),
    write_ndi: (100, 'sensors = { TT = 1, TM = 3, TB = "Sensor 4", JAW = 5, UL = 6, LL = 7 }'),
    write_est_binary: (500, ""),
    write_est_big_endian: (500, ""),
    write_est_text: (500, ""),
    write_bare_mocha: (500, ""),
    write_microbeam: (1e6 / 6866, ""),
    write_pb2007: (100, ""),
    write_ssff: (200, ""),
    write_deeplabcut: (60, "rate = 60\nscale = 0.5"),
    write_table: (100, ""),
    write_bare_table: (50, f"rate = 50\nsensor_width = 3\n{_NUMBERED}"),
    write_matrix_v4: (50, f"rate = 50\nsensor_width = 3\n{_NUMBERED}"),
    write_mview: (100, ""),
    write_mview_compressed: (100, ""),
    write_mview_v73: (100, ""),
}


def write_sample(writer, directory, samples=12):
    (directory / "corpus.toml").write_text(f"[coils]\n{WRITERS[writer][1]}\n", "utf-8")
    return writer(directory, generate_movement(samples))
