"""Measure the real-time factor and the time to first audio of Qwen3-TTS 0.6B on the CPU, against qwen-tts.

The systems take turns on one sentence. The weights are random, so each system generates a fixed number of frames.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import tts
from benchmarks.harness import Result
from benchmarks.porting.upstream import Case, Upstream
from benchmarks.qwen.checkpoints import full_size_checkpoint
from benchmarks.qwen.upstream import QwenUpstream
from benchmarks.systems import QWEN_TTS
from benchmarks.targets import qwen_targets
from tts.models.codec_lm.constants import FRAME_RATE, FRAME_SAMPLES
from tts.settings import PRECISIONS, Settings

TEXT = "The birch canoe slid on the smooth planks."
FRAMES = 32  # About the length of that sentence when it is spoken.


def measure(rounds: int = 3, compiled: bool = False) -> Result:
    """Return each system's median real-time factor and time to first audio, and the execution path of ours."""
    folder, upstream = full_size_checkpoint(), QwenUpstream()
    systems: dict[str, Callable[[int], Result]] = {QWEN_TTS: partial(_time_upstream, upstream, folder)}
    with ExitStack() as stack:
        stack.callback(upstream.close)
        for precision in PRECISIONS:
            settings = Settings.from_env(model=str(folder), precision=precision, device="cpu")
            synthesizer = stack.enter_context(tts.Synthesizer.open(settings))
            if compiled:
                synthesizer.warm_up(wait=False)
                synthesizer.runtime.compile_manager.wait()
            if not synthesizer.runtime.network.is_optimized or (compiled and synthesizer.path != "compiled"):
                raise SystemExit(
                    f"The optimized kernels or the compiled step could not be enabled: {synthesizer.notices}"
                )
            systems[precision] = partial(_time_ours, synthesizer)
        _, *by_round = [_run_round(systems, frames) for frames in (2, *[FRAMES] * rounds)]
    return {
        name: by_round[0][name]
        | {key: median(results[name][key] for results in by_round) for key in ("real_time_factor", "first_audio_s")}
        for name in systems
    }


def _run_round(systems: dict[str, Callable[[int], Result]], frames: int) -> dict[str, Result]:
    results = {}
    for name, speak in systems.items():
        time.sleep(0.5)  # Let the previous system finish its step, and its threads stop spinning.
        results[name] = speak(frames)
    return results


def _time_upstream(upstream: Upstream, folder: Path, frames: int) -> Result:
    """Time qwen-tts. It does not stream, so its time to first audio is its total time."""
    output = upstream.generate(Case(folder, TEXT, "ryan", language="en", temperature=0.9, frames=frames))
    return {
        "real_time_factor": len(output["codes"]) / FRAME_RATE / output["seconds"],
        "first_audio_s": output["seconds"],
    }


def _time_ours(synthesizer: tts.Synthesizer, frames: int) -> Result:
    started_at, times, samples = time.perf_counter(), [], 0
    with synthesizer.stream(TEXT, "ryan", 0, 0.9, language="en", level=False) as speech:
        while samples < frames * FRAME_SAMPLES:
            samples += len(next(speech).samples)
            times.append(time.perf_counter() - started_at)
    return {
        "real_time_factor": samples / synthesizer.sample_rate / times[-1],
        "first_audio_s": times[0],
        "path": synthesizer.path,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--compiled", action="store_true", help="build the compiled steps first, which takes minutes")
    print(qwen_targets(measure(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
