"""Paragraphs and chapters from letters at places."""

import pytest
from PIL import Image
from pypdfium2 import PdfDocument
from support.documents import write_pdf

from tts.documents import open_document
from tts.errors import InputError

LEFT = [
    "Otters of the well-known northern coast use",
    "stones as tools,^1^ and they keep a fav-",
    "ourite one for years in a well-",
]
RIGHT = [
    "known fold of skin. A gram of their fur",
    "has some 10^5^ hairs, which keep the cold",
    "water away from the skin.",
]
PAPER = (
    "Otters of the well-known northern coast use stones as tools, and they keep a favourite one for years in a "
    "well-known fold of skin. A gram of their fur has some 10⁵ hairs, which keep the cold water away from the skin."
)


def column(x, lines, top=680):
    return [(x, top - 12 * index, 10, text) for index, text in enumerate(lines)]


@pytest.mark.parametrize("across", [False, True])
def test_two_columns_are_read_one_after_the_other_without_their_footnote(tmp_path, across):
    lines = column(72, LEFT) + column(320, RIGHT)
    lines = sorted(lines, key=lambda line: -line[1]) if across else lines
    page = [
        (250, 720, 18, "On Otters"),
        *lines,
        (72, 90, 8, "^1^Seen twice,"),
        (72, 80, 8, "in May."),
        (300, 40, 10, "1"),
    ]
    document = open_document(write_pdf(tmp_path / "a.pdf", [page]))
    assert (document.title, document.text) == ("On Otters", f"# On Otters\n\n{PAPER}")
    assert document.left_out == {"footnotes": 5, "numbers": 1}
    assert "Seen twice, in May." in open_document(tmp_path / "a.pdf", "footnotes").text


def test_a_novel_loses_its_heads_and_numbers_and_runs_on_over_its_pages(tmp_path):
    texts = [
        ["The boat left the quay before the sun was up, and", "nobody on board had a word to say about the"],
        ["weather, which was as bad as it had been all week.", "They ate their bread and looked at the sea."],
        ["By the evening the wind had dropped, and the island", "stood out against the sky as if it had been cut"],
        ["from paper. They rowed the last mile in the dark.", "A dog barked at them from the end of the pier."],
    ]
    pages = []
    for index, lines in enumerate(texts):
        heading = [] if index % 2 else [(72, 710, 10, f"Chapter {index // 2 + 1}")]
        pages.append([(250, 750, 9, "THE CROSSING"), (520, 750, 9, str(index + 11)), *heading, *column(72, lines)])
    document = open_document(write_pdf(tmp_path / "a.pdf", pages, "/Title (The Crossing) /Author (Ann)"))
    assert (document.title, document.author, document.left_out) == ("The Crossing", "Ann", {"heads": 8, "numbers": 4})
    assert [(chapter.title, chapter.text) for chapter in document.chapters] == [
        ("Chapter 1", "# Chapter 1\n\n" + " ".join(texts[0] + texts[1])),
        ("Chapter 2", "# Chapter 2\n\n" + " ".join(texts[2] + texts[3])),
    ]


def test_line_numbers_go_and_a_tables_numbers_stay(tmp_path):
    lines = ["The witness said that she had seen", "the van at the gate on both of the", "nights, and heard it start."]
    numbered = [each for pair in zip(column(30, "123"), column(72, lines), strict=True) for each in pair]
    rows = zip(column(72, "123"), column(150, ["Tea", "Milk", "Jam"]), column(250, ["4", "12", "7"]), strict=True)
    document = open_document(write_pdf(tmp_path / "a.pdf", [numbered, [cell for row in rows for cell in row]]))
    assert document.text == " ".join(lines) + "\n\n- 1, Tea, 4\n\n- 2, Milk, 12\n\n- 3, Jam, 7"


def test_a_pdf_that_cannot_be_read_gets_its_cause(tmp_path):
    page = column(72, RIGHT)
    Image.new("L", (20, 20)).save(tmp_path / "scanned.pdf")
    locked = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >> /ID [<01> <01>]"
    write_pdf(tmp_path / "encrypted.pdf", [page], trailer=locked)
    write_pdf(tmp_path / "fonts.pdf", [column(72, ["#$% &*! @#$ %&* !@# $%&"])])
    (tmp_path / "damaged.pdf").write_bytes(write_pdf(tmp_path / "whole.pdf", [page]).read_bytes()[:200])
    for cause in ("scanned", "encrypted", "fonts", "damaged"):
        with pytest.raises(InputError, match=f"^The PDF.* {cause}"):
            open_document(tmp_path / f"{cause}.pdf")

    with PdfDocument(tmp_path / "whole.pdf") as both, PdfDocument(tmp_path / "scanned.pdf") as scan:
        both.import_pages(scan)
        both.save(tmp_path / "both.pdf")
    assert "only pictures (1 of 2)" in open_document(tmp_path / "both.pdf").notice
