"""Designs a voice from a description.

A design model gives each segment a new speaker. So it reads one sentence, and that clip is kept like a clone's.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from tts.audio.clips import MIN_SECONDS, Clip
from tts.errors import InputError, SynthesisError
from tts.synthesis.request import Request
from tts.synthesis.results import Audio, Chunk
from tts.text.patterns import compiled
from tts.voices.manifests import Voice

# One sentence each, so that it is one segment.
SENTENCES = {
    "en": "This is how I sound when I read a story aloud, from the first page to the very last one.",
    "de": "So klinge ich, wenn ich eine Geschichte vorlese, von der ersten Seite bis zur letzten.",
    "es": "Así sueno cuando leo una historia en voz alta, desde la primera página hasta la última.",
    "fr": "Voici ma voix quand je lis une histoire tout haut, de la première page à la dernière.",
    "it": "Questa è la mia voce quando leggo una storia, dalla prima pagina fino all'ultima.",
    "pt": "É assim que eu soo quando leio uma história, da primeira página até a última.",
    "ru": "Так звучит мой голос, когда я читаю рассказ вслух, от первой страницы до последней.",
    "zh": "这就是我朗读故事时的声音，从第一页一直读到最后一页。",
    "ja": "これが、物語を最初のページから最後のページまで朗読するときの私の声です。",
    "ko": "이것이 제가 이야기를 첫 장부터 마지막 장까지 소리 내어 읽을 때의 목소리입니다.",
}
LANGUAGE_OF_SCRIPT = {"Hiragana": "ja", "Hangul": "ko", "Han": "zh", "Cyrillic": "ru"}


@dataclass(frozen=True)
class DesignedVoice(Voice):
    sample: Audio = field(kw_only=True, repr=False, compare=False)  # The clip that defines the speaker, with its seed.


def design_request(description: object, language: str | None, seed: int | None) -> Request:
    """Return the request for the sample sentence. Without a language, the description's script chooses one."""
    if not isinstance(description, str) or not description.strip():
        raise InputError('Describe the voice in words, such as "a calm, low voice".')
    asked = Request("", instructions=description, language=language)
    written = (code for name, code in LANGUAGE_OF_SCRIPT.items() if compiled(rf"\p{{{name}}}").search(description))
    if (code := asked.language or next(written, "en")) not in SENTENCES:
        raise InputError(f"A voice cannot be designed in {code!r:.40}. Choose one of: {', '.join(SENTENCES)}.")
    return Request(SENTENCES[code], seed=seed, instructions=description, language=code)


def clip_of(request: Request, chunks: Iterable[Chunk]) -> Clip:
    """Join the speech for `request` into a clip. Raise `SynthesisError` if it is too short or was truncated."""
    chunks = list(chunks)
    samples, rate = np.concatenate([chunk.samples for chunk in chunks]), chunks[0].sample_rate
    if len(samples) < MIN_SECONDS * rate or any(each.kind == "capped" for chunk in chunks for each in chunk.notices):
        raise SynthesisError(f"The model did not read its sentence properly with seed {request.seed}. Try another.")
    return Clip(samples, rate, transcript=str(request.text))
