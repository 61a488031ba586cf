"""Uploaded documents are read in a child process, which does not outlive its use."""

import os
import signal
import subprocess
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil
import pytest

from tts.documents import subprocess_parser
from tts.documents.subprocess_parser import open_in_subprocess
from tts.errors import BusyError, InputError, ShiftvoiceError, SpeechCancelledError


@pytest.fixture
def children(monkeypatch):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *args, **more: started.append(popen(*args, **more)) or started[-1])
    return started


@pytest.fixture
def endless(tmp_path):
    os.mkfifo(tmp_path / "endless.txt")
    return tmp_path / "endless.txt"


@pytest.fixture
def note(tmp_path):
    (tmp_path / "note.txt").write_text("Hello there.")
    return tmp_path / "note.txt"


@pytest.fixture
def break_parser(tmp_path, monkeypatch):
    """Make the child run a statement where it would read the document."""

    def install(statement):
        source = f"import os, tts.documents\ndef broken(path, keep): {statement}\ntts.documents.open_document = broken"
        (tmp_path / "sitecustomize.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)

    return install


def test_child_returns_document_or_error(tmp_path):
    (tmp_path / "a.html").write_text("<h1>Café</h1>" + "x" * 1000, encoding="utf-8")
    assert open_in_subprocess(tmp_path / "a.html", lambda: False).text == "# Café\n\n" + "x" * 1000
    with pytest.raises(InputError, match="Check the path"):
        open_in_subprocess(tmp_path / "gone.txt", lambda: False)


def test_child_is_low_priority_and_cancellable(endless, children):
    """The child also must not load torch."""
    polls, seen = count(), {}

    def stopped():
        try:  # this succeeds once the child is reading
            seen["pipe"] = os.open(endless, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return next(polls) > 500
        seen["priority"] = os.getpriority(os.PRIO_PROCESS, children[0].pid)
        seen["libraries"] = Path(f"/proc/{children[0].pid}/maps").read_text()
        return True

    with pytest.raises(SpeechCancelledError):
        open_in_subprocess(endless, stopped)
    os.close(seen["pipe"])
    assert children[0].returncode == -9
    assert seen["priority"] == min(19, os.getpriority(os.PRIO_PROCESS, 0) + 10)
    assert "libtorch" not in seen["libraries"]


def test_cpu_limit_kills_child_and_frees_slot(endless, children, monkeypatch):
    monkeypatch.setattr(subprocess_parser, "MAX_CPU_SECONDS", 0)
    for _ in range(3):
        with pytest.raises(InputError, match="Split it"):
            open_in_subprocess(endless, lambda: False)
    assert [child.returncode for child in children] == [-9] * 3


def test_elapsed_time_limit_reports_busy(endless, monkeypatch):
    """Time in which the child does not run is not held against the file."""
    monkeypatch.setattr(subprocess_parser, "MAX_CPU_SECONDS", 1000)
    clock = count(step=600)  # Each poll takes ten minutes.
    monkeypatch.setattr(subprocess_parser, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    with pytest.raises(BusyError, match="Try again"):
        open_in_subprocess(endless, lambda: False)


def test_queue_timeout_reports_busy(note, children, monkeypatch):
    """A slot that becomes free before the timeout is used."""
    monkeypatch.setattr(subprocess_parser, "_slots", turns := threading.Semaphore(0))
    with monkeypatch.context() as patch, pytest.raises(BusyError, match="Try again"):
        clock = count(step=10)
        patch.setattr(subprocess_parser, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
        open_in_subprocess(note, lambda: False)
    assert not children
    assert open_in_subprocess(note, lambda: turns.release()).text == "Hello there."


@pytest.mark.parametrize(
    ("statement", "logged"),
    [
        ("raise KeyError(open(path).read())", "KeyError"),
        ("os.kill(os.getpid(), 9)", f"status {-signal.SIGKILL}"),
    ],
    ids=["exception", "signal"],
)
def test_parser_crash_is_logged_without_text(note, break_parser, caplog, statement, logged):
    break_parser(statement)
    with pytest.raises(ShiftvoiceError, match="parser failed") as raised:
        open_in_subprocess(note, lambda: False)
    assert not isinstance(raised.value, InputError)
    assert logged in caplog.text and "Hello there" not in caplog.text


def test_memory_hungry_file_is_refused(note, break_parser):
    break_parser("bytearray(2**31)")
    with pytest.raises(InputError, match="Split it"):
        open_in_subprocess(note, lambda: False)


def test_parent_enforces_memory_limit(endless, monkeypatch):
    """This covers systems that do not enforce the limit themselves."""
    # The child keeps the usual limit, so only the parent can act.
    monkeypatch.setattr(subprocess_parser, "MAX_MEMORY_BYTES", 2**20)
    polls = count()
    with pytest.raises(InputError, match="Split it"):
        open_in_subprocess(endless, lambda: next(polls) > 100)
    assert next(polls) < 100


def test_crash_near_memory_limit_is_input_error(endless, children, monkeypatch):
    """PDFium aborts when an allocation fails."""
    pipes = []

    def kill_once_reading():
        if pipes:  # The parent has measured the child since it began to read.
            monkeypatch.setattr(
                subprocess_parser, "MAX_MEMORY_BYTES", 2 * psutil.Process(children[0].pid).memory_info().rss
            )
            children[0].kill()
            children[0].wait()
        with suppress(OSError):
            pipes.append(os.open(endless, os.O_WRONLY | os.O_NONBLOCK))

    with pytest.raises(InputError, match="Split it"):
        open_in_subprocess(endless, kill_once_reading)
    os.close(pipes[0])
