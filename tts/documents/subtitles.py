"""Parses SubRip and WebVTT subtitles, into running text or into cues with their times."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from tts.documents.blocks import Block, ParsedDocument
from tts.documents.document import OmissionFilter
from tts.documents.plain import read_text_file
from tts.errors import InputError
from tts.text.characters import has_speech

SUFFIXES = (".srt", ".vtt")
PARAGRAPH_GAP_S = 2.0
MAX_OVERLAP_S = 0.05  # Editors round times to video frames.
MAX_HOURS = 24

_TIME = r"(?:\d+:)?\d+:\d+(?:[.,:]\d+)?"
_TIMING = rf"\s*({_TIME})\s*-->\s*({_TIME})"
_WEBVTT_BLOCK = r"(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)"
_WORD_TIME = rf"<{_TIME}>"
_STYLING = (
    r"(?i)</?(?:[bisu](?:\.[^<> ]*)?|(?:[cv]|font|lang|ruby|rt|span)(?:[\s.][^<>]*)?)>"
    rf"|{_WORD_TIME}|\{{\\[^{{}}]*\}}|\{{/?[biu]\}}"
)
_SPEAKER_DASH = r"^[-–—](?: +|(?=[^\W\d]))"
_SENTENCE_END = r"[.!?…。！？♪][\"'”’»)\]]*$"


@dataclass(frozen=True)
class Cue:
    start: float  # In seconds.
    end: float
    text: str  # Markdown, as in a chapter.


@dataclass
class _SourceCue:
    start: float
    end: float
    lines: list[str]


def read_subtitles(path: Path, omissions: OmissionFilter, encoding: str | None) -> ParsedDocument:
    """Join the cues into paragraphs, which end at a change of speaker or at a silence after a full sentence."""
    source = read_text_file(path, encoding)
    is_rolling = bool(re.search(_WORD_TIME, source))  # Automatic captions repeat each line as it scrolls up.
    paragraphs: list[list[str]] = [[]]
    end, speaker = 0.0, ""
    for cue in _cues(source):
        for index, line in enumerate(cue.lines):
            text = _without_styling(line)
            last = paragraphs[-1][-1] if paragraphs[-1] else ""
            if not text or (is_rolling and index == 0 and text == last):
                continue
            if (named := re.match(r"<v[\s.][^<>]*>", " ".join(line.split()))) and named[0] != speaker:
                speaker, last = named[0], ""
                paragraphs.append([])
            follows_silence = index == 0 and cue.start - end >= PARAGRAPH_GAP_S
            if last.endswith(("...", "…")) and text.startswith(("...", "…")):  # These dots only mark a continuation.
                paragraphs[-1][-1], text = last.rstrip(".…"), text.lstrip(".…")
            elif _is_new_speaker(text) or (follows_silence and re.search(_SENTENCE_END, last[-8:])):
                paragraphs.append([])
            paragraphs[-1].append(re.sub(_SPEAKER_DASH, "", text))
        end = cue.end
    parsed = ParsedDocument()
    for lines in paragraphs:
        parsed.add(" ".join(lines))
    return parsed


def read_cues(path: Path, encoding: str | None) -> list[Cue]:
    """Return the cues that have words, in order of time. Raise `InputError` if their times cannot all be kept."""
    source = read_text_file(path, encoding)
    is_rolling, cues, last = bool(re.search(_WORD_TIME, source)), [], ""
    for cue in _cues(source):
        lines = list(filter(None, map(_without_styling, cue.lines)))
        new, last = lines[is_rolling and lines[:1] == [last] :], lines[-1] if lines else last
        if has_speech(text := " ".join(re.sub(_SPEAKER_DASH, "", line) for line in new)):
            cues.append(Cue(cue.start, cue.end, Block(" ".join(text.split())).markdown))
    cues.sort(key=lambda cue: cue.start)
    if fault := next(_timing_faults(cues), None):
        raise InputError(f"In {path.name}, {fault}. Correct the file, or use --no-timing to read it as running text.")
    return cues


def _timing_faults(cues: list[Cue]) -> Iterator[str]:
    if not cues:
        yield "no cue has words"
    for cue in cues:
        if cue.end <= cue.start:
            yield f"{cue.text!r:.50} has no time, or does not end after it starts"
        if cue.end > 3600 * MAX_HOURS:
            yield f"{cue.text!r:.50} ends after the limit of {MAX_HOURS} hours"
    for cue, following in pairwise(cues):
        if following.start < cue.end - MAX_OVERLAP_S:
            yield f"the cue at {timestamp(following.start)} starts before the one at {timestamp(cue.start)} has ended"


def timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _without_styling(line: str) -> str:
    return html.unescape(re.sub(_STYLING, "", re.sub(r"\\N|\\h(?![a-z])|<br ?/?>", " ", line))).strip()


def _is_new_speaker(line: str) -> bool:
    dash = re.match(_SPEAKER_DASH, line)
    return bool(dash and not line[dash.end() :][:1].islower())


def _cues(source: str) -> Iterator[_SourceCue]:
    is_webvtt, cue = source.lstrip().startswith("WEBVTT"), _SourceCue(0, 0, [])
    for block in re.split(r"\n\n+", source.strip()):
        lines = block.split("\n")
        if is_webvtt and re.match(_WEBVTT_BLOCK, block) and "-->" not in block:
            continue
        for index, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
            may_be_label = line.strip().isdigit() or (is_webvtt and index == 0)
            if timing := re.match(_TIMING, line):
                yield cue
                cue = _SourceCue(_seconds(timing[1]), _seconds(timing[2]), [])
            elif line.strip() and not (may_be_label and re.match(_TIMING, following)):
                cue.lines.append(line)
    yield cue


def _seconds(time: str) -> float:
    fields = time.replace(",", ".").split(":")[:3]
    return sum(float(field) * 60**power for power, field in enumerate(reversed(fields)))
