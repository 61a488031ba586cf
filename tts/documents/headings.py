"""Detects chapter headings by their wording, in text that has no heading markup."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from tts.documents.blocks import TocEntry
from tts.documents.chapters import CHAPTER_WORDS, CONTENTS_TITLE, PART_WORDS
from tts.text.numerals import roman_value

PART, CHAPTER, SECTION, TITLED_NUMBER, ROMAN_NUMBER, ARABIC_NUMBER = range(1, 7)  # Levels, outermost first.
MAX_HEADING_LINES, MAX_HEADING_CHARS = 6, 400
MIN_CHAPTER_CHARS = 20
# Compares the text under a heading with the text under its line in the table of contents.
MIN_CHAPTER_TO_LISTING_RATIO = 8
MIN_AMBIGUOUS_CHAPTER_CHARS = 1000  # On average. Shorter sections numbered "1", "2", "3" are lists or verses.

_CARDINALS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth"
_NUMBER_WORDS = {word: value for words in (_CARDINALS, _ORDINALS) for value, word in enumerate(words.split(), 1)}
_NUMBER = (
    r"(?:\d{1,3}|[IVXLC]{1,9}|(?i:(?:the )?(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|first"
    r"|second|third|fifth|twelfth|thir|fif|twen|for|last|premi|erste|prim|eerste)\w{0,14}(?:-\w{3,7})?))"
)
_PART_WORD = f"(?i:{PART_WORDS})"
_CHAPTER_WORD = f"(?i:{CHAPTER_WORDS}|stave|letter|canto|act)"
_NOT_HEADING_WORD = r"(?i:fig|figure|table|plate|page|note|footnote|illustration|speaker|participant)"
_TITLE = r"[.:]?|(?:[.:]|\.? ?[-–—]+) ?\S.{0,100}| [A-Z][^a-z\n]{0,100}"
_UNNUMBERED = (
    r"\w{4,20}(?i:es kapitel)\.?|(?i:(?:\w+['’]s )?preface|prologue|epilogue|introduction|foreword|afterword|appendix"
    rf"|conclusion|prelude|finale)\.?|(?i:{CONTENTS_TITLE.removeprefix('(?i)')})[.:]?"
)
_DIVISION = (
    rf"(?:(?P<part>{_PART_WORD})|{_CHAPTER_WORD}) {_NUMBER}(?:{_TITLE})"
    rf"|[IVXLC]{{1,8}}\.?|[IVXLC]{{1,8}}\. [^a-z\n]{{3,80}}|{_UNNUMBERED}"
)
_WORD_AND_NUMBER = rf"(?P<word>[^\W\d_]{{2,20}})\.? (?P<number>{_NUMBER})(?P<title>{_TITLE}| [A-Z].{{0,100}})"
_NUMBER_ALONE = r"(?P<number>\d{1,3}|[IVXLC]{1,9})(?P<title>\.?|(?:\. |\.?[-–—]+ ?)\W?[^\W\d_a-z].{1,80})"


@dataclass
class _Candidate:
    """A paragraph that is worded like a heading."""

    position: int
    title: str
    level: int
    word: str  # The word before the number, in lower case. It is empty for a bare number.
    number: int | None = None
    needs_series: bool = False  # True if its wording alone does not prove that it is a heading.
    paragraphs: int = 1
    length: int = 0  # The number of characters under it, including its subsections.


def division_level(line: str) -> int | None:
    """Return the level of a line such as "Part Two" or "CHAPTER IV. The Storm", or None for any other line."""
    found = re.fullmatch(_DIVISION, line) if len(line) < 140 else None
    return None if not found else PART if found["part"] else CHAPTER


def find_headings(paragraphs: Sequence[str]) -> list[TocEntry]:
    """Return the headings among `paragraphs`, without those that a table of contents merely lists."""
    offsets = [0, *accumulate(map(len, paragraphs))]
    candidates = _in_series(list(_find_candidates(paragraphs)), offsets)
    _assign_levels(candidates)
    _set_lengths(candidates, offsets)
    entries = [TocEntry(each.title, each.level, each.position) for each in _without_contents_lines(candidates)]
    find_titles = all(re.fullmatch(_UNNUMBERED, entry.title) for entry in entries)
    for entry, following in pairwise([*entries, TocEntry("", 0, len(paragraphs))]):
        if re.fullmatch(CONTENTS_TITLE, entry.title.strip(".:")):
            entries += _after_contents(paragraphs, entry, following.position, find_titles)
            find_titles = False  # One search of the rest of the text is enough.
    return sorted({entry.position: entry for entry in entries}.values(), key=lambda entry: entry.position)


def _find_candidates(paragraphs: Sequence[str]) -> Iterator[_Candidate]:
    resume = 0
    for position, paragraph in enumerate(paragraphs):
        if position >= resume and (candidate := _parse_candidate(position, paragraph)):
            following = paragraphs[position + 1] if position + 1 < len(paragraphs) else ""
            is_untitled = re.fullmatch(rf"(?:\w+\.? )?{_NUMBER}[.:]?", candidate.title)
            if is_untitled and _is_title(following):
                separator = " " if candidate.title[-1] in ".:" else ": "
                candidate.title += separator + " ".join(following.split()).strip("_*")
                candidate.paragraphs = 2
            resume = position + candidate.paragraphs
            yield candidate


def _parse_candidate(position: int, paragraph: str) -> _Candidate | None:
    if len(paragraph) > 2 * MAX_HEADING_CHARS:  # Centred lines are mostly spaces.
        return None
    lines = [" ".join(line.split()).strip("_*") for line in paragraph.strip().split("\n")]
    first, title = lines[0], " ".join(lines)
    if len(lines) > MAX_HEADING_LINES or len(title) > MAX_HEADING_CHARS:
        return None
    is_short = len(lines) <= 2 or title.isupper()
    if is_short and re.fullmatch(_UNNUMBERED, first):
        return _Candidate(position, title, 0, first.lower().strip(".:"))
    if found := re.fullmatch(_NUMBER_ALONE, first):
        level = ARABIC_NUMBER if first[0].isdigit() else TITLED_NUMBER if found["title"].strip(".") else ROMAN_NUMBER
        if is_short and not _ends_sentence(title):
            return _Candidate(position, title, level, "", _number_value(found["number"]), needs_series=True)
    elif (found := re.fullmatch(_WORD_AND_NUMBER, first)) and not re.fullmatch(_NOT_HEADING_WORD, found["word"]):
        word = found["word"].lower()
        level = PART if re.fullmatch(_PART_WORD, word) else CHAPTER if re.fullmatch(_CHAPTER_WORD, word) else SECTION
        is_certain = bool(division_level(first)) and (is_short or first[0].isupper())
        if is_certain or (first[0].isupper() and is_short and not _ends_sentence(title)):
            return _Candidate(position, title, level, word, _number_value(found["number"]), needs_series=not is_certain)
    return None


def _ends_sentence(text: str) -> bool:
    return bool(re.search(r" [a-z]+ [a-z]+[.!?,;:][\"”’']?$", text))


def _is_title(paragraph: str) -> bool:
    """Return True if the paragraph below a bare "Chapter 2" looks like that chapter's title."""
    text = " ".join(paragraph[: 2 * MAX_HEADING_CHARS].split()).strip("_*")
    if len(text) > MAX_HEADING_CHARS or (division_level(text) and not re.fullmatch(_UNNUMBERED, text)):
        return False
    if re.fullmatch(_NUMBER_ALONE, text) or re.match(r"\w+ (?:\d+|[IVXLC]+)(?:[.:]|$)", text):
        return False
    is_one_line = len(text) < 70 and "\n" not in paragraph.strip() and text[:1].isupper() and "," not in text
    return text.isupper() or (is_one_line and not re.search(r"[,;:!?\"”]$| [a-z]+(?: \w+)?\.$", text))


