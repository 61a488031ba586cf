import html
import io
import itertools
import json
import re
import unicodedata

import av
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts.audio.captions import Mark, caption_format_of, render_captions
from tts.errors import InputError

LONG = (
    "When the rain stopped and the clouds had gone over the far hills, we walked home along the river "
    "and talked about everything that had happened since the last summer we spent together."
)


def word_marks(*sentences):
    words = [(index, word) for index, sentence in enumerate(sentences) for word in sentence.split()]
    return [Mark(word, at / 4, (at + 1) / 4, 0, len(word), index) for at, (index, word) in enumerate(words)]


def rendered(marks, format):
    return "".join(render_captions(marks, format))


def played(marks, format):
    """The text of each cue as FFmpeg hands it to its renderer."""
    with av.open(io.BytesIO(rendered(marks, format).encode()), format={"vtt": "webvtt"}.get(format, format)) as file:
        return [cue.ass.decode().split(",", 8)[8] for packet in file.demux() for cue in packet.decode()]


def test_srt_vtt_and_json_layout():
    marks = [Mark("Hi", 0, 0.5, 0, 2, 0), Mark("you.", 0.5, 1, 3, 7, 0), Mark("Café.", 3599.9996, 3601.25, 8, 13, 1)]
    srt = "1\n00:00:00,000 --> 00:00:01,000\nHi you.\n\n2\n01:00:00,000 --> 01:00:01,250\nCafé.\n\n"
    vtt = "WEBVTT\n\n00:00:00.000 --> 00:00:01.000\nHi you.\n\n01:00:00.000 --> 01:00:01.250\nCafé.\n\n"
    assert (rendered(marks, "srt"), rendered(marks, "vtt")) == (srt, vtt)
    assert [Mark(**fields) for fields in json.loads(rendered(marks[:2], "json"))] == marks[:2]
    assert [rendered([], format) for format in ("srt", "vtt", "json")] == ["", "WEBVTT\n\n", "[\n]\n"]


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_cues_are_readable_and_follow_sentences(format):
    cues = [cue.split("\\N") for cue in played(word_marks("Listen to all this.", LONG, "The end."), format)]
    assert cues[0] == ["Listen to all this."] and cues[-1] == ["The end."]
    assert cues[1][-1].endswith("hills,")
    assert " ".join(line for cue in cues[1:-1] for line in cue) == LONG
    assert all(len(cue) <= 2 and max(map(len, cue)) <= 42 for cue in cues)


def timed(marks, width=42):
    cues = re.findall(
        r"\d\d:(\d\d):(\S+) --> \d\d:(\d\d):(\S+)\n(.+?)\n\n", "".join(render_captions(marks, "vtt", width)), re.S
    )
    return [(60 * int(a) + float(b), 60 * int(c) + float(d), text) for a, b, c, d, text in cues]


def test_short_cue_is_extended_or_merged():
    spoken = [("Yes.", 0, 0.3), ("No.", 0.5, 0.8), ("Well?", 1.1, 1.4), ("Go.", 3, 3.2)]
    marks = [Mark(*each, 0, 0, sentence) for sentence, each in enumerate(spoken)]
    assert timed(marks) == [(0, 1, "Yes. No."), (1.1, 2.1, "Well?"), (3, 4, "Go.")]


@pytest.mark.parametrize("width", [16, 42, 80])
@given(st.lists(st.tuples(st.integers(1, 30), st.sampled_from([0.2, 0.6, 2])), min_size=1, max_size=8), st.booleans())
@settings(max_examples=25)
def test_cue_duration_and_width_limits(width, sentences, by_sentence):
    marks, now = [], 0.0
    for number, (count, pause) in enumerate(sentences):
        words = LONG.split()[:count]
        for text in [" ".join(words)] if by_sentence else words:
            marks.append(Mark(text, now, now := now + 0.07 * (len(text) + 1), 0, 0, number))
        now += pause
    cues = timed(marks, width)
    assert " ".join(text for _, _, text in cues).split() == " ".join(mark.text for mark in marks).split()
    assert all(end - start > 0.998 and text.count("\n") < 2 for start, end, text in cues)
    assert all(len(line) <= width for _, _, text in cues for line in text.split("\n"))
    assert all(one[1] <= other[0] for one, other in itertools.pairwise(cues))


def test_long_marks_and_pauses_split_cues():
    cues = timed([Mark(LONG, 0, 9, 0, len(LONG), 0)])
    assert (len(cues), cues[0][0], cues[-1][1]) == (3, 0, 9)
    assert played([Mark("Wait", 0, 1, 0, 4, 0), Mark("now", 4, 5, 5, 8, 0)], "srt") == ["Wait", "now"]


@pytest.mark.parametrize("text", ["<b>x</b>", "R&D &amp; x", "a --> b", r"{\an8}x", "{y:i}x", r"C:\New", "a\n\n2\r\nb"])
def test_markup_is_escaped_for_players(text):
    marks = [Mark(text, 0, 1, 0, len(text), 0)]
    [srt], [vtt] = played(marks, "srt"), played(marks, "vtt")
    assert not re.search(r"[<{]|\\[Nnh]|&\w+;", srt)
    assert unicodedata.normalize("NFKC", srt) == " ".join(text.split())
    assert not re.search(r"(?<!\\)\{\\|\\N", vtt)
    assert html.unescape(rendered(marks, "vtt").split("\n")[3]).replace("\u2060", "") == " ".join(text.split())


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("a <>-&{\\\n\r\x00\u2028\ud800", max_size=60), max_size=4))
def test_any_text_gives_a_valid_file(texts):
    marks = [Mark(f"x{text}", index, index + 1, 0, 0, index) for index, text in enumerate(texts)]
    for format, headers in (("srt", 0), ("vtt", 1)):
        file = rendered(marks, format).encode()
        assert file.count(b"-->") == file.count(b"\n\n") - headers == len(marks)
        assert b"<" not in file
    assert [fields["text"] for fields in json.loads(rendered(marks, "json"))] == [mark.text for mark in marks]


@pytest.mark.parametrize("format", ["srt", "vtt", "json"])
def test_captions_are_rendered_incrementally(format):
    marks = iter(word_marks("word " * 1000))
    assert "word" in "".join(itertools.islice(render_captions(marks, format), 2))
    assert len(list(marks)) > 950


def test_unknown_caption_format_is_refused():
    assert caption_format_of("talk.en.VTT") == "vtt"
    with pytest.raises(InputError, match=r"\.srt"):
        caption_format_of("talk.txt")
    with pytest.raises(InputError, match="srt, vtt, json"):
        render_captions([], "ass")
    with pytest.raises(InputError, match="10 to 200"):
        render_captions([], "srt", 0)
