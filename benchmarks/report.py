"""Stores the results of `benchmarks.speed`, and renders them as the manual's tables and chart."""

import json
import os
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks import ROOT
from benchmarks.machine import describe_machine
from benchmarks.markdown import Row, table
from benchmarks.smoothness import BURST_CLIENTS, BURST_SECONDS, BURSTS, COLD_START_SECONDS
from benchmarks.systems import (
    MINI_EXACT,
    PIPER,
    POCKET_EXACT,
    POCKET_FAST,
    POCKET_TTS,
    POCKET_TTS_INT8,
    PTTS_INT8,
    QWEN_TTS,
)

RESULTS_FILE = ROOT / "docs" / "performance.json"
PLANNED_UTILIZATION = 0.65
FIGURE_COLUMNS = ("Time to first audio, ms", "Time to first sound, ms", "Real-time factor", "Underruns")


def stored(file: Path = RESULTS_FILE) -> dict[str, Any]:
    """Return the results by section."""
    return json.loads(file.read_text()) if file.exists() else {}


def store(section: str, result: dict[str, Any], file: Path) -> None:
    """Replace one section's result, and keep the others."""
    result = result | {"machine": describe_machine(), "cores": os.cpu_count()}
    file.write_text(json.dumps(stored(file) | {section: result}, indent=1) + "\n")


def machine_note(results: dict[str, Any]) -> str:
    sections: dict[str, list[str]] = {}
    for name, section in results.items():
        sections.setdefault(section["machine"], []).append(name)
    if len(sections) == 1:
        return f"The speed figures are from one machine: {next(iter(sections))}."
    parts = (f"{machine} ({', '.join(names)})" for machine, names in sections.items())
    return f"The speed figures are from these machines: {'; '.join(parts)}."


def headline_table(results: dict[str, Any]) -> str:
    """Return the README's summary."""
    one, sixteen = _trial(results, "1 stream"), _trial(results, "16 streams")
    weights = ", random weights" if results["pocket"]["random_weights"] else ""
    labels = {
        POCKET_EXACT: f"Shiftvoice Pocket{weights}",
        POCKET_FAST: f"Shiftvoice Pocket `fast`{weights}",
        POCKET_TTS_INT8: f"{POCKET_TTS_INT8}{weights}",
        MINI_EXACT: "Shiftvoice mini",
        PIPER: PIPER,
    }
    rows = [
        (label, f"{one[name]['first_sound_ms'][0]:.0f} ms", _throughput(one[name]), _throughput(sixteen[name]))
        for name, label in labels.items()
    ]
    system = f"System, on {results['pocket']['cores']} CPU cores"
    return table((system, "Time to first sound", "Real-time factor, 1 stream", "16 streams, total"), rows)


def trials_table(section: dict[str, Any]) -> str:
    rows = [
        (trial, name, *_figures(result), result["peak_mb"])
        for trial, systems in section["trials"].items()
        for name, result in systems.items()
    ]
    return table(("Workload", "System", *FIGURE_COLUMNS, "Peak memory, MB"), rows)


def startup_table(section: dict[str, Any]) -> str:
    rows = [(name, f"{each['seconds']:.2f}", each["peak_mb"]) for name, each in section["processes"].items()]
    return table(("Process", "Seconds", "Peak memory, MB"), rows)


def smoothness_table(section: dict[str, Any]) -> str:
    cold, busy = section["cold start"], section["busy"]["own session"]
    rows = [
        ("1 stream, idle machine", *_figures(busy["idle"])),
        ("1 stream, while another program keeps one core busy", *_figures(busy["busy"])),
        (f"1 stream, in the first {COLD_START_SECONDS} s of a cold start", *_figures(cold["early"])),
        (
            f"{BURSTS} bursts of {BURST_CLIENTS} HTTP clients in {BURST_SECONDS} s",
            *_figures(section["burst"]["burst"]),
        ),
    ]
    first_audio, ready = cold["info"]["first_audio_s"], cold["info"]["ready_s"]
    start = f"A cold start gives its first audio after {first_audio:.1f} s, and is fully compiled after {ready:.0f} s."
    return f"{table(('Condition', *FIGURE_COLUMNS), rows)}\n\n{start}"


def qwen_table(section: dict[str, Any]) -> str:
    labels = {name: f"Shiftvoice {name}, {section[name]['path']}" for name in ("exact", "fast")} | {QWEN_TTS: QWEN_TTS}
    rows = [
        (label, f"{section[name]['first_audio_s']:.2f}", f"{section[name]['real_time_factor']:.2f}×")
        for name, label in labels.items()
    ]
    return table(("System", "Time to first audio, s", "Real-time factor"), rows)


def sizing_table(results: dict[str, Any]) -> str:
    rows = []
    for section, name in (("pocket", POCKET_EXACT), ("pocket", POCKET_FAST), ("mini", MINI_EXACT)):
        throughput = results[section]["trials"]["16 streams"][name]["real_time_factor"]
        streams = PLANNED_UTILIZATION * throughput / results[section]["cores"]
        rows.append((name, f"{streams:.1f}", f"{round(1000 / streams, -1):.0f}"))
    return table(("Model", "Streams for each core", "Cores for 1,000 streams"), rows)


def _trial(results: dict[str, Any], name: str) -> dict[str, Any]:
    """Return one trial's results by system, for Pocket, mini and their peers."""
    return results["pocket"]["trials"][name] | results["mini"]["trials"][name]


def _throughput(result: dict[str, Any]) -> str:
    return f"{result['real_time_factor']:.1f}×"


def _figures(result: dict[str, Any]) -> Row:
    times = (" / ".join(f"{ms:,.0f}" for ms in result[key]) for key in ("first_audio_ms", "first_sound_ms"))
    return *times, _throughput(result), result["underruns"]


def plot(results: dict[str, Any], path: Path) -> None:
    figure = Figure((10, 3.6), layout="constrained")
    names = (PIPER, MINI_EXACT, PTTS_INT8, POCKET_TTS_INT8, POCKET_TTS, POCKET_FAST, POCKET_EXACT)
    ours = (POCKET_EXACT, POCKET_FAST, MINI_EXACT)
    one, sixteen = _trial(results, "1 stream"), _trial(results, "16 streams")

    def throughputs(trial: dict[str, Any]) -> dict[str, float]:
        return {name: trial[name]["real_time_factor"] for name in names if name in trial}

    panels = (
        ("Time to first sound, ms\n(lower is better)", {n: one[n]["first_sound_ms"][0] for n in names}, "%.0f"),
        ("Real-time factor, 1 stream\n(higher is better)", throughputs(one), "%.1f"),
        ("Real-time factor, 16 streams\n(total; higher is better)", throughputs(sixteen), "%.1f"),
    )
    for axes, (title, values, format) in zip(figure.subplots(1, 3, sharey=True), panels, strict=True):
        labels = [f"Shiftvoice {name}" if name in ours else name for name in values]
        bars = axes.barh(labels, list(values.values()), color=["#4f46e5" if n in ours else "#b6bfcc" for n in values])
        axes.bar_label(bars, fmt=format, padding=3)
        axes.set(title=title, xticks=[], xlim=(0, 1.2 * max(values.values())))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    weights = " Pocket ran on random weights." if results["pocket"]["random_weights"] else ""
    figure.supxlabel(f"{results['pocket']['machine']}.{weights}", size=8)
    figure.savefig(path, dpi=110)
