"""Run the CUDA tests, then benchmark each model family on the GPU with random weights (`make check-gpu`).

Each family runs eagerly, as CUDA graphs and as a compiled step in both precisions, and in its upstream package. The
report gives the time to first audio, the real-time factor, the underruns and the GPU memory for each number of
concurrent streams.

All streams begin at once. The script needs no network, and fails if any part fails or if there is no GPU. The targets
on an H100 are 15 ms to first audio and a total real-time factor of 1,000 for Pocket, and 60 ms and a real-time
factor of 8 for Qwen 1.7B.
"""

import argparse
import gc
import math
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal
from unittest.mock import patch

import torch

from benchmarks import ROOT
from benchmarks.families import GPU_FAMILIES, family
from benchmarks.harness import summarize
from benchmarks.machine import describe_machine
from benchmarks.markdown import Row, table
from benchmarks.systems import SpeakFn, speech_chunks
from benchmarks.texts import SENTENCES
from benchmarks.worker import run_trial
from tts import Synthesizer
from tts.backends.compiler import BuildError
from tts.backends.cuda.backend import CudaBackend
from tts.compilation.selfcheck import SelfCheck
from tts.compilation.stages import build_package, has_package, install_package
from tts.models.base import Model
from tts.settings import Precision, Settings

NO_GPU_MESSAGE = (
    "torch finds no GPU, so nothing was checked. This needs an NVIDIA GPU, its driver, and a CUDA build of torch."
)
COLUMNS = (
    "Family",
    "Path",
    "Streams",
    "Time to first audio, ms (median, p95)",
    "Real-time factor",
    "Underruns",
    "GPU MB",
)


@dataclass(frozen=True)
class Plan:
    """The workload for one family."""

    folder: Path  # Where the random weights and the compiled packages are stored.
    tiny: bool = False
    streams: Sequence[int] = (1, 16, 128)
    texts: Sequence[str] = tuple(SENTENCES)
    rounds: int = 3  # For a single stream. Concurrent streams are measured once.


class Report:
    """A Markdown report with a table of results and a list of notes."""

    def __init__(self, file: Path) -> None:
        self._file, self.failed = file, False
        self._rows: list[Row] = []
        self._notes: list[str] = []

    def add(self, *cells: object) -> None:
        self._rows.append(cells)
        self._write()

    def note(self, note: str, failed: bool = False) -> None:
        self._notes.append(f"- {note}")
        self.failed |= failed
        self._write()

    def _write(self) -> None:
        """Rewrite the file. This happens after each result, because a CUDA error may end the process."""
        results = table(COLUMNS, self._rows)
        lines = ["# GPU check", "", f"{describe_machine()}. Random weights.", "", results, "", *self._notes, ""]
        self._file.write_text("\n".join(lines))


def measure_family(name: str, plan: Plan, report: Report) -> None:
    model = family(name).random_model(plan.folder, plan.tiny)
    for path, measure in (
        ("eager", partial(_measure_ours, "off", "exact")),
        ("exact", partial(_measure_ours, "aot", "exact")),
        ("fast", partial(_measure_ours, "aot", "fast")),
        ("upstream", _measure_upstream),
    ):
        print(f"{name}, {path}", file=sys.stderr)
        try:
            measure(model, plan, report)
        except Exception as error:
            report.note(f"{name}, {path}: FAILED with {error!r}", failed=True)
        gc.collect()  # The previous path's weights must not count towards the next path's memory.
        torch.cuda.empty_cache()


def _measure_ours(mode: Literal["aot", "off"], precision: Precision, model: Model, plan: Plan, report: Report) -> None:
    settings = Settings.from_env(device="cuda", compile=mode, precision=precision, cache_dir=plan.folder)
    # Disable admission control, so that all streams start at once. It would queue them on a slow path.
    with patch("tts.engine.admission.SLOWDOWN_UTILIZATION", math.inf), Synthesizer(model, settings) as synthesizer:
        runtime, speak = synthesizer.runtime, partial(speech_chunks, synthesizer)
        for notice in synthesizer.notices:
            report.note(f"{model.family}, {precision}: FAILED. {notice}", failed=True)
        path = f"{precision}, graphs" if runtime.engine.executor.graphs else "eager"
        _measure(model, path, speak, plan.streams, plan, report)
        if mode == "off":
            return
        try:
            runtime.config.backend.check_tools()
        except BuildError as error:
            report.note(f"{model.family}, {precision}: {error}")
            return
        _compile(synthesizer)
        _measure(model, f"{precision}, compiled", speak, plan.streams, plan, report)


def _compile(synthesizer: Synthesizer) -> None:
    """Compile the step in this process, because the build subprocess cannot open every random model by name."""
    model, runtime, config = synthesizer.model, synthesizer.runtime, synthesizer.runtime.config
    check, runner = SelfCheck(model, runtime.network, config), runtime.engine.runner
    if not has_package(config, model, runner.executor):
        build_package(config, model, runner, check)
    runtime.driver.call(partial(install_package, config, model, runner.executor))


def _measure_upstream(model: Model, plan: Plan, report: Report) -> None:
    if upstream := getattr(family(model.family), "upstream", None):
        try:
            speak = upstream(model, CudaBackend.device)
        except ImportError as error:
            report.note(f"{model.family}: its upstream package was not measured ({error}).")
        else:  # It serves one request at a time, so the largest stream count would only add waiting time.
            _measure(model, "upstream", speak, plan.streams[:-1], plan, report)


def _measure(model: Model, path: str, speak: SpeakFn, streams: Sequence[int], plan: Plan, report: Report) -> None:
    for count in streams:
        texts = [plan.texts[index % len(plan.texts)] for index in range(count)]
        if (not plan.tiny and path != "upstream") or count == 1:
            run_trial(speak, texts, 0)  # This untimed run loads the kernels.
        if on_gpu := torch.cuda.is_available():
            torch.cuda.reset_peak_memory_stats()
        result = summarize([run_trial(speak, texts, 0) for _ in range(plan.rounds if count == 1 else 1)])
        memory = round(torch.cuda.max_memory_reserved() / 2**20) if on_gpu else "-"
        first_audio = ", ".join(map(str, result["first_audio_ms"]))
        report.add(model.family, path, count, first_audio, result["real_time_factor"], result["underruns"], memory)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--family", action="append", choices=list(GPU_FAMILIES), help="a family to measure (default: all)"
    )
    parser.add_argument("--out", type=Path, default=Path("gpu-report.md"))
    args = parser.parse_args(arguments)
    if not torch.cuda.is_available():
        sys.exit(NO_GPU_MESSAGE)
    report = Report(args.out)
    status = subprocess.run([sys.executable, "-m", "pytest", "tests/backends/cuda"], cwd=ROOT).returncode
    report.note(f"The CUDA tests {'FAILED' if status else 'passed'}.", failed=bool(status))
    for name in args.family or GPU_FAMILIES:
        measure_family(name, Plan(Settings.from_env().cache_dir), report)
    print(args.out.read_text())
    sys.exit(report.failed)


if __name__ == "__main__":
    main()
