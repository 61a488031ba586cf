"""Parses SubRip and WebVTT subtitles into running text."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tts.documents.blocks import ParsedDocument
from tts.documents.document import OmissionFilter
from tts.documents.plain import read_text_file

PARAGRAPH_GAP_S = 2.0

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


@dataclass
class _Cue:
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
            text = html.unescape(re.sub(_STYLING, "", re.sub(r"\\N|\\h(?![a-z])|<br ?/?>", " ", line))).strip()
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


def _is_new_speaker(line: str) -> bool:
    dash = re.match(_SPEAKER_DASH, line)
    return bool(dash and not line[dash.end() :][:1].islower())


def _cues(source: str) -> Iterator[_Cue]:
    is_webvtt, cue = source.lstrip().startswith("WEBVTT"), _Cue(0, 0, [])
    for block in re.split(r"\n\n+", source.strip()):
        lines = block.split("\n")
        if is_webvtt and re.match(_WEBVTT_BLOCK, block) and "-->" not in block:
            continue
        for index, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
            may_be_label = line.strip().isdigit() or (is_webvtt and index == 0)
            if timing := re.match(_TIMING, line):
                yield cue
                cue = _Cue(_seconds(timing[1]), _seconds(timing[2]), [])
            elif line.strip() and not (may_be_label and re.match(_TIMING, following)):
                cue.lines.append(line)
    yield cue


def _seconds(time: str) -> float:
    fields = time.replace(",", ".").split(":")[:3]
    return sum(float(field) * 60**power for power, field in enumerate(reversed(fields)))
