"""Measure how many quotations `book --dialogue-voice` finds, and how many of its attributions are right.

`quotations.tsv` has 100 quotations from each of three novels: the first ten of ten random passages. They are
model-labelled, without sight of this code, and the rules were not tuned on them. A quotation counts as found if a
detected one starts at its first word. Every labelled speaker is in the cast, under each name that the narration uses.

Pass the novels in this order: Standard Ebooks' Crime and Punishment and Love Among the Chickens, and Project
Gutenberg's David Copperfield (number 766, as text).
"""

import argparse
import csv
import re
from pathlib import Path

from tts.books.attribution import SpeakerFinder, match_names
from tts.books.quotations import Style, find_speech
from tts.documents import open_document

LABELS = Path(__file__).with_suffix(".tsv")


def measure(novel: Path, labels: list[dict[str, str]]) -> None:
    text = open_document(novel).text
    cast = {name: label["speaker"] for label in labels for name in label["speaker"].split(", ")}
    paragraphs = SpeakerFinder(cast, "en").speakers(text, find_speech(text, Style.of(text, "en")))
    speakers = {
        start: name for each, names in paragraphs for (start, _), name in zip(each.quotations, names, strict=True)
    }
    names = match_names(set(filter(None, speakers.values())), cast)
    found = attributed = right = 0
    for label in labels:
        opening = re.finditer(r"\s+".join(map(re.escape, label["opening"].split())), text)
        position = [each.start() for each in opening][int(label["occurrence"])]
        if starts := [start for start in range(position - 4, position + 1) if start in speakers]:
            found += 1
            if name := names.get(speakers[starts[-1]] or ""):
                attributed, right = attributed + 1, right + (cast[name] == label["speaker"])
    print(f"{novel.name}: {found} of {len(labels)} found; {attributed} attributed, of which {right} are right")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("novels", type=Path, nargs=3)
    with LABELS.open(encoding="utf-8") as file:
        labels = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    titles = dict.fromkeys(label["novel"] for label in labels)
    for title, novel in zip(titles, parser.parse_args().novels, strict=True):
        measure(novel, [label for label in labels if label["novel"] == title])


if __name__ == "__main__":
    main()
