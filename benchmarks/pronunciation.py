"""Measure how many homographs mini pronounces correctly.

The script runs mini's text front end on labelled sentences from Wikipedia and from novels, and compares the phonemes of
each homograph with its label. It generates no audio.

Headings, instructions and chat have no evaluation set.
"""

import argparse
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from training.homograph_data import Example, novel_examples, wikipedia_examples
from tts.models.mini.model import MiniModel
from tts.models.mini.phonemes import ipa_of
from tts.models.phonemes.homographs import readings
from tts.text.fit import fit

NOVEL_LABELS = Path(__file__).with_name("homographs_in_novels.tsv")


def is_correct(model: MiniModel, example: Example) -> bool:
    """Return whether the phonemes that the model gets for the labelled word are those of its reading."""
    if example.sentence is None:
        return False
    index = example.word_index
    for segment in fit(example.sentence, lambda text: len(model.tokenize(text).tokens), model.max_tokens):
        if index < len(segment.words):
            break
        index -= len(segment.words)
    prompt = model.tokenize(segment.spoken)
    starts = model.word_starts([word.spoken for word in segment.words], prompt)
    assert starts is not None
    ipa = ipa_of(prompt.tokens[max(0, starts[index] - 2) : starts[index + 1] + 2])  # Word boundaries are estimates.
    found = [reading for reading in readings()[example.homograph] if re.search(reading.pattern, ipa)]
    return bool(found) and max(found, key=lambda reading: len(reading.ipa)).name == example.reading


def report(title: str, examples: Iterable[Example]) -> None:
    model = MiniModel()
    results = [(example.reading, is_correct(model, example)) for example in examples]
    errors = Counter(reading for reading, correct in results if not correct)
    correct = len(results) - errors.total()
    print(f"{title}: {correct} of {len(results)} ({correct / len(results):.1%})")
    print("  Most often missed:", ", ".join(f"{reading} ({count})" for reading, count in errors.most_common(10)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wikipedia", type=Path, help="a clone of google-research-datasets/WikipediaHomographData")
    parser.add_argument("books", type=Path, help="a folder with the books that training/homographs.py lists")
    args = parser.parse_args()
    report("Wikipedia, evaluation split", wikipedia_examples(args.wikipedia, "eval"))
    report("Novels, model-labelled", novel_examples(args.books, NOVEL_LABELS))


if __name__ == "__main__":
    main()
