"""The time and memory spent on a text are bounded, and the work can be cancelled."""

import tracemalloc
from itertools import count

import pytest

from tts.errors import InputError, SynthesisError
from tts.text import TextOptions, read, read_stream


def test_pronunciation_list_memory_is_bounded():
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
def test_pronunciation_growth_is_limited(text, spoken):
    steps = count()
    with pytest.raises(InputError, match="pronunciations make the text"):
        list(read(text, TextOptions(pronunciations={"x": spoken}), lambda: next(steps) < 0))
    assert next(steps) < 200


def test_many_acronyms_stay_within_growth_limit():
    options = TextOptions(pronunciations={"AI": "artificial intelligence"})
    assert sum("artificial" in each.spoken for each in read("AI is here. " * 2000, options)) == 2000


@pytest.mark.parametrize("unit", ["|", "- ", "\n#", "<b>", "🙂 ", "[voice a]", "\0"])
def test_silent_input_can_be_cancelled(unit):
    pulled = count()
    pieces = (unit * 100 for _ in pulled if _ < 1000 or pytest.fail("read to the end"))
    steps = count()
    with pytest.raises(SynthesisError, match="stopped"):
        list(read_stream(pieces, stopped=lambda: next(steps) > 3))
    assert next(pulled) <= 5


def test_pronunciation_setup_can_be_cancelled():
    with pytest.raises(SynthesisError, match="stopped"):
        list(read("Hello.", TextOptions(pronunciations={"a": "b"}), lambda: True))
