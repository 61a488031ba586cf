"""Times Qwen3-TTS 0.6B on the CPU beside qwen-tts. The weights are random, so each speaks a set number of frames."""

import argparse
import sys
import time
from pathlib import Path

import tts
from benchmarks.qwen.checkpoints import full_size_random
from benchmarks.qwen.parity import Case, ask_upstream
from tts.models.qwen.config import FRAME_RATE, FRAME_SAMPLES
from tts.settings import Settings

TEXT = "The birch canoe slid on the smooth planks."
FRAMES = 32  # about what that sentence takes to say
TARGETS = {"exact": 2.5, "fast": 4.0}  # times the speed of qwen-tts
FIRST_AUDIO_TARGET = 0.1  # of its time


def time_upstream(folder: Path) -> dict[str, float]:
    """It does not stream, so its first audio comes with its last."""
    _, timed = ask_upstream([Case(folder, TEXT, "ryan", language="en", temperature=0.9, frames=n) for n in (2, FRAMES)])
    return {"speed": len(timed["codes"]) / FRAME_RATE / timed["seconds"], "first_audio": timed["seconds"]}


def time_ours(folder: Path, precision: str, compiled: bool) -> dict[str, float]:
    def run(frames: int) -> dict[str, float]:
        began, times, samples = time.perf_counter(), [], 0
        with synthesizer.stream(TEXT, seed=0, level=False) as speech:
            while samples < frames * FRAME_SAMPLES:
                samples += len(next(speech).samples)
                times.append(time.perf_counter() - began)
        return {"speed": samples / synthesizer.sample_rate / times[-1], "first_audio": times[0]}

    with tts.Synthesizer.open(Settings.from_env(model=str(folder), precision=precision), tune=True) as synthesizer:
        if compiled:
            synthesizer.warm_up(wait=False)
            synthesizer.runtime.tuner.wait()
        runner = synthesizer.runtime.engine.runner
        if not runner.tuned or (compiled and not runner.sizes):
            sys.exit(f"The tuned path is not in use: {synthesizer.notices}")
        run(2)
        time.sleep(1)  # the step under way ends
        return run(FRAMES) | {"compiled": bool(runner.sizes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiled", action="store_true", help="wait for the compiled step, which takes minutes")
    compiled, folder = parser.parse_args().compiled, full_size_random()
    upstream = time_upstream(folder)
    print("| Qwen3-TTS 0.6B | Times real time | First audio | Speed, beside qwen-tts | First audio, beside qwen-tts |")
    print(f"|---|---|---|---|---|\n| qwen-tts | {upstream['speed']:.2f} | {upstream['first_audio']:.1f} s | | |")
    for precision, target in TARGETS.items():
        ours = time_ours(folder, precision, compiled)
        gain, share = ours["speed"] / upstream["speed"], ours["first_audio"] / upstream["first_audio"]
        print(
            f"| `{precision}`, {'compiled' if ours['compiled'] else 'on our kernels'} | {ours['speed']:.2f} "
            f"| {ours['first_audio']:.2f} s | {gain:.1f} (target {target}: {_verdict(gain >= target)}) "
            f"| {share:.3f} (target {FIRST_AUDIO_TARGET}: {_verdict(share <= FIRST_AUDIO_TARGET)}) |"
        )


def _verdict(met: bool) -> str:
    return "met" if met else "MISSED"


if __name__ == "__main__":
    main()
