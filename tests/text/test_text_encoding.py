"""Bytes from a file or a pipe become the same text."""

import pytest

from tts.errors import InputError
from tts.text.encoding import decode_stream, decode_text

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "text",
    [
        "“Café” – €5\r\nnaïve",
        "Coffee is €3 and tea is £2.",
        "\x1b[32mAll green\x1b[0m today.",
        "plain " * 50_000 + "café",
        "Hi.",
        "café",
        "Sí",
        "It’s 5°C.",
    ],
    ids=range(8),
)
def test_encodings_give_the_same_text(encoding, text):
    data = text.encode(encoding)
    assert decode_text(data) == text.replace("\r\n", "\n")
    assert "".join(decode_stream(data[at : at + 4096] for at in range(0, len(data), 4096))) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_a_pipe_may_break_within_a_character(encoding, size):
    data = (text := "It’s a café – €5 é").encode(encoding)
    assert "".join(decode_stream(data[at : at + size] for at in range(0, len(data), size))) == text


def test_a_pipe_is_decoded_as_it_arrives():
    blocks = iter([b"One. ", "Café. ".encode(), b"Three. ", b"Four."])
    texts = decode_stream(blocks)
    assert [next(texts) for _ in range(3)] == ["One. ", "Café. ", "Three. "]
    assert list(blocks) == [b"Four."]


def test_so_is_one_with_no_ascii_in_it():
    blocks = iter(["你好。".encode() + "再".encode()[:2], "再见。".encode()[2:], b"!"])
    texts = decode_stream(blocks)
    assert [next(texts) for _ in range(2)] == ["你好。", "再见。"] and list(blocks) == [b"!"]


@pytest.mark.parametrize("encoding", ["utf-32-le", "utf-32-be"])
def test_utf_32_needs_no_mark(encoding):
    assert decode_text("It’s a café, and it opens at nine.".encode(encoding)) == "It’s a café, and it opens at nine."


@pytest.mark.parametrize("data", [bytes(range(256)) * 4, b"%PDF-1.7\n", b"{\\rtf1 Hi}"], ids=range(3))
def test_what_is_not_text_is_refused_from_a_pipe_too(data):
    with pytest.raises(InputError, match="not plain text"):
        list(decode_stream([data]))
