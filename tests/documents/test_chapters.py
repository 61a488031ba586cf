"""Where chapters start, what they are called, and which are the body."""

import pytest
from support.documents import listed, write_epub

from tts.documents import open_document, subprocess_parser

TEXT = "It rained all day, and nobody went out."


def outline(document):
    return [(chapter.title, chapter.matter) for chapter in document.chapters]


@pytest.fixture
def book(tmp_path):
    pages = {
        "title.xhtml": "<h1>Rain</h1><p>By Two Writers</p>",
        "thanks.xhtml": f'<body epub:type="frontmatter"><p>{TEXT}</p>',
        "one.xhtml": f'<h1>Part One</h1><h2 id="a">I</h2><p>{TEXT}</p><h3 id="s">Noon</h3><p>{TEXT}</p>'
        f'<span epub:type="pagebreak" id="b">7</span><h2>II</h2><p>{TEXT}<b class="off">Unseen</b></p>',
        "rest.xhtml": "<p>The second chapter goes on here.</p>",
        "two.xhtml": f'<h1>Part Two</h1><a id="c"/><h2>I</h2><p>{TEXT}</p>',
        "end.xhtml": f"<p>{TEXT}</p>",
    }
    contents = [
        listed("thanks.xhtml", "Thanks"),
        listed(
            "one.xhtml",
            "Part One",
            listed("one.xhtml#a", "I", listed("one.xhtml#s", "Noon")),
            listed("one.xhtml#b", "II"),
        ),
        listed("two.xhtml", "Part Two", listed("two.xhtml#c", "I")),
        listed("end.xhtml", "About the Author"),
        listed("gone.xhtml", "A dead link"),
    ]
    manifest = '<item id="c" href="c.png" media-type="image/png"/><item id="s" href="s.css" media-type="text/css"/>'
    metadata = (
        "<dc:title>Rain</dc:title><dc:creator>A</dc:creator><dc:creator>B</dc:creator><dc:language>en</dc:language>"
        '<dc:date>1901-02-03T00:00:00Z</dc:date><meta name="cover" content="c"/>'
    )
    files = {"c.png": b"picture", "s.css": ".off{display:none}"}
    return write_epub(tmp_path / "rain.epub", pages, contents, manifest, metadata, files)


def test_epub_is_split_by_table_of_contents(book):
    document = open_document(book)
    assert outline(document) == [
        ("Rain", "front"),
        ("Thanks", "front"),
        ("Part One: I", "body"),
        ("II", "body"),
        ("Part Two: I", "body"),
        ("About the Author", "back"),
    ]
    assert document.chapters[2].text.startswith("# Part One\n\n# I\n\n")
    assert document.chapters[3].text == f"# II\n\n{TEXT}\n\nThe second chapter goes on here."
    about = (document.title, document.author, document.language, document.date, document.cover)
    assert about == ("Rain", "A, B", "en", "1901-02-03", b"picture")
    assert document.left_out == {"numbers": 1, "hidden": 1}


def test_subprocess_gives_the_same_document(book):
    here, there = open_document(book, "hidden"), subprocess_parser.open_in_subprocess(book, lambda: False, {"hidden"})
    assert vars(there) == vars(here) | {"cover": None} and "Unseen" in there.text


def test_epub2_ncx_and_image_fallback(tmp_path):
    points = "".join(
        f'<navPoint><navLabel><text>{title}</text></navLabel><content src="{page}"/></navPoint>'
        for title, page in (("Ebb", "a.xhtml"), ("Flow", "b.xhtml"))
    )
    package = """<package><manifest><item id="a" href="a.xhtml" media-type="application/xhtml+xml"/>
    <item id="p" href="p.png" media-type="image/png" fallback="b"/>
    <item id="s" href="s.svg" media-type="image/svg+xml"/>
    <item id="b" href="b.xhtml" media-type="application/xhtml+xml"/>
    <item id="n" href="toc.ncx" media-type="application/x-dtbncx+xml"/></manifest>
    <spine><itemref idref="a"/><itemref idref="p"/><itemref idref="s"/></spine></package>"""
    files = {"package.opf": package, "toc.ncx": f"<ncx><navMap>{points}</navMap></ncx>", "s.svg": "<svg><text>Drawn"}
    document = open_document(write_epub(tmp_path / "a.epub", {"a.xhtml": TEXT, "b.xhtml": "In words"}, files=files))
    assert [(each.title, each.text) for each in document.chapters] == [("Ebb", TEXT), ("Flow", "In words\n\nDrawn")]


