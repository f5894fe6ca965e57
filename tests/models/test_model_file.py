import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import midsag
from midsag.models.model_file import read_archive
from midsag.models.shipped import resolve_model_path
from midsag_services.cli import demo_files
from small_speaker import LONGEST, train_small_model


@pytest.mark.parametrize("kind", [("audio", "mlr"), ("audio,video", "rvm", "early"), ("audio,lips", "rvm", "late")])
def test_a_saved_model_gives_the_same_estimates(tmp_path, kind):
    model = train_small_model(*kind)
    model.save(tmp_path / "m")
    before, after = midsag.invert(model, LONGEST), midsag.invert(tmp_path / "m", LONGEST)
    np.testing.assert_allclose(np.c_[after.mean, after.sd], np.c_[before.mean, before.sd], atol=1e-5)
    assert midsag.Model.load(tmp_path / "m").card == model.card


@pytest.mark.parametrize(("estimator_names", "has_weights"), [(None, True), (("audio",), True), (("joint",), False)])
def test_only_the_named_estimators_get_their_weights(estimator_names, has_weights):
    model = read_archive(resolve_model_path("base"), "base", midsag.Model, estimator_names)
    assert hasattr(model.estimators["audio"], "weights_") == has_weights
    assert model.card == midsag.Model.load("base").card


def test_a_damaged_model_is_refused_or_unharmed(tmp_path):
    train_small_model("audio", "mlr").save(tmp_path / "good")
    good, rng, refused = (tmp_path / "good").read_bytes(), np.random.default_rng(0), 0
    for trial in range(150):
        damaged, index = bytearray(good), rng.integers(len(good))
        damaged[index] ^= rng.integers(1, 256)
        (tmp_path / "bad").write_bytes(damaged[:index] if trial % 3 == 0 else damaged)
        try:
            midsag.Model.load(tmp_path / "bad").save(tmp_path / "again")
            assert (tmp_path / "again").read_bytes() == good
        except midsag.MidsagError as error:
            refused += "bad: is damaged" in str(error)
    assert refused > 100


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "m", "w") as archive:
        archive.writestr("model.json", json.dumps({"format": 99, "model": {}}))
    with pytest.raises(midsag.MidsagError, match="Upgrade"):
        midsag.Model.load(tmp_path / "m")


def test_the_demo_model_is_synthetic_small_and_good_on_the_unseen_recording():
    model = midsag.Model.load(demo_files.MODEL)
    assert model.card.synthetic
    assert sum(path.stat().st_size for path in demo_files.SPEAKER.rglob("*") if path.is_file()) < 5_000_000
    truth = np.loadtxt(demo_files.SOURCES["capture-coils"], delimiter=",", skiprows=1)[::4, 1:7]
    estimate = midsag.invert(model, Path(demo_files.SOURCES["capture-audio"])).mean[:, :6]
    assert np.sqrt(((estimate - truth) ** 2).mean()) < 0.7 * np.sqrt(truth.var(axis=0).mean())
