"""Chooses a homograph's reading from its context, with a logistic regression that `training.homographs` fits.

A reading's score has weights of its own, and weights that all verb readings share. The shared weights handle
a verb reading that the training data has few examples of.
"""

import csv
import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tts.models.phonemes.tagger import tag

READINGS = Path(__file__).with_name("homographs.tsv")
WEIGHTS = Path(__file__).with_name("homograph_weights.json")
SHARED = "verb"  # the key of the shared weights
CONTEXT_TOKENS = 10  # on each side
NEARBY_WORD_VALUE = 0.6  # A word anywhere in the context is weaker evidence than a direct neighbour.

Features = dict[str, float]
Weights = Mapping[str, Mapping[str, float]]  # by reading, then by feature


class Reading(NamedTuple):
    name: str  # its `wordid` in the Wikipedia homograph data
    shares_verb_weights: bool  # False where both readings can be verbs, as those of "read" can
    ipa: str  # exactly as eSpeak writes it, if eSpeak has this reading

    @property
    def pattern(self) -> str:
        """Return a regular expression for `ipa`. eSpeak weakens the stress in some phrases, such as "wound up"."""
        return self.ipa if "ˌ" in self.ipa else self.ipa.replace("ˈ", "[ˈˌ]")

    @property
    def weight_keys(self) -> tuple[str, ...]:
        return (self.name, SHARED) if self.shares_verb_weights else (self.name,)


@functools.cache
def readings() -> dict[str, list[Reading]]:
    """Return the readings of each homograph, by its lower-case spelling."""
    table: dict[str, list[Reading]] = {}
    for row in csv.DictReader(READINGS.read_text("utf-8").splitlines(), delimiter="\t"):
        table.setdefault(row["word"], []).append(Reading(row["reading"], row["class"] == "verb", row["ipa"]))
    return table


def homograph_positions(words: Sequence[str]) -> tuple[int, ...]:
    return tuple(index for index, word in enumerate(words) if word.lower() in readings())


def choose_reading(words: Sequence[str], index: int) -> Reading:
    """Return the most likely reading of the homograph `words[index]`. Thread-safe."""
    return best_reading(readings()[words[index].lower()], context_features(words, index), _weights())


def best_reading(candidates: Sequence[Reading], features: Features, weights: Weights) -> Reading:
    def score(reading: Reading) -> float:
        tables = [weights.get(key, {}) for key in reading.weight_keys]
        return sum(table.get(name, 0) * value for table in tables for name, value in features.items())

    return max(candidates, key=score)


def context_features(words: Sequence[str], index: int) -> Features:
    """Describe the words around `words[index]` and their parts of speech."""
    tags, classes_by_position = tag(tuple(words), homograph_positions(words))
    word_classes = classes_by_position[index]
    start, end = max(0, index - CONTEXT_TOKENS), index + CONTEXT_TOKENS + 1
    words, tags, index = words[start:end], tags[start:end], index - start

    def word_at(offset: int) -> str:
        return words[index + offset].lower() if 0 <= index + offset < len(words) else "|"

    def tag_at(offset: int) -> str:
        return tags[index + offset] if 0 <= index + offset < len(words) else "|"

    def case_at(offset: int) -> str:
        if not word_at(offset).isalpha():
            return "none"
        return "upper" if words[index + offset][0].isupper() else "lower"

    # Adverbs are skipped, so that "had never read" has the same feature as "had read".
    governor = next(offset for offset in range(-1, -index - 2, -1) if tag_at(offset) != "RB")
    earlier_verbs = [tag for tag in tags[:index] if tag.startswith(("VB", "MD"))]
    names = [
        "bias",
        *(f"word{offset:+}={word_at(offset)}" for offset in (-2, -1, 1, 2)),
        *(f"tag{offset:+}={tag_at(offset)}" for offset in (-2, -1, 0, 1, 2)),
        *(f"tags{left:+}{right:+}={tag_at(left)} {tag_at(right)}" for left, right in ((-2, -1), (-1, 1), (1, 2))),
        f"governor={word_at(governor)}",
        f"governor tag={tag_at(governor)}",
        f"last verb={earlier_verbs[-1] if earlier_verbs else ''}",
        f"case={case_at(0)} {case_at(-1) == 'none'}",
        f"cases={case_at(-1)} {case_at(0)} {case_at(1)}",
    ]
    features = dict.fromkeys(names, 1.0) | {f"class={name}": 2 * share for name, share in word_classes.items()}
    for position, (word, word_tag) in enumerate(zip(words, tags, strict=True)):
        if position != index and word_tag.startswith(("NN", "VB", "JJ")):
            features[f"near={word.lower()}"] = NEARBY_WORD_VALUE
            features[f"near tag={word_tag}"] = NEARBY_WORD_VALUE / 2
    return features


@functools.cache
def _weights() -> Weights:
    return json.loads(WEIGHTS.read_text("utf-8"))
