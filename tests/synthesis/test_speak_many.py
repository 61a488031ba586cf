"""Whole clips: many at once, and the ways to keep one."""

import base64
import io
import re
import wave
from unittest.mock import Mock

import pytest
from support.signals import decode, snr

import tts

TEXTS = ["One for the road.", "🙂", "Two parts. [pause 1s] Both are here. [pause 0.5s]", "[voice john] Three."]


def test_speak_many_matches_speak(mini):
    for text, clip in zip(TEXTS, mini.speak_many(iter(TEXTS), seed=4, speed=1.2), strict=True):
        alone = mini.speak(text, seed=4, speed=1.2)
        assert (clip.marks, clip.seed, len(clip.samples)) == (alone.marks, 4, len(alone.samples))
        assert not alone.samples.any() or snr(clip.samples, alone.samples) > 60
    assert mini.speak_many([]) == []


def test_speak_many_shares_steps(mini, monkeypatch):
    executor = mini.runtime.engine.executor

    def steps(texts):
        monkeypatch.setattr(executor, "interceptor", step := Mock(side_effect=executor.run))
        mini.speak_many(texts, seed=0)
        return step.call_count

    assert steps(TEXTS[:1] * 8) < 5 * steps(TEXTS[:1])


@pytest.mark.parametrize(
    ("texts", "message"), [("Hi.", "list of texts"), (["Hi.", " "], r"texts\[1\].*blank"), (["Hi.", 7], "not int")]
)
def test_speak_many_names_bad_text(mini, texts, message):
    with pytest.raises(tts.InputError, match=message):
        mini.speak_many(texts)


def test_audio_file_object_and_notebook_display(mini, tmp_path):
    audio, buffer = mini.speak("Hello there.", seed=0), io.BytesIO()
    buffer.write(b"kept")
    audio.save(buffer)
    buffer.seek(0)
    assert buffer.read(4) == b"kept" and wave.open(buffer).getnframes() == len(audio.samples)  # noqa: SIM115
    with (tmp_path / "a.flac").open("wb") as file:
        audio.save(file)
    audio.save(tmp_path / "b.flac")
    assert (tmp_path / "a.flac").read_bytes() == (tmp_path / "b.flac").read_bytes()
    with pytest.raises(tts.InputError, match="wb"):
        audio.save(io.StringIO())
    samples, rate = decode(base64.b64decode(re.search(r'<audio .*base64,(.*)"', audio._repr_html_())[1]))
    assert len(samples) / rate == pytest.approx(audio.seconds, abs=0.1) and samples.std() > 0.02
