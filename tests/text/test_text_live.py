from queue import Empty

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts.text import FLUSH, TextOptions, read, read_stream
from tts.text.live import LiveText


def then_nothing(*pieces):
    yield from pieces
    raise AssertionError("The reader waited for more.")


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("text", ["Let me check.", "Ask the Dr.", "Well,", "It is 2.", '"Why?"', "See [this", "So.\n"])
def test_flush_yields_buffered_text(text, normalize):
    options = TextOptions(normalize=normalize, pronunciations={"check. now": "never"})
    assert next(read_stream(then_nothing(text, FLUSH), options)).words == next(read(text, options)).words


def test_flush_keeps_offsets_voice_and_list():
    pieces = [FLUSH, "[voice john] Two things.\n", FLUSH, FLUSH, "- Tea.", FLUSH, "\n- Cake"]
    sentences, text = list(read_stream(pieces)), "".join(pieces)
    assert [(each.written, each.voice) for each in sentences] == [(w, "john") for w in ("Two things.", "Tea.", "Cake")]
    assert all(text[word.start : word.end] == word.written for each in sentences for word in each.words)


@settings(max_examples=150)
@given(st.lists(st.sampled_from([FLUSH, FLUSH, " cat ", *" \n\\*_`[]&#|-.1$"]), max_size=12))
def test_flush_loses_no_word_or_offset(pieces):
    pieces = ["So ", *pieces, FLUSH, "cat"]
    text, words = "".join(pieces), [word for sentence in read_stream(pieces) for word in sentence.words]
    assert words[-1].end == len(text) and sum(word.written.count("cat") for word in words) == text.count("cat")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *((text, 1) for text in ("Let me check.", "Really?", "**Done.**", 'He said "no."', "好的。", "It is 25. Yes.")),
        *((text, 5) for text in ("It weighs 2.", "Ask Dr.", "Ask Mr. ", "As in e.g.")),
        *((text, None) for text in ("Let me", "Well,", "")),
    ],
)
def test_idle_flush_waits_longer_if_ambiguous(text, seconds):
    class Quiet:
        pieces, waited = [text], 0

        def get(self, timeout=None):
            if self.pieces or timeout is None:
                return self.pieces.pop() if self.pieces else "more"
            self.waited += timeout
            raise Empty

    live = LiveText(flush_seconds=1)
    live._pieces, pieces = Quiet(), iter(live)
    next(pieces)
    assert (live._pieces.waited if next(pieces) is FLUSH else None) == seconds
