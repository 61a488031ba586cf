"""The work on a text stays in proportion to it, and ends when its caller leaves."""

import tracemalloc
from itertools import count

import pytest

from tts.errors import InputError, SynthesisError
from tts.text import TextOptions, read, read_stream


def test_a_full_list_takes_memory_in_proportion_to_itself():
    options = TextOptions(pronunciations={f"{number:04}" + ".-" * 48: "é " * 100 for number in range(5000)})
    list(read("Hello."))
    tracemalloc.start()
    try:
        assert [sentence.spoken for sentence in read("Hello.", options)] == ["Hello."]
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("text", "spoken"), [("x " * 50_000, "- " * 100), ("x." * 150, "word " * 40), ("x", "\ufdfa" * 200)], ids=range(3)
)
def test_pronunciations_cannot_multiply_the_text(text, spoken):
    steps = count()
    with pytest.raises(InputError, match="pronunciations make the text"):
        list(read(text, TextOptions(pronunciations={"x": spoken}), lambda: next(steps) < 0))
    assert next(steps) < 200


def test_a_text_dense_with_acronyms_is_within_the_limit():
    options = TextOptions(pronunciations={"AI": "artificial intelligence"})
    assert sum("artificial" in each.spoken for each in read("AI is here. " * 2000, options)) == 2000


@pytest.mark.parametrize("unit", ["|", "- ", "\n#", "<b>", "🙂 ", "[voice a]", "\0"])
def test_a_stretch_with_nothing_to_say_ends_when_the_caller_leaves(unit):
    pulled = count()
    pieces = (unit * 100 for _ in pulled if _ < 1000 or pytest.fail("read to the end"))
    steps = count()
    with pytest.raises(SynthesisError, match="stopped"):
        list(read_stream(pieces, stopped=lambda: next(steps) > 3))
    assert next(pulled) <= 5


def test_a_list_is_not_prepared_for_a_caller_who_has_left():
    with pytest.raises(SynthesisError, match="stopped"):
        list(read("Hello.", TextOptions(pronunciations={"a": "b"}), lambda: True))
