"""Chat replies as they arrive."""

import tracemalloc

import pytest

from tts.text import TextOptions, read, read_stream


@pytest.mark.parametrize("first", ["It costs $5 today. ", "It costs $5. ", "We know $x = 2$. ", "It is so [2]. Yes "])
def test_stream_does_not_wait_for_unclosed_markup(first):
    pieces = iter([first, "And so ", "on. ", "And on."])
    next(read_stream(pieces))
    assert list(pieces) == ["And so ", "on. ", "And on."]


def test_long_reasoning_is_not_buffered():
    list(read("<think>Hm.</think>Yes."))
    pieces = ["<thi", "nk>", *["Is 1 < 2? Let me see. " * 10] * 3000, "</th", "ink>Yes."]
    tracemalloc.start()
    try:
        assert [sentence.spoken for sentence in read_stream(pieces)] == ["Yes."]
        assert tracemalloc.get_traced_memory()[1] < 200_000
    finally:
        tracemalloc.stop()


def test_formula_is_one_word_with_offsets():
    text = r"So ($\frac{a}{2} \le 9$), yes."
    word = next(read(text)).words[1]
    assert (word.spoken, text[word.start : word.end]) == (
        "(A over two is less than or equal to nine),",
        r"($\frac{a}{2} \le 9$),",
    )


@pytest.mark.parametrize("unit", ["{", r"\frac", "^", "(x", r"\sqrt{"])
def test_deeply_nested_formula_is_read(unit):
    assert "y" in " ".join(sentence.spoken for sentence in read(f"$$={unit * 300} y$$")).replace(")", "").split()


@pytest.mark.parametrize(
    ("text", "spoken"),
    [("面积是 120 m²。", "面积是 120 m²。"), ("9 - 4 = 5", "9 − 4 = 5"), (r"$x^2 \le \frac{1}{2}$", "x ² ≤ 1/2")],
)
def test_unverbalized_numbers_keep_their_signs(text, spoken):
    assert [sentence.spoken for sentence in read(text, TextOptions("zh", scripts=("Latin", "Han")))] == [spoken]
