import struct
import zlib

import numpy as np
from scipy.io import savemat

from midsag.formats.matlab import read_matlab


def test_a_matlab_file_whose_stream_is_flushed_but_not_closed_reads(tmp_path):
    path, values = tmp_path / "a.mat", np.arange(12.0).reshape(4, 3)
    savemat(path, {"a": values})
    content, deflater = path.read_bytes(), zlib.compressobj()
    stream = deflater.compress(content[128:]) + deflater.flush(zlib.Z_SYNC_FLUSH)
    path.write_bytes(content[:128] + struct.pack("<II", 15, len(stream)) + stream)
    np.testing.assert_array_equal(read_matlab(path)["a"], values)
