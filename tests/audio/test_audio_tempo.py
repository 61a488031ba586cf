import numpy as np
import pytest
from audio_signals import RATE, cut_at_random, pitch_of, syllables, tone

from tts.audio.tempo import Tempo
from tts.errors import InputError
from tts.synthesis.request import Request

SPEEDS = [0.25, 0.4, 0.5, 0.9, 1.25, 2, 3, 4]


def stretched(chunks, speed):
    tempo = Tempo(speed, RATE)
    return np.concatenate([*map(tempo.push, chunks), tempo.finish()])


@pytest.mark.parametrize("speed", SPEEDS)
def test_tempo_keeps_pitch_and_tail(speed):
    output = stretched([tone(2), tone(0.1, pitch=1000)], speed)
    assert len(output) * speed / RATE == pytest.approx(2.1, rel=0.03)
    assert pitch_of(output) == pytest.approx(220, abs=3)
    end = np.flatnonzero(np.abs(output) > 0.1)[-1]
    assert pitch_of(output[end - RATE // 100 : end]) == pytest.approx(1000, abs=100)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("speed", SPEEDS)
def test_tempo_ignores_chunking(speed, seed):
    speech = syllables(1)
    np.testing.assert_array_equal(stretched(cut_at_random(speech, seed), speed), stretched([speech], speed))


@pytest.mark.parametrize("speed", SPEEDS)
def test_tempo_holds_back_little_audio(speed):
    assert len(Tempo(speed, RATE).push(tone(1))) > 0.75 * RATE / speed


@pytest.mark.parametrize("length", [0, 1, 100, 1000])
@pytest.mark.parametrize("speed", [0.25, 1.5, 4])
def test_very_short_input_is_kept(speed, length):
    output = stretched([tone(1)[:length]], speed)
    assert round(length / speed) <= len(output) < (length + 0.05 * RATE) / speed
    assert length < 100 or np.abs(output).max() > 0.1


def test_normal_speed_is_the_identity():
    tempo = Tempo(1.0, RATE)
    np.testing.assert_array_equal(tempo.push(tone(0.01)), tone(0.01))
    assert len(tempo.finish()) == 0


@pytest.mark.parametrize("speed", [0, -1, 0.24, 4.01, 10**400, float("nan"), float("inf"), "2", None, True])
def test_bad_speed_is_refused(speed):
    with pytest.raises(InputError, match=r"0\.25 to 4"):
        Request("Hello.", speed=speed)
