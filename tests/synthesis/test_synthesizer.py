import inspect
import json
import pickle
import threading
from itertools import count, pairwise

import numpy as np
import pytest
import soundfile
from support.signals import snr

import tts
from benchmarks.scoring import resample_for_scoring
from benchmarks.texts import long_text
from tts.audio.level import active_rms
from tts.synthesis.planning import Plan
from tts.synthesis.request import Request


def heard(whisper, audio, start=0.0, end=None):
    clip = audio.samples[round(start * audio.sample_rate) : end and round(end * audio.sample_rate)]
    return whisper.normalize(whisper.transcribe([resample_for_scoring(clip, audio.sample_rate)])[0]).strip()


def gaps(audio):
    """The lengths of the stretches of pure silence, in seconds."""
    edges = np.flatnonzero(np.diff(np.r_[1, audio.samples != 0, 1]))
    return [length for length in (edges[1::2] - edges[::2]) / audio.sample_rate if length > 0.02]


def test_stream_matches_speak(mini, tmp_path):
    chunks, whole = list(mini.stream(long_text(2), "john", 5)), mini.speak(long_text(2), "john", 5)
    assert len(chunks) > 3 and {(c.samples.dtype.name, c.samples.ndim, c.sample_rate) for c in chunks} == {
        ("float32", 1, 22_050)
    }
    assert snr(np.concatenate([chunk.samples for chunk in chunks]), whole.samples) > 60
    whole.save(tmp_path / "a.flac")
    assert soundfile.info(tmp_path / "a.flac").frames == len(whole.samples) and whole.seed == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": ""}, "blank"),
        ({"text": " \n"}, "blank"),
        ({"text": None}, "must be a string"),
        ({"text": "Привет, мир."}, "Cyrillic"),
        ({"text": 'Hi <voice name="nobody">there'}, "ljspeech"),
        ({"text": "Hi [pause 61s]"}, "60"),
        ({"voice": "nobody"}, "ljspeech, john"),
        ({"voice": ["john"]}, "ljspeech, john"),
        *[({"seed": seed}, "seed") for seed in (-1, 1.5, "abc", True, 2**64, float("nan"))],
        *[({"temperature": value}, "temperature") for value in (-1, 9, "hot", float("nan"))],
        *[({"speed": value}, "0.25 to 4") for value in (0.2, 4.1, "fast", float("nan"))],
        ({"pronunciations": ["a"]}, "Pronunciations"),
    ],
)
def test_bad_input_is_refused_at_once(mini, arguments, message):
    with pytest.raises(tts.InputError, match=message):
        mini.stream(**{"text": "Hello."} | arguments)


@pytest.mark.parametrize("text", ["...", "?!...", "🙂"])
def test_blank_text_gives_short_silence(mini, text):
    steps = mini.runtime.engine.stats().steps
    audio = mini.speak(text)
    assert 0.1 < audio.seconds < 1 and not audio.samples.any() and mini.runtime.engine.stats().steps == steps


def test_3000_unpunctuated_words_are_spoken(tiny, mini):
    marks = tiny.speak("river " * 3000, seed=0).marks
    assert sum(len(mark.text.split()) for mark in marks) == 3000
    assert tiny.speak("Hello.").seconds > 0.5
    segments = list(Plan(Request("river " * 3000), mini.library.catalogue))
    assert sum(len(segment.sentence.words) for segment in segments) == 3000
    assert max(len(segment.prompt.tokens) for segment in segments) <= mini.model.max_tokens


def test_unpunctuated_text_keeps_last_words(mini, whisper):
    audio = mini.speak(long_text(8).lower().replace(".", "").replace("?", "") + " under the purple umbrella.", seed=0)
    assert heard(whisper, audio, audio.seconds - 4).endswith("under the purple umbrella")


def test_numbered_steps_stay_in_order(tiny):
    text = " ".join(f"This is step {number}." for number in range(1, 41))
    marks = tiny.speak(text).marks
    assert " ".join(mark.text for mark in marks) == text and [mark.sentence for mark in marks] == list(range(40))
    assert all(a.start < a.end <= b.start for a, b in pairwise(marks))


def test_word_times_match_source_text(mini, whisper):
    text = "Each **ticket** for the museum costs $12.50 during the summer."
    audio = mini.speak(text, seed=1, speed=0.9)
    assert [mark.text for mark in audio.marks] == text.replace("*", "").split()
    price = audio.marks[6]
    assert text[price.first : price.last] == "$12.50"
    assert heard(whisper, audio, 0, price.start) == "each ticket for the museum costs"
    assert heard(whisper, audio, price.end) == "during the summer"


