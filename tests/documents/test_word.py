"""Word files."""

import zipfile

import docx
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from tts.documents import open_document
from tts.errors import InputError

W = nsdecls("w", "m")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    file = docx.Document()
    file.core_properties.author = "Ann"
    file.sections[0].header.paragraphs[0].text = "Draft copy"
    file.add_heading("Tides", 0)
    file.add_heading("Ebb", 1)
    paragraph = file.add_paragraph("The bay holds 10")
    paragraph.add_run("9").font.superscript = True
    paragraph.add_run(" secret").font.hidden = True
    for markup in (
        f"<w:del {W}><w:r><w:delText> cups</w:delText></w:r></w:del>",
        f'<w:ins {W}><w:hyperlink><w:r><w:t xml:space="preserve"> litres.</w:t></w:r></w:hyperlink></w:ins>',
        f'<w:r {W}><w:footnoteReference w:id="2"/></w:r>',
        f"<m:oMath {W}><m:f><m:num><m:r><m:t>5</m:t></m:r></m:num>"
        "<m:den><m:r><m:t>8</m:t></m:r></m:den></m:f></m:oMath>",
    ):
        paragraph._p.append(parse_xml(markup))
    notes = f'<w:footnotes {W}><w:footnote w:id="2"><w:p><w:r><w:t>Or so.</w:t></w:r></w:p></w:footnote></w:footnotes>'
    part = Part(PackURI("/word/footnotes.xml"), "application/xml", notes.encode(), file.part.package)
    file.part.relate_to(part, "http://schemas.openxmlformats.org/officeDocument/2006/relationships/footnotes")
    file.add_heading("Flow", 1)
    for text, style in (("Wait", "List Number"), ("Row", "List Number"), ("Oars", "List Bullet")):
        file.add_paragraph(text, style)
    for cell, text in zip(file.add_table(1, 2).rows[0].cells, ("High", "6 m"), strict=True):
        cell.text = text
    file.save(path := tmp_path_factory.mktemp("word") / "report.docx")
    return path


def test_word_file_is_read_as_printed(report):
    document = open_document(report)
    assert (document.title, document.author) == ("Tides", "Ann")
    assert [chapter.text for chapter in document.chapters] == [
        "# Tides",
        "# Ebb\n\nThe bay holds 10⁹ litres. 5/8",
        "# Flow\n\n1. Wait\n\n2. Row\n\n- Oars\n\n- High, 6 m",
    ]
    assert document.left_out == {"footnotes": 2, "heads": 2, "hidden": 1}
    assert (
        "Draft copy\n\n# Tides\n\n# Ebb\n\nThe bay holds 10⁹ secret litres. 5/8\n\nOr so."
        in open_document(report, "all").text
    )


@pytest.mark.parametrize(
    ("body", "cause"), [(b"<w:document", "damaged"), (b"<a/>", "damaged"), (b" " * 105_000_000, "100 MB")], ids=range(3)
)
def test_damaged_word_body_error_names_cause(report, tmp_path, body, cause):
    with (
        zipfile.ZipFile(report) as good,
        zipfile.ZipFile(tmp_path / "a.docx", "w", zipfile.ZIP_DEFLATED, True, 1) as bad,
    ):
        for name in good.namelist():
            bad.writestr(name, body if name == "word/document.xml" else good.read(name))
    with pytest.raises(InputError, match=cause):
        open_document(tmp_path / "a.docx")


@pytest.mark.parametrize(
    ("name", "data", "cause"), [("a.docx", b"\xd0\xcf\x11\xe0", "password"), ("a.doc", b"", r"\.docx")]
)
def test_old_or_encrypted_word_file_is_refused(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=cause):
        open_document(tmp_path / name)


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def symbol(font, code):
    return f'<w:r><w:sym w:font="{font}" w:char="{code}"/></w:r>'


def field(data):
    return f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r>'


def check_box(state):
    properties = f'<w:sdtPr><w14:checkbox><w14:checked w14:val="{state}"/></w14:checkbox></w:sdtPr>'
    return f"<w:sdt>{properties}<w:sdtContent>{run('X')}</w:sdtContent></w:sdt>"


def opened(tmp_path, markup, file=None):
    file = file or docx.Document()
    file.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w', 'w14', 'r', 'dgm')}>{markup}</w:p>"))
    file.save(tmp_path / "a.docx")
    return open_document(tmp_path / "a.docx")


UP, DOWN = (f'<w:vertAlign w:val="{position}"/>' for position in ("superscript", "subscript"))


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (run("50 ") + symbol("Symbol", "F06D") + run("g ") + symbol("Symbol", "00B1") + run(" 2"), "50 µg ± 2"),
        (run("4 k") + run("W \uf0b3", '<w:rFonts w:ascii="Symbol"/>') + run(" R"), "4 kΩ ≥ R"),
        (run("Vegan ") + symbol("Wingdings", "F0FC") + run("û", '<w:rFonts w:ascii="Wingdings"/>'), "Vegan ✓✗"),
        (symbol("Wingdings 2", "F052") + run(" Tea ") + symbol("Wingdings", "F0A8"), "☑ Tea ☐"),
        (check_box(1) + run(" Tea ") + check_box(0), "☑ Tea ☐"),
        (field("<w:checkBox><w:checked/></w:checkBox>") + run("Tea") + field("<w:checkBox/>"), "☑ Tea ☐"),
        (field('<w:ddList><w:result w:val="1"/><w:listEntry w:val="No"/><w:listEntry w:val="Yes"/></w:ddList>'), "Yes"),
        (run("about ") + run("5", UP) + run("/") + run("16", DOWN), "about 5/16"),
        (run("2") + run("1", UP) + run("/") + run("2", DOWN) + run(" cups"), "2 1/2 cups"),
        (run("10") + run("-", UP) + run("3", UP) + run(" of the ") + run("14", UP) + run("C"), "10⁻³ of the 14 C"),
        (
            run("Wait [pau") + run("se\xa01s] for [", "<w:b/>") + run("voice my_own] me"),
            "Wait [pause 1s] for [voice my_own] me",
        ),
    ],
    ids=range(11),
)
def test_word_symbols_boxes_and_tags_are_kept(tmp_path, markup, text):
    document = opened(tmp_path, markup)
    assert (document.text, document.notice) == (text, "")


def test_word_smartart_and_unread_report(tmp_path):
    file = docx.Document()
    points = "".join(
        f"<dgm:pt><dgm:t><a:p><a:r><a:t>{text}</a:t></a:r></a:p></dgm:t></dgm:pt>" for text in ("Sow", "Reap")
    )
    data = f"<dgm:dataModel {nsdecls('dgm', 'a')}><dgm:ptLst>{points}</dgm:ptLst></dgm:dataModel>"
    part = Part(PackURI("/word/diagrams/data1.xml"), "application/xml", data.encode(), file.part.package)
    link = file.part.relate_to(part, "http://schemas.openxmlformats.org/officeDocument/2006/relationships/diagramData")
    drawing = f'<w:r><w:drawing><dgm:relIds r:dm="{link}"/></w:drawing></w:r>'
    document = opened(tmp_path, run("Steps:") + drawing + "<w:del><w:r><w:delText>Old</w:delText></w:r></w:del>", file)
    assert document.text == "Steps:\n\n- Sow\n\n- Reap"
    assert document.notice == "Not read from the Word file: tracked deletions (1)."
