"""Renders timestamps as SRT, WebVTT or JSON captions, using the words as they were written."""

import html
import json
import os
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import accumulate, chain, pairwise
from pathlib import Path

from tts.errors import InputError
from tts.spacing import CLAUSE_MARKS, UNSPACED, WIDE, WIDE_CLOSERS, WIDE_MARKS, WIDE_OPENERS, has_unspaced, join_words

CAPTION_FORMATS = ("srt", "vtt", "json")
WIDTH = 42  # The default number of characters in a line.
VALID_WIDTHS = range(10, 201)
MIN_CUE_SECONDS = 1.0
MAX_CUE_SECONDS = 7.0
MAX_GAP_SECONDS = 1.0  # A longer pause ends the cue.

# SRT has no escapes: players show "&lt;" as it is, and read "<...>", "{...}" and "\N" as markup.
# We substitute the full-width forms, which look similar, are not markup, and are restored by NFKC normalization.
SRT_MARKUP = re.compile(r"[<>{}]|\\(?=[Nnh])|&(?=#?\w+;)")
FULL_WIDTH_OFFSET = 0xFEE0
# Chinese and Japanese lines may break after any character, except before a closing mark or after an opening one.
UNBREAKABLE_RUN = f"[{WIDE_OPENERS}“‘]*(?:[^ “‘{UNSPACED}{WIDE}]+|.)[{''.join(WIDE_MARKS)}{WIDE_CLOSERS}”’ー….,!?]* ?"
# Such text is split into words only at places where `join_words` restores the original spacing.
UNSPACED_BOUNDARY = (
    f"(?<![{UNSPACED}]) | (?![{UNSPACED}])|(?<=[{UNSPACED}])(?=[{UNSPACED}])(?!ー)"
    f"|(?<=[{''.join(WIDE_MARKS)}{WIDE_CLOSERS}])(?=[\\w{WIDE_OPENERS}“‘])"
)
BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+")  # UTF-8 cannot encode lone surrogates.


@dataclass(frozen=True)
class Mark:
    """The timestamp of a word or a sentence. Immutable, and so thread-safe.

    Attributes:
        text: The word or sentence as it was written.
        start: The time at which it starts, in seconds.
        end: The time at which it ends, in seconds.
        first: The offset of its first character in the source text.
        last: The offset after its last character in the source text.
        sentence: The index of its sentence.
    """

    text: str
    start: float
    end: float
    first: int
    last: int
    sentence: int

    def shifted(self, seconds: float, characters: int, sentences: int) -> "Mark":
        """Return the mark as it is in a longer speech, which has that much before this one."""
        times, span = (self.start + seconds, self.end + seconds), (self.first + characters, self.last + characters)
        return Mark(self.text, *times, *span, self.sentence + sentences)


def caption_format_of(path: str | os.PathLike[str]) -> str:
    """Return the caption format that the path's suffix names, or raise `InputError`."""
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in CAPTION_FORMATS:
        raise InputError(f"The name {path} has no known caption suffix. End it with .srt, .vtt or .json.")
    return format


def check_caption_width(width: object) -> None:
    if not isinstance(width, int) or width not in VALID_WIDTHS:
        raise InputError(
            f"The width of captions must be {VALID_WIDTHS[0]} to {VALID_WIDTHS[-1]} characters, not {width!r:.20}."
        )


def render_captions(marks: Iterable[Mark], format: str, width: int = WIDTH) -> Iterator[str]:
    """Render a caption file incrementally, as the marks arrive. Calls share no state, so this is thread-safe.

    Args:
        marks: The timestamps, in order.
        format: One of `CAPTION_FORMATS`.
        width: The maximum number of characters in a line.

    Returns:
        An iterator over the parts of the file, which should be saved as UTF-8.

    Raises:
        InputError: The format or the width is invalid.
    """
    if format not in CAPTION_FORMATS:
        raise InputError(f"Unknown caption format {format!r}. Choose one of {', '.join(CAPTION_FORMATS)}.")
    check_caption_width(width)
    return _json(marks) if format == "json" else {"srt": _srt, "vtt": _vtt}[format](marks, width)


