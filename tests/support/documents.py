"""Writes small EPUB and PDF files."""

import zipfile

CONTAINER = '<container><rootfiles><rootfile full-path="book/package.opf"/></rootfiles></container>'


def write_epub(path, pages, contents=(), manifest="", metadata="", files=()):
    """Write an EPUB. `pages` maps file names to markup, and `contents` has the items of the navigation list."""
    items = "".join(f'<item id="{name}" href="{name}" media-type="application/xhtml+xml"/>' for name in pages)
    spine = "".join(f'<itemref idref="{name}"/>' for name in pages)
    if contents:
        items += '<item id="nav" href="nav.xhtml" media-type="application/xhtml+xml" properties="nav"/>'
    package = (
        '<package xmlns="http://www.idpf.org/2007/opf" xmlns:dc="http://purl.org/dc/elements/1.1/">'
        f"<metadata>{metadata}</metadata><manifest>{items}{manifest}</manifest><spine>{spine}</spine></package>"
    )
    navigation = f'<nav epub:type="toc"><ol>{"".join(contents)}</ol></nav>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("META-INF/container.xml", CONTAINER)
        for name, data in ({"package.opf": package, "nav.xhtml": navigation} | pages | dict(files)).items():
            book.writestr(f"book/{name}", data)
    return path


def listed(target, title, *below):
    return f'<li><a href="{target}">{title}</a>{"<ol>" + "".join(below) + "</ol>" if below else ""}</li>'


def write_pdf(path, pages, about="", trailer="", font="Times-Roman"):
    """Write a PDF, in which each page is a list of (x, y, size, text) lines.

    Text between two ^ is a superscript. A negative size rotates the line.
    """
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        f"<< /Type /Font /Subtype /Type1 /BaseFont /{font} /Encoding /WinAnsiEncoding >>",
    ]
    for lines in pages:
        drawing = ""
        for x, y, size, text in lines:
            matrix, size = "1 0 0 1" if size > 0 else "0 1 -1 0", abs(size)
            runs = (
                f"/F {size * (1, 0.6)[index % 2]} Tf {size * 0.4 * (index % 2)} Ts <{run.encode('cp1252').hex()}> Tj"
                for index, run in enumerate(text.split("^"))
            )
            drawing += f"BT {matrix} {x} {y} Tm {' '.join(runs)} ET\n"
        resources = "/MediaBox [0 0 612 792] /Resources << /Font << /F 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R {resources} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(drawing)} >>\nstream\n{drawing}endstream")
    objects.append(f"<< {about} >>")
    text, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    count = len(objects) + 1
    trailer = f"<< /Size {count} /Root 1 0 R /Info {count - 1} 0 R {trailer} >>"
    ending = f"trailer\n{trailer}\nstartxref\n{len(text)}\n%%EOF\n"
    path.write_bytes(f"{text}xref\n0 {count}\n{table}{ending}".encode())
    return path
