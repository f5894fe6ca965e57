import pytest

import midsag
from midsag.core.errors import MidsagError


def test_sweeps_that_await_preparation_are_not_trained_on(tmp_path):
    (tmp_path / "a.csv").write_text("time,TT_x,TT_y\n0,1,2\n0.01,1,2\n")
    (tmp_path / "corpus.toml").write_text("[prepare]\nreferences = [1, 2, 3]\n")
    with pytest.raises(MidsagError, match="midsag corpus prepare"):
        midsag.train(tmp_path)
