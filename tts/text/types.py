"""Defines the output of the text front end: sentences to speak, and pauses between them."""

import re
from dataclasses import dataclass, field
from typing import Literal

from tts.spacing import join_words

Ending = Literal["word", "clause", "sentence", "item", "heading", "paragraph"]
MID_SENTENCE: tuple[Ending, ...] = ("word", "clause")  # After these boundaries, the sentence continues.

Phonemes = tuple[tuple[str, str], ...]  # Some words of a spoken form, each with the IPA that the user gave for it.
# How `Word.pronounced` marks such a word. The scanner removes private-use characters, so no text can imitate this.
GIVEN_IPA = "\ue000(?P<word>[^\ue001]+)\ue001(?P<ipa>[^\ue002]+)\ue002"


@dataclass(frozen=True)
class Word:
    """The span `source[start:end]`, with its written form for captions and its spoken form for the model.

    A word that normalization rewrote may cover several source words, and its span may include markup.
    `phonemes` pairs words of `spoken` with the IPA that was given for them, if `TextOptions.takes_ipa` is set.
    """

    written: str
    spoken: str
    start: int
    end: int
    phonemes: Phonemes = field(default=(), kw_only=True)

    @property
    def pronounced(self) -> str:
        """The spoken form, with its `phonemes` marked for the model's tokenizer."""
        done, rest = "", self.spoken
        for word, ipa in self.phonemes:
            if found := re.search(rf"(?<!\w){word}(?!\w)", rest):
                done, rest = f"{done}{rest[: found.start()]}\ue000{word}\ue001{ipa}\ue002", rest[found.end() :]
        return done + rest


@dataclass(frozen=True)
class Sentence:
    """A sentence or a part of one. `spoken` and `written` give its text.

    A sentence is split after a stream's first clause, at a pause or a change of voice or rate, and if it has over 400
    characters.

    Attributes:
        words: Words that are read as one, such as "5 km", are one `Word`.
        ending: The boundary that follows: `word`, `clause`, `sentence`, `item`, `heading` or `paragraph`.
        voice: The voice that a tag asked for, or None for the request's voice.
        speed: The multiple of the request's speed that a tag asked for.
    """

    words: tuple[Word, ...]
    ending: Ending = "sentence"
    voice: str | None = None
    speed: float = 1.0

    @property
    def spoken(self) -> str:
        return join_words(word.spoken for word in self.words)

    @property
    def pronounced(self) -> str:
        return join_words(word.pronounced for word in self.words)

    @property
    def written(self) -> str:
        return join_words(word.written for word in self.words)


@dataclass(frozen=True)
class Pause:
    """A silence that a control tag or an SSML `<break>` requested."""

    seconds: float
