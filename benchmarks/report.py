"""Writes the speed benchmark's results as JSON, tables and a plot."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.machine import describe_machine, processor_kind
from benchmarks.systems import (
    EXACT,
    FAST,
    MINI,
    MINI_EAGER,
    MINI_FAST,
    PEER,
    PEER_INT8,
    PIPER,
    PTTS,
    PTTS_INT8,
    QWEN_PEER,
)  # fmt: skip
from tts.models.pocket.config import FRAME_RATE

TARGET_HEAD = ("Work", "Measure", "Target", "Measured", "Met")
INTRODUCTION = (
    "# Speed\n\nWritten by `make bench`; [benchmarks.md](benchmarks.md) has the method. Each section is one run. Times "
    "are the median and the 95th percentile, in ms. Speed is the throughput of all streams, as a real-time factor."
)


def write_report(section: str, result: dict[str, Any], stem: Path) -> None:
    """Other sections, and other kinds of processor, keep their figures."""
    file = stem.with_suffix(".json")
    kinds = json.loads(file.read_text()) if file.exists() else {}
    (own := kinds.setdefault(processor_kind(), {}))[section] = result | {"machine": describe_machine()}
    file.write_text(json.dumps(kinds, indent=1) + "\n")
    stem.with_suffix(".md").write_text(render_report(kinds))
    if "pocket" in own and "mini" in own:
        _plot(own, stem.with_suffix(".png"))
    print(SECTIONS[section][1](result), flush=True)


def render_report(kinds: dict[str, Any]) -> str:
    """Return the Markdown for results by kind of processor and by section."""
    sections = [
        f"## {title}, {kind}\n\n{results[name]['machine']}.\n\n{render(results[name])}"
        for kind, results in kinds.items()
        for name, (title, render) in SECTIONS.items()
        if name in results
    ]
    return "\n\n".join([INTRODUCTION, *sections]) + "\n"


def pocket_tables(report: dict[str, Any]) -> str:
    one, eight, sixteen = (report["trials"][name] for name in ("1 stream", "8 streams", "16 streams"))
    wide = "AVX512" in report.get("machine", describe_machine())

    def speed(ours: str, peer: str, trial: dict[str, Any] = one) -> float:
        return trial[ours]["speed"] / trial[peer]["speed"]

    shared = report["paged_share"].items()
    memory = {ours: one[ours]["peak_mb"] / one[PEER]["peak_mb"] for ours in (EXACT, FAST)}
    targets = [  # the bounds are for AVX2, and for AVX-512
        (f"{EXACT}, one stream", f"speed over {PEER}'s", True, (3.2, 4.7), speed(EXACT, PEER)),
        (f"{FAST}, one stream", f"speed over {PEER_INT8}'s", True, (2.7, 3.2), speed(FAST, PEER_INT8)),
        (f"{EXACT}, one stream", f"speed over {PTTS}'s", True, (1, 3.2), speed(EXACT, PTTS)),
        (f"{FAST}, one stream", f"speed over {PTTS_INT8}'s", True, (1, 4), speed(FAST, PTTS_INT8)),
        (f"{FAST}, 16 streams", f"speed over {PEER_INT8}'s", True, (4.5, 10), speed(FAST, PEER_INT8, sixteen)),
        (f"{EXACT}, one stream", f"first audio over {PEER}'s", False, (0.5, 0.5), _first(one, EXACT, PEER)),
        (f"{FAST}, one stream", f"first audio over {PEER_INT8}'s", False, (0.35, 0.25), _first(one, FAST, PEER_INT8)),
        (f"{FAST}, 8 streams", "underruns", False, (0, 0), eight[FAST]["underruns"]),
        *((f"{ours}, one stream", f"peak memory over {PEER}'s", False, (0.75, 0.75), memory[ours]) for ours in memory),
        *((f"16 rows, one voice, {text}", "cache over unpaged", False, (0.5, 0.5), share) for text, share in shared),
    ]  # fmt: skip
    rows = [(work, measure, *_verdict(least, bounds[wide], value)) for work, measure, least, bounds, value in targets]
    shares = [
        f"{size / 1e6:.0f} MB, or {size * one[name]['speed'] * FRAME_RATE / report['bandwidth']:.0%} of that"
        for name in (EXACT, FAST)
        for size in [report["warm"][name]["weight_bytes"]]
    ]
    notes = (
        f"The machine reads {report['bandwidth'] / 1e9:.1f} GB/s. A frame needs all the weights: for one stream, "
        f"{shares[0]} in `exact`, and {shares[1]} in `fast`. "
        f"ptts was fastest with {report['warm'][PTTS]['threads']} and {report['warm'][PTTS_INT8]['threads']} threads."
    )
    random = " The weights are random, and cost the same to run as real ones." * report.get("random_weights", False)
    return "\n\n".join([_table(TARGET_HEAD, rows), _streams(report), notes + random])


def mini_tables(report: dict[str, Any]) -> str:
    names = "1 stream", "32 over 5 s", "20 sentences", "200 sentences"
    one, crowd, long, longer = (report["trials"][name] for name in names)

    def targets() -> Iterator[tuple[str, str, bool, float, float]]:
        for ours in (MINI, MINI_EAGER):
            yield f"{ours}, one stream", "first audio over Piper's", False, 0.25, _first(one, ours, PIPER)
        for ours in (MINI, MINI_FAST):
            yield f"{ours}, a long text", "speed over Piper's", True, 1.7, long[ours]["speed"] / long[PIPER]["speed"]
            yield f"{ours}, 32 over 5 s", "underruns", False, 0, crowd[ours]["underruns"]
            latest = crowd[ours]["first_ms"][1] / one[PIPER]["first_ms"][0]
            yield f"{ours}, 32 over 5 s", "p95 first audio over Piper's for one", False, 1, latest
        for measure, key, bound in (("time", "seconds", 11), ("peak memory", "peak_mb", 1.1)):
            yield "mini, ten times the text", measure, False, bound, longer[MINI][key] / long[MINI][key]

    rows = [(work, measure, *_verdict(least, bound, value)) for work, measure, least, bound, value in targets()]
    return f"{_table(TARGET_HEAD, rows)}\n\n{_streams(report)}"


def _first(trial: dict[str, Any], ours: str, peer: str, which: int = 0) -> float:
    return trial[ours]["first_ms"][which] / trial[peer]["first_ms"][which]


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [head, ["---"] * len(head), *rows])


def _verdict(at_least: bool, bound: float, value: float) -> tuple[str, str, str]:
    met = value >= bound if at_least else value <= bound
    return f"{'≥' if at_least else '≤'} {bound}", f"{value:.3g}", "yes" if met else "**no**"


def smoothness_table(report: dict[str, Any]) -> str:
    first, burst, warm = (report[name] for name in ("first start", "burst", "warm start"))
    rows: list[Sequence[object]] = []

    def add(work: str, got: dict[str, Any], other: str, speed: float, bound: float) -> None:
        rows.append((work, f"underruns in {got['streams']} sentences", *_verdict(False, 0, got["underruns"])))
        rows.append(
            (work, f"{got['speed']:.1f}× over {other} {speed:.1f}×", *_verdict(True, bound, got["speed"] / speed))
        )

    add("Empty cache folder, the first 30 s", first["early"], "the compiled", first["compiled"]["speed"], 0.6)
    for place, busy in report["busy"].items():
        add(f"Beside one busy core, {place}", busy["busy"], "the idle", busy["idle"]["speed"], 0.45)
    add("60 clients within 3 s", burst["burst"], "the best total", burst["best"], 0.8)
    starts = (
        f"From an empty cache folder, the first audio came after {first['facts']['first_audio_s']:.0f} s, and the "
        f"compiled step after {first['facts']['ready_s']:.0f} s. With a warm cache, the first audio came "
        f"{warm['seconds']:.1f} s after the process started ({warm['path']})."
    )
    return f"{_table(TARGET_HEAD, rows)}\n\n{starts}"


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


def _streams(report: dict[str, Any]) -> str:
    rows = [
        (
            trial, name, *(" / ".join(f"{ms:,.0f}" for ms in result[key]) for key in ("first_ms", "half_second_ms")),
            f"{result['speed']:.1f}×", result["underruns"], result["peak_mb"],
        )
        for trial, systems in report["trials"].items()
        for name, result in systems.items()
    ]  # fmt: skip
    starts = ", ".join(f"{name} {facts['first_audio_s']:.1f}" for name, facts in report["warm"].items())
    head = "Work", "System", "First audio", "First 500 ms", "Speed", "Underruns", "Peak MB"
    return f"{_table(head, rows)}\n\nSeconds from the start of a warm process to its first audio: {starts}."


SECTIONS: dict[str, tuple[str, Callable[[dict[str, Any]], str]]] = {
    "pocket": ("Pocket", pocket_tables),
    "smoothness": (f"Smoothness of {EXACT}", smoothness_table),
    "mini": ("Mini", mini_tables),
    "qwen": ("Qwen3-TTS 0.6B, one sentence on random weights", qwen_table),
}


def _plot(results: dict[str, Any], path: Path) -> None:
    figure = Figure((10, 3.6), layout="constrained")
    names, ours = (PIPER, MINI, PTTS_INT8, PEER_INT8, PEER, FAST, EXACT), (EXACT, FAST, MINI)
    one, crowd = (results["pocket"]["trials"][n] | results["mini"]["trials"][n] for n in ("1 stream", "16 streams"))
    panels = (
        ("First audio, ms (lower is better)", {name: one[name]["first_ms"][0] for name in names}, "%.0f"),
        ("One stream, × real time", {name: one[name]["speed"] for name in names}, "%.1f"),
        ("16 streams, × real time", {name: crowd[name]["speed"] for name in names if name in crowd}, "%.1f"),
    )
    for axes, (title, values, format) in zip(figure.subplots(1, 3, sharey=True), panels, strict=True):
        labels = [f"Shiftvoice {name}" if name in ours else name for name in values]
        bars = axes.barh(labels, list(values.values()), color=["#4f46e5" if n in ours else "#b6bfcc" for n in values])
        axes.bar_label(bars, fmt=format, padding=3)
        axes.set(title=title, xticks=[], xlim=(0, 1.2 * max(values.values())))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    random = " Pocket on random weights." * results["pocket"]["random_weights"]
    figure.supxlabel(f"{results['pocket']['machine']}.{random}", size=8)
    figure.savefig(path, dpi=110)
