"""mini opens with little silence, so these tests make it open each segment with as much as other models do."""

from dataclasses import replace

import numpy as np
import pytest

from tts.audio.onset import find_onset
from tts.models.mini.runner import _Row

TEXT = "Fish swim fast. He said so."
SILENT_SAMPLES = 8800  # 0.4 s


@pytest.fixture
def delay_speech(monkeypatch, mini):
    original, seconds = _Row.output, SILENT_SAMPLES / mini.sample_rate

    def output(row, samples):
        silence = np.zeros(SILENT_SAMPLES * (row.vocoder_calls == 1), np.float32)
        result = original(row, np.concatenate([silence, samples]))
        return replace(result, token_starts=tuple(start + seconds for start in result.token_starts))

    return lambda: monkeypatch.setattr(_Row, "output", output)


@pytest.mark.parametrize("speed", [1, 2])
def test_first_silence_moves_to_the_end_and_words_keep_their_times(mini, delay_speech, speed):
    usual = mini.speak(TEXT, "john", 1, speed=speed)
    delay_speech()
    delayed, added = mini.speak(TEXT, "john", 1, speed=speed), SILENT_SAMPLES / mini.sample_rate / speed
    assert find_onset(delayed.samples, mini.sample_rate) / mini.sample_rate < 0.02
    shifts = [late.end - early.end for late, early in zip(delayed.marks, usual.marks, strict=True)]
    assert shifts == pytest.approx([0, 0, 0, added, added, added], abs=0.002)  # The pause between sentences is kept.
    assert delayed.seconds == pytest.approx(usual.seconds + 2 * added, abs=0.01)


def test_silence_stays_without_levelling(mini, delay_speech):
    delay_speech()
    assert find_onset(mini.speak(TEXT, level=False).samples, mini.sample_rate) >= SILENT_SAMPLES


def test_marks_point_at_the_same_sound_with_and_without_trimming(mini):
    def seconds_from_vowel_to_second_word(audio):
        first_word = np.abs(audio.samples[: round(audio.marks[1].start * audio.sample_rate)])
        return audio.marks[1].start - np.argmax(first_word > 0.2 * first_word.max()) / audio.sample_rate

    raw, trimmed = (mini.speak("The end.", "john", 1, level=level) for level in (False, True))
    assert raw.marks[1].start - trimmed.marks[1].start > 0.02
    assert seconds_from_vowel_to_second_word(trimmed) == pytest.approx(
        seconds_from_vowel_to_second_word(raw), abs=0.005
    )
