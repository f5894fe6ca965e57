import pytest
import tqdm

from midsag.core import progress


@pytest.mark.parametrize(("quiet_seconds", "bars"), [(0, [(4, 1)]), (1000, [])])
def test_every_item_passes_and_only_long_work_gets_a_bar(monkeypatch, quiet_seconds, bars):
    made = []

    class Noted(tqdm.tqdm):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            made.append((self.total, self.n))

    monkeypatch.setattr(tqdm, "tqdm", Noted)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet_seconds)
    assert list(progress.show_progress("abcd", "Spelling")) == list("abcd")
    assert made == bars
