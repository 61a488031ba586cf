"""Compares the results of `benchmarks.speed` with the project's targets, for printing. A miss fails nothing."""

from collections.abc import Callable
from typing import Any

from benchmarks.machine import cpu_capability
from benchmarks.markdown import Row, table
from benchmarks.startup import IMPORT_TORCH, PIPER_COMMAND, POCKET_FIRST_AUDIO, SAY
from benchmarks.systems import (
    MINI_EAGER,
    MINI_EXACT,
    MINI_FAST,
    PIPER,
    PIPER_VOICES,
    POCKET_EXACT,
    POCKET_FAST,
    POCKET_TTS,
    POCKET_TTS_INT8,
    PTTS,
    PTTS_INT8,
    QWEN_TTS,
    ours_with,
    piper_with,
)
from tts.models.pocket.config import FRAME_RATE

COLUMNS = ("Workload", "Metric", "Target", "Measured", "Met")


def pocket_targets(report: dict[str, Any]) -> str:
    trials, systems = report["trials"], report["systems"]
    one = trials["1 stream"]
    is_avx512 = cpu_capability() == "AVX512"
    rows: list[Row] = []
    # Each pair of bounds is for AVX2 and for AVX-512.
    for ours, other, trial, bounds in (
        (POCKET_EXACT, POCKET_TTS, "1 stream", (3.2, 4.7)),
        (POCKET_FAST, POCKET_TTS_INT8, "1 stream", (2.7, 3.2)),
        (POCKET_EXACT, PTTS, "1 stream", (2.7, 3.8)),
        (POCKET_FAST, PTTS_INT8, "1 stream", (3, 4)),
        (POCKET_FAST, POCKET_TTS_INT8, "16 streams", (4.5, 10)),
    ):
        ratio = trials[trial][ours]["real_time_factor"] / trials[trial][other]["real_time_factor"]
        rows.append((f"{ours}, {trial}", f"Throughput relative to {other}", *_at_least(bounds[is_avx512], ratio)))
    for ours, other, bounds in ((POCKET_EXACT, POCKET_TTS, (0.5, 0.5)), (POCKET_FAST, POCKET_TTS_INT8, (0.35, 0.25))):
        rows.append(_first_audio_row(one, ours, other, bounds[is_avx512]))
    underruns = trials["16 streams"][POCKET_FAST]["underruns"]
    rows.append((f"{POCKET_FAST}, 16 streams", "Underruns", *_at_most(0, underruns)))
    for ours in (POCKET_EXACT, POCKET_FAST):
        ratio = one[ours]["peak_mb"] / one[POCKET_TTS]["peak_mb"]
        rows.append((f"{ours}, 1 stream", f"Peak memory relative to {POCKET_TTS}", *_at_most(0.75, ratio)))
    for text, ratio in report["paged_cache_ratio"].items():
        rows.append((f"16 rows, one voice, {text}", "Paged KV cache size relative to unpaged", *_at_most(0.5, ratio)))

    bandwidth = report["memory_bandwidth"]
    notes = [f"The machine's memory bandwidth is {bandwidth / 1e9:.1f} GB/s, and each frame reads the step's weights."]
    for ours in (POCKET_EXACT, POCKET_FAST):
        size = systems[ours]["weight_bytes"]
        used = size * one[ours]["real_time_factor"] * FRAME_RATE / bandwidth
        notes.append(f"{ours} has {size / 1e6:.0f} MB of them, so one stream uses {used:.0%} of that bandwidth.")
    notes += [f"{name} was fastest with a thread count of {systems[name]['threads']}." for name in (PTTS, PTTS_INT8)]
    return f"{table(COLUMNS, rows)}\n\n{' '.join(notes)}"


def mini_targets(report: dict[str, Any]) -> str:
    names = "1 stream", "32 streams within 5 s", "20 sentences", "200 sentences"
    one, concurrent, long, longer = (report["trials"][name] for name in names)
    rows = [_first_audio_row(one, ours, PIPER, 0.25) for ours in (MINI_EXACT, MINI_EAGER)]
    for ours in (MINI_EXACT, MINI_FAST):
        for name, trial, speedup in (("1 stream", one, 1.5), ("20 sentences", long, 2)):
            ratio = trial[ours]["real_time_factor"] / trial[PIPER]["real_time_factor"]
            rows.append((f"{ours}, {name}", "Throughput relative to Piper", *_at_least(speedup, ratio)))
        workload = f"{ours}, 32 streams within 5 s"
        rows.append((workload, "Underruns", *_at_most(0, concurrent[ours]["underruns"])))
        ratio = concurrent[ours]["first_audio_ms"][1] / one[PIPER]["first_audio_ms"][0]
        rows.append((workload, "p95 time to first audio relative to Piper's median for 1 stream", *_at_most(1, ratio)))
    for metric, key, bound in (("Total time", "seconds", 11), ("Peak memory", "peak_mb", 1.1)):
        ratio = longer[MINI_EXACT][key] / long[MINI_EXACT][key]
        rows.append((f"{MINI_EXACT}, 200 sentences", f"{metric} relative to 20 sentences", *_at_most(bound, ratio)))
    return table(COLUMNS, rows)


