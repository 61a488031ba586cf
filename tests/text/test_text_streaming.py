"""Text that arrives in pieces, and properties that hold for any text."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts.errors import InputError
from tts.text import Pause, Sentence, TextOptions, read, read_stream

quick = settings(derandomize=True, deadline=None, database=None, max_examples=150)

FRAGMENTS = [
    *" \n\r\t.,!?:-*_`#>|[]()<&\\\"'/$%=~^@…—’½²🙂\0\xad",
    *[" ", " ", ". ", ", ", "\n\n", "\n- ", "\n1. ", "\n# ", "\n---\n", "```", "word", "Then", "Dr.", "St", "etc."],
    *["2", "75", "0", "1990", "km", "p.m.", "May", "IV", "[pause 1s]", "[voice a]", "[a b](c)", "<b>", "</p>"],
    *["<li>", "<td>", "<!--", "-->", "<script>", "</script>", "&amp;", "a.com", "New York", "[^1]"],
    *[
        "<speak>",
        "<s>",
        "</s>",
        "<break/>",
        '<voice name="a">',
        "</voice>",
        '<prosody rate="80%">',
        "</prosody>",
        "<x/>",
    ],
    *['<sub alias="b c">', "</sub>", '<say-as interpret-as="date" format="dmy">', "</say-as>", "<think>", "</think>"],
    *["$$", "\\(", "\\)", "\\frac", "\\sqrt", "{", "}", "x", "[3]", "[1, 2]", "<sup>", "</sup>", ":tada:", "[pause 2]"],
    *[
        "€",
        "°",
        "º",
        "1",
        "3.",
        "1.000",
        ",50",
        " 000",
        "14.05.",
        "18:30",
        "h",
        "Mai",
        "e",
        "XIX",
        "Mio.",
        "π",
        "+",
        "s",
    ],
]
marked_up = st.lists(st.sampled_from(FRAGMENTS), max_size=40).map(lambda parts: "".join(parts) + " end")
any_options = st.builds(
    TextOptions,
    language=st.sampled_from(["en", "en", "en", "de", "fr", "es", "it", "pt", "nl"]),
    normalize=st.sampled_from([True, True, False]),
    pronunciations=st.sampled_from([{}, {"New York": "Gotham", "word": "2 words"}]),
)


def flat(items: Iterable[Sentence | Pause]) -> list[object]:
    return [part for item in items for part in ([item] if isinstance(item, Pause) else item.words)]


def test_decimal_split_across_pieces() -> None:
    assert [item.spoken for item in read_stream(["It weighs 2.", "75 kilos."])] == [
        "It weighs two point seven five kilos."
    ]


def test_stream_yields_before_pulling_more() -> None:
    log = []

    def pieces() -> Iterator[str]:
        for piece in ["Well, ", "the rain stopped, ", "so we left, ", "slowly. ", "Bye."]:
            log.append(piece)
            yield piece

    for sentence in read_stream(pieces()):
        log.append(sentence.ending)
    assert log == ["Well, ", "the rain stopped, ", "clause", "so we left, ", "slowly. ", "sentence", "Bye.", "sentence"]


@pytest.mark.parametrize(
    ("bad", "cause"), [("[pause 99s]", "60 s"), ('<voice name="x">', "unknown voice"), ("да " * 20, "Cyrillic")]
)
def test_stream_errors_are_raised_lazily(bad: str, cause: str) -> None:
    stream = read_stream(["All is well. ", bad], TextOptions(voices=["john"]))
    assert next(stream).spoken == "All is well."
    with pytest.raises(InputError, match=cause):
        next(stream)


def test_a_blank_stream_is_refused() -> None:
    with pytest.raises(InputError, match="blank"):
        list(read_stream(["", " "]))


@quick
@given(marked_up, st.integers(1, 5), any_options)
def test_stream_is_independent_of_chunking(text: str, size: int, options: TextOptions) -> None:
    in_pieces = list(read_stream([text[at : at + size] for at in range(0, len(text), size)], options))
    assert in_pieces == list(read_stream([text], options))
    assert flat(in_pieces) == flat(read(text, options))


@quick
@given(st.lists(st.text(st.characters(), max_size=4) | st.sampled_from(FRAGMENTS), max_size=30), any_options)
def test_any_text_gives_clean_words_in_order(parts: list[str], options: TextOptions) -> None:
    text = "".join(parts) + " latin" * 60
    words = [word for item in read(text, options) if isinstance(item, Sentence) for word in item.words]
    assert all(0 <= word.start <= word.end <= len(text) for word in words)
    assert all(first.end <= second.start for first, second in pairwise(words))
    said = "".join(word.spoken for word in words)
    assert not {unicodedata.category(character) for character in said} & {"Cc", "Cs"}
    if options.normalize:
        assert not any(character.isdigit() for character in said)


@quick
@given(st.lists(st.from_regex(r'"?(Dr|etc|U\.S|no|[A-Z]?[a-z]{1,6})[.,!?;]?"?( |\n|\n\n)', fullmatch=True), min_size=1))
def test_splitting_loses_and_reorders_nothing(words: list[str]) -> None:
    text = "".join(words)
    read_words = [word for sentence in read(text) for word in sentence.words]
    assert " ".join(word.written for word in read_words).split() == text.split()
    assert " ".join(text[word.start : word.end] for word in read_words).split() == text.split()
