"""Reads a stranger's document in a process of its own, since one long call of a parser would stop every thread."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tts.documents import Chapter, Document, open_document, read_document
from tts.errors import InputError

MOST_SECONDS = 30  # with the wait for a turn
MOST_MEMORY = 2**30
POLL_SECONDS = 0.05

_TOO_HARD = f"The document could not be read within {MOST_SECONDS} s and 1 GB. Split it, or save it as plain text."
_turns = threading.Semaphore(2)


def open_apart(path: Path, stopped: Callable[[], bool], keep: str | Collection[str] = ()) -> Document:
    """`open_document(path, keep)`, without the cover. The work ends once `stopped()`."""
    *chapters, fields = _answer(path, keep, None, stopped)
    return Document(**fields | {"chapters": tuple(Chapter(**chapter) for chapter in chapters)})


def read_apart(path: Path, most: int, stopped: Callable[[], bool], keep: str | Collection[str] = ()) -> tuple[str, int]:
    """The first `most` characters of `read_document(path, keep)`, and how many it has."""
    (answer,) = _answer(path, keep, most, stopped)
    return answer["text"], answer["length"]


def _answer(path: Path, keep: str | Collection[str], most: int | None, stopped: Callable[[], bool]) -> list[Any]:
    """The child's lines. A book comes a chapter to the line, so that decoding it never holds other threads long."""
    question = json.dumps([os.fspath(path), keep if isinstance(keep, str) else list(keep), most])
    deadline = time.monotonic() + MOST_SECONDS

    def check() -> None:
        if stopped() or time.monotonic() > deadline:
            raise InputError(_TOO_HARD)

    while not _turns.acquire(timeout=POLL_SECONDS):
        check()
    try:
        answer = [json.loads(line) for line in _output([question], check).splitlines()]
    finally:
        _turns.release()
    if "error" in answer[0]:
        raise InputError(answer[0]["error"])
    return answer


def _output(arguments: list[str], check: Callable[[], None]) -> bytes:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # a traceback could quote the text
        env=environment,
        creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),
    ) as child:
        try:
            if sys.platform != "win32":  # not the lowest, or it would never end beside busy speech
                os.setpriority(os.PRIO_PROCESS, child.pid, os.getpriority(os.PRIO_PROCESS, 0) + 10)
            while True:
                try:
                    output = child.communicate(timeout=POLL_SECONDS)[0]
                    break
                except subprocess.TimeoutExpired:
                    check()
        finally:
            child.kill()
    if child.returncode:
        raise InputError(_TOO_HARD)
    return output


def _main(path: str, keep: str | list[str], most: int | None) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))  # in case the server is killed
    try:
        if most is None:
            document = open_document(path, keep)
            for chapter in document.chapters:
                print(json.dumps(asdict(chapter)))
            print(json.dumps(asdict(replace(document, chapters=(), cover=None))))
        else:
            text = read_document(path, keep)
            print(json.dumps({"text": text[:most], "length": len(text)}))
    except InputError as error:
        print(json.dumps({"error": str(error)}))


if __name__ == "__main__":
    _main(*json.loads(sys.argv[1]))
