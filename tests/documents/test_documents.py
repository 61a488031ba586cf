"""Text, Markdown, HTML and EPUB files."""

import zipfile
from pathlib import Path

import pytest

from tts.documents import read_document
from tts.errors import InputError
from tts.text import read

CONTAINER = '<container><rootfiles><rootfile full-path="book/package.opf"/></rootfiles></container>'
PACKAGE = """<?xml version="1.0" encoding="UTF-8"?><package xmlns="http://www.idpf.org/2007/opf"><manifest>
<item id="a" href="a.xhtml" media-type="application/xhtml+xml"/>
<item id="z" href="text/z%20z.xhtml" media-type="application/xhtml+xml"/>
<item id="n" href="nav.xhtml" media-type="application/xhtml+xml" properties="nav"/>
</manifest><spine><itemref idref="n"/><itemref idref="z"/><itemref idref="a"/></spine></package>"""


def write_book(folder: Path, changes: dict[str, str]) -> Path:
    files = {
        "META-INF/container.xml": CONTAINER,
        "book/package.opf": PACKAGE,
        "book/a.xhtml": "<html><head><title/></head><body><p>Last.</p></body></html>",
        "book/text/z z.xhtml": "<h1>First</h1>",
        "book/nav.xhtml": "<p>Contents</p>",
    }
    with zipfile.ZipFile(folder / "book.epub", "w", zipfile.ZIP_DEFLATED) as book:
        for name, text in (files | changes).items():
            book.writestr(name, text)
    return folder / "book.epub"


def encrypted(name: str) -> dict[str, str]:
    return {"META-INF/encryption.xml": f'<encryption><enc:CipherReference URI="{name}"/></encryption>'}


def heard(path: Path) -> list[tuple[str, str]]:
    return [(sentence.spoken, sentence.ending) for sentence in read(read_document(path))]


def test_html_keeps_structure_and_content(tmp_path: Path) -> None:
    (tmp_path / "page.HTM").write_text(
        "<!doctype html><title>Tab</title><style>p{}</style><nav><nav>Home</nav>Away</nav><h2>Te<b>a</b></h2>"
        "<script>if (a<b) x()</script><p>Boil\n\nwater.<span hidden>No</span><ol start=2><li><p>Pour<li>Wait</ol>"
        "<table><tr><td>Green</td> <td>hot</td></tr></table>"
    )
    assert heard(tmp_path / "page.HTM") == [
        ("Tea.", "heading"),
        ("Boil water.", "paragraph"),
        ("two, Pour.", "item"),
        ("three, Wait.", "item"),
        ("Green, hot.", "item"),
    ]


@pytest.mark.parametrize(
    "plain", ["# one", "1. one", "- one", "> one", "*a* _b_ `c` ~~d~~", "a <b>c</b> &amp;", "[a](b) [aside]", r"a\*b"]
)
def test_plain_text_in_html_stays_plain(tmp_path: Path, plain: str) -> None:
    (tmp_path / "page.html").write_text("<p>" + plain.replace("&", "&amp;").replace("<", "&lt;"))
    words = [word.written for sentence in read(read_document(tmp_path / "page.html")) for word in sentence.words]
    assert " ".join(words) == plain


def test_markdown_front_matter_is_dropped(tmp_path: Path) -> None:
    (tmp_path / "post.md").write_text("---\ntitle: Hidden\ntags:\n  - a\n---\n# Shown\n")
    assert heard(tmp_path / "post.md") == [("Shown.", "heading")]


@pytest.mark.parametrize("changes", [{}, encrypted("book/font.otf")])
def test_epub_is_read_in_spine_order(tmp_path: Path, changes: dict[str, str]) -> None:
    assert heard(write_book(tmp_path, changes)) == [("First.", "heading"), ("Last.", "sentence")]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (encrypted("book/a.xhtml"), "DRM"),
        ({"book/a.xhtml": " " * 105_000_000}, "100 MB"),
        ({"book/package.opf": "<package"}, "damaged"),
        ({"book/package.opf": PACKAGE.replace("a.xhtml", "gone.xhtml")}, "damaged"),
        ({"META-INF/container.xml": '<!DOCTYPE c [<!ENTITY a "b">]>' + CONTAINER}, "damaged"),
    ],
)
def test_bad_books(tmp_path: Path, changes: dict[str, str], cause: str) -> None:
    with pytest.raises(InputError, match=cause):
        read_document(write_book(tmp_path, changes))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.txt", None, "Check the path"),
        ("a.epub", None, "Check the path"),
        ("a.odt", b"PK", r"\.txt, \.md"),
        ("a.txt", bytes(range(256)) * 4, "binary"),
        ("a.txt", b"%PDF-1.7", "PDF"),
        ("a.txt", b"\xff\xfea\0b", "cut short"),
        ("a.txt", b"a" * 21_000_000, "20 MB"),
        ("a.epub", b"not a zip", "damaged"),
        ("a.html", b"<script>x()</script>", "no text"),
    ],
    ids=range(9),
)
def test_bad_files(tmp_path: Path, name: str, data: bytes | None, cause: str) -> None:
    if data is not None:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_document(tmp_path / name)


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<p>x<y and z</p><p>Next", "x\\<y and z\n\nNext"),
        ('<p title="a<b">Kept &amp', "Kept &"),
        ("<p>One <!--> two", "One \\<!--> two"),
        ("<p>One <!-- two <b", "One \\<!-- two \\<b"),
    ],
)
def test_unfinished_markup_hides_nothing(tmp_path: Path, page: str, text: str) -> None:
    (tmp_path / "page.html").write_text(page)
    assert read_document(tmp_path / "page.html") == text
