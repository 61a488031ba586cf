"""SSML takes effect in the audio, by each way in."""

import json
import threading

import httpx
import numpy as np
import pytest
import soundfile
import soxr
from support.signals import from_pcm, snr
from websockets.sync.client import connect

from tts.cli import main

SSML = (
    '<speak>Good morning.<break time="1s"/><voice name="John"><prosody rate="50%">Good night.</prosody></voice>'
    '<mark name="end"/></speak>'
)


@pytest.fixture(scope="module")
def expected(mini):
    """The same two segments from plain text: one as it is, and one in another voice at half the speed."""
    text = "Good morning.[pause 1s][voice john]Good night."
    first = [chunk.samples for chunk in mini.stream(text, seed=1) if not chunk.span or chunk.span[0] == 0]
    second = [chunk.samples for chunk in mini.stream(text, seed=1, speed=0.5) if chunk.span and chunk.span[0]]
    return np.concatenate(first + second)


@pytest.mark.parametrize("text", [str, iter])
def test_ssml_from_python(mini, expected, text):
    audio = mini.speak(text(SSML), seed=1)
    assert snr(audio.samples, expected) > 60
    assert [notice.kind for notice in audio.notices] == ["ignored"]
    assert [mark.text for mark in audio.marks] == ["Good", "morning.", "Good", "night."]
    slow = mini.speak("Good morning.[pause 1s][voice john]Good night.", seed=1, speed=0.5).marks[3]
    assert audio.marks[3].end - audio.marks[3].start == pytest.approx(slow.end - slow.start, abs=0.02)


def test_ssml_from_command_line(expected, tmp_path, capsys):
    main(["say", SSML, "--model", "mini", "--seed", "1", "-o", str(tmp_path / "a.wav")])
    assert snr(soundfile.read(tmp_path / "a.wav")[0], expected) > 60
    assert "<mark>" in capsys.readouterr().err


def test_ssml_over_http(server, expected):
    body = {"input": SSML, "seed": 1, "response_format": "pcm"}
    reply = httpx.post(f"{server.url}/v1/audio/speech", json=body, timeout=120)
    assert snr(from_pcm(reply.content), soxr.resample(expected, 22_050, 24_000)) > 60
    assert "<mark>" in reply.headers["x-notice"]


def test_ssml_over_socket_in_pieces(server, expected):
    with connect(server.url.replace("http", "ws") + "/v1/audio/speech/stream") as socket:
        pieces = [{"type": "text", "text": SSML[at : at + 3]} for at in range(0, len(SSML), 3)]
        for event in [{"type": "start", "seed": 1}, *pieces, {"type": "end"}]:
            socket.send(json.dumps(event))
        messages = list(socket)
    audio = b"".join(message for message in messages if isinstance(message, bytes))
    assert snr(from_pcm(audio), soxr.resample(expected, 22_050, 24_000)) > 60
    assert "<mark>" in json.loads(messages[-1])["notices"][0]


def test_notice_after_last_audio_is_delivered(mini):
    def pieces():
        yield "Good night. "
        assert heard.wait(60)
        yield "да"

    heard, notices = threading.Event(), []
    for chunk in mini.stream(pieces(), " JOHN "):
        notices += chunk.notices
        if chunk.marks and chunk.marks[-1].text == "night.":
            heard.set()
    assert [notice.kind for notice in notices] == ["unread"]


def test_ssml_rate_times_speed_is_clamped(mini):
    audio = mini.speak('<prosody rate="200%">Good night.</prosody>', seed=1, speed=4)
    assert len(audio.samples) == len(mini.speak("Good night.", seed=1, speed=4).samples)
    assert "0.25 to 4" in audio.notices[0]
