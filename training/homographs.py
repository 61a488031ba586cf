"""Fits the homograph classifier: `python -m training.homographs WIKIPEDIA_FOLDER BOOKS_FOLDER`.

It is a logistic regression on the neighbouring words and their parts of speech. It is trained on the training split of
https://github.com/google-research-datasets/WikipediaHomographData (Apache-2.0). Fiction and everyday text use words
such as "read" differently, so it is also trained on 680 model-labelled sentences from novels, and on 230 model-written
headings and instructions. `python -m benchmarks.pronunciation` takes the same arguments, and measures it.

The repository holds only the labels of the novels, by file name and byte offset. BOOKS_FOLDER has these Project
Gutenberg files, in the editions of their repositories at github.com/GITenberg:

- Training: 45-0.txt, 120-0.txt, 145-8.txt, 768.txt, 1342-0.txt, 1400-0.txt, 1661-8.txt and 2554-0.txt.
- Evaluation: 345-8.txt, 541.txt, 2852-0.txt and 64317-0.txt.
"""

import argparse
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from training.homograph_data import Example, novel_examples, wikipedia_examples, written_examples
from tts.models.phonemes.homographs import WEIGHTS, Features, Weights, best_reading, context_features, readings
from tts.models.phonemes.tagger import tokenize
from tts.spacing import join_words

NOVEL_LABELS = Path(__file__).with_name("homographs_in_novels.tsv")
EVERYDAY_SENTENCES = Path(__file__).with_name("everyday_homographs.tsv")
STEPS = 100
LEARNING_RATE = 0.5
L1_PENALTY = 0.1
L2_PENALTY = 0.5
FOLDS = 5

Case = tuple[Example, Features]


def with_features(examples: Iterable[Example]) -> list[Case]:
    cases = []
    for example in examples:
        if example.sentence:
            start = len(join_words(word.spoken for word in example.sentence.words[: example.word_index]))
            tokens = tokenize(example.sentence.spoken)
            found = [
                i for i, token in enumerate(tokens) if token.start() >= start and token[0].lower() == example.homograph
            ]
            if found:
                cases.append((example, context_features([token[0] for token in tokens], found[0])))
    return cases


def fit(cases: Sequence[Case]) -> Weights:
    """Fit a multinomial logistic regression with an elastic-net penalty, by full-batch proximal AdaGrad."""
    columns: dict[tuple[str, str], int] = {}
    entries: list[tuple[int, int, float]] = []  # a sparse matrix, with a row for each reading of each case
    case_of_row: list[int] = []
    is_correct: list[bool] = []
    for number, (example, features) in enumerate(cases):
        for reading in readings()[example.homograph]:
            for key in reading.weight_keys:
                for name, value in features.items():
                    entries.append((len(case_of_row), columns.setdefault((key, name), len(columns)), value))
            case_of_row.append(number)
            is_correct.append(reading.name == example.reading)

    rows, cols, values = (np.array(part) for part in zip(*entries, strict=True))
    groups, targets = np.array(case_of_row), np.array(is_correct)
    weights, squares = np.zeros(len(columns)), np.full(len(columns), 1e-8)
    for _ in range(STEPS):
        odds = np.exp(np.bincount(rows, weights[cols] * values))
        errors = odds / np.bincount(groups, odds)[groups] - targets
        gradient = np.bincount(cols, errors[rows] * values)
        squares += gradient**2
        rates = LEARNING_RATE / np.sqrt(squares)
        weights -= rates * gradient
        weights = np.sign(weights) * np.maximum(np.abs(weights) - rates * L1_PENALTY, 0) / (1 + rates * L2_PENALTY)

    table: dict[str, dict[str, float]] = {}
    for (key, name), weight in zip(columns, weights.round(2).tolist(), strict=True):
        if weight:
            table.setdefault(key, {})[name] = weight
    return table


def cross_validate(cases: Sequence[Case]) -> list[bool]:
    """Return whether each case is read correctly by a model that was fitted without its fold."""
    correct = [False] * len(cases)
    for fold in range(FOLDS):
        weights = fit([case for number, case in enumerate(cases) if number % FOLDS != fold])
        for number in range(fold, len(cases), FOLDS):
            example, features = cases[number]
            correct[number] = best_reading(readings()[example.homograph], features, weights).name == example.reading
    return correct


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wikipedia", type=Path, help="a clone of google-research-datasets/WikipediaHomographData")
    parser.add_argument("books", type=Path, help="a folder with the books that are listed above")
    parser.add_argument("--cross-validate", action="store_true", help="print the accuracy, and write no weights")
    args = parser.parse_args()
    # That data gives the adjective "upset" the noun's label, although it has the verb's stress.
    wikipedia = with_features(each for each in wikipedia_examples(args.wikipedia, "train") if each.homograph != "upset")
    cases = wikipedia + with_features(
        [*novel_examples(args.books, NOVEL_LABELS), *written_examples(EVERYDAY_SENTENCES)]
    )
    if args.cross_validate:
        correct = cross_validate(cases)
        print(f"Wikipedia {np.mean(correct[: len(wikipedia)]):.1%}, the rest {np.mean(correct[len(wikipedia) :]):.1%}")
        return
    lines = (f"{json.dumps(key)}:{json.dumps(row, separators=(',', ':'))}" for key, row in sorted(fit(cases).items()))
    WEIGHTS.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main()
