"""Captions in the words as they were written: SRT, WebVTT and JSON."""

import html
import json
import os
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import accumulate, chain, pairwise
from pathlib import Path

from tts.errors import InputError
from tts.spacing import CLAUSE_MARKS, UNSPACED, WIDE, WIDE_CLOSERS, WIDE_MARKS, WIDE_OPENERS, has_unspaced, join_words

CAPTION_FORMATS = ("srt", "vtt", "json")
WIDTH = 42  # characters in a line
VALID_WIDTHS = range(10, 201)
MIN_CUE_SECONDS = 1.0
MAX_CUE_SECONDS = 7.0
MAX_GAP_SECONDS = 1.0  # a longer pause clears the screen

# SRT has no escapes: players show "&lt;" as it is, and read "<...>", "{...}" and "\N" as markup.
# The full-width forms read the same, mean nothing to a player, and turn back under NFKC.
SRT_MARKUP = re.compile(r"[<>{}]|\\(?=[Nnh])|&(?=#?\w+;)")
FULL_WIDTH_OFFSET = 0xFEE0
# Without spaces, a line may break after any character, but not before a closing mark or after an opening one.
UNBREAKABLE_RUN = f"[{WIDE_OPENERS}“‘]*(?:[^ “‘{UNSPACED}{WIDE}]+|.)[{''.join(WIDE_MARKS)}{WIDE_CLOSERS}”’ー….,!?]* ?"
# Where such a sentence may be cut between cues: only where `join_words` puts back what stood there.
UNSPACED_BOUNDARY = (
    f"(?<![{UNSPACED}]) | (?![{UNSPACED}])|(?<=[{UNSPACED}])(?=[{UNSPACED}])(?!ー)"
    f"|(?<=[{''.join(WIDE_MARKS)}{WIDE_CLOSERS}])(?=[\\w{WIDE_OPENERS}“‘])"
)
BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+")  # lone surrogates could not be saved as UTF-8


@dataclass(frozen=True)
class Mark:
    """A word or a sentence as written: spoken from `start` to `end` seconds, and found at `source[first:last]`."""

    text: str
    start: float
    end: float
    first: int
    last: int
    sentence: int


def caption_format_of(path: str | os.PathLike[str]) -> str:
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in CAPTION_FORMATS:
        raise InputError(f"Cannot tell a caption format from the name {path}. End it with .srt, .vtt or .json.")
    return format


def check_caption_width(width: object) -> None:
    if not isinstance(width, int) or width not in VALID_WIDTHS:
        raise InputError(
            f"The width of captions must be {VALID_WIDTHS[0]} to {VALID_WIDTHS[-1]} characters, not {width!r:.20}."
        )


def render_captions(marks: Iterable[Mark], format: str, width: int = WIDTH) -> Iterator[str]:
    """The pieces of a caption file, made as the marks arrive. Save them as UTF-8."""
    if format not in CAPTION_FORMATS:
        raise InputError(f"Unknown caption format {format!r}. Choose one of {', '.join(CAPTION_FORMATS)}.")
    check_caption_width(width)
    return _json(marks) if format == "json" else {"srt": _srt, "vtt": _vtt}[format](marks, width)


def _srt(marks: Iterable[Mark], width: int) -> Iterator[str]:
    for number, cue in enumerate(_cues(marks, width), 1):
        text = SRT_MARKUP.sub(lambda found: chr(ord(found[0]) + FULL_WIDTH_OFFSET), _balanced_lines(cue, width))
        yield f"{number}\n{_timing(cue, ',')}\n{text}\n\n"


def _vtt(marks: Iterable[Mark], width: int) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for cue in _cues(marks, width):
        # "{\" is plain text in WebVTT, but some players reuse their SRT reader. A word joiner shows as nothing.
        text = html.escape(_balanced_lines(cue, width), quote=False).replace("{\\", "{\u2060\\")
        yield f"{_timing(cue, '.')}\n{text}\n\n"


def fields_of(mark: Mark) -> dict[str, object]:
    """For JSON, to the millisecond."""
    return asdict(mark) | {"start": round(float(mark.start), 3), "end": round(float(mark.end), 3)}


