"""Uploaded documents are read in a child process, which does not outlive its use."""

import os
import subprocess
from itertools import count
from pathlib import Path

import pytest

from tts.documents import apart
from tts.errors import InputError


@pytest.fixture
def children(monkeypatch):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *args, **more: started.append(popen(*args, **more)) or started[-1])
    return started


@pytest.fixture
def endless(tmp_path):
    os.mkfifo(tmp_path / "endless.txt")
    return tmp_path / "endless.txt"


def test_the_text_and_the_refusals_come_back_and_a_long_text_stays_behind(tmp_path):
    (tmp_path / "a.html").write_text("<h1>Café</h1>" + "x" * 1000, encoding="utf-8")
    assert apart.read_apart(tmp_path / "a.html", 10, lambda: False) == ("# Café\n\nxx", 1008)
    with pytest.raises(InputError, match="Check the path"):
        apart.read_apart(tmp_path / "gone.txt", 10, lambda: False)


def test_the_child_is_modest_and_is_killed_when_its_caller_leaves(endless, children):
    polls, seen = count(), {}

    def stopped():
        try:  # this succeeds once the child is reading
            seen["pipe"] = os.open(endless, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return next(polls) > 500
        seen["priority"] = os.getpriority(os.PRIO_PROCESS, children[0].pid)
        seen["libraries"] = Path(f"/proc/{children[0].pid}/maps").read_text()
        return True

    with pytest.raises(InputError):
        apart.read_apart(endless, 10, stopped)
    os.close(seen["pipe"])
    assert children[0].returncode == -9
    assert seen["priority"] == min(19, os.getpriority(os.PRIO_PROCESS, 0) + 10)
    assert "libtorch" not in seen["libraries"]


def test_the_time_limit_ends_the_child_and_frees_its_turn(endless, children, monkeypatch):
    monkeypatch.setattr(apart, "MOST_SECONDS", 0)
    for _ in range(3):
        with pytest.raises(InputError, match="Split it"):
            apart.read_apart(endless, 10, lambda: False)
    assert [child.returncode for child in children] == [-9] * 3
