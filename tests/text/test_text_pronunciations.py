"""Pronunciation lists: their formats, and what they match."""

from pathlib import Path

import pytest

from tts.errors import InputError
from tts.text import TextOptions, read
from tts.text.pronunciations import load_pronunciations, parse_pronunciations, with_entry

ENTRIES = {"SQL": "sequel", "C#": "see sharp", "café noir": "kaffay nwar"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "# Words\r\nSQL = sequel  # not letters\r\n\r\nC#=see sharp\r\ncafé noir = kaffay nwar",
        "SQL\tsequel\nC#\tsee sharp\ncafé noir\tkaffay nwar\n",
        'written,spoken\nSQL,sequel\n"C#","see sharp"\n,\ncafé noir, kaffay nwar,\n',
        "Word,Pronunciation\r\nSQL,sequel\r\nC#,see sharp\r\ncafé noir,kaffay nwar\r\n",
        "sep=;\nNo.;Say as;Term;Notes\n1;sequel;SQL;a = b\n2;see sharp;C#\n3;kaffay nwar;café noir;\n4;;;\n",
        'Our names,,\n\nspoken_form,IPA,Written form\nsequel,"x,\ny",SQL\nsee sharp,,C#\nkaffay nwar,,café noir',
        "| Wort | Aussprache |\n|---|---|\n| SQL | sequel |\n| C# | see sharp |\n| café noir | kaffay nwar |",
        "```csv\nSQL,sequel\nC#,see sharp\ncafé noir,kaffay nwar\n```\n",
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
        ("SQL,sequel,a database", "Line 1.*header"),
        ("Word,Say as,Sounds like\nSQL,sequel,squeal", "ambiguous.*'Say as' or 'Sounds like'"),
        ("Word,ARPAbet\nSQL,S IY1 K W AH0 L", "not an IPA symbol"),
        ("Word,Spoken\nlead,led\nlead,leed", "Lines 2 and 3"),
        ("Word,Spoken\nSQL,ess, cue, ell", "Line 2.*more cells"),
        ("Word,Spoken,Notes\nSQL,,ask Ann", "Line 2.*both sides"),
    ],
    ids=range(14),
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


@pytest.mark.parametrize("text", ["SQL,sequel\ntext,speech", "SQL = sequel\n\ntext,speech"])
def test_header_like_entry_is_kept(text: str) -> None:
    assert parse_pronunciations(text) == {"SQL": "sequel", "text": "speech"}


def test_delimiter_is_chosen_for_whole_list() -> None:
    assert parse_pronunciations("SQL,sequel\nTL;DR,in short") == {"SQL": "sequel", "TL;DR": "in short"}


@pytest.mark.parametrize(
    ("text", "spoken", "expected"),
    [
        ("", "sequel", "SQL = sequel"),
        ("```\nsql = ess\n```", "sequel", "sql = ess\nSQL = sequel"),
        ("# Names\nSQL = ess\nGIF = jif\n", " se  quel ", "# Names\nGIF = jif\nSQL = se quel"),
        ("SQL = sequel\nGIF = jif", " ", "GIF = jif"),
        ('{"GIF": "jif"}', "sequel", "GIF = jif\nSQL = sequel"),
    ],
)
def test_with_entry_changes_only_that_entry(text, spoken, expected):
    assert with_entry(text, "SQL", spoken) == expected


def test_with_entry_ignores_case_only_outside_capitals_and_refuses_what_it_cannot_store():
    assert with_entry("US = you ess\nUs = a", "us", "uss") == "US = you ess\nus = uss"
    with pytest.raises(InputError, match="cannot be an entry"):
        with_entry("", "C#", "see # sharp")
