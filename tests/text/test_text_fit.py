"""Cutting sentences to a model's size."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts.errors import InputError
from tts.text.fit import fit
from tts.text.types import Sentence, Word


def sentence_of(*spoken: str) -> Sentence:
    return Sentence(tuple(Word(text, text, at, at + 1) for at, text in enumerate(spoken)), "paragraph", "john")


def test_fitting_sentence_is_measured_once() -> None:
    asked: list[str] = []
    sentence = sentence_of("Close", "the", "gate.")
    assert list(fit(sentence, lambda text: asked.append(text) or len(text), 15)) == [sentence]
    assert asked == ["Close the gate."]


def test_split_prefers_clause_boundary() -> None:
    text = "When the rain stopped, we walked slowly home."
    parts = [(part.spoken, part.ending, part.voice) for part in fit(sentence_of(*text.split()), len, 36)]
    assert parts == [("When the rain stopped,", "clause", "john"), ("we walked slowly home.", "paragraph", "john")]


@pytest.mark.parametrize("words", [["river"] * 3000, ["a" * 18_000]])
def test_fit_measures_about_once_per_part(words: list[str]) -> None:
    asked: list[str] = []
    parts = list(fit(sentence_of(*words), lambda text: asked.append(text) or len(text), 100))
    assert len(parts) < 220
    assert len(asked) <= len(parts) + 3


def test_limit_below_one_character_is_an_error() -> None:
    with pytest.raises(InputError, match="no room"):
        list(fit(sentence_of("word"), lambda text: len(text) + 5, 3))


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.from_regex(r"([abW,]{1,30}( [abW]{1,9}){0,3})?", fullmatch=True), min_size=1), st.integers(8, 60))
def test_parts_fit_and_keep_all_text_in_order(words: list[str], limit: int) -> None:
    def uneven(text: str) -> int:
        return len(text) // 3 + 5 * text.count("W") + len(text) % 3

    parts = list(fit(sentence_of(*words), uneven, limit))
    assert all(uneven(part.spoken) <= limit for part in parts)
    assert "".join(part.spoken for part in parts).replace(" ", "") == "".join(words).replace(" ", "")
    assert "".join(word.written for part in parts for word in part.words) == "".join(words)
    assert parts[-1].ending == "paragraph"