def test_natural_and_tagged_pauses(mini):
    heading, sentence, paragraph, item = gaps(mini.speak("# Plan\n\nWe wake. We eat.\n\n- Rice\n- Tea", seed=0))
    assert sentence < item < min(heading, paragraph)
    assert gaps(mini.speak("The boat drifted\ntowards the shore.", seed=0)) == []
    tagged = mini.speak("[pause 3s] Wait. [pause:0.5s] Go. [pause 100ms]", seed=0, speed=2)
    assert gaps(tagged) == pytest.approx([3, 0.5, 0.1], abs=0.03)


def test_dialogue_keeps_loudness_without_clicks(mini):
    audio = mini.speak(f"{long_text(2)} [voice john] {long_text(2)}", seed=0)
    change = round(next(mark.start for mark in audio.marks if mark.sentence == 2) * audio.sample_rate)
    parts = np.split(audio.samples, [change])
    assert [20 * np.log10(active_rms(part, audio.sample_rate)) for part in parts] == pytest.approx([-20, -20], abs=2.5)
    assert pitch(parts[0]) > 1.4 * pitch(parts[1])
    assert np.abs(audio.samples).max() < 1 and np.abs(audio.samples[[0, 1, -2, -1]]).max() < 1e-4


def pitch(samples, rate=22_050):
    frames = samples[: len(samples) // 1024 * 1024].reshape(-1, 1024)
    loud = frames[frames.std(1) > 0.08]
    correlation = np.fft.irfft(np.abs(np.fft.rfft(loud, 2048)) ** 2)
    return rate / np.median(55 + correlation[:, 55:300].argmax(1))


@pytest.mark.parametrize("speed", [0.25, 0.5, 2, 4])
def test_speed_keeps_pitch(mini, speed):
    plain, changed = (
        mini.speak("Count the boats slowly, and then go home.", seed=0, speed=each) for each in (1, speed)
    )
    assert changed.seconds == pytest.approx(plain.seconds / speed, rel=0.04)
    assert pitch(changed.samples) == pytest.approx(pitch(plain.samples), rel=0.1)


def test_pronunciations_from_mapping_or_file(mini, tmp_path):
    (file := tmp_path / "list.txt").write_text("SQL = sequel\r\n", encoding="utf-16")
    expected = mini.speak("I like sequel.", seed=0).samples
    for listed in ({"SQL": "sequel"}, file):
        assert snr(mini.speak("I like SQL.", seed=0, pronunciations=listed).samples, expected) > 60


def test_unreadable_words_are_reported(mini):
    assert "Cyrillic" in mini.speak("She wrote привет on the card.").notices[0]


def test_live_text_starts_at_first_clause(mini):
    text, first_sound = "When the rain had stopped, it weighed 2.75 kilos. We walked home.", threading.Event()

    def writer():
        yield "When the rain had stopped, it weighed 2."
        assert first_sound.wait(60)
        yield "75 kilos. We walked home."

    speech = mini.stream(writer(), seed=0)
    chunks = [next(speech)]
    first_sound.set()
    samples = np.concatenate([chunk.samples for chunk in [*chunks, *speech]])
    assert snr(samples, mini.speak(iter(text), seed=0).samples) > 60


def test_writer_error_follows_earlier_speech(mini):
    def writer():
        yield "This much is fine. And "
        raise OSError("the language model went away")

    marks = []
    with pytest.raises(OSError, match="went away"):
        for chunk in mini.stream(writer()):
            marks += chunk.marks
    assert marks[-1].text == "fine."


def test_first_audio_precedes_later_tokenization(mini, monkeypatch):
    planned, plan = [], mini.model.tokenize
    monkeypatch.setattr(mini.model, "tokenize", lambda text: planned.append(text) or plan(text))
    with mini.stream(long_text(2000)) as speech:
        next(speech)
    assert len(planned) == 1


def test_cancel_stops_text_front_end(mini):
    pulled, reader = count(), []

    def pieces():
        reader.append(threading.current_thread())
        while (number := next(pulled)) < 500:
            if number == 3:
                speech.cancel()
            yield "| " * 50

    speech = mini.stream(pieces())
    with pytest.raises(tts.SynthesisError, match="stopped"):
        list(speech)
    reader[0].join()
    assert next(pulled) <= 5


def test_notice_is_string_with_kind(mini):
    (notice,) = pickle.loads(pickle.dumps(mini.speak("She wrote привет on the card.").notices))
    assert notice.kind == "unread" and json.loads(json.dumps(notice)) == notice


def test_stream_and_speak_signatures_match_request(mini):
    for method in (mini.stream, mini.speak):
        text, *options = inspect.signature(method).parameters.values()  # Only `stream` takes async text.
        assert text.name == "text" and options == list(inspect.signature(Request).parameters.values())[1:]
        with pytest.raises(TypeError, match="sped"):
            method("Hello.", sped=2)