def piper_targets(report: dict[str, Any]) -> str:
    rows = []
    for voice in PIPER_VOICES:
        ours, other = ours_with(voice), piper_with(voice)
        rows.append(_first_audio_row(report["trials"]["1 stream"], ours, other, 0.3))
        for (name, trial), bound in zip(report["trials"].items(), (0.85, 0.5), strict=True):
            ratio = trial[other]["real_time_factor"] / trial[ours]["real_time_factor"]
            rows.append((f"{ours}, {name}", "Time for each second of audio relative to Piper", *_at_most(bound, ratio)))
    return table(COLUMNS, rows)


def startup_targets(report: dict[str, Any]) -> str:
    rows: list[Row] = []
    for ours, other, metric, key, bound in (
        (SAY, PIPER_COMMAND, "Time", "seconds", 1.9),
        (SAY, PIPER_COMMAND, "Peak memory", "peak_mb", 1.8),
        (POCKET_FIRST_AUDIO, IMPORT_TORCH, "Time", "seconds", 1.6),
    ):
        value, baseline = (report["processes"][name][key] for name in (ours, other))
        rows.append((ours, f"{metric} ({value}) relative to {other} ({baseline})", *_at_most(bound, value / baseline)))
    return table(COLUMNS, rows)


def smoothness_targets(report: dict[str, Any]) -> str:
    cold, burst = report["cold start"], report["burst"]
    rows: list[Row] = []

    def add(workload: str, result: dict[str, Any], baseline_name: str, baseline: float, bound: float) -> None:
        rows.append((workload, f"Underruns in {result['streams']} sentences", *_at_most(0, result["underruns"])))
        rows.append(_throughput_row(workload, result["real_time_factor"], baseline_name, baseline, bound))

    add("First 30 s of a cold start", cold["early"], "the compiled step", cold["compiled"]["real_time_factor"], 0.6)
    for session, runs in report["busy"].items():
        workload = f"Another process keeps one core busy ({session})"
        add(workload, runs["busy"], "an idle machine", runs["idle"]["real_time_factor"], 0.45)
    add("60 clients within 3 s", burst["burst"], "full batches", burst["max_throughput"], 0.8)
    return table(COLUMNS, rows)


def qwen_targets(report: dict[str, Any]) -> str:
    upstream, rows = report[QWEN_TTS], list[Row]()
    for precision, bound in (("exact", 2.5), ("fast", 4)):
        ours = report[precision]
        workload = f"Qwen {precision}, {ours['path']}"
        rows.append(
            _throughput_row(workload, ours["real_time_factor"], QWEN_TTS, upstream["real_time_factor"], bound, digits=2)
        )
        seconds, baseline = ours["first_audio_s"], upstream["first_audio_s"]
        metric = f"Time to first audio ({seconds:.2f} s) relative to {QWEN_TTS} ({baseline:.1f} s)"
        rows.append((workload, metric, *_at_most(0.1, seconds / baseline)))
    return table(COLUMNS, rows)


TARGETS: dict[str, Callable[[dict[str, Any]], str]] = {
    "pocket": pocket_targets,
    "smoothness": smoothness_targets,
    "mini": mini_targets,
    "piper": piper_targets,
    "startup": startup_targets,
    "qwen": qwen_targets,
}


def _first_audio_row(trial: dict[str, Any], ours: str, other: str, bound: float) -> Row:
    ratio = trial[ours]["first_audio_ms"][0] / trial[other]["first_audio_ms"][0]
    return f"{ours}, 1 stream", f"Time to first audio relative to {other}", *_at_most(bound, ratio)


def _throughput_row(workload: str, ours: float, name: str, baseline: float, bound: float, digits: int = 1) -> Row:
    metric = f"Throughput ({ours:.{digits}f}×) relative to {name} ({baseline:.{digits}f}×)"
    return workload, metric, *_at_least(bound, ours / baseline)


def _at_least(bound: float, value: float) -> Row:
    return f"≥ {bound}", f"{value:.3g}", "yes" if value >= bound else "**no**"


def _at_most(bound: float, value: float) -> Row:
    return f"≤ {bound}", f"{value:.3g}", "yes" if value <= bound else "**no**"
