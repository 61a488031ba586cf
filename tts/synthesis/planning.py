"""Splits a request into segments that fit the model. This needs no GPU, so bad input costs no quota."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from tts.audio.tempo import MAX_SPEED, MIN_SPEED
from tts.errors import InputError, Notice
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
MAX_UNREAD_EXAMPLES = 10


class Plan:
    """Yields a request's segments lazily. If the text is a string, the constructor validates all of it.

    `encode` turns a voice's name into the model's form of it. The default is enough for a plan that is never spoken.
    `stopped` lets a cancellation interrupt the text front end.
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
        # The pause that tags have requested since the last segment. At the end, it follows the speech.
        self.pause: float | None = None
        self.notices: list[Notice] = []
        self.expected_seconds = 0.0  # Of playback. It is 0 for text that is still being written.
        text, names = request.text, [voice.name for voice in catalogue.voices()]
        pronunciations = cast(Mapping[str, str], request.pronunciations)
        self._conditioning = self._choose_conditioning()
        self._has_speed_notice, self._has_unread_notice, self._text_range = False, False, text_range
        language, scripts = self._conditioning.language, self.model.capabilities.scripts
        options = TextOptions(language, request.normalize, pronunciations, names, scripts, self.model.takes_ipa())
        if isinstance(text, str):
            self._script = read(text, options, stopped, self.notices.append)
            characters = len(text[text_range.first : text_range.last] if text_range else text)
            self.expected_seconds = characters * SECONDS_PER_CHARACTER / request.speed
        else:
            self._script = read_stream(_only_strings(text), options, stopped, self.notices.append)
        main_voice = self.model.default_voice if request.voice_name is None else request.voice_name
        main_voice = (isinstance(main_voice, str) and known_voice(main_voice, names)) or main_voice
        tagged = voices_named(text, names) if isinstance(text, str) else ()
        self._indexes = text_range.indexes() if text_range else itertools.count()
        self._script = text_range.within(self._script) if text_range else self._script
        self._encode, self._voices = encode, {None: encode(main_voice)} | {name: encode(name) for name in tagged}

    @property
    def reaches_the_end(self) -> bool:
        """Whether the segments, once all are read, end the text. Those of a range may not."""
        return self._text_range is None or self._text_range.next_start is None

    def sentences(self) -> Iterator[Sentence]:
        """Yield the sentences without tokenizing them. This uses up the plan, as iterating over it does."""
        return (item for item in self._script if isinstance(item, Sentence))

    def __iter__(self) -> Iterator[Segment]:
        model, requested = self.model, self.request.temperature
        temperature = model.default_temperature if requested is None else float(requested)
        prompt_for = functools.lru_cache(8)(model.tokenize)
        for item in self._script:
            if isinstance(item, Pause):
                self.pause = (self.pause or 0.0) + item.seconds
                continue
            sentence = self._with_limited_speed(item)
            for part in fit(sentence, lambda text: model.size_of(prompt_for(text)), model.max_tokens):
                prompt = prompt_for(part.pronounced)
                self._report_unread(prompt.unread)
                if prompt.tokens:
                    voice = self._voices.get(part.voice) or self._encode(part.voice)
                    seed = self.seed, next(self._indexes)
                    trims = self.request.level and seed[1] == 0  # Later silences are part of the natural pauses.
                    yield Segment(prompt, voice, seed, temperature, part, self.pause, self._conditioning, trims)
                    self.pause = None

    def _report_unread(self, characters: str) -> None:
        if characters and not self._has_unread_notice:
            self._has_unread_notice = True
            examples = " ".join(list(dict.fromkeys(characters))[:MAX_UNREAD_EXAMPLES])
            self.notices.append(Notice(f"Characters that this voice cannot read are left out: {examples}.", "unread"))

    def _with_limited_speed(self, sentence: Sentence) -> Sentence:
        speed = sentence.speed * self.request.speed
        if MIN_SPEED <= speed <= MAX_SPEED:
            return sentence
        if not self._has_speed_notice:
            text = f"A prosody rate times the request's speed is limited to the range {MIN_SPEED:g} to {MAX_SPEED:g}."
            self.notices.append(Notice(text, "ignored"))
        self._has_speed_notice = True
        return replace(sentence, speed=min(max(speed, MIN_SPEED), MAX_SPEED) / self.request.speed)

    def _choose_conditioning(self) -> Conditioning:
        """Instructions that the model cannot follow get a notice. A language that it cannot speak is an error."""
        model, instructions, tokens = self.model, self.request.instructions, tuple[int, ...]()
        if instructions and model.capabilities.supports_instructions:
            tokens = model.tokenize_instructions(instructions)
        elif instructions:
            text = f"The model {Path(model.name).name} cannot follow instructions, so they are left out."
            self.notices.append(Notice(text, "ignored"))
        language = self.request.language or model.default_language
        check_language(model, language)
        return Conditioning(tokens, language)


def _only_strings(pieces: Any) -> Iterator[str]:
    for piece in pieces:
        if not isinstance(piece, str):
            raise InputError(f"Each piece of the text must be a string, not {type(piece).__name__}.")
        yield piece
