"""A capped or silent segment is generated again unless its audio is being streamed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from support.faults import fail_segments
from support.servers import eventually
from support.signals import snr

import tts
from tts.cli import main
from tts.engine.core import Engine
from tts.engine.scheduler import Scheduler
from tts.synthesis.request import Request

TEXT = "Go home. The middle fails. Sleep well."
FAULTS = pytest.mark.parametrize("fault", ["capped", "silent"])


def middle(audio):
    words = [mark for mark in audio.marks if mark.sentence == 1]
    return audio.samples[round(words[0].start * audio.sample_rate) : round(words[-1].end * audio.sample_rate)]


@FAULTS
def test_speak_retries_only_the_failed_segment(mini, monkeypatch, fault):
    undisturbed = mini.speak(TEXT, seed=1)
    seeds = fail_segments(monkeypatch, "middle", fault, times=2)
    audio = mini.speak(TEXT, seed=1)
    assert len(seeds) == 3 and seeds[0] == (1, 1) and not audio.notices and np.abs(middle(audio)).max() > 0.1
    assert [mark.text for mark in audio.marks] == TEXT.split()
    assert snr(audio.samples[:8000], undisturbed.samples[:8000]) > 60
    assert snr(mini.speak(TEXT, seed=1).samples, audio.samples) > 60 and len(seeds) == 3


@FAULTS
def test_three_failures_are_reported_once(mini, monkeypatch, fault):
    seeds = fail_segments(monkeypatch, "middle", fault, times=9)
    (notice,) = mini.speak(TEXT, seed=1).notices
    assert len(seeds) == 3 and notice.kind == "capped" and "characters 9 to 26" in notice
    assert {"capped": "length cap", "silent": "is silent"}[fault] in notice


@FAULTS
def test_stream_reports_without_retry(mini, monkeypatch, fault):
    seeds = fail_segments(monkeypatch, "middle", fault, times=1)
    assert [notice.kind for chunk in mini.stream(TEXT, seed=1) for notice in chunk.notices] == ["capped"]
    assert len(seeds) == 1


def test_speak_many_retries(mini, monkeypatch):
    seeds = fail_segments(monkeypatch, "middle", "capped", times=1)
    first, second = mini.speak_many([TEXT, "Next."], seed=1)
    assert len(seeds) == 2 and not first.notices and [mark.text for mark in second.marks] == ["Next."]
    assert snr(first.samples, mini.speak(TEXT, seed=1).samples) > 60


def test_say_retries_for_file_but_not_pipe(monkeypatch, tmp_path, capsysbinary):
    seeds = fail_segments(monkeypatch, "middle", "silent", times=1)
    main(["say", "The middle.", "--seed", "1", "-o", "-"])
    assert len(seeds) == 1 and b"is silent" in capsysbinary.readouterr().err
    main(["say", "The middle.", "--seed", "1", "-o", str(tmp_path / "a.wav")])
    assert len(seeds) == 2 and b"is silent" not in capsysbinary.readouterr().err
    assert np.abs(soundfile.read(tmp_path / "a.wav")[0]).max() > 0.1


def test_retry_skips_the_queue(monkeypatch):
    monkeypatch.setattr(Engine, "throughput", 0.005)
    seeds = fail_segments(monkeypatch, "middle", "capped", times=1)
    with ThreadPoolExecutor(1) as pool, tts.load("mini") as synthesizer:
        audio = pool.submit(synthesizer.speak, TEXT + " Go on." * 20, seed=1).result(60)
    assert len(seeds) == 2 and not audio.notices


def test_cancel_stops_retries(mini, monkeypatch):
    seeds, add = fail_segments(monkeypatch, "middle", "capped", times=9), Scheduler.add

    def cancel_on_retry(scheduler, request):
        add(scheduler, request)
        if request.skips_queue:
            speech.cancel()

    monkeypatch.setattr(Scheduler, "add", cancel_on_retry)
    with mini.start(Request(TEXT, seed=1), retry=True) as speech, pytest.raises(tts.SpeechCancelledError):
        list(speech)
    assert len(seeds) <= 2
    eventually(lambda: not mini.runtime.engine.stats().rows_in_use)  # A last step must not reach the next test.


@FAULTS
def test_book_never_keeps_failed_take(mini, monkeypatch, tmp_path, fault):
    (source := tmp_path / "a.txt").write_text(TEXT)

    def make(times):
        with monkeypatch.context() as patch:
            seeds = fail_segments(patch, "middle", fault, times)
            book = tts.make_audiobook(source, tmp_path / "a.wav", mini, work=tmp_path)
        assert not any("seed" in notice for notice in book.notices)  # A new seed would redo the whole book.
        return len(seeds), [notice.kind for notice in book.notices], len(list(book.work.glob("*.npz")))

    assert make(times=9) == (3, ["capped"], 2)
    assert make(times=1) == (2, [], 3)
    assert make(times=9) == (0, [], 3)
