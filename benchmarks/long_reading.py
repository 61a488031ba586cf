"""Check that a long document is spoken without missing or repeated sentences.

The script generates the start of the document, transcribes it with Whisper, and aligns the transcript with the text. It
prints the word error rate, each inserted run of words, and each sentence with fewer than half of its words correct.
"""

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

WINDOW_SECONDS = 14  # A window ends at the first pause after this, which keeps it under Whisper's limit of 30 s.
MIN_WORDS = 4  # In a shorter sentence, one misrecognised name would make the sentence look missing.
NO_BRACKETS = str.maketrans("()[]", "    ")  # Whisper's normaliser would drop the text inside brackets.


def windows(speech: tts.Speech, minutes: float) -> Iterator[tuple[Samples, list[tuple[int, str]]]]:
    """Yield windows of audio, each with the (sentence number, written word) pairs that it contains."""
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
            print(f"Inserted words, possibly a repetition: {' '.join(words)}")
        for (number, _), word in zip(reference[part.ref_start_idx : part.ref_end_idx], words, strict=False):
            correct[number] += part.type == "equal"
            aligned_words[number].append(word)
    for number, length in Counter(number for number, _ in reference).items():
        if length >= MIN_WORDS and correct[number] < length / 2:
            transcript = " ".join(aligned_words[number]) or "NO TRANSCRIPT"
            print(f"Fewer than half of the words are correct:{sentences[number]} -> {transcript}")


if __name__ == "__main__":
    main()
