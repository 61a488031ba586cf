"""What is read of a web page, and what is left out."""

import pytest

from tts.documents import OMISSIONS, open_document, read_document
from tts.errors import InputError
from tts.text import read

PROSE = "<p>" + "The ferry crossed the sound at dawn, as it had for years. " * 12 + "</p>"


@pytest.fixture
def opened(tmp_path):
    def opened(page, keep=()):
        (tmp_path / "page.html").write_bytes(page if isinstance(page, bytes) else page.encode())
        return open_document(str(tmp_path / "page.html"), keep)

    return opened


@pytest.mark.parametrize(
    ("kind", "markup"),
    [
        ("footnotes", '<sup class="reference"><a href="#cite_note-23">[Extra]</a></sup>'),
        ("footnotes", '<sup><a href="notes.html#n8">Extra</a></sup>'),
        ("footnotes", '<aside epub:type="footnote">Extra</aside>'),
        ("footnotes", '<div class="footnotes"><p>Extra</div>'),
        ("numbers", '<span class="lnum">Extra</span>'),
        ("numbers", '<span class="pageNum">Extra</span>'),
        ("numbers", '<span role="doc-pagebreak">Extra</span>'),
        ("heads", '<div class="running-head">Extra</div>'),
        ("hidden", "<p hidden>Extra</p>"),
        ("hidden", '<li style="DISPLAY: none">Extra</li>'),
        ("hidden", '<style>.a, .gone { display: none }</style><b class="gone">Extra</b>'),
        ("hidden", '<i aria-hidden="true">Extra</i>'),
        ("menus", '<div class="cookie-banner">Extra</div>'),
        ("menus", "<footer>Extra</footer>"),
        ("menus", "<div><a href=a>Extra</a> <a href=b>Extra</a> <a href=c>Extra</a></div>"),
        ("contents", '<h2>Contents</h2><p><a href="#one">Extra</a></p>'),
        ("pictures", '<img alt="Extra" src="boat.png">'),
    ],
)
def test_omissions_are_reported_and_can_be_kept(opened, kind, markup):
    page = f"<div>The mill closed.{markup} It never reopened.</div>"
    document = opened(page)
    assert document.text.split() == "The mill closed. It never reopened.".split()  # noqa: SIM905
    assert list(document.left_out) == [kind] and OMISSIONS[kind] in document.notice
    for keep in ([kind], "all"):
        kept = opened(page, keep)
        assert "Extra" in kept.text and "closed.Extra" not in kept.text and not kept.notice


def test_article_is_extracted_with_headline(opened):
    document = opened(
        '<html lang="en-GB"><title>Ferry | The Post</title><meta name="Author" content="A. Writer">'
        '<a href="#main">Skip to content</a><header><a href="/in">Sign in</a></header><h1>Ferry</h1>'
        f'<div class="layout has-sidebar nav-open"><main><article>{PROSE}<h2>Later</h2>{PROSE}</article></main>'
        f'<div>Most read</div></div><div id="comments">{PROSE * 5}</div>'
    )
    assert (document.title, document.author, document.language) == ("Ferry", "A. Writer", "en-GB")
    assert [(chapter.title, chapter.text.count("dawn")) for chapter in document.chapters] == [
        ("Ferry", 12),
        ("Later", 12),
    ]
    assert document.text.startswith("# Ferry\n\nThe ferry") and document.text.endswith("for years.")


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ('<p><img alt="T" src="t.png">he end.</p>', "The end."),
        ('<p><img alt="A"> long way.</p>', "A long way."),
        ('<div><img alt="“W"></div>\n<p>\nell, well.”</p>', "“Well, well.”"),
        ('<div><img alt="T"></div><p>The end.</p>', "The end."),
        ('<h2><img alt="The Storm"></h2>', "# The Storm"),
        (
            '<svg><title>Icon</title><text x="1">The fox</text><text><tspan x="1">ran</tspan></text></svg>',
            "The fox\n\nran",
        ),
        (
            "<p>10<sup>9</sup> in 3 m<sup>2</sup> of H<sub>2</sub>O on the 1<sup>st</sup>",
            "10⁹ in 3 m² of H₂O on the 1st",
        ),
        ("<p>2<sup>n+1</sup> and 1<sup>1</sup>/<sub>2</sub>", "2^(n+1) and 1 1/2"),
        ("<p>They fled.<sup>8</sup>Then rain.", "They fled. Then rain."),
        ("<p>Take <math><mfrac><mn>5</mn><mn>8</mn></mfrac></math> of it", "Take 5/8 of it"),
        ("<math><msqrt><msup><mi>x</mi><mn>2</mn></msup><mo>+</mo><mn>1</mn></msqrt></math>", "√(x² + 1)"),
        ('<math alttext="x squared"><msup><mi>x</mi><mn>2</mn></msup></math>', "x squared"),
        ('<p>So <img class="math" alt="\\frac{a}{b}"> holds', "So $\\frac{a}{b}$ holds"),
        ('<span hidden> <math><mi>y</mi></math></span><img aria-hidden="true" class="math" alt="y">', "y"),
        ("<object data=map.svg><p>A map</p></object><video>No video here</video>", "A map"),
        ("<epub:switch><epub:case>CML</epub:case><epub:default>Water</epub:default></epub:switch>", "Water"),
        ('<style>@media print { .a { display: none } }</style><p class="a">Shown', "Shown"),
        ('<div id="sharing-a-file"><h2>Sharing</h2>Send it.</div>', "# Sharing\n\nSend it."),
        ("<blockquote>Go.<footer>Ann</footer></blockquote>", "Go.\n\nAnn"),
        ("<div>" * 3000 + "Deep", "Deep"),
    ],
    ids=lambda value: value[:30],
)
def test_meaningful_html_is_kept(opened, page, text):
    assert opened(page).text == text


