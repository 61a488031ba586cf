"""Writes the speed benchmark's results as JSON, tables and a plot."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from tts.models.pocket.config import FRAME_RATE

EXACT, FAST, PEER, PEER_INT8 = "Pocket exact", "Pocket fast", "pocket-tts", "pocket-tts quantized"
MINI, MINI_FAST, MINI_EAGER, PIPER = "mini exact", "mini fast", "mini eager", "Piper"
SMALL, SMALL_PEER = "Pocket 7M exact", "pocket-tts 7M"
RELEASE, QWEN_PEER = "the last release", "qwen-tts"
TARGET_HEAD = ("Work", "Measure", "Target", "Measured", "Met")
RANDOM = "Pocket ran on full-size random weights, which cost the same to run as real ones."


def write_report(report: dict[str, Any], stem: Path) -> None:
    stem.with_suffix(".json").write_text(json.dumps(report, indent=1) + "\n")
    sections = [
        f"# Speed\n\nWritten by `make bench`; [benchmarks.md](benchmarks.md) has the method.\n\n{report['machine']}. "
        + RANDOM * report["random_weights"],
        "## Targets\n\n" + _table(TARGET_HEAD, _targets(report)),
        f"## Smoothness\n\nAll with {EXACT}.\n\n" + smoothness_table(report["smoothness"]),
        "## Qwen3-TTS 0.6B\n\nOne sentence, on random weights.\n\n" + qwen_table(report["qwen"]),
        "## Streams\n\nTimes are the median and the 95th percentile, in ms. Speed is of all listeners together.\n\n"
        + _table(("Work", "System", "First audio", "First 500 ms", "Speed", "Underruns", "Peak MB"), _streams(report)),
        "## Start-up\n\nSeconds from the start of the process to its first audio, and until it is fully tuned.\n\n"
        + _table(("System", "Cold: audio", "Cold: tuned", "Warm: audio", "Warm: tuned"), _starts(report)),
        f"## Memory bandwidth\n\nThe machine reads {report['bandwidth'] / 1e9:.1f} GB/s. "
        "One stream reads the weights once a frame.\n\n"
        + _table(("System", "MB a frame", "Share of the limit"), _bandwidth(report)),
    ]
    stem.with_suffix(".md").write_text(text := "\n\n".join(sections) + "\n")
    _plot(report, stem.with_suffix(".png"))
    print(text)


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [head, ["---"] * len(head), *rows])


def _targets(report: dict[str, Any]) -> Iterator[Sequence[object]]:
    trials = report["trials"]
    one, eight, crowd, long, longer = (
        trials[name] for name in ("1 stream", "8 streams", "32 over 5 s", "20 sentences", "200 sentences")
    )

    def speed(trial: dict[str, Any], ours: str, peer: str) -> float:
        return trial[ours]["speed"] / trial[peer]["speed"]

    def first(ours: str, peer: str) -> float:
        return one[ours]["first_ms"][0] / one[peer]["first_ms"][0]

    def latest(ours: str) -> float:
        return crowd[ours]["first_ms"][1] / one[PIPER]["first_ms"][0]

    minis = (MINI, MINI_FAST)
    paged = report["paged_share"].items()
    for work, measure, at_least, bound, value in (
        (f"{EXACT}, one stream", f"speed over {PEER}'s", True, 2.5, speed(one, EXACT, PEER)),
        (f"{EXACT}, one stream", f"first audio over {PEER}'s", False, 0.5, first(EXACT, PEER)),
        (f"{FAST}, one stream", f"speed over {PEER_INT8}'s", True, 2, speed(one, FAST, PEER_INT8)),
        (f"{FAST}, 8 streams", f"speed over {PEER_INT8}'s", True, 4, speed(eight, FAST, PEER_INT8)),
        (f"{FAST}, 8 streams", "underruns", False, 0, eight[FAST]["underruns"]),
        *((f"{m}, one stream", "first audio over Piper's", False, 0.25, first(m, PIPER)) for m in (MINI, MINI_EAGER)),
        *((f"{m}, a long text", "speed over Piper's", True, 2, speed(long, m, PIPER)) for m in minis),
        *((f"{m}, 32 over 5 s", "underruns", False, 0, crowd[m]["underruns"]) for m in minis),
        *((f"{m}, 32 over 5 s", "p95 first audio over Piper's for one", False, 1, latest(m)) for m in minis),
        *((f"16 rows, one voice, {text}", "cache over unpaged", False, 0.5, share) for text, share in paged),
        ("mini, ten times the text", "time", False, 11, longer[MINI]["seconds"] / long[MINI]["seconds"]),
        ("mini, ten times the text", "peak memory", False, 1.1, longer[MINI]["peak_mb"] / long[MINI]["peak_mb"]),
    ):  # fmt: skip
        yield work, measure, *_verdict(at_least, bound, value)


def _verdict(at_least: bool, bound: float, value: float) -> tuple[str, str, str]:
    met = value >= bound if at_least else value <= bound
    return f"{'≥' if at_least else '≤'} {bound}", f"{value:.3g}", "yes" if met else "**no**"


def smoothness_table(report: dict[str, Any]) -> str:
    first, idle, crowd, warm = (report[name] for name in ("first start", "idle", "crowd", "warm start"))
    rows: list[Sequence[object]] = []

    def add(work: str, got: dict[str, Any], other: str, speed: float, bound: float) -> None:
        rows.append((work, f"stalls in {got['listeners']} sentences", *_verdict(False, 0, got["underruns"])))
        rows.append(
            (work, f"{got['speed']:.1f}× over {other} {speed:.1f}×", *_verdict(True, bound, got["speed"] / speed))
        )

    add("Empty cache folder, the first 30 s", first["early"], "the tuned", first["tuned"]["speed"], 0.6)
    for place, busy in report["busy"].items():
        add(f"Beside one busy core, {place}", busy["busy"], "the idle", busy["idle"]["speed"], 0.45)
    add("Idle", idle[EXACT], f"{RELEASE}'s", idle[RELEASE]["speed"], 0.95)
    add("60 listeners within 3 s", crowd["crowd"], "the best total", crowd["best"], 0.8)
    ours, theirs = (f"{each['seconds']:.1f} s ({each['path']})" for each in (warm[EXACT], warm[RELEASE]))
    ratio = warm[EXACT]["seconds"] / warm[RELEASE]["seconds"]
    rows.append(
        ("Process start to first audio, warm", f"{ours} over {RELEASE}'s {theirs}", *_verdict(False, 0.6, ratio))
    )
    return _table(TARGET_HEAD, rows)


def qwen_table(report: dict[str, Any]) -> str:
    peer, rows = report[QWEN_PEER], list[Sequence[object]]()
    for precision, bound in (("exact", 2.5), ("fast", 4)):
        ours = report[precision]
        work = f"Qwen {precision}, {ours['path']}"
        got, other = ours["speed"], peer["speed"]
        rows.append((work, f"{got:.2f}× over {QWEN_PEER}'s {other:.2f}×", *_verdict(True, bound, got / other)))
        got, other = ours["first_audio_s"], peer["first_audio_s"]
        measure = f"first audio, {got:.2f} s over {QWEN_PEER}'s {other:.1f} s"
        rows.append((work, measure, *_verdict(False, 0.1, got / other)))
    return _table(TARGET_HEAD, rows)


def _streams(report: dict[str, Any]) -> Iterator[Sequence[object]]:
    for trial, systems in report["trials"].items():
        for name, result in systems.items():
            times = (" / ".join(f"{ms:,.0f}" for ms in result[key]) for key in ("first_ms", "half_second_ms"))
            yield trial, name, *times, f"{result['speed']:.1f}×", result["underruns"], result["peak_mb"]


def _starts(report: dict[str, Any]) -> Iterator[Sequence[object]]:
    for name, warm in report["warm"].items():
        cold, tuned = report["cold"].get(name), warm.get("path") == "compiled"
        colds = (f"{cold['first_audio_s']:.1f}", f"{cold['ready_s']:.0f}") if cold else ("", "")
        yield name, *colds, f"{warm['first_audio_s']:.1f}", f"{warm['ready_s']:.1f}" if tuned else ""


def _bandwidth(report: dict[str, Any]) -> Iterator[Sequence[object]]:
    for name in (EXACT, FAST):
        size, frames = report["warm"][name]["step_bytes"], report["trials"]["1 stream"][name]["speed"] * FRAME_RATE
        yield name, round(size / 1e6), f"{size * frames / report['bandwidth']:.0%}"


def _plot(report: dict[str, Any], path: Path) -> None:
    figure = Figure((10, 3.3), layout="constrained")
    names, trials = (PIPER, MINI_FAST, MINI, PEER_INT8, PEER, FAST, EXACT), report["trials"]
    panels = (
        ("First audio, ms (lower is better)", [trials["1 stream"][name]["first_ms"][0] for name in names], "%.0f"),
        ("One stream, × real time", [trials["1 stream"][name]["speed"] for name in names], "%.1f"),
        ("Eight streams, × real time", [trials["8 streams"][name]["speed"] for name in names], "%.1f"),
    )
    ours = (EXACT, FAST, MINI, MINI_FAST)
    labels = [f"Shiftvoice {name}" if name in ours else name for name in names]
    for axes, (title, values, format) in zip(figure.subplots(1, 3, sharey=True), panels, strict=True):
        bars = axes.barh(labels, values, color=["#4f46e5" if name in ours else "#b6bfcc" for name in names])
        axes.bar_label(bars, fmt=format, padding=3)
        axes.set(title=title, xticks=[], xlim=(0, 1.2 * max(values)))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel(f"{report['machine']}.{' Pocket on random weights.' * report['random_weights']}", size=8)
    figure.savefig(path, dpi=110)