def _number_value(number: str) -> int | None:
    if number.isdigit():
        return int(number)
    if re.fullmatch("[IVXLC]+", number):
        return roman_value(number)
    return _NUMBER_WORDS.get(number.lower().removeprefix("the "))


def _in_series(candidates: list[_Candidate], offsets: list[int]) -> list[_Candidate]:
    """Keep an ambiguous candidate only if a neighbour of the same form has the next or the previous number."""
    series: defaultdict[tuple[str, bool], list[_Candidate]] = defaultdict(list)
    for each in candidates:
        series[each.word, each.level == ARABIC_NUMBER].append(each)
    # Some books drop the word part of the way through, so "TALE II. ..." is followed by "III. ...".
    series["mixed forms", False] = [each for each in candidates if each.level in (SECTION, TITLED_NUMBER)]
    confirmed: set[int] = set()
    for (_, is_arabic), members in series.items():
        steps = [(a.position, b.position) for a, b in pairwise(members) if _is_next(a, b)]
        # Numbers that keep recurring, as those of the speakers in a transcript do, are as ambiguous as bare digits.
        is_ambiguous = is_arabic or len(members) > 2 * len({each.number for each in members})
        chars = sum(offsets[end] - offsets[start] for start, end in steps)
        if not is_ambiguous or chars >= MIN_AMBIGUOUS_CHAPTER_CHARS * len(steps):
            confirmed.update(position for step in steps for position in step)
    return [each for each in candidates if not each.needs_series or each.position in confirmed]