def _json(marks: Iterable[Mark]) -> Iterator[str]:
    yield "["
    for index, mark in enumerate(marks):
        yield f"{',' if index else ''}\n  {json.dumps(fields_of(mark))}"
    yield "\n]\n"


def _cues(marks: Iterable[Mark], width: int) -> Iterator[list[Mark]]:
    """A short cue stays on screen into the pause after it."""
    for cue, following in pairwise(chain(_group_into_cues(marks, width), [[]])):
        until = min([cue[0].start + MIN_CUE_SECONDS, *(mark.start for mark in following[:1])])
        yield [*cue[:-1], replace(cue[-1], end=max(cue[-1].end, until))]


def _group_into_cues(marks: Iterable[Mark], width: int) -> Iterator[list[Mark]]:
    cue: list[Mark] = []
    for word in chain.from_iterable(map(_split_into_words, marks)):
        while cue and (count := _split_point(cue, word, width)):
            yield cue[:count]
            del cue[:count]
        cue.append(word)
    if cue:
        yield cue


def _split_into_words(mark: Mark) -> list[Mark]:
    """Where a model times only sentences, the words share the time by their lengths."""
    text = BLANKS.sub(" ", mark.text).strip()  # a blank line would end the cue
    words = re.split(UNSPACED_BOUNDARY, text) if has_unspaced(text) else text.split()
    ends = [0, *accumulate(len(word) + 1 for word in words)]
    times = [mark.start + (mark.end - mark.start) * end / (ends[-1] or 1) for end in ends]
    return [replace(mark, text=word, start=times[index], end=times[index + 1]) for index, word in enumerate(words)]


def _split_point(cue: list[Mark], word: Mark, width: int) -> int:
    """How many words of `cue` must go on screen before `word` can follow; 0 if it can join them."""
    starts = [*(each.start for each in cue), word.start]
    long_enough = [count for count in range(len(cue), 0, -1) if starts[count] - starts[0] >= MIN_CUE_SECONDS]
    if long_enough and (word.sentence != cue[-1].sentence or word.start - cue[-1].end > MAX_GAP_SECONDS):
        return len(cue)
    if len(_wrap(_text([*cue, word]), width)) <= 2 and word.end - cue[0].start <= MAX_CUE_SECONDS:
        return 0
    late_cuts = [count for count in long_enough if count > len(cue) // 2] or [len(cue)]
    at_clause = (count for count in late_cuts if cue[count - 1].text.endswith(CLAUSE_MARKS))
    return next(at_clause, late_cuts[len(late_cuts) // 2])  # not the latest cut, which may strand one word


def _text(cue: list[Mark]) -> str:
    return join_words(mark.text for mark in cue)


def _wrap(text: str, width: int) -> list[str]:
    if not has_unspaced(text):
        return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    lines = [""]
    for part in re.findall(UNBREAKABLE_RUN, text):
        if lines[-1] and _display_width(lines[-1] + part.rstrip()) > width:
            lines.append("")
        lines[-1] += part
    return [line.rstrip() for line in lines]


def _display_width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def _balanced_lines(cue: list[Mark], width: int) -> str:
    """The cue's text, with two lines made about equal in length."""
    text = _text(cue)
    lines = _wrap(text, width)
    if len(lines) == 2:
        narrower = (_wrap(text, narrow_width) for narrow_width in range(len(text) // 2, width))
        lines = next((option for option in narrower if len(option) == 2), lines)
    return "\n".join(lines)


def _timing(cue: list[Mark], decimal_mark: str) -> str:
    start = max(0, round(cue[0].start * 1000))
    end = max(start + 1, round(cue[-1].end * 1000))  # WebVTT wants the end after the start
    return f"{_timestamp(start, decimal_mark)} --> {_timestamp(end, decimal_mark)}"


def _timestamp(milliseconds: int, decimal_mark: str) -> str:
    seconds, fraction = divmod(milliseconds, 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimal_mark}{fraction:03}"
