"""Reads a long document aloud, transcribes it with Whisper, and looks for sentences that are missing or repeated."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import jiwer
import numpy as np

import tts
from benchmarks.scoring import SCORING_RATE, Whisper, resample_for_scoring
from tts.audio.pcm import Samples
from tts.documents import read_document

WINDOW_SECONDS = 14  # cut at the next pause, so that a window stays under Whisper's 30 s
MIN_WORDS = 4  # words; one misheard name would make a shorter sentence look missing
NO_BRACKETS = str.maketrans("()[]", "    ")  # Whisper's normaliser drops whatever they hold


def windows(speech: tts.Speech, minutes: float) -> Iterator[tuple[Samples, list[tuple[int, str]]]]:
    """Audio, and the written words in it, each with the number of its sentence."""
    chunks, words, total = [], [], 0.0
    for chunk in speech:
        chunks.append(chunk)
        words += [(mark.sentence, mark.text) for mark in chunk.marks]
        if not chunk.span and (seconds := sum(each.seconds for each in chunks)) > WINDOW_SECONDS:
            yield resample_for_scoring(np.concatenate([each.samples for each in chunks]), speech.sample_rate), words
            chunks, words, total = [], [], total + seconds
            if total > 60 * minutes:
                return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("document", type=Path)
    parser.add_argument("--model", default="mini")
    parser.add_argument("--minutes", type=float, default=30)
    args = parser.parse_args()
    text = read_document(args.document)
    with tts.load(args.model) as synthesizer:
        synthesizer.warm_up()
        clips, written = zip(*windows(synthesizer.stream(text, seed=0), args.minutes), strict=True)
    whisper, sentences = Whisper(), dict[int, str]()
    for number, word in (pair for words in written for pair in words):
        sentences[number] = f"{sentences.get(number, '')} {word}"

    def normalized_words(text: str) -> list[str]:
        return whisper.normalize(text.translate(NO_BRACKETS)).split()

    reference = [(number, word) for number, sentence in sentences.items() for word in normalized_words(sentence)]
    hypothesis = [word for text in whisper.transcribe(clips) for word in normalized_words(text)]
    print(f"{sum(map(len, clips)) / SCORING_RATE / 60:.1f} minutes, {len(sentences)} sentences, {len(reference)} words")
    compare(sentences, reference, hypothesis)


def compare(sentences: dict[int, str], reference: list[tuple[int, str]], hypothesis: list[str]) -> None:
    result = jiwer.process_words(" ".join(word for _, word in reference), " ".join(hypothesis))
    print(f"Word error rate {result.wer:.1%}")
    correct, aligned_words = Counter[int](), defaultdict[int, list[str]](list)
    for part in result.alignments[0]:
        words = hypothesis[part.hyp_start_idx : part.hyp_end_idx]
        if part.type == "insert" and len(words) >= MIN_WORDS:
            print(f"Added, so perhaps repeated: {' '.join(words)}")
        for (number, _), word in zip(reference[part.ref_start_idx : part.ref_end_idx], words, strict=False):
            correct[number] += part.type == "equal"
            aligned_words[number].append(word)
    for number, length in Counter(number for number, _ in reference).items():
        if length >= MIN_WORDS and correct[number] < length / 2:
            print(f"Under half right:{sentences[number]} -> {' '.join(aligned_words[number]) or 'NOTHING HEARD'}")


if __name__ == "__main__":
    main()
