"""Sentences, endings, offsets, tags and refusals of `read`."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

from tts.errors import InputError
from tts.text import Pause, Sentence, TextOptions, read, voices_named, warm_up


def sentences(text: str, **options: Any) -> list[Sentence]:
    return [item for item in read(text, TextOptions(**options)) if isinstance(item, Sentence)]


def spoken(text: str, **options: Any) -> list[str]:
    return [sentence.spoken for sentence in sentences(text, **options)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Dr. Vance sells pens, ink, etc. She opens at nine.",
            ["Doctor Vance sells pens, ink, et cetera.", "She opens at nine."],
        ),
        ("It weighs 2.75 kilos.", ["It weighs two point seven five kilos."]),
        ("**Done** ✅ see the _notes_.", ["Done, see the notes."]),
        ("Shopping\n- rice\n- tea", ["Shopping.", "rice.", "tea."]),
        ("The boat drifted\ntowards the shore.", ["The boat drifted towards the shore."]),
        ("Ten\u00a0miles\tnorth.", ["Ten miles north."]),
        ("Well... I suppose... we wait.", ["Well... I suppose... we wait."]),
        ("7.", ["seven."]),
        ("Fact.[^1]\n\n[^1]: Source.", ["Fact.", "Source."]),
        ("\x1b[32mAll green\x1b[0m.", ["All green."]),
        ("# Launch 🚀 ✅", ["Launch."]),
        ("[laughs][sighs] Fine.", ["(laughs)(sighs) Fine."]),
        ("Nul\0 and \ud800 go.", ["Nul and go."]),
        ("He wrote [sic] and [pause for effect].", ["He wrote (sic) and (pause for effect)."]),
        ("Use the <script> tag well.", ["Use the tag well."]),
        ("Run `a_b <i>` now.", ["Run a b i now."]),
        ("Say привет to him.", ["Say to him."]),
        ("It was - I think - fine.", ["It was, I think, fine."]),
    ],
)
def test_spoken(text: str, expected: list[str]) -> None:
    assert spoken(text) == expected


@pytest.mark.parametrize("text", ["?!...", "...", "🙂", "***", "\0", "<p></p>"])
def test_text_without_speech_yields_nothing(text: str) -> None:
    assert list(read(text)) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "blank"),
        (" \n\u00a0", "blank"),
        ("Привет, как дела?", "Cyrillic"),
        ("我用iPhone打电话。", "Chinese"),
        ('Hello. <voice name="bob">Hi.', "'bob'.*alba, john"),
        ("Hello. [pause 61s]", "limit of 60 s"),
        ("Hi [pause 60s]" * 11, "limit of 600 s"),
    ],
)
def test_bad_text_raises_before_iteration(text: str, cause: str) -> None:
    with pytest.raises(InputError, match=cause):
        read(text, TextOptions(voices={"john", "alba"}))


def test_an_unknown_language_is_refused() -> None:
    with pytest.raises(InputError, match=r"'xx' is not known\. Use a code"):
        TextOptions("xx")


@pytest.mark.parametrize(
    "text",
    [
        "# Title\nOne. Two.\n\n- rice\n- tea\n\nThe end.",
        "Title\r\n=====\r\n\r\nOne. Two.\r\n\r\n* rice\r\n* tea\r\n\r\nThe end.\r\n",
        "<h1>Title</h1><p>One. Two.</p><ul><li><p>rice</p></li><li>tea</li></ul>The end.",
    ],
)
def test_endings(text: str) -> None:
    assert [(sentence.spoken, sentence.ending) for sentence in sentences(text)] == [
        ("Title.", "heading"),
        ("One.", "sentence"),
        ("Two.", "paragraph"),
        ("rice.", "item"),
        ("tea.", "item"),
        ("The end.", "sentence"),
    ]


def test_words_keep_written_form_and_offsets() -> None:
    text = "## Pay **$12.50** for [5 km](https://example.com) &amp; go"
    assert [(word.written, word.spoken, text[word.start : word.end]) for word in sentences(text)[0].words] == [
        ("Pay", "Pay", "Pay"),
        ("$12.50", "twelve dollars and fifty cents", "$12.50"),
        ("for", "for", "for"),
        ("5 km", "five kilometers", "5 km"),
        ("&", "and", "&amp;"),
        ("go", "go.", "go"),
    ]


@pytest.mark.parametrize("normalize", [True, False])
def test_tags(normalize: bool) -> None:
    items = read("One.[pause 500ms][voice john] Two [PAUSE:1.5s] three.", TextOptions(normalize=normalize))
    assert [item if isinstance(item, Pause) else (item.spoken, item.voice) for item in items] == [
        ("One.", None),
        Pause(0.5),
        ("Two", "john"),
        Pause(1.5),
        ("three.", "john"),
    ]


def test_voices_named_leaves_out_escaped_tags() -> None:
    assert voices_named(r"[voice john] a [voice:alba] b \[voice bob] [voice of reason]") == {"john", "alba"}


def test_normalize_false_keeps_text_as_written() -> None:
    assert spoken("**Dr.**\u00a0Li paid\0 $5 & left", normalize=False)[-1].endswith("Li paid $5 & left")


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("fr", "M. Roux paie **12,50** € ! C’est tout.", ["M. Roux paie douze euros cinquante!", "C'est tout."]),
        ("de", "Am 3. Mai kam z.B. Dr. Weiß. Gut.", ["Am dritten Mai kam z.B. Dr. Weiß.", "Gut."]),
        ("es", "¿Son 5 km? La Sra. Díaz sabe.", ["¿Son cinco kilómetros?", "La Sra. Díaz sabe."]),
    ],
)
def test_other_languages_get_no_english_words(language: str, text: str, expected: list[str]) -> None:
    assert spoken(text, language=language) == expected


@pytest.mark.parametrize("text", ["river " * 3000, "a" * 20_000, "one, " * 3000])
def test_long_sentence_comes_in_bounded_parts(text: str) -> None:
    parts = spoken(text)
    assert max(map(len, parts)) < 1500
    assert "".join(parts).replace(" ", "") == text.replace(" ", "")


def test_warm_up_leaves_reading_unchanged() -> None:
    warm_up()
    assert spoken("Pay $2.") == ["Pay two dollars."]


def test_import_loads_no_heavy_library() -> None:
    code = "import sys, tts.text; print({'torch', 'regex', 'sentencex', 'unicode_rbnf'} & set(sys.modules))"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).strip() == "set()"
