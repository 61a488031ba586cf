"""Reads a long document aloud, transcribes it with Whisper, and looks for sentences that are missing or repeated."""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import jiwer
import numpy as np

import tts
from benchmarks.judges import Whisper, for_judges
from tts.audio.pcm import Samples
from tts.text.documents import read_document

WINDOW_SECONDS = 14  # cut at the next segment's end, so that a window stays under Whisper's 30 s
SHORTEST = 4  # words; one misheard name would make a shorter sentence look missing


def windows(speech: tts.Speech, minutes: float) -> Iterator[tuple[Samples, list[tuple[int, str]]]]:
    """Audio, and the written words in it, each with the number of its sentence."""
    chunks, words, total = [], [], 0.0
    for chunk in speech:
        chunks.append(chunk)
        words += [(mark.sentence, mark.text) for mark in chunk.marks]
        if chunk.marks and (seconds := sum(each.seconds for each in chunks)) > WINDOW_SECONDS:
            yield for_judges(np.concatenate([each.samples for each in chunks]), speech.sample_rate), words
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
    said = [(number, word) for number, sentence in sentences.items() for word in whisper.normalize(sentence).split()]
    result = jiwer.process_words(
        " ".join(word for _, word in said), " ".join(map(whisper.normalize, whisper.transcribe(clips)))
    )

    lengths, (parts,) = Counter(number for number, _ in said), result.alignments
    found = Counter(
        said[i][0] for part in parts if part.type == "equal" for i in range(part.ref_start_idx, part.ref_end_idx)
    )
    missing = [
        sentences[number] for number, length in lengths.items() if length >= SHORTEST and found[number] < length / 2
    ]
    inserted = [result.hypotheses[0][part.hyp_start_idx : part.hyp_end_idx] for part in parts if part.type == "insert"]
    repeated = [" ".join(words) for words in inserted if len(words) >= SHORTEST]
    minutes = sum(map(len, clips)) / 16_000 / 60
    print(f"{minutes:.1f} minutes, {len(sentences)} sentences, {len(said)} words; word error rate {result.wer:.1%}")
    print(
        f"Sentences with under half of their words heard: {missing}\nRuns of {SHORTEST} or more added words: {repeated}"
    )


if __name__ == "__main__":
    main()
