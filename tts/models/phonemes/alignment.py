"""Finds the words of a sentence in its phonemes."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, chain

import numpy as np


def word_starts(words: Sequence[Sequence[int]], sentence: Sequence[int]) -> list[int]:
    """Return the index in `sentence` at which each word starts, and then the end of the last word.

    Spaces do not mark the words, because eSpeak joins some ("of the") and splits others. So the caller phonemizes each
    word alone, followed by a space, and those `words` are aligned with the sentence.
    """
    blocks = SequenceMatcher(None, list(chain(*words)), sentence, autojunk=False).get_matching_blocks()
    anchors = {0: 0} | {block.a + offset: block.b + offset for block in blocks for offset in (0, block.size)}
    starts = list(accumulate(map(len, words), initial=0))
    return [round(index) for index in np.interp(starts, list(anchors), list(anchors.values()))]
