"""Writes the results of `benchmarks.speed` as JSON, as Markdown tables and as a chart.

The JSON holds the results by CPU capability and by section. `python -m benchmarks.report` regenerates docs/speed.md
and docs/speed.png from it, without measuring anything.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks import ROOT
from benchmarks.machine import cpu_capability, describe_machine
from benchmarks.systems import (
    MINI_EAGER,
    MINI_EXACT,
    MINI_FAST,
    PIPER,
    POCKET_EXACT,
    POCKET_FAST,
    POCKET_TTS,
    POCKET_TTS_INT8,
    PTTS,
    PTTS_INT8,
    QWEN_TTS,
)
from tts.models.pocket.config import FRAME_RATE

Row = Sequence[object]

DEFAULT_STEM = ROOT / "docs" / "speed"
README_CPU = "AVX512"  # The README's table, which appears next to the chart, shows this CPU's results.
TARGET_COLUMNS = ("Workload", "Metric", "Target", "Measured", "Met")
TRIAL_COLUMNS = (
    "Workload",
    "System",
    "Time to first audio, ms",
    "Time to 0.5 s of audio, ms",
    "Real-time factor",
    "Underruns",
    "Peak memory, MB",
)
INTRODUCTION = """# Speed

`make bench` generates this page, and [benchmarks.md](benchmarks.md#speed) has the method. Each section is one run.

- Latencies are given as median / 95th percentile.
- Throughput is given as a real-time factor: the seconds of audio generated per second, summed over all streams.
  Higher is faster.
- "Relative to" means our figure divided by the other figure."""


def write_report(section: str, result: dict[str, Any], stem: Path) -> None:
    """Store one section's result for this CPU. Other sections and other CPUs keep their stored results."""
    file, cpu = stem.with_suffix(".json"), cpu_capability()
    by_cpu = json.loads(file.read_text()) if file.exists() else {}
    by_cpu.setdefault(cpu, {})[section] = result | {"machine": describe_machine()}
    file.write_text(json.dumps(by_cpu, indent=1) + "\n")
    render_files(stem, cpu)
    print(SECTIONS[section][1](result), flush=True)


def render_files(stem: Path, chart_cpu: str) -> None:
    """Write the Markdown from the stored JSON, and the chart if `chart_cpu` has results for both Pocket and mini."""
    by_cpu = json.loads(stem.with_suffix(".json").read_text())
    stem.with_suffix(".md").write_text(render_report(by_cpu))
    if {"pocket", "mini"} <= by_cpu[chart_cpu].keys():
        _plot(by_cpu[chart_cpu], stem.with_suffix(".png"))


def render_report(by_cpu: dict[str, Any]) -> str:
    """Return the Markdown for results by CPU capability and by section."""
    sections = [
        f"## {title}, {cpu}\n\n{results[name]['machine']}.\n\n{render(results[name])}"
        for cpu, results in by_cpu.items()
        for name, (title, render) in SECTIONS.items()
        if name in results
    ]
    return "\n\n".join([INTRODUCTION, *sections]) + "\n"


def pocket_tables(report: dict[str, Any]) -> str:
    trials, systems = report["trials"], report["systems"]
    one = trials["1 stream"]
    is_avx512 = "AVX512" in report.get("machine", describe_machine())
    rows: list[Row] = []
    # Each pair of bounds is for AVX2 and for AVX-512.
    for ours, other, trial, bounds in (
        (POCKET_EXACT, POCKET_TTS, "1 stream", (3.2, 4.7)),
        (POCKET_FAST, POCKET_TTS_INT8, "1 stream", (2.7, 3.2)),
        (POCKET_EXACT, PTTS, "1 stream", (1, 3.2)),
        (POCKET_FAST, PTTS_INT8, "1 stream", (1, 4)),
        (POCKET_FAST, POCKET_TTS_INT8, "16 streams", (4.5, 10)),
    ):
        ratio = trials[trial][ours]["real_time_factor"] / trials[trial][other]["real_time_factor"]
        rows.append((f"{ours}, {trial}", f"Throughput relative to {other}", *_at_least(bounds[is_avx512], ratio)))
    for ours, other, bounds in ((POCKET_EXACT, POCKET_TTS, (0.5, 0.5)), (POCKET_FAST, POCKET_TTS_INT8, (0.35, 0.25))):
        rows.append(_first_audio_row(one, ours, other, bounds[is_avx512]))
    rows.append((f"{POCKET_FAST}, 8 streams", "Underruns", *_at_most(0, trials["8 streams"][POCKET_FAST]["underruns"])))
    for ours in (POCKET_EXACT, POCKET_FAST):
        ratio = one[ours]["peak_mb"] / one[POCKET_TTS]["peak_mb"]
        rows.append((f"{ours}, 1 stream", f"Peak memory relative to {POCKET_TTS}", *_at_most(0.75, ratio)))
    for text, ratio in report["paged_cache_ratio"].items():
        rows.append((f"16 rows, one voice, {text}", "Paged KV cache size relative to unpaged", *_at_most(0.5, ratio)))

    bandwidth = report["memory_bandwidth"]
    notes = [f"The machine's memory bandwidth is {bandwidth / 1e9:.1f} GB/s, and each frame reads all the weights."]
    for ours in (POCKET_EXACT, POCKET_FAST):
        size = systems[ours]["weight_bytes"]
        used = size * one[ours]["real_time_factor"] * FRAME_RATE / bandwidth
        notes.append(f"{ours} has {size / 1e6:.0f} MB of weights, so one stream uses {used:.0%} of that bandwidth.")
    notes += [f"{name} was fastest with a thread count of {systems[name]['threads']}." for name in (PTTS, PTTS_INT8)]
    if report.get("random_weights"):
        notes.append("The weights are random, and take as long to run as the real ones.")
    return "\n\n".join([_table(TARGET_COLUMNS, rows), _trials_table(report), " ".join(notes)])


def mini_tables(report: dict[str, Any]) -> str:
    names = "1 stream", "32 streams within 5 s", "20 sentences", "200 sentences"
    one, concurrent, long, longer = (report["trials"][name] for name in names)
    rows = [_first_audio_row(one, ours, PIPER, 0.25) for ours in (MINI_EXACT, MINI_EAGER)]
    for ours in (MINI_EXACT, MINI_FAST):
        ratio = long[ours]["real_time_factor"] / long[PIPER]["real_time_factor"]
        rows.append((f"{ours}, 20 sentences", "Throughput relative to Piper", *_at_least(1.7, ratio)))
        workload = f"{ours}, 32 streams within 5 s"
        rows.append((workload, "Underruns", *_at_most(0, concurrent[ours]["underruns"])))
        ratio = concurrent[ours]["first_audio_ms"][1] / one[PIPER]["first_audio_ms"][0]
        rows.append((workload, "p95 time to first audio relative to Piper's median for 1 stream", *_at_most(1, ratio)))
    for metric, key, bound in (("Total time", "seconds", 11), ("Peak memory", "peak_mb", 1.1)):
        ratio = longer[MINI_EXACT][key] / long[MINI_EXACT][key]
        rows.append((f"{MINI_EXACT}, 200 sentences", f"{metric} relative to 20 sentences", *_at_most(bound, ratio)))
    return f"{_table(TARGET_COLUMNS, rows)}\n\n{_trials_table(report)}"


def smoothness_table(report: dict[str, Any]) -> str:
    cold, burst, warm = (report[name] for name in ("cold start", "burst", "warm start"))
    rows: list[Row] = []

    def add(workload: str, result: dict[str, Any], baseline_name: str, baseline: float, bound: float) -> None:
        rows.append((workload, f"Underruns in {result['streams']} sentences", *_at_most(0, result["underruns"])))
        rows.append(_throughput_row(workload, result["real_time_factor"], baseline_name, baseline, bound))

    add("First 30 s of a cold start", cold["early"], "the compiled step", cold["compiled"]["real_time_factor"], 0.6)
    for session, runs in report["busy"].items():
        workload = f"Another process keeps one core busy ({session})"
        add(workload, runs["busy"], "an idle machine", runs["idle"]["real_time_factor"], 0.45)
    add("60 clients within 3 s", burst["burst"], "full batches", burst["max_throughput"], 0.8)
    starts = (
        f"On a cold start, with an empty cache folder, the first audio came {cold['info']['first_audio_s']:.0f} s "
        f"after the process started, and the compiled step was ready after {cold['info']['ready_s']:.0f} s. "
        f"On a warm start, the first audio came after {warm['seconds']:.1f} s, on the {warm['path']} path."
    )
    return f"{_table(TARGET_COLUMNS, rows)}\n\n{starts}"


def qwen_table(report: dict[str, Any]) -> str:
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
    return _table(TARGET_COLUMNS, rows)


SECTIONS: dict[str, tuple[str, Callable[[dict[str, Any]], str]]] = {
    "pocket": ("Pocket", pocket_tables),
    "smoothness": (f"{POCKET_EXACT} under adverse conditions", smoothness_table),
    "mini": ("Mini", mini_tables),
    "qwen": ("Qwen3-TTS 0.6B, one sentence on random weights", qwen_table),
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


def _table(columns: Sequence[str], rows: Iterable[Row]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [columns, ["---"] * len(columns), *rows])


def _trials_table(report: dict[str, Any]) -> str:
    rows: list[Row] = []
    for trial, systems in report["trials"].items():
        for name, result in systems.items():
            latencies = (" / ".join(f"{ms:,.0f}" for ms in result[key]) for key in ("first_audio_ms", "half_second_ms"))
            throughput = f"{result['real_time_factor']:.1f}×"
            rows.append((trial, name, *latencies, throughput, result["underruns"], result["peak_mb"]))
    starts = ", ".join(f"{name} {info['first_audio_s']:.1f} s" for name, info in report["systems"].items())
    return f"{_table(TRIAL_COLUMNS, rows)}\n\nTime from process start to first audio, with a warm cache: {starts}."


def _plot(results: dict[str, Any], path: Path) -> None:
    figure = Figure((10, 3.6), layout="constrained")
    names = (PIPER, MINI_EXACT, PTTS_INT8, POCKET_TTS_INT8, POCKET_TTS, POCKET_FAST, POCKET_EXACT)
    ours = (POCKET_EXACT, POCKET_FAST, MINI_EXACT)
    one, sixteen = (results["pocket"]["trials"][n] | results["mini"]["trials"][n] for n in ("1 stream", "16 streams"))

    def throughputs(trial: dict[str, Any]) -> dict[str, float]:
        return {name: trial[name]["real_time_factor"] for name in names if name in trial}

    panels = (
        ("Time to first audio, ms\n(lower is better)", {n: one[n]["first_audio_ms"][0] for n in names}, "%.0f"),
        ("Real-time factor, 1 stream\n(higher is better)", throughputs(one), "%.1f"),
        ("Real-time factor, 16 streams\n(total; higher is better)", throughputs(sixteen), "%.1f"),
    )
    for axes, (title, values, format) in zip(figure.subplots(1, 3, sharey=True), panels, strict=True):
        labels = [f"Shiftvoice {name}" if name in ours else name for name in values]
        bars = axes.barh(labels, list(values.values()), color=["#4f46e5" if n in ours else "#b6bfcc" for n in values])
        axes.bar_label(bars, fmt=format, padding=3)
        axes.set(title=title, xticks=[], xlim=(0, 1.2 * max(values.values())))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    weights = " Pocket ran on random weights." * results["pocket"]["random_weights"]
    figure.supxlabel(f"{results['pocket']['machine']}.{weights}", size=8)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    render_files(DEFAULT_STEM, README_CPU)
