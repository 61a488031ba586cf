"""Defines the output of the text front end: sentences to speak, and pauses between them."""

from dataclasses import dataclass
from typing import Literal

from tts.spacing import join_words

Ending = Literal["word", "clause", "sentence", "item", "heading", "paragraph"]
MID_SENTENCE: tuple[Ending, ...] = ("word", "clause")  # After these boundaries, the sentence continues.


@dataclass(frozen=True)
class Word:
    """The span `source[start:end]`, with its written form for captions and its spoken form for the model.

    A word that normalization rewrote may cover several source words, and its span may include markup.
    """

    written: str
    spoken: str
    start: int
    end: int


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
    def written(self) -> str:
        return join_words(word.written for word in self.words)


@dataclass(frozen=True)
class Pause:
    """A silence that a control tag or an SSML `<break>` requested."""

    seconds: float
