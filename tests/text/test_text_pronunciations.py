"""Pronunciation lists: their formats, and what they match."""

from pathlib import Path

import pytest

from tts.errors import InputError
from tts.text import TextOptions, read
from tts.text.pronunciations import load_pronunciations, parse_pronunciations

ENTRIES = {"SQL": "sequel", "C#": "see sharp", "café noir": "kaffay nwar"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "# Words\r\nSQL = sequel  # not letters\r\n\r\nC#=see sharp\r\ncafé noir = kaffay nwar",
        "SQL\tsequel\nC#\tsee sharp\ncafé noir\tkaffay nwar\n",
        'written,spoken\nSQL,sequel\n"C#","see sharp"\n,\ncafé noir, kaffay nwar,\n',
        '{"SQL": "sequel", "C#": "see sharp", "café noir": "kaffay nwar"}',
    ],
)
def test_formats_and_encodings(tmp_path: Path, text: str, encoding: str) -> None:
    (tmp_path / "list").write_bytes(text.encode(encoding))
    assert load_pronunciations(tmp_path / "list") == ENTRIES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a = b\nlonely", "Line 2"),
        ("a = b\n\nc =", "Line 3"),
        ("a = " + "b" * 201, "Line 1.*too long"),
        ('{"a": "b",\n oops}', "Line 2.*JSON"),
        ('{"a": 1}', "Entry 1"),
        ("".join(f"w{number} = x\n" for number in range(5001)), "5000 entries"),
        ("a = b\n" * 5001 + "never reached", "5000 entries"),
        ("#" * 2_000_000, "1 MB"),
    ],
    ids=range(8),
)
def test_bad_lists(text: str, cause: str) -> None:
    with pytest.raises(InputError, match=cause):
        parse_pronunciations(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SQL's fine in C#.", "sequel's fine in see sharp."),
        ("MySQL and sql stay.", "MySQL and sql stay."),
        ("One more Café\nNoir, or a café.", "One more kaffay nwar, or a caff."),
        ("Yahoo! owns R2.", "yahoo owns are two."),
    ],
)
def test_matching(text: str, expected: str) -> None:
    options = TextOptions(pronunciations=ENTRIES | {"café": "caff", "Yahoo!": "yahoo", "R2": "are 2"})
    (sentence,) = read(text, options)
    assert sentence.spoken == expected
    assert " ".join(word.written for word in sentence.words).split() == text.split()
