"""Property test: every word of a generated document is either in the text or counted under the right label."""

import random
import re
from collections import Counter
from itertools import count

import docx
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from support.documents import write_epub

from tts.documents import open_document

# Each template has the label that counts its words, or None if they are read. "@" stands for new, unique words, and
# "%" for nested markup.
HTML = [
    *((None, f"<{tag}>@ %</{tag}>") for tag in ("div", "section", "blockquote", "details", "figure")),
    *((None, f"<{tag}>@</{tag}>") for tag in ("p", "h2", "pre", "em", "label", "sub", "object")),
    (None, "<ul><li>@<li>@</ul>"),
    (None, "<table><caption>@</caption><tr><th>@<td>@</table>"),
    (None, '<div class="related-work"><p>@ @ @</p></div>'),
    (None, '<p>@ <a href="other.html">@ <sup>@</sup></a></p>'),
    (None, "<svg><text>@</text></svg>"),
    ("pictures", '<img alt="@">'),
    ("pictures", "<svg><title>@</title><desc>@</desc></svg>"),
    ("hidden", "<p hidden>@</p>"),
    *(("hidden", f"<{tag}>@</{tag}>") for tag in ("noscript", "video", "canvas", "iframe")),
    ("hidden", "<ruby><rt>@</rt></ruby>"),
    ("footnotes", '<aside epub:type="footnote"><p>@</p><p>@</p></aside>'),
    ("numbers", '<span role="doc-pagebreak">@</span>'),
    *(("menus", f"<{tag}>@</{tag}>") for tag in ("nav", "button", "textarea")),
]
RUN = "<w:r><w:t>@</w:t></w:r>"
WORD = [
    (None, f"<w:p>{RUN}</w:p>"),
    (None, f"<w:p><w:ins><w:hyperlink>{RUN}</w:hyperlink></w:ins></w:p>"),
    (None, f"<w:sdt><w:sdtContent><w:p>{RUN}</w:p>%</w:sdtContent></w:sdt>"),
    (None, f"<w:tbl><w:tr><w:tc><w:p>{RUN}</w:p>%</w:tc><w:tc><w:p>{RUN}</w:p></w:tc></w:tr></w:tbl>"),
    (None, f"<w:p>{RUN}<w:r><w:pict><w:txbxContent><w:p>{RUN}</w:p>%</w:txbxContent></w:pict></w:r></w:p>"),
    (None, '<w:p><w:r><w:pict><textpath string="@"/></w:pict></w:r></w:p>'),
    (None, '<w:p><w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>@</w:t></w:r></w:p>'),
    ("hidden", "<w:p><w:r><w:rPr><w:vanish/></w:rPr><w:t>@</w:t></w:r></w:p>"),
    ("pictures", '<w:p><w:r><w:drawing><wp:docPr descr="@"/></w:drawing></w:r></w:p>'),
]


class Generator:
    def __init__(self, seed):
        self._random, self._numbers = random.Random(seed), count()
        self.read, self.counted = [], Counter()

    def fill(self, label, template, templates=(), depth=0):
        def replacement(found):
            if found[0] == "%":
                return self.markup(templates, 2, depth + 1) if depth < 3 else ""
            words = [f"word{next(self._numbers)}x" for _ in range(self._random.randint(1, 3))]
            if label:
                self.counted[label] += len(words)
            else:
                self.read += words
            return f" {' '.join(words)}"

        return re.sub("[@%]", replacement, template)

    def markup(self, templates, length, depth=0):
        return " ".join(self.fill(*each, templates, depth) for each in self._random.choices(templates, k=length))


def write_html(folder, generator):
    (folder / "a.html").write_text(f"<body>{generator.markup(HTML, 30)}")
    return folder / "a.html"


def write_book(folder, generator):
    return write_epub(folder / "a.epub", {f"{page}.xhtml": f"<body>{generator.markup(HTML, 10)}" for page in range(3)})


def write_word(folder, generator):
    file, names = docx.Document(), nsdecls("w", "wp")
    body = generator.markup(WORD, 30) + '<w:p><w:r><w:footnoteReference w:id="2"/></w:r></w:p>'
    file.element.body[:0] = list(parse_xml(f"<w:body {names}>{body}</w:body>"))
    note = generator.fill("footnotes", f"<w:p>{RUN}</w:p>" * 2).replace("<w:t> ", "<w:t>")
    notes = f'<w:footnotes {names}><w:footnote w:id="2">{note}</w:footnote></w:footnotes>'
    part = Part(PackURI("/word/footnotes.xml"), "application/xml", notes.encode(), file.part.package)
    file.part.relate_to(part, "http://schemas.openxmlformats.org/officeDocument/2006/relationships/footnotes")
    file.save(folder / "a.docx")
    return folder / "a.docx"


def words_of(document):
    return sorted(re.findall(r"word\d+x", document.text))


@pytest.mark.parametrize(("write", "seeds"), [(write_html, 40), (write_book, 20), (write_word, 6)])
def test_every_word_is_read_or_counted(tmp_path, write, seeds):
    for seed in range(seeds):
        path = write(tmp_path, generator := Generator(seed))
        document = open_document(path)
        assert words_of(document) == sorted(generator.read), seed
        assert document.left_out == dict(generator.counted), seed
        assert len(words_of(open_document(path, "all"))) == len(generator.read) + generator.counted.total(), seed
