"""Splits a document into chapters, and classifies each as front matter, body or back matter."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise

from tts.documents.blocks import Block, ParsedDocument, TocEntry
from tts.documents.document import Chapter, Matter
from tts.text.characters import has_speech, one_line

LONG_CHAPTER_CHARS = 60_000  # About an hour of speech. A longer chapter is split at its sections.
BARE_HEADING_CHARS = 200  # A part with less text of its own, and no sentence, is merged into its first chapter.
MAX_TITLE_PAGE_CHARS, MAX_COPYRIGHT_PAGE_CHARS = 600, 3000
MAX_TITLE_CHARS = 200

CONTENTS_TITLE = (
    r"(?i)(?:table of )?contents|(?:list of )?(?:illustrations|figures|tables|plates)|table des matières|sommaire"
    r"|inhalt(?:sverzeichnis)?|inhoud(?:sopgave)?|[íi]ndice|sumário"
)
CHAPTER_WORDS = "chapter|chapitre|kapitel|cap[ií]tulo|capitolo|hoofdstuk"
PART_WORDS = "part|book|volume|partie|livre|teil|buch|parte|libro|livro|deel|boek"
_BYLINE = r"(?im)^\W*by\b"
_BARE_NUMBER = rf"(?i:{CHAPTER_WORDS}) [\w-]+[.:]?"
_PART = rf"(?i)(?:{PART_WORDS}|vol\.|tome|band)\s"
_FRONT_OR_BACK_TITLE = (
    rf"{CONTENTS_TITLE}|cover(?: page| image)?|(?:half[- ]?)?title ?page|half[- ]?title"
    r"|copyright(?: page| notice)?|imprint"
    r"|dedication|epigraph|frontispiece|acknowledge?ments?|about the (?:authors?|publisher|translator)|also by .*"
    r"|(?:other )?books by .*|praise for .*|colophon|index|bibliography|references|works cited|further reading|see also"
    r"|external links|glossary|(?:end|foot)?notes|(?:original )?transcriber.s notes?|licen[cs]e|uncopyright"
    r"|couverture|remerciements|bibliographie|références|impressum|widmung|danksagung|literatur(?:verzeichnis)?"
    r"|einzelnachweise|weblinks|portada|dedicatoria|agradecimientos|bibliograf[íi]a|refer[eê]ncias|copertina"
    r"|ringraziamenti|agradecimentos|colofon|dankwoord"
)


def split_chapters(parsed: ParsedDocument) -> tuple[Chapter, ...]:
    """Split the blocks at the table-of-contents entries, and return the chapters that have text to speak."""
    if parsed.chapters:
        stated = [each for each in parsed.chapters if has_speech(each.text)]
        return _assign_matter([replace(each, title=(each.title or parsed.title)[:MAX_TITLE_CHARS]) for each in stated])
    blocks = parsed.blocks
    offsets = [0, *accumulate(len(block.text) for block in blocks)]
    byline = f"by {one_line(parsed.author)}".casefold()  # A title page may set this as a heading.
    entries = [entry for entry in parsed.entries if one_line(entry.title).casefold() != byline]
    entries = _merge_numbered_titles(sorted(entries, key=lambda entry: entry.position), blocks)
    starts = [(0, "", ""), *_chapter_starts(entries, blocks, offsets, len(blocks), ""), (len(blocks), "", "")]
    repeats = Counter(title for _, title, _ in starts)
    chapters: list[Chapter] = []
    is_opening, is_book = True, offsets[-1] > LONG_CHAPTER_CHARS
    for (start, title, part), (end, next_title, _) in pairwise(starts):
        section = [block for block in blocks[start:end] if block.text]
        if has_speech(text := "\n\n".join(block.markdown for block in section)):
            matter = _classify(title, section, is_opening, parsed.title, is_book)
            if is_book and not title and not chapters and _is_title_page_before_contents(text, next_title):
                matter = "front"
            is_opening = is_opening and matter != "body"
            title = f"{part}: {title}" if part and repeats[title] > 1 else title
            chapters.append(Chapter(one_line(title or parsed.title)[:MAX_TITLE_CHARS], text, matter))
    return _assign_matter(chapters)


def _merge_numbered_titles(entries: list[TocEntry], blocks: list[Block]) -> list[TocEntry]:
    """Merge a heading such as "Chapter 2" with the title heading that directly follows it."""
    joined: list[TocEntry] = []
    for entry in entries:
        last = joined[-1] if joined else None
        if (
            last
            and entry.position == last.position + 1
            and re.fullmatch(_BARE_NUMBER, last.title.strip())
            and re.fullmatch(rf"[\W_]*{_BARE_NUMBER}[\W_]*", blocks[last.position].text)
            and not re.match(_BARE_NUMBER, entry.title.strip())
        ):
            title = f"{last.title.strip(' .:')}: {entry.title}"
            joined[-1] = TocEntry(title, min(last.level, entry.level), last.position)
        else:
            joined.append(entry)
    return joined


def _chapter_starts(
    entries: list[TocEntry], blocks: list[Block], offsets: list[int], end: int, part: str
) -> Iterator[tuple[int, str, str]]:
    """Yield each chapter's first block index, its title, and the title of the part that contains it.

    A long chapter or a part is split recursively at its sections. `offsets` has the number of characters before each
    block, and `end` is the index of the block after the range.
    """
    groups: list[list[TocEntry]] = []
    for entry in entries:
        if groups and entry.level > groups[-1][0].level:
            groups[-1].append(entry)
        else:
            groups.append([entry])
    for (head, *sections), stop in zip(groups, [*(group[0].position for group in groups[1:]), end], strict=False):
        title, length = one_line(head.title), offsets[stop] - offsets[head.position]
        is_whole_work = not part and length > 0.8 * offsets[end]
        if not sections or not (length > LONG_CHAPTER_CHARS or is_whole_work or re.match(_PART, title)):
            yield head.position, title, part
            continue
        first, *rest = _chapter_starts(sections, blocks, offsets, stop, title or " ")
        is_short = offsets[first[0]] - offsets[head.position] < BARE_HEADING_CHARS
        is_bare = is_short and not _has_prose(blocks[head.position : first[0]])
        if is_bare and not re.fullmatch(_FRONT_OR_BACK_TITLE, first[1]):
            yield head.position, *first[1:]
        else:
            yield from ((head.position, title, part), first)
        yield from rest


def _classify(title: str, blocks: list[Block], is_opening: bool, work_title: str, is_book: bool) -> Matter:
    """Classify a chapter as "body" or "front". `_assign_matter` later changes "front" to "back" by position."""
    if re.match(r"(?i)(?:pro|epi)log", title):
        return "body"
    if re.fullmatch(r"(?i)notes\W*", title) and not is_book and not blocks[0].matter:
        return "body"  # The notes of a recipe or a meeting are not endnotes.
    if re.fullmatch(_FRONT_OR_BACK_TITLE, re.sub(r"^[\d. ]+|[.: ]+$", "", title)):
        return "front"
    if declared := max(blocks, key=lambda block: len(block.text)).matter:
        return "body" if declared == "body" else "front"
    length = sum(len(block.text) for block in blocks)
    if not is_opening or length > MAX_COPYRIGHT_PAGE_CHARS or re.match(r"(?:\w+ )?(?:\d|[IVX]+\b)", title):
        return "body"
    is_copyright = any(re.search(r"(?i)all rights reserved|\bISBN\b", block.text) for block in blocks)
    is_bare = length < MAX_TITLE_PAGE_CHARS and not _has_prose(blocks)
    is_title_page = is_bare and ((is_book and not title) or _only_names_the_work(title, blocks, work_title, is_book))
    return "front" if is_copyright or is_title_page else "body"


def _is_title_page_before_contents(text: str, next_title: str) -> bool:
    """Return True for a short opening section that has a byline and precedes the table of contents.

    Such a title page may include a dedication in whole sentences, which would otherwise count as body text.
    """
    has_byline = re.search(_BYLINE, text[:BARE_HEADING_CHARS])
    precedes_contents = re.fullmatch(CONTENTS_TITLE, next_title.strip(".: "))
    return bool(has_byline and precedes_contents and len(text) < MAX_COPYRIGHT_PAGE_CHARS)


def _only_names_the_work(title: str, blocks: list[Block], work_title: str, is_book: bool) -> bool:
    """Return True if a short opening section only names the work and its authors, unlike a list or a poem."""
    text = "\n".join(block.markdown for block in blocks)
    if re.search(r"(?m)^ *(?:[-*+•]|\d+[.)]) +[^\s*]|^\|", text):
        return False
    words = re.findall(r"[^\W\d_]{4,}", re.sub(r"(?m)^#.*", "", text))
    is_named = not title or title.casefold() == work_title.casefold() or re.search(_BYLINE, text)
    if not words:
        return is_book or bool(is_named)
    return bool(is_named and sum(word[0].isupper() for word in words) > 0.6 * len(words))


def _has_prose(blocks: list[Block]) -> bool:
    """Return True if a sentence ends outside the headings. Names and titles end in a capitalised word instead."""
    return any(re.search(r"(?m)^(?!#).* [^\W\d_A-Z]+[.!?]|[。！？]", block.markdown) for block in blocks)


def _assign_matter(chapters: list[Chapter]) -> tuple[Chapter, ...]:
    """Label the chapters before the first body chapter as front matter, and those after the last as back matter."""
    body = [index for index, chapter in enumerate(chapters) if chapter.matter == "body"] or [0, len(chapters)]
    return tuple(
        replace(chapter, matter="front" if index < body[0] else "back" if index > body[-1] else "body")
        for index, chapter in enumerate(chapters)
    )
