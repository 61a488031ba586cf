"""Measure the throughput and the memory use of audiobook generation.

`speed` generates one text as `shiftvoice say` does and then as a book, and compares their real-time factors. `memory`
generates a book of many hours with captions, and samples the resident memory at each progress update.

The 200 sentences of `memory` repeat, so each is generated only once unless `--all-new` is given.
"""

import argparse
import json
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil

import tts
from benchmarks.machine import describe_machine
from benchmarks.texts import SENTENCES
from tts.audio.encode import save
from tts.books import Progress
from tts.documents import Chapter, Document

SECONDS_PER_SENTENCE = 2.75  # An average that includes the pause after the sentence.
SENTENCES_PER_PARAGRAPH = 5


def make_document(seconds: float, chapters: int, all_new: bool = False) -> Document:
    """Return a book of about `seconds` of speech.

    Its sentences repeat after the first 200. With `all_new` each one starts with its own number, so none repeats.
    """
    per_chapter = round(seconds / SECONDS_PER_SENTENCE / chapters)

    def sentence(index: int) -> str:
        ending = " " if (index + 1) % SENTENCES_PER_PARAGRAPH else "\n\n"
        return f"{index}, " * all_new + SENTENCES[index % len(SENTENCES)] + ending

    texts = (
        "".join(map(sentence, range(start, start + per_chapter)))
        for start in range(0, per_chapter * chapters, per_chapter)
    )
    return Document(tuple(Chapter(f"Chapter {number}", text) for number, text in enumerate(texts, 1)), "Benchmark")


def measure_throughput(synthesizer: tts.Synthesizer, seconds: float, rounds: int) -> None:
    """Time `say`, a new book, and the same book again from its cached audio. All three write AAC in MP4.

    The new book starts with an empty work folder and has no repeated sentence, so the model generates all of it.
    """
    document, ratios = make_document(min(seconds, len(SENTENCES) * SECONDS_PER_SENTENCE), 4), []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            started_at = time.perf_counter()
            speech = synthesizer.stream(document.text, seed=0)
            save((chunk.samples for chunk in speech), Path(folder, "say.m4a"), speech.sample_rate)
            times = [started_at, time.perf_counter()]
            for _ in range(2):
                book = tts.make_audiobook(document, Path(folder, "book.m4b"), synthesizer, work=folder)
                times.append(time.perf_counter())
        say, fresh, cached = (book.chapters[-1].end / (end - start) for start, end in pairwise(times))
        ratios.append(fresh / say)
        print(f"Real-time factor: say {say:.1f}x, new book {fresh:.1f}x, book from cached audio {cached:.0f}x")
    print(f"The new book's median throughput is {statistics.median(ratios):.0%} of that of say.")


def measure_memory(
    synthesizer: tts.Synthesizer, hours: float, output: str, all_new: bool, options: dict[str, Any]
) -> None:
    """Generate a long book, and print the peak resident memory in each tenth of it."""
    process, peaks = psutil.Process(), [0.0] * 10

    def record_memory(progress: Progress) -> None:
        tenth = min(9, int(10 * progress.of_book))
        peaks[tenth] = max(peaks[tenth], process.memory_info().rss / 1e6)

    with tempfile.TemporaryDirectory() as folder:
        document = make_document(3600 * hours, 40, all_new)
        book = tts.make_audiobook(
            document, Path(folder, output), synthesizer, work=folder, captions="vtt", progress=record_memory, **options
        )
    length = sum(mark.end - mark.start for mark in book.chapters) / 3600
    print(f"{output}: {length:.1f} hours, of which the model generated {book.spoken_seconds / 3600:.1f}")
    print("Peak memory in each tenth of the book, in MB:", *(f"{peak:.0f}" for peak in peaks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("speed", "memory"))
    parser.add_argument("--model", default="mini")
    parser.add_argument("--seconds", type=float, default=600, help="seconds of speech in each round of `speed`")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--hours", type=float, default=20, help="length of the book in `memory`")
    parser.add_argument("--output", default="book.m4b", help="a file name, or a name without a suffix for a folder")
    parser.add_argument("--all-new", action="store_true", help="make every sentence unique, so no audio is reused")
    parser.add_argument("--options", type=json.loads, default={}, help="more arguments of `make_audiobook`, as JSON")
    args = parser.parse_args()
    print(describe_machine())
    with tts.load(args.model) as synthesizer:
        synthesizer.warm_up()
        if args.what == "speed":
            measure_throughput(synthesizer, args.seconds, args.rounds)
        else:
            measure_memory(synthesizer, args.hours, args.output, args.all_new, args.options)


if __name__ == "__main__":
    main()
