"""From a request to segments that fit a model. This is done before any GPU is asked for."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from tts.audio.tempo import MAX_SPEED, MIN_SPEED
from tts.errors import InputError, Notice
from tts.models.abilities import instruction_tokens, scripts_of
from tts.models.segments import Conditioning, EncodedVoice, Segment
from tts.synthesis.languages import check_language
from tts.synthesis.request import Request
from tts.synthesis.text_range import TextRange
from tts.text import Pause, Sentence, TextOptions, read, read_stream, voices_named
from tts.text.fit import fit
from tts.text.reader import Stopped
from tts.text.scan.tags import known_voice
from tts.voices.catalogue import Catalogue

SECONDS_PER_CHARACTER = 0.065


class Plan:
    """A request's segments, made as they are asked for. A whole text that is bad is refused at once.

    `encode` turns a voice's name into what the model takes. Its default suits a plan that nobody will speak.
    """

    def __init__(
        self,
        request: Request,
        catalogue: Catalogue,
        encode: Callable[[Any], EncodedVoice] = EncodedVoice,
        stopped: Stopped = None,
        text_range: TextRange | None = None,
    ) -> None:
        self.request, self.model, self.seed = request, catalogue.model, cast(int, request.seed)
        self.pause: float | None = None  # asked for since the last segment; at the end, what follows the speech
        self.notices: list[Notice] = []
        self.expected_seconds = 0.0  # of playing; 0 for text that is still being written
        text, names = request.text, [voice.name for voice in catalogue.voices()]
        listed = cast(Mapping[str, str], request.pronunciations)
        self._manner = self._choose_manner()
        self._was_too_fast_or_slow = False
        options = TextOptions(self._manner.language, request.normalize, listed, names, scripts_of(self.model))
        if isinstance(text, str):
            self._script = read(text, options, stopped, self.notices.append)
            characters = len(text[text_range.first : text_range.last] if text_range else text)
            self.expected_seconds = characters * SECONDS_PER_CHARACTER / request.speed
        else:
            self._script = read_stream(_only_strings(text), options, stopped, self.notices.append)
        own = self.model.default_voice if request.voice_name is None else request.voice_name
        own = (isinstance(own, str) and known_voice(own, names)) or own
        tagged = voices_named(text, names) if isinstance(text, str) else ()
        self._indexes = text_range.indexes() if text_range else itertools.count()
        self._script = text_range.within(self._script) if text_range else self._script
        self._encode, self._voices = encode, {None: encode(own)} | {name: encode(name) for name in tagged}

    def __iter__(self) -> Iterator[Segment]:
        model, asked = self.model, self.request.temperature
        temperature = model.default_temperature if asked is None else float(asked)
        prompt_for = functools.lru_cache(8)(model.tokenize)
        for item in self._script:
            if isinstance(item, Pause):
                self.pause = (self.pause or 0.0) + item.seconds
                continue
            for part in fit(self._within_speeds(item), lambda text: len(prompt_for(text).tokens), model.max_tokens):
                if (prompt := prompt_for(part.spoken)).tokens:
                    voice = self._voices.get(part.voice) or self._encode(part.voice)
                    seed = self.seed, next(self._indexes)
                    yield Segment(prompt, voice, seed, temperature, part, self.pause, self._manner)
                    self.pause = None

    def _within_speeds(self, sentence: Sentence) -> Sentence:
        speed = sentence.speed * self.request.speed
        if MIN_SPEED <= speed <= MAX_SPEED:
            return sentence
        if not self._was_too_fast_or_slow:
            text = f"A prosody rate, times the request's speed, is held within {MIN_SPEED:g} to {MAX_SPEED:g}."
            self.notices.append(Notice(text, "ignored"))
        self._was_too_fast_or_slow = True
        return replace(sentence, speed=min(max(speed, MIN_SPEED), MAX_SPEED) / self.request.speed)

    def _choose_manner(self) -> Conditioning:
        """Instructions that the model cannot follow get a notice. A language that it cannot speak is an error."""
        model, name, language = self.model, Path(self.model.name).name, self.request.language or self.model.language
        tokens = instruction_tokens(model, self.request.instructions or "")
        if self.request.instructions and not tokens:
            self.notices.append(
                Notice(f"The model {name} cannot follow instructions, so they are left out.", "ignored")
            )
        check_language(model, language)
        return Conditioning(tokens, language)


def _only_strings(pieces: Any) -> Iterator[str]:
    for piece in pieces:
        if not isinstance(piece, str):
            raise InputError(f"Each piece of the text must be a string, not {type(piece).__name__}.")
        yield piece
