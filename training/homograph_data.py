"""Reads labelled homographs, in the sentences that the text front end gives to a model."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tts.text import Sentence, read

_PARAGRAPH_BREAK = b"\r\n\r\n"  # in Project Gutenberg's text files


@dataclass(frozen=True)
class Example:
    reading: str
    sentence: Sentence | None  # None if the front end did not leave the homograph in one word of a sentence
    word_index: int = 0  # in `sentence.words`

    @property
    def homograph(self) -> str:
        return self.reading.partition("_")[0]


def wikipedia_examples(folder: Path, split: str) -> Iterator[Example]:
    """Read the split `train` or `eval` from a clone of google-research-datasets/WikipediaHomographData."""
    files = sorted((folder / "data" / split).glob("*.tsv"))
    if not files:
        raise SystemExit(f"{folder} has no data/{split}/*.tsv. Clone google-research-datasets/WikipediaHomographData.")
    for file in files:
        for row in _rows(file):
            yield _example(row["wordid"], row["sentence"].encode(), int(row["start"]))


def novel_examples(folder: Path, labels: Path) -> Iterator[Example]:
    """Read the passages that `labels` points to, by file name and byte offset, from the books in `folder`."""
    rows = _rows(labels)
    books = {name: (folder / name).read_bytes() for name in {row["book"] for row in rows}}
    for row in rows:
        book, offset = books[row["book"]], int(row["byte"])
        if not book[offset : offset + 20].lower().startswith(row["reading"].partition("_")[0].encode()):
            raise SystemExit(f"{row['book']} is not the edition that was labelled. See training/homographs.py.")
        start, end = book.rfind(_PARAGRAPH_BREAK, 0, offset), book.find(_PARAGRAPH_BREAK, offset)
        yield _example(row["reading"], book[start:end], offset - start)


def written_examples(file: Path) -> Iterator[Example]:
    """Read a table of readings and sentences, in which the homograph occurs once."""
    for row in _rows(file):
        (found,) = re.finditer(rf"(?i)\b{row['reading'].partition('_')[0]}\b".encode(), row["sentence"].encode())
        yield _example(row["reading"], row["sentence"].encode(), found.start())


def _example(reading: str, passage: bytes, offset: int) -> Example:
    before, after = (re.sub(r"\s+", " ", part.decode(errors="ignore")) for part in (passage[:offset], passage[offset:]))
    for sentence in read(before + after):
        if isinstance(sentence, Sentence):
            for index, word in enumerate(sentence.words):
                if word.start <= len(before) < word.end:
                    return Example(reading, sentence, index)
    return Example(reading, None)


def _rows(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines, delimiter="\t"))
