import csv
import os
import socket
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from midsag import MidsagError
from midsag.practice.attempts import Attempt, KeptPhone, format_attempts_csv, summarise_progress
from midsag.practice.learners import LearnerStore
from midsag.transport import local_account

FORMULA = '+SUM(1;-2) "x"'


def create_attempt(day, verdict, exercise="see"):
    phones = KeptPhone("s", "s" if verdict == "correct" else "ʃ", verdict), KeptPhone("i", "i", "correct")
    return Attempt(datetime(2027, 1, day, 12, tzinfo=UTC), exercise, 50, verdict, "", phones)


def test_learners_are_separate_private_and_deleted_without_trace(tmp_path):
    store = LearnerStore(tmp_path / "learners")
    assert store.list_names() == [] and not store.path.parent.exists()
    assert [store.add_learner(name) for name in ("Åsa", "../b'; --", " åSA ")] == ["Åsa", "../b'; --", "Åsa"]
    store.add_attempts("Åsa", [create_attempt(2, "correct", "a secret word")])
    store.save_calibration("Åsa", b"a face" * 1000)

    store = LearnerStore(tmp_path / "learners")
    (identifier,) = store.list_attempts("Åsa")
    store.delete_attempt("../b'; --", identifier)
    assert (len(store.list_attempts("Åsa")), store.list_attempts("../b'; --")) == (1, {})
    assert store.load_calibration("Åsa") == b"a face" * 1000 and not store.has_calibration("../b'; --")
    if os.name == "posix":
        assert [path.stat().st_mode & 0o777 for path in (store.path.parent, store.path)] == [0o700, 0o600]

    store.delete_learner("Åsa")
    assert not any(secret.encode() in store.path.read_bytes() for secret in ("Åsa", "a secret word", "a face"))
    with pytest.raises(MidsagError, match="no learner called Åsa"):
        store.list_attempts("Åsa")


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    (store := LearnerStore(tmp_path)).path.write_text("not a database" * 20)
    with pytest.raises(MidsagError, match=r"learners\.sqlite: cannot be used"):
        store.add_learner("Ann")
    assert store.path.read_text() == "not a database" * 20


def test_progress_is_by_sound_and_day_with_the_weakest_first():
    attempts = [create_attempt(*case) for case in ((1, "incorrect"), (3, "correct"), (3, "incorrect"), (3, "unsure"))]
    progress = summarise_progress(attempts)
    assert [(phone, [day[1:] for day in days]) for phone, days in progress.items()] == [
        ("s", [(0, 1), (1, 2)]),
        ("i", [(1, 1), (3, 3)]),
    ]


def test_exported_text_is_no_formula():
    (row,) = csv.DictReader(format_attempts_csv("=A1", [create_attempt(1, "incorrect", FORMULA)]).decode().splitlines())
    assert (row["learner"], row["exercise"], row["heard"]) == ("'=A1", "'+SUM(1;'-2) \"x\"", "ʃ i")


@pytest.mark.linux
@pytest.mark.parametrize("system", ["linux", "windows", "macos"])
@pytest.mark.parametrize("user", [None, 65534])
def test_only_this_accounts_connections_count_as_its_own(monkeypatch, system, user):
    if user and os.geteuid():
        pytest.skip("only root can run a client as another account")
    monkeypatch.setattr(local_account, "CAN_LIST_ALL_CONNECTIONS", system == "windows")
    if system != "linux":
        monkeypatch.setattr(local_account, "TCP_TABLE_PATHS", ())
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import os, socket; {f'os.setuid({user})' if user else 'pass'}; s = socket.socket(); "
        code += f"s.connect({server.getsockname()}); s.recv(1)"
        with subprocess.Popen([sys.executable, "-c", code]), server.accept()[0] as connection:
            assert local_account.is_own_connection(connection.getpeername(), connection.getsockname()) == (not user)