def _srt(marks: Iterable[Mark], width: int) -> Iterator[str]:
    for number, cue in enumerate(_cues(marks, width), 1):
        text = SRT_MARKUP.sub(lambda found: chr(ord(found[0]) + FULL_WIDTH_OFFSET), _balanced_lines(cue, width))
        yield f"{number}\n{_timing(cue, ',')}\n{_with_direction(text)}\n\n"


def _vtt(marks: Iterable[Mark], width: int) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for cue in _cues(marks, width):
        # "{\" is plain text in WebVTT, but some players reuse their SRT reader. A word joiner is invisible.
        text = html.escape(_balanced_lines(cue, width), quote=False).replace("{\\", "{\u2060\\")
        yield f"{_timing(cue, '.')}\n{_with_direction(text)}\n\n"


def _with_direction(text: str) -> str:
    """If a cue is mostly in a right-to-left script, mark each line as such.

    A player would otherwise put a line's final punctuation on its right, or reorder a line that starts with a name.
    """
    directions = Counter(map(unicodedata.bidirectional, text))
    if directions["R"] + directions["AL"] <= directions["L"]:
        return text
    return "\n".join(f"\u200f\u202b{line}\u202c" for line in text.split("\n"))


def fields_of(mark: Mark) -> dict[str, object]:
    """Return the mark's fields for JSON, with its times rounded to milliseconds."""
    return asdict(mark) | {"start": round(float(mark.start), 3), "end": round(float(mark.end), 3)}


def _json(marks: Iterable[Mark]) -> Iterator[str]:
    yield "["
    for index, mark in enumerate(marks):
        yield f"{',' if index else ''}\n  {json.dumps(fields_of(mark))}"
    yield "\n]\n"


def _cues(marks: Iterable[Mark], width: int) -> Iterator[list[Mark]]:
    """Yield the cues, extending each short one into the pause that follows it."""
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
    """Split a mark into words, dividing its duration in proportion to their lengths."""
    text = BLANKS.sub(" ", mark.text).strip()  # A blank line would end the cue.
    words = re.split(UNSPACED_BOUNDARY, text) if has_unspaced(text) else text.split()
    ends = [0, *accumulate(len(word) + 1 for word in words)]
    times = [mark.start + (mark.end - mark.start) * end / (ends[-1] or 1) for end in ends]
    return [replace(mark, text=word, start=times[index], end=times[index + 1]) for index, word in enumerate(words)]


def _split_point(cue: list[Mark], word: Mark, width: int) -> int:
    """Return how many words of `cue` must become a cue of their own, or 0 if `word` can be appended."""
    starts = [*(each.start for each in cue), word.start]
    long_enough = [count for count in range(len(cue), 0, -1) if starts[count] - starts[0] >= MIN_CUE_SECONDS]
    if long_enough and (word.sentence != cue[-1].sentence or word.start - cue[-1].end > MAX_GAP_SECONDS):
        return len(cue)
    if len(_wrap(_text([*cue, word]), width)) <= 2 and word.end - cue[0].start <= MAX_CUE_SECONDS:
        return 0
    late_cuts = [count for count in long_enough if count > len(cue) // 2] or [len(cue)]
    at_clause = (count for count in late_cuts if cue[count - 1].text.endswith(CLAUSE_MARKS))
    return next(at_clause, late_cuts[len(late_cuts) // 2])  # The latest cut could leave one word on its own.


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
    """Wrap the cue's text. If it takes two lines, make them about equally long."""
    text = _text(cue)
    lines = _wrap(text, width)
    if len(lines) == 2:
        narrower = (_wrap(text, narrow_width) for narrow_width in range(len(text) // 2, width))
        lines = next((option for option in narrower if len(option) == 2), lines)
    return "\n".join(lines)


def _timing(cue: list[Mark], decimal_mark: str) -> str:
    start = max(0, round(cue[0].start * 1000))
    end = max(start + 1, round(cue[-1].end * 1000))  # WebVTT requires the end to be after the start.
    return f"{_timestamp(start, decimal_mark)} --> {_timestamp(end, decimal_mark)}"


def _timestamp(milliseconds: int, decimal_mark: str) -> str:
    seconds, fraction = divmod(milliseconds, 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimal_mark}{fraction:03}"