@pytest.mark.parametrize(
    ("declaration", "encoding", "text"),
    [
        ('<meta charset="windows-1251">', "cp1251", "Привет, мир"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=iso-8859-15">', "iso8859-15", "Un œuf, 3 €"),
        ('<?xml version="1.0" encoding="Shift_JIS"?>', "shift_jis", "こんにちは"),
        ('<meta charset="iso-8859-1">', "utf-8", "Un café, saved again"),
        ("", "cp1252", "Un café, s’il vous plaît"),
    ],
)
def test_a_declared_charset_is_honoured(opened, declaration, encoding, text):
    assert opened(f"{declaration}<p>{text}".encode(encoding)).text == text


def test_chapter_escapes_are_invisible(opened, tmp_path):
    """The escaped characters are still read as text."""
    plain = "# a*b* [aside] <i>c</i> _d_"
    text = opened("<p>" + plain.replace("<", "&lt;")).chapters[0].text
    assert text.replace("\u2060", "") == plain
    assert " ".join(word.written for sentence in read(text) for word in sentence.words) == plain
    assert read_document(tmp_path / "page.html") == text.replace("\u2060", "\\")


def test_empty_page_and_bad_keep_errors(opened):
    with pytest.raises(InputError, match=r"menus and banners.*keep"):
        opened("<nav>Home</nav>")
    with pytest.raises(InputError, match="Choose from: footnotes"):
        opened("<p>Text", "notes")


def test_size_limit_counts_text_not_markup(opened):
    assert opened(f'<img src="data:{"A" * 21_000_000}"><p>Short.').text == "Short."


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ('<form><label><input type="checkbox" checked>Tea</label> <input type=CHECKBOX>Jam</form>', "☑ Tea ☐ Jam"),
        ('<p>5 <font face="Symbol">m</font>g <span style="font-family: Wingdings">ü</span>', "5 µg ✓"),
        ("<p>10<sup>3</sup>/ml from <sup>3</sup>&frasl;<sub>4</sub> of it", "10³/ml from 3⁄4 of it"),
        ('<p><a href="law.html">E = mc<sup>2</sup></a> in 9 metres<sup>2</sup>', "E = mc² in 9 metres²"),
        (
            '<article>Tides<div class="social-history"><p>They fished here.</div></article>',
            "Tides\n\nThey fished here.",
        ),
        ('<main>Inn<ul class="menu"><li>Leek soup<li>Bread</ul></main>', "Inn\n\n- Leek soup\n\n- Bread"),
        ("<article>Boil it.<aside><p>Never leave the pan.</aside></article>", "Boil it.\n\nNever leave the pan."),
    ],
    ids=range(7),
)
def test_boxes_powers_and_misnamed_sections_kept(opened, page, text):
    document = opened(page)
    assert (document.text, document.notice) == (text, "")


def test_article_kept_beside_longer_post_list(opened):
    document = opened(f"<article><h1>Ferry</h1><p>It sank.</p></article><article>{PROSE}</article>")
    assert "It sank." in document.text


def test_pause_and_voice_tags_work(opened):
    text = opened("<p>Wait. [pause <b>2s</b>] [voice ann] Go.").text
    _, pause, last = read(text)
    assert (pause.seconds, last.voice) == (2, "ann")


@pytest.mark.parametrize("suffix", [".txt", ".md", ".html", ".srt"])
def test_named_encoding_overrides_charset(tmp_path, suffix):
    (path := tmp_path / f"a{suffix}").write_bytes(
        ("<meta charset=koi8-r>" * (suffix == ".html") + "Ναι").encode("cp1253")
    )
    assert read_document(path, encoding="cp1253") == "Ναι"


@pytest.mark.parametrize("name", ["cookie-banner", "newsletter", "share"])
def test_banner_with_paragraph_is_skipped(opened, name):
    document = opened(f'<article>{PROSE}<div class="{name}"><p>Please agree to hear more from us.</div></article>')
    assert document.left_out == {"menus": 7}


def test_headline_kept_in_misnamed_wrapper(opened):
    page = f'<article><header class="banner"><h1>Ferry</h1></header><div itemprop="articleBody">{PROSE}</div></article>'
    assert opened(page).text.startswith("# Ferry")