def test_short_opening_is_body(tmp_path):
    (tmp_path / "a.md").write_text("# Morning\n\nIt rained.\n\n## Noon\n\nIt stopped.")
    assert outline(open_document(tmp_path / "a.md")) == [("Morning", "body"), ("Noon", "body")]


GUTENBERG = f"""The Project Gutenberg eBook of Rain

Title: Rain

Author: A. Writer

*** START OF THE PROJECT GUTENBERG EBOOK RAIN ***

Produced by Some Volunteers

RAIN

CHAPTER I. Morning

{TEXT} [Footnote 1: It was [not] so.]

Chapter two was the one that she liked.

CHAPTER II.
Evening

{TEXT}

*** END OF THE PROJECT GUTENBERG EBOOK RAIN ***

Updated editions will replace the previous one.
"""


@pytest.mark.parametrize("suffix", [".txt", ".html"])
def test_gutenberg_boilerplate_is_skipped(tmp_path, suffix):
    path = tmp_path / f"pg1{suffix}"
    blocks = GUTENBERG.split("\n\n")
    page = "".join(f"<h2>{each}</h2>" if each.startswith("CHAPTER") else f"<p>{each}</p>" for each in blocks)
    path.write_text(GUTENBERG if suffix == ".txt" else page)
    document = open_document(path)
    assert (document.title, document.author) == ("Rain", "A. Writer")
    assert outline(document) == [("Rain", "front"), ("CHAPTER I. Morning", "body"), ("CHAPTER II. Evening", "body")]
    assert document.text.startswith("RAIN\n") and document.text.endswith(TEXT)
    assert ("Footnote" in document.text) == (suffix == ".html")
    assert open_document(path, "all").text.count("PROJECT GUTENBERG") == 2


@pytest.mark.parametrize(
    "front", ["---\ntitle: Notes\nauthor: 'Ann'\n...\n", '+++\ntitle = "Notes"\nauthor = "Ann"\n+++\n']
)
def test_markdown_is_split_at_headings(tmp_path, front):
    text = f"{TEXT}[^1]\n\n## The *first* [day](a.md)\n\n```sh\n# a comment\n```\n\nNight\n-----\n\nC:\\*.txt"
    (tmp_path / "a.md").write_text(f"{front}\n{text}\n\n[^1]: A note\n    of two lines.\n")
    document = open_document(tmp_path / "a.md")
    assert (document.text, document.author, document.left_out) == (text, "Ann", {"footnotes": 5})
    assert outline(document) == [("Notes", "body"), ("The first day", "body"), ("Night", "body")]


PAGE = f"{TEXT} {TEXT} {TEXT}\n\n" * 12


def body_titles(tmp_path, text, suffix=".txt"):
    (path := tmp_path / f"book{suffix}").write_text(text, encoding="utf-8")
    return [chapter.title for chapter in open_document(path).chapters if chapter.matter == "body"]


@pytest.mark.parametrize("suffix", [".txt", ".md"])
@pytest.mark.parametrize(
    "headings",
    [
        ["CHAPTER I.", "CHAPTER II.", "CHAPTER III.", "CHAPTER IV."],
        ["Kapitel 1", "Kapitel 2", "Kapitel 3"],
        ["Chapter I. Out", "Chapter II. In which the cart\nis lost on the hill, with\nother things", "Chapter III. In"],
        ["VOYAGE I. THE REEF", "VOYAGE II. THE BAY", "III. THE CAPE"],
        ["Night the First", "Night the Second"],
        ["I. The Reef", "II. Fifty-two", "III. Home Again"],
        ["1", "2", "3"],
    ],
    ids=lambda headings: headings[0],
)
def test_each_unmarked_heading_starts_a_chapter(tmp_path, headings, suffix):
    text = "".join(f"{heading}\n\n{PAGE}" for heading in headings)
    assert body_titles(tmp_path, text, suffix) == [" ".join(heading.split()) for heading in headings]


