from itertools import accumulate, pairwise

import pytest

import tts
from benchmarks.texts import TWENTY_WORDS
from tts.models.mini.runner import _Row
from tts.models.segments import SegmentOutput

TEXT = f"{TWENTY_WORDS} It cost **$12.50**, I think."


@pytest.mark.parametrize("speed", [1, 1.7])
def test_estimates_and_marks_arrive_on_time(mini, speed):
    chunks, transcript = list(mini.stream(TEXT, seed=1, speed=speed)), tts.Transcript()
    marks = [mark for chunk in chunks for mark in chunk.marks]
    assert [mark.text for mark in marks] == TEXT.replace("*", "").split()
    told = []
    for index, (chunk, now) in enumerate(zip(chunks, accumulate(chunk.seconds for chunk in chunks), strict=True)):
        transcript.add(chunk)
        told += chunk.marks
        assert {mark.first for mark in marks if mark.start < now - 1e-6} <= {word.first for word in transcript.words}
        assert not index or {mark for mark in marks if mark.end < now - 1e-6} <= set(told)
    assert transcript.words == marks and len(chunks[1].samples) and sum(bool(chunk.marks) for chunk in chunks) > 3


def test_late_token_times_give_same_marks(mini, monkeypatch):
    early, output = mini.speak(TEXT, seed=1), _Row.output
    monkeypatch.setattr(
        _Row, "output", lambda row, samples: output(row, samples) if row.cursor.finished else SegmentOutput(samples)
    )
    late = mini.speak(TEXT, seed=1)
    assert late.marks == early.marks and late.estimates == early.estimates == ()


def test_untimed_model_sends_span_and_estimates(tiny):
    text = "One fine day, we left."
    first, *_, last = tiny.stream(text, seed=0)
    assert (first.span, first.marks) == ((0, len(text)), ())
    assert [word.text for word in first.estimates] == [word.text for word in last.estimates] == text.split()
    assert [mark.text for mark in last.marks] == [text]
    assert all(a.start < a.end == b.start for a, b in pairwise(last.estimates))
    assert (last.estimates[0].start, last.estimates[-1].end) == pytest.approx((0, last.marks[0].end))
    assert tiny.speak(text, seed=0).estimates == last.estimates


def test_transcript_reports_text_played(mini):
    transcript = tts.Transcript()
    transcript.add(audio := mini.speak(TEXT, seed=1))
    assert transcript.said(0) == 0 and transcript.said() == transcript.said(999) == len(TEXT)
    assert TEXT[: transcript.said(audio.marks[2].end)].split() == TEXT.split()[:3]