def _is_next(last: _Candidate, candidate: _Candidate) -> bool:
    return last.number is not None and candidate.number == last.number + 1 and candidate.word in ("", last.word)


def _assign_levels(candidates: list[_Candidate]) -> None:
    """Settle the levels that depend on the other headings."""
    has_chapters = any(each.level == CHAPTER for each in candidates)
    # An unknown word that stands above first chapters, as "EPOCH THE SECOND" may, names a part.
    parts = {
        above.word
        for above, below in pairwise(candidates)
        if (above.level, below.level, below.number) == (SECTION, CHAPTER, 1) and below.position - above.position < 6
    }
    chapter = None
    for each in candidates:
        if each.level == SECTION:
            each.level = PART if each.word in parts else SECTION if has_chapters else CHAPTER
        elif each.level == TITLED_NUMBER and chapter and _is_next(chapter, each) and each.number != 2:
            each.level = CHAPTER  # "ADVENTURE VI. ..." is followed by "VII. ..."
        chapter = each if each.level == CHAPTER else chapter
    outermost = min((each.level for each in candidates if each.level > PART), default=CHAPTER)
    for each in candidates:
        each.level = each.level or outermost  # a preface or an epilogue ranks with the chapters


def _set_lengths(candidates: list[_Candidate], offsets: list[int]) -> None:
    """Set each candidate's `length`. `offsets` has the number of characters before each paragraph."""
    ends = dict.fromkeys(range(PART, ARABIC_NUMBER + 1), offsets[-1])  # where a division of each level would end
    for each in reversed(candidates):
        each.length = ends[each.level] - offsets[each.position + each.paragraphs]
        ends |= {level: offsets[each.position] for level in ends if level >= each.level}


def _without_contents_lines(candidates: list[_Candidate]) -> Iterator[_Candidate]:
    """Drop the lines of a table of contents. They have far less text under them than the headings that they list."""
    longest: defaultdict[tuple[str, int | None], int] = defaultdict(int)
    for each in candidates:
        longest[each.word, each.number] = max(longest[each.word, each.number], each.length)
    in_contents, listed = True, None
    for each in candidates:
        if re.fullmatch(CONTENTS_TITLE, each.word):
            in_contents = True
            yield each
            continue
        # The text after the table counts towards its last line, so that line is recognised by its number.
        is_next = listed and _is_next(listed, each)
        is_shorter = (1 if is_next else MIN_CHAPTER_TO_LISTING_RATIO) * each.length < longest[each.word, each.number]
        if each.length <= MIN_CHAPTER_CHARS or (in_contents and is_shorter):
            listed = each
        else:
            in_contents, listed = in_contents and each.number is None, None
            yield each


def _after_contents(paragraphs: Sequence[str], heading: TocEntry, end: int, find_titles: bool) -> Iterator[TocEntry]:
    """End a table of contents where prose starts or one of its titles recurs, since `book` skips front matter.

    With `find_titles`, later paragraphs that repeat a line of the table are headings too.
    """
    titles: set[str] = set()
    for start in range(heading.position + 1, end):
        if find_titles and _is_title(paragraphs[start]) and _title_key(paragraphs[start]) in titles:
            break
        if _is_prose(paragraphs[start]):
            is_titled = start - 1 > heading.position + 1 and _is_title(paragraphs[start - 1])
            yield TocEntry(paragraphs[start - 1] if is_titled else "", heading.level, start - is_titled)
            break
        titles.update(filter(None, map(_title_key, paragraphs[start].split("\n"))))
    else:
        return
    if find_titles:
        for at in range(start, len(paragraphs)):
            if _is_title(paragraphs[at]) and _title_key(paragraphs[at]) in titles:
                yield TocEntry(paragraphs[at], heading.level, at)


def _is_prose(paragraph: str) -> bool:
    is_list = re.search(r"(?m)  \d+$|\. \. \. \.|\.{5}|^ *(?:\w+ )?[\dIVXLC]+[. ] ", paragraph)
    is_dialogue = re.match(r"[\"“].{1,200}[,!?][\"”] [a-z]", paragraph)
    return bool(is_dialogue) or (
        len(paragraph) > 100 and not is_list and bool(re.search(r" [a-z]+ [a-z]+[.!?]", paragraph))
    )


def _title_key(title: str) -> str:
    """Reduce a title to its letters, so that a heading equals its line in the contents."""
    return re.sub(r"^\s*[IVXLC]+\.|[\W\d_]", "", title).casefold()
