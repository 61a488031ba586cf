"""Parses an uploaded document in a subprocess, with limits on processor time and memory.

A long call into a native parser could block every thread of the server. The parent polls the child instead of using
`subprocess.run`, because it must also enforce the limits and kill the child when the client disconnects.
"""

import base64
import json
import logging
import os
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from pathlib import Path

import psutil

from tts.documents import Chapter, Document, open_document
from tts.errors import BusyError, InputError, ShiftvoiceError, SpeechCancelledError

log = logging.getLogger(__name__)

# Limits on the file. The seconds are processor time, so the machine's load does not count against the file.
MAX_CPU_SECONDS = 30
MAX_MEMORY_BYTES = 2**30
# Limits on waiting, after which the server reports that it is busy.
MAX_QUEUE_SECONDS = 30
MAX_ELAPSED_SECONDS = 120
POLL_SECONDS = 0.05

_OVER_LIMITS = (
    f"The document could not be read within {MAX_CPU_SECONDS} s and 1 GB. Split it, or save it as plain text."
)
_BUSY = "The server is too busy to read the document now. Try again in a moment."
_CRASHED = "The document parser failed, and the server's log has the details. Try saving the file as plain text."
_slots = threading.Semaphore(2)


def open_in_subprocess(
    path: Path, stopped: Callable[[], bool], keep: str | Collection[str] = (), with_cover: bool = False
) -> Document:
    """Run `open_document` in a subprocess. Thread-safe.

    Args:
        path: The file.
        stopped: Polled while waiting. The subprocess is killed once it returns True.
        keep: As for `open_document`.
        with_cover: Whether to return the cover, which can be large.

    Returns:
        The document.

    Raises:
        InputError: The file cannot be parsed, or parsing it exceeds the time or memory limit.
        BusyError: The server is too busy to start or finish the parser in time.
        SpeechCancelledError: `stopped` returned True.
        ShiftvoiceError: The parser crashed.
    """
    request = json.dumps([os.fspath(path), keep if isinstance(keep, str) else list(keep), with_cover])
    deadline = time.monotonic() + MAX_QUEUE_SECONDS
    while not _slots.acquire(timeout=POLL_SECONDS):
        _check_waiting(stopped, deadline)
    try:
        *chapters, result = map(json.loads, _run_child(request, stopped).splitlines())
    finally:
        _slots.release()
    if "error" in result:
        raise InputError(result["error"])
    if "crash" in result:
        log.error("The document parser failed with %s", result["crash"])
        raise ShiftvoiceError(_CRASHED)
    result |= {"cover": base64.b64decode(result["cover"]) or None, "speech_folders": tuple(result["speech_folders"])}
    return Document(**result | {"chapters": tuple(Chapter(**chapter) for chapter in chapters)})


def _check_waiting(stopped: Callable[[], bool], deadline: float) -> None:
    if stopped():
        raise SpeechCancelledError("Reading the document was stopped.")
    if time.monotonic() > deadline:
        raise BusyError(_BUSY)


def _usage(pid: int) -> tuple[float, int]:
    """Return the child's processor seconds and resident bytes, or zeros if it has just ended."""
    try:
        child = psutil.Process(pid)
        # On Windows, a virtual environment's python.exe only launches the real interpreter.
        process = [child, *child.children()][-1] if sys.platform == "win32" else child
        times = process.cpu_times()
        return times.user + times.system, process.memory_info().rss
    except psutil.Error:
        return 0, 0


def _run_child(request: str, stopped: Callable[[], bool]) -> bytes:
    """Run the child until it exits, exceeds a limit or is cancelled, and return its standard output."""
    deadline, peak_memory = time.monotonic() + MAX_ELAPSED_SECONDS, 0
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, request],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # A traceback could quote the document's text.
        env=environment,
        creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),
    ) as child:
        try:
            if sys.platform != "win32":  # At the lowest priority, speech generation could starve the child.
                os.setpriority(os.PRIO_PROCESS, child.pid, os.getpriority(os.PRIO_PROCESS, 0) + 10)
            while True:
                try:
                    output = child.communicate(timeout=POLL_SECONDS)[0]
                    break
                except subprocess.TimeoutExpired:
                    seconds, memory = _usage(child.pid)
                peak_memory = max(peak_memory, memory)
                if seconds > MAX_CPU_SECONDS or memory > MAX_MEMORY_BYTES:
                    raise InputError(_OVER_LIMITS)
                _check_waiting(stopped, deadline)
        finally:
            child.kill()
    # Native parsers abort when an allocation fails. Doubling a buffer can fail at a third of the limit.
    if child.returncode and peak_memory > MAX_MEMORY_BYTES / 4:
        raise InputError(_OVER_LIMITS)
    if child.returncode:
        log.error("The document parser ended with status %d.", child.returncode)
        raise ShiftvoiceError(_CRASHED)
    return output


def _main(path: str, keep: str | list[str], with_cover: bool) -> None:
    """Parse the document in the child process, and print the result or the error as JSON lines.

    Each chapter has its own line, so that decoding a line never holds the parent's GIL for long.
    """
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
        backstop = MAX_CPU_SECONDS + 5  # The parent enforces the limit, unless it has been killed.
        resource.setrlimit(resource.RLIMIT_CPU, (backstop, backstop))
    try:
        document = open_document(path, keep)
        for chapter in document.chapters:
            print(json.dumps(asdict(chapter)))
        cover = base64.b64encode(document.cover or b"").decode() if with_cover else ""
        print(json.dumps(asdict(replace(document, chapters=())) | {"cover": cover}))
    except InputError as error:
        print(json.dumps({"error": str(error)}))
    except MemoryError:
        print(json.dumps({"error": _OVER_LIMITS}))
    except Exception as error:  # The report leaves out the error's message, which could quote the text.
        print(json.dumps({"crash": f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"}))


if __name__ == "__main__":
    _main(*json.loads(sys.argv[1]))
