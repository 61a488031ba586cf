"""Reads the chapters of an EPUB book in the order of its spine."""

import posixpath
import zipfile
import zlib
from pathlib import Path
from urllib.parse import unquote
from xml.parsers import expat

from tts.documents.plain import MOST_TEXT, TOO_MUCH_TEXT
from tts.documents.webpage import html_text
from tts.errors import InputError
from tts.files import reading
from tts.text.encoding import decode_text

LARGEST_INDEX = 4 * 1024 * 1024

_BROKEN = "The EPUB file is damaged or incomplete. Download or export it again."
_LOCKED = "The book is encrypted with DRM. Use a copy without DRM."
_FAULTS = (zipfile.BadZipFile, zlib.error, expat.ExpatError, LookupError, EOFError, RuntimeError, ValueError)

Element = tuple[str, dict[str, str]]


def read_epub(path: Path) -> str:
    try:
        with reading(path) as file, zipfile.ZipFile(file) as book:
            names = _chapter_names(book)
            if _encrypted_names(book).intersection(names):
                raise InputError(_LOCKED)
            if sum(book.getinfo(name).file_size for name in names) > MOST_TEXT:
                raise InputError(TOO_MUCH_TEXT)
            chapters = (html_text(decode_text(_unpack(book, name, MOST_TEXT))) for name in names)
            return "\n\n".join(filter(None, chapters))
    except InputError:
        raise
    except _FAULTS as error:
        raise InputError(_BROKEN) from error


def _chapter_names(book: zipfile.ZipFile) -> list[str]:
    container = _elements(book, "META-INF/container.xml")
    package_name = dict(reversed(container))["rootfile"]["full-path"]  # the first rendition
    package = _elements(book, package_name)
    items = {attributes["id"]: attributes for tag, attributes in package if tag == "item"}
    contents = {attributes.get("href") for tag, attributes in package if attributes.get("type") == "toc"}
    spine = [items[attributes["idref"]] for tag, attributes in package if tag == "itemref"]
    return [
        posixpath.normpath(posixpath.join(posixpath.dirname(package_name), unquote(item["href"])))
        for item in spine
        if "html" in item.get("media-type", "html")
        and "nav" not in item.get("properties", "").split()
        and item["href"] not in contents
    ]


def _encrypted_names(book: zipfile.ZipFile) -> set[str]:
    """Books without DRM list their obfuscated fonts here too, so the file alone proves nothing."""
    if "META-INF/encryption.xml" not in book.namelist():
        return set()
    listed = _elements(book, "META-INF/encryption.xml")
    return {unquote(attributes["URI"]) for tag, attributes in listed if tag == "CipherReference"}


def _unpack(book: zipfile.ZipFile, name: str, most: int) -> bytes:
    entry = book.getinfo(name)
    if entry.flag_bits & 1:
        raise InputError(_LOCKED)
    if entry.file_size > most:
        raise InputError(TOO_MUCH_TEXT)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(_BROKEN)  # EPUB allows no other method, and they cannot be unpacked within a bound
    with book.open(entry) as file:
        return file.read(entry.file_size)  # a bare read() would inflate everything, whatever size is stated


def _elements(book: zipfile.ZipFile, name: str) -> list[Element]:
    """The elements of an XML file, without their namespace prefixes."""

    def refuse_entity(*_: object) -> None:
        raise InputError(_BROKEN)  # entities can expand without bound

    found: list[Element] = []
    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda tag, attributes: found.append((tag.rpartition(":")[2], attributes))
    parser.EntityDeclHandler = refuse_entity
    parser.Parse(decode_text(_unpack(book, name, LARGEST_INDEX)).lstrip(), True)
    return found
