"""Finds the words in a sentence's phonemes."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate

import numpy as np

from tts.models.mini.phonemes import SPACE, phoneme_ids


def word_starts(words: Sequence[str], phonemes: Sequence[int]) -> list[int]:
    """The index in `phonemes` at which each word starts, and one more for the end of the last.

    Spaces will not do: eSpeak joins some words ("of the") and splits others. So each word is read alone,
    and the result is lined up with the sentence.
    """
    alone = [[*phoneme_ids(word)[1:-1], SPACE] if word else [] for word in words]
    joined = [symbol for word in alone for symbol in word]
    spoken = phonemes[1:-1]
    blocks = SequenceMatcher(None, joined, spoken, autojunk=False).get_matching_blocks()
    anchors = {0: 0} | {block.a + offset: block.b + offset for block in blocks for offset in (0, block.size)}
    starts = list(accumulate(map(len, alone), initial=0))
    return [1 + round(place) for place in np.interp(starts, list(anchors), list(anchors.values()))]
