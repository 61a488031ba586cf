"""Measure how long whole processes take with a warm cache, as a section of `benchmarks.speed`.

It compares `shiftvoice say` with Piper's command, and a program's first audio from Pocket with a bare `import torch`.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks import ROOT
from benchmarks.harness import Result
from benchmarks.systems import MINI_TEACHER, piper_files
from benchmarks.texts import TWENTY_WORDS

SAY, PIPER_COMMAND = "`shiftvoice say`, mini", "Piper's command"
POCKET_FIRST_AUDIO, IMPORT_TORCH = "Python to Pocket's first audio", "Python to the end of `import torch`"
# These two exit as soon as they are done, so that their teardown is not timed.
FIRST_AUDIO_PROGRAM = "import os, sys, tts; next(tts.load(sys.argv[1]).stream(sys.argv[2])); os._exit(0)"
IMPORT_PROGRAM = "import os, torch; os._exit(0)"
# Linux counts the memory of a process's parent towards its peak. So a small process starts it, and reports the peak.
LAUNCHER = """
import os, sys, time
started_at = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ), 0)
print(time.perf_counter() - started_at, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(bool(status))
"""


def measure(pocket: str, rounds: int = 5) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        output, (piper_model, piper_config) = Path(folder) / "speech.wav", piper_files(MINI_TEACHER)
        commands: dict[str, list[str | Path]] = {
            SAY: ["-m", "tts", "say", TWENTY_WORDS, "--model", "mini", "-o", output],
            PIPER_COMMAND: ["-m", "piper", "-m", piper_model, "-c", piper_config, "-f", output, "--", TWENTY_WORDS],
            POCKET_FIRST_AUDIO: ["-c", FIRST_AUDIO_PROGRAM, pocket, TWENTY_WORDS],
            IMPORT_TORCH: ["-c", IMPORT_PROGRAM],
        }
        runs = [{name: _run(arguments) for name, arguments in commands.items()} for _ in range(1 + rounds)]
    return {
        "processes": {
            name: {
                "seconds": round(median(run[name][0] for run in runs[1:]), 2),  # The first round fills the caches.
                "peak_mb": round(median(run[name][1] for run in runs[1:])),
            }
            for name in commands
        }
    }


def _run(arguments: Sequence[str | Path]) -> tuple[float, float]:
    """Run Python with the arguments. Return the seconds that it took, and its peak memory in MB."""
    # An installed package has its bytecode, and a checkout must be allowed to write it.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-c", LAUNCHER, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=ROOT)
    if result.returncode:
        raise SystemExit(f"{arguments} failed:\n{result.stderr}")
    seconds, peak_mb = map(float, result.stdout.split()[-2:])
    return seconds, peak_mb
