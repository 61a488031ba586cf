"""Writes the speed benchmark's results as JSON, tables and a plot."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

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
)  # fmt: skip
from tts.models.pocket.config import FRAME_RATE

TARGET_COLUMNS = ("Work", "Measure", "Target", "Measured", "Met")
INTRODUCTION = (
    "# Speed\n\nWritten by `make bench`; [benchmarks.md](benchmarks.md) has the method. Each section is one run. Times "
    "are the median and the 95th percentile, in ms. Speed is the throughput of all streams, as a real-time factor."
)


def write_report(section: str, result: dict[str, Any], stem: Path) -> None:
    """Other sections, and other kinds of processor, keep their figures."""
    file = stem.with_suffix(".json")
    by_cpu = json.loads(file.read_text()) if file.exists() else {}
    (own := by_cpu.setdefault(cpu_capability(), {}))[section] = result | {"machine": describe_machine()}
    file.write_text(json.dumps(by_cpu, indent=1) + "\n")
    stem.with_suffix(".md").write_text(render_report(by_cpu))
    if "pocket" in own and "mini" in own:
        _plot(own, stem.with_suffix(".png"))
    print(SECTIONS[section][1](result), flush=True)


def render_report(by_cpu: dict[str, Any]) -> str:
    """Return the Markdown for results by kind of processor and by section."""
    sections = [
        f"## {title}, {cpu}\n\n{results[name]['machine']}.\n\n{render(results[name])}"
        for cpu, results in by_cpu.items()
        for name, (title, render) in SECTIONS.items()
        if name in results
    ]
    return "\n\n".join([INTRODUCTION, *sections]) + "\n"


def pocket_tables(report: dict[str, Any]) -> str:
    one, eight, sixteen = (report["trials"][name] for name in ("1 stream", "8 streams", "16 streams"))
    is_avx512 = "AVX512" in report.get("machine", describe_machine())

    def throughput(ours: str, peer: str, trial: dict[str, Any] = one) -> float:
        return trial[ours]["real_time_factor"] / trial[peer]["real_time_factor"]

    cache_ratios = report["paged_cache_ratio"].items()
    memory = {ours: one[ours]["peak_mb"] / one[POCKET_TTS]["peak_mb"] for ours in (POCKET_EXACT, POCKET_FAST)}
    targets = [  # the bounds are for AVX2, and for AVX-512
        (f"{POCKET_EXACT}, one stream", f"speed over {POCKET_TTS}'s", True, (3.2, 4.7), throughput(POCKET_EXACT, POCKET_TTS)),
        (f"{POCKET_FAST}, one stream", f"speed over {POCKET_TTS_INT8}'s", True, (2.7, 3.2), throughput(POCKET_FAST, POCKET_TTS_INT8)),
        (f"{POCKET_EXACT}, one stream", f"speed over {PTTS}'s", True, (1, 3.2), throughput(POCKET_EXACT, PTTS)),
        (f"{POCKET_FAST}, one stream", f"speed over {PTTS_INT8}'s", True, (1, 4), throughput(POCKET_FAST, PTTS_INT8)),
        (f"{POCKET_FAST}, 16 streams", f"speed over {POCKET_TTS_INT8}'s", True, (4.5, 10), throughput(POCKET_FAST, POCKET_TTS_INT8, sixteen)),
        (f"{POCKET_EXACT}, one stream", f"first audio over {POCKET_TTS}'s", False, (0.5, 0.5), _first_audio_ratio(one, POCKET_EXACT, POCKET_TTS)),
        (f"{POCKET_FAST}, one stream", f"first audio over {POCKET_TTS_INT8}'s", False, (0.35, 0.25), _first_audio_ratio(one, POCKET_FAST, POCKET_TTS_INT8)),
        (f"{POCKET_FAST}, 8 streams", "underruns", False, (0, 0), eight[POCKET_FAST]["underruns"]),
        *((f"{ours}, one stream", f"peak memory over {POCKET_TTS}'s", False, (0.75, 0.75), memory[ours]) for ours in memory),
        *((f"16 rows, one voice, {text}", "cache over unpaged", False, (0.5, 0.5), share) for text, share in cache_ratios),
    ]  # fmt: skip
    rows = [
        (work, measure, *_verdict(at_least, bounds[is_avx512], value))
        for work, measure, at_least, bounds, value in targets
    ]
    weight_traffic = [
        f"{size / 1e6:.0f} MB, or {size * one[name]['real_time_factor'] * FRAME_RATE / report['memory_bandwidth']:.0%} of that"
        for name in (POCKET_EXACT, POCKET_FAST)
        for size in [report["systems"][name]["weight_bytes"]]
    ]
    notes = (
        f"The machine reads {report['memory_bandwidth'] / 1e9:.1f} GB/s. A frame needs all the weights: for one stream, "
        f"{weight_traffic[0]} in `exact`, and {weight_traffic[1]} in `fast`. "
        f"ptts was fastest with {report['systems'][PTTS]['threads']} and {report['systems'][PTTS_INT8]['threads']} threads."
    )
    random = " The weights are random, and cost the same to run as real ones." * report.get("random_weights", False)
    return "\n\n".join([_table(TARGET_COLUMNS, rows), _trials_table(report), notes + random])


def mini_tables(report: dict[str, Any]) -> str:
    names = "1 stream", "32 over 5 s", "20 sentences", "200 sentences"
    one, concurrent, long, longer = (report["trials"][name] for name in names)

    def targets() -> Iterator[tuple[str, str, bool, float, float]]:
        for ours in (MINI_EXACT, MINI_EAGER):
            yield f"{ours}, one stream", "first audio over Piper's", False, 0.25, _first_audio_ratio(one, ours, PIPER)
        for ours in (MINI_EXACT, MINI_FAST):
            yield (
                f"{ours}, a long text",
                "speed over Piper's",
                True,
                1.7,
                long[ours]["real_time_factor"] / long[PIPER]["real_time_factor"],
            )
            yield f"{ours}, 32 over 5 s", "underruns", False, 0, concurrent[ours]["underruns"]
            p95_ratio = concurrent[ours]["first_audio_ms"][1] / one[PIPER]["first_audio_ms"][0]
            yield f"{ours}, 32 over 5 s", "p95 first audio over Piper's for one", False, 1, p95_ratio
        for measure, key, bound in (("time", "seconds", 11), ("peak memory", "peak_mb", 1.1)):
            yield "mini, ten times the text", measure, False, bound, longer[MINI_EXACT][key] / long[MINI_EXACT][key]

    rows = [(work, measure, *_verdict(at_least, bound, value)) for work, measure, at_least, bound, value in targets()]
    return f"{_table(TARGET_COLUMNS, rows)}\n\n{_trials_table(report)}"


def _first_audio_ratio(trial: dict[str, Any], ours: str, peer: str, which: int = 0) -> float:
    return trial[ours]["first_audio_ms"][which] / trial[peer]["first_audio_ms"][which]


def _table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [columns, ["---"] * len(columns), *rows])


def _verdict(at_least: bool, bound: float, value: float) -> tuple[str, str, str]:
    met = value >= bound if at_least else value <= bound
    return f"{'≥' if at_least else '≤'} {bound}", f"{value:.3g}", "yes" if met else "**no**"


def smoothness_table(report: dict[str, Any]) -> str:
    first, burst, warm = (report[name] for name in ("cold start", "burst", "warm start"))
    rows: list[Sequence[object]] = []

    def add(work: str, result: dict[str, Any], other: str, throughput: float, bound: float) -> None:
        rows.append((work, f"underruns in {result['streams']} sentences", *_verdict(False, 0, result["underruns"])))
        rows.append(
            (
                work,
                f"{result['real_time_factor']:.1f}× over {other} {throughput:.1f}×",
                *_verdict(True, bound, result["real_time_factor"] / throughput),
            )
        )

    add(
        "Empty cache folder, the first 30 s", first["early"], "the compiled", first["compiled"]["real_time_factor"], 0.6
    )
    for place, busy in report["busy"].items():
        add(f"Beside one busy core, {place}", busy["busy"], "the idle", busy["idle"]["real_time_factor"], 0.45)
    add("60 clients within 3 s", burst["burst"], "the best total", burst["max_throughput"], 0.8)
    starts = (
        f"From an empty cache folder, the first audio came after {first['info']['first_audio_s']:.0f} s, and the "
        f"compiled step after {first['info']['ready_s']:.0f} s. With a warm cache, the first audio came "
        f"{warm['seconds']:.1f} s after the process started ({warm['path']})."
    )
    return f"{_table(TARGET_COLUMNS, rows)}\n\n{starts}"


def qwen_table(report: dict[str, Any]) -> str:
    peer, rows = report[QWEN_TTS], list[Sequence[object]]()
    for precision, bound in (("exact", 2.5), ("fast", 4)):
        ours = report[precision]
        work = f"Qwen {precision}, {ours['path']}"
        result, other = ours["real_time_factor"], peer["real_time_factor"]
        rows.append((work, f"{result:.2f}× over {QWEN_TTS}'s {other:.2f}×", *_verdict(True, bound, result / other)))
        result, other = ours["first_audio_s"], peer["first_audio_s"]
        measure = f"first audio, {result:.2f} s over {QWEN_TTS}'s {other:.1f} s"
        rows.append((work, measure, *_verdict(False, 0.1, result / other)))
    return _table(TARGET_COLUMNS, rows)


def _trials_table(report: dict[str, Any]) -> str:
    rows = [
        (
            trial, name, *(" / ".join(f"{ms:,.0f}" for ms in result[key]) for key in ("first_audio_ms", "half_second_ms")),
            f"{result['real_time_factor']:.1f}×", result["underruns"], result["peak_mb"],
        )
        for trial, systems in report["trials"].items()
        for name, result in systems.items()
    ]  # fmt: skip
    starts = ", ".join(f"{name} {info['first_audio_s']:.1f}" for name, info in report["systems"].items())
    columns = "Work", "System", "First audio", "First 500 ms", "Speed", "Underruns", "Peak MB"
    return f"{_table(columns, rows)}\n\nSeconds from the start of a warm process to its first audio: {starts}."


SECTIONS: dict[str, tuple[str, Callable[[dict[str, Any]], str]]] = {
    "pocket": ("Pocket", pocket_tables),
    "smoothness": (f"Smoothness of {POCKET_EXACT}", smoothness_table),
    "mini": ("Mini", mini_tables),
    "qwen": ("Qwen3-TTS 0.6B, one sentence on random weights", qwen_table),
}


def _plot(results: dict[str, Any], path: Path) -> None:
    figure = Figure((10, 3.6), layout="constrained")
    names, ours = (
        (PIPER, MINI_EXACT, PTTS_INT8, POCKET_TTS_INT8, POCKET_TTS, POCKET_FAST, POCKET_EXACT),
        (POCKET_EXACT, POCKET_FAST, MINI_EXACT),
    )
    one, concurrent = (
        results["pocket"]["trials"][n] | results["mini"]["trials"][n] for n in ("1 stream", "16 streams")
    )
    panels = (
        ("First audio, ms (lower is better)", {name: one[name]["first_audio_ms"][0] for name in names}, "%.0f"),
        ("One stream, × real time", {name: one[name]["real_time_factor"] for name in names}, "%.1f"),
        (
            "16 streams, × real time",
            {name: concurrent[name]["real_time_factor"] for name in names if name in concurrent},
            "%.1f",
        ),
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
