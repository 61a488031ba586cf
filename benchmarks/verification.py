"""Measure how many planted faults `book --verify` finds, how many good sentences it flags, and what it costs.

mini reads random sentences of the given novels, in both of its voices. mini cannot skip or repeat a word, so all of
these count as good. Each fault is planted in a different sentence:

- dropped: mini reads the sentence without one of its clauses, of at least two words;
- repeated: the audio of two to six neighbouring words is played twice;
- noise: one to three seconds of hiss, hum or reversed speech follow the sentence, at 0 to 12 dB below its level.
"""

import argparse
import random
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import tts
from benchmarks.machine import describe_machine
from tts.audio.level import active_rms
from tts.audio.pcm import Samples
from tts.books.verification import BATCH_SIZE, Verifier
from tts.documents import open_document
from tts.text import Sentence, read

Case = tuple[str, Samples]  # The words that should be heard, and the audio.
Say = Callable[[str], tts.Audio]
MAX_SENTENCE_CHARS = 190  # mini splits a longer one.


def good(text: str, say: Say, rng: random.Random) -> Samples | None:
    return say(text).samples


def dropped(text: str, say: Say, rng: random.Random) -> Samples | None:
    clauses = re.split(r"(?<=[,;:]) ", text)
    if len(clauses) < 2 or not (long := [index for index, clause in enumerate(clauses) if " " in clause]):
        return None
    del clauses[rng.choice(long)]
    return say(" ".join(clauses)).samples


def repeated(text: str, say: Say, rng: random.Random) -> Samples | None:
    if len((audio := say(text)).marks) < 2:
        return None
    count = rng.randint(2, min(6, len(audio.marks)))
    first = rng.randint(0, len(audio.marks) - count)
    start, end = (
        round(audio.sample_rate * at) for at in (audio.marks[first].start, audio.marks[first + count - 1].end)
    )
    return np.concatenate([audio.samples[:end], audio.samples[start:]])


def noise(text: str, say: Say, rng: random.Random) -> Samples | None:
    samples, rate = (audio := say(text)).samples, audio.sample_rate
    times = np.arange(round(rng.uniform(1, 3) * rate)) / rate
    hiss = np.random.default_rng(rng.getrandbits(32)).standard_normal(len(times))
    sounds = np.array(
        [hiss, (times * rng.uniform(90, 250)) % 1 - 0.5, np.resize(samples[::-1], len(times))], np.float32
    )
    sound = sounds[rng.randrange(len(sounds))]
    gain = active_rms(samples, rate) / active_rms(sound, rate) * 10 ** (-rng.uniform(0, 12) / 20)
    return np.concatenate([samples, gain * sound], dtype=np.float32)


def make_cases(
    synthesizer: tts.Synthesizer, sentences: list[str], plant: Callable[..., Samples | None], count: int, seed: int
) -> list[Case]:
    """Return `count` cases. The sentences that it uses are removed from the list."""
    rng, cases = random.Random(seed), list[Case]()
    while len(cases) < count:
        text = sentences.pop(rng.randrange(len(sentences)))
        samples = plant(text, lambda text: synthesizer.speak(text, rng.choice(["ljspeech", "john"]), seed), rng)
        cases += [] if samples is None else [(text, samples)]
    return cases


def faults_in(verifier: Verifier, cases: Sequence[Case]) -> list[str]:
    batches = (cases[start : start + BATCH_SIZE] for start in range(0, len(cases), BATCH_SIZE))
    return [verdict.fault for batch in batches for verdict in verifier.check(batch)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("novels", type=Path, nargs="+")
    parser.add_argument("--good", type=int, default=400, help="the number of good sentences")
    parser.add_argument("--faults", type=int, default=50, help="the number of faults of each kind")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print(describe_machine())
    items = (item for novel in args.novels for item in read(open_document(novel).text))
    sentences = [item.spoken for item in items if isinstance(item, Sentence) and len(item.spoken) < MAX_SENTENCE_CHARS]
    with tts.load("mini") as synthesizer:
        synthesizer.warm_up()
        verifier = Verifier(None, "en", synthesizer.sample_rate)
        for plant in (good, dropped, repeated, noise):
            cases = make_cases(synthesizer, sentences, plant, args.good if plant is good else args.faults, args.seed)
            started_at = time.perf_counter()
            flagged = sum(map(bool, faults_in(verifier, cases)))
            pace = (
                sum(len(samples) for _, samples in cases) / synthesizer.sample_rate / (time.perf_counter() - started_at)
            )
            print(f"{plant.__name__}: {flagged} of {len(cases)} flagged, at {pace:.1f}x real time")


if __name__ == "__main__":
    main()
