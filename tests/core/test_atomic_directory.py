import pytest

from midsag.core.atomic_directory import stage_directory
from midsag.core.errors import MidsagError


def test_the_scratch_of_a_killed_run_does_not_stop_the_next(tmp_path):
    killed = stage_directory(tmp_path)
    (killed.__enter__() / "half").touch()
    with stage_directory(tmp_path) as staged:
        (staged / "whole").touch()
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["whole"]


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(MidsagError, match="not an empty directory"), stage_directory(tmp_path) as staged:
        (staged / "a").write_text("new")
        (tmp_path / "a").write_text("mine")
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.posix
def test_a_broken_link_is_refused_by_its_name(tmp_path):
    (tmp_path / "link").symlink_to("nowhere")
    with pytest.raises(MidsagError, match="link: is not an empty directory"), stage_directory(tmp_path / "link"):
        pytest.fail("the work began")
