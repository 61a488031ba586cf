"""Paragraphs and chapters are inferred from the layout of a PDF."""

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
def test_pdf_columns_are_read_without_footnote(tmp_path, across):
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


def test_pdf_running_heads_and_numbers_are_skipped(tmp_path):
    """Paragraphs also continue across pages."""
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


def test_pdf_line_numbers_are_skipped(tmp_path):
    """The numbers of a table are kept."""
    lines = ["The witness said that she had seen", "the van at the gate on both of the", "nights, and heard it start."]
    numbered = [each for pair in zip(column(30, "123"), column(72, lines), strict=True) for each in pair]
    rows = zip(column(72, "123"), column(150, ["Tea", "Milk", "Jam"]), column(250, ["4", "12", "7"]), strict=True)
    document = open_document(write_pdf(tmp_path / "a.pdf", [numbered, [cell for row in rows for cell in row]]))
    assert document.text == " ".join(lines) + "\n\n- 1, Tea, 4\n\n- 2, Milk, 12\n\n- 3, Jam, 7"


def test_unreadable_pdf_error_names_cause(tmp_path):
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


def opened(tmp_path, *pages, **options):
    return open_document(write_pdf(tmp_path / "a.pdf", pages, **options))


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        (["Drill the hole out from ^3^/8 inch."], "Drill the hole out from 3/8 inch."),
        (["The room has 90 feet^2^ of floor."], "The room has 90 feet² of floor."),
        (["The survey ran from 1914–", "1918 without any break."], "The survey ran from 1914–1918 without any break."),
        (
            ["The harvest has grown 10-", "fold in the last decade."],
            "The harvest has grown 10-fold in the last decade.",
        ),
        (["Compare all of the pre-", "and post-war harvests."], "Compare all of the pre- and post-war harvests."),
        (["A long term for a long-", "term loan is ten years."], "A long term for a long-term loan is ten years."),
        (["We hear it over the wall, and over-", "hear too."], "We hear it over the wall, and overhear too."),
        (["The total for the year was 273,879^1^ in all."], "The total for the year was 273,879 in all."),
    ],
    ids=range(8),
)
def test_pdf_keeps_fractions_powers_and_dashes(tmp_path, lines, text):
    assert opened(tmp_path, column(72, lines)).text == text


def test_pdf_tex_ligatures_become_letters(tmp_path):
    page = column(72, ["An e\x0bort to \x0cnd the o\x0ece."])
    assert opened(tmp_path, page, font="CMR10").text == "An effort to find the office."


def test_pdf_rotated_header_kept_stamp_skipped(tmp_path):
    headers = [(200, 600, -10, "Salted"), (260, 600, -10, "Smoked")]
    row = [(72, 580, 10, "Herring"), (195, 580, 10, "12"), (255, 580, 10, "7")]
    document = opened(tmp_path, [*column(72, RIGHT), *headers, *row, (20, 300, -10, "Archive copy")])
    assert document.text.endswith("- Salted, Smoked\n\n- Herring, 12, 7") and document.left_out == {"heads": 2}


def test_pdf_small_rows_and_price_lists_are_kept(tmp_path):
    """They are not mistaken for footnotes or a table of contents."""
    prices = column(72, ["Tea ........ 9", "Milk ........ 4", "Jam ........ 2"], top=600)
    document = opened(tmp_path, [*column(72, RIGHT[:1]), *prices, (72, 90, 8, "2 hours of labour")])
    assert document.text.endswith("- Tea, 9\n\n- Milk, 4\n\n- Jam, 2\n\n2 hours of labour") and not document.left_out


def test_pdf_repeated_body_rows_are_kept(tmp_path):
    """Rows that repeat at the edge of a page are not always running heads."""
    table = [
        (x, y, 10, text)
        for y, row in ((700, "Fish Port Tons"), (680, "Cod Hull 4"))
        for x, text in zip((72, 200, 300), row.split(), strict=True)
    ]
    assert not opened(tmp_path, table, table, table).left_out
    verses = [column(72, ["Row, brothers, row,", line]) for line in ("the stream runs fast.", "the night is near.")]
    assert not opened(tmp_path, *verses).left_out


def test_pdf_slug_line_is_a_running_foot(tmp_path):
    pages = [
        [*column(72, [line]), (72, 20, 6, f"Frame 0000{index} proof")]
        for index, line in enumerate(LEFT[::2] + RIGHT[:1])
    ]
    assert opened(tmp_path, *pages).left_out == {"heads": 9}


def test_pdf_footnote_continues_in_next_column(tmp_path):
    notes = [(72, 60, 8, "^1^Seen twice in"), (320, 120, 8, "the same bay.")]
    assert opened(tmp_path, column(72, LEFT) + column(320, RIGHT) + notes).text == PAPER


def test_pdf_large_stamp_is_skipped(tmp_path):
    assert opened(tmp_path, [*column(72, RIGHT), (64, 300, -20, "Archive copy")]).left_out == {"heads": 2}