@pytest.mark.parametrize(
    ("suffix", "text", "titles"),
    [
        (".md", f"## Chapter 1\n\n{TEXT}\n\n## Chapter 2\n\n{TEXT}", ["Chapter 1", "Chapter 2"]),
        (".md", f"## Chapter 1\n\n## Ebb\n\n{TEXT}", ["Chapter 1: Ebb"]),
        (".md", f"# Rain\n\nChapter 1\n\n{TEXT}\n\nChapter 2\n\n{TEXT}", ["Chapter 1", "Chapter 2"]),
        (".html", f"<p>TALE I<p>{TEXT}<p>TALE II<p>{TEXT}", ["TALE I", "TALE II"]),
        (".txt", f"I\n\nTHE EBB\nTIDE\n\n{PAGE}II\n\nFlow\n\n{PAGE}", ["I: THE EBB TIDE", "II: Flow"]),
        (".txt", f"TALE I\n\nI.\n\n{PAGE}II.\n\n{PAGE}TALE II\n\n{PAGE}", ["TALE I", "TALE II"]),
        (".txt", f"{PAGE}Figure 1\n\n{PAGE}Figure 2\n\n{PAGE}Room 12\n\n{PAGE}Room 7\n\n{PAGE}", ["book"]),
        (".txt", f"{TEXT}\n\n1. Tea\n\n{TEXT}\n\n2. Milk\n\n{TEXT}", ["book"]),
    ],
    ids=range(8),
)
def test_titles_join_chapter_numbers(tmp_path, suffix, text, titles):
    """Other numbers start no chapter."""
    assert body_titles(tmp_path, text, suffix) == titles


def test_contents_lines_start_no_chapter(tmp_path):
    """The table of contents also hides no prose."""
    table = "".join(f"CHAPTER {number}\n\nWhat the miller saw, and more    9\n\n" for number in ("I", "II"))
    text = f"CONTENTS\n\n{table}TO THE READER\n\n{TEXT * 4}\n\nCHAPTER I\n\n{PAGE}CHAPTER II\n\n{PAGE}"
    assert body_titles(tmp_path, text) == ["TO THE READER", "CHAPTER I", "CHAPTER II"]
    stories = f"CONTENTS\n\nThe Mill\nThe Weir\n\nTHE MILL\n\n{PAGE}THE WEIR\n\n{PAGE}"
    assert body_titles(tmp_path, stories) == ["THE MILL", "THE WEIR"]


@pytest.mark.parametrize(
    "opening",
    [
        "## You need\n\n- Two Eggs\n- Salt",
        "## Dawn\n\nmist on the weir",
        "# Soup\n\n- Leeks",
        "two leeks",
        "## Summary",
    ],
)
def test_opening_list_poem_and_notes_are_body(tmp_path, opening):
    (tmp_path / "a.md").write_text(f"{opening}\n\n## Method\n\n{TEXT}\n\n## Notes\n\nIt keeps.")
    assert {chapter.matter for chapter in open_document(tmp_path / "a.md").chapters} == {"body"}


def test_title_page_with_dedication_is_front(tmp_path):
    opening = "THE MILL\n\nby Ann Weir\n\nTo my sister, who kept the lamp burning.\n\n"
    body = f"CHAPTER I\n\n{PAGE * 50}CHAPTER II\n\n{PAGE * 50}FINALE.\n\n{PAGE}"
    assert body_titles(tmp_path, f"{opening}CONTENTS\n\nThe Weir\n\n{body}") == ["CHAPTER I", "CHAPTER II", "FINALE."]
    assert body_titles(tmp_path, opening + body)[0] == "book"


def test_byline_heading_starts_no_chapter(tmp_path):
    head = '<title>The Mill</title><meta name="author" content="Ann Weir">'
    (file := tmp_path / "story.html").write_text(f"{head}<h1>The Mill</h1><h2>By Ann Weir</h2><p>{PAGE}</p>")
    assert [(chapter.title, chapter.matter) for chapter in open_document(file).chapters] == [("The Mill", "body")]


def test_short_lines_after_contents_are_body(tmp_path):
    poems = "Contents\n\nThe Mill\nThe Weir\n\nThe Mill\n\nthe wheel is still\n\nThe Weir\n\nthe water falls"
    assert body_titles(tmp_path, poems) == ["The Mill", "The Weir"]
    story = f'Contents\n\nChapter 1 . . . . 3\n\n"Stop," said Tom.\n\nChapter 1\n\n{PAGE}Chapter 2\n\n{PAGE}'
    assert body_titles(tmp_path, story) == ["book", "Chapter 1", "Chapter 2"]


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"Caller {1 + turn % 2}: What about the budget for Q3\n\n{TEXT}\n\n" for turn in range(8)),
        f"{TEXT}\n\n```\nrun\n\nStep 1\n\n{TEXT}\n\nStep 2\n\n{TEXT}\n```\n\n{TEXT}",
    ],
    ids=["transcript", "code"],
)
def test_numbered_speakers_and_code_start_no_chapter(tmp_path, text):
    assert body_titles(tmp_path, text, ".md") == ["book"]
