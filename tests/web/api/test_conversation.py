"""Turns on `/v1/audio/speech/stream`."""

import gc
import json
import weakref

import pytest
from support.servers import eventually, is_idle, rows_freed_within_two_steps
from support.signals import from_pcm, snr
from websockets.sync.client import connect

from benchmarks.scoring import resample_for_scoring
from benchmarks.texts import TWENTY_WORDS, long_text
from tts import Speech


class Client:
    def __init__(self, socket):
        self.socket = socket

    def send(self, kind, turn=None, **fields):
        self.socket.send(json.dumps({"type": kind, "turn": turn, **fields}))

    def say(self, turn, text, **options):
        self.send("start", turn, **options)
        self.send("text", turn, text=text)
        self.send("end", turn)

    def until(self, kind):
        """The audio and the events, up to one of that kind."""
        audio, events = b"", []
        while not events or events[-1]["type"] != kind:
            if isinstance(message := self.socket.recv(60), bytes):
                audio += message
            else:
                events.append(json.loads(message))
                assert kind == "error" or events[-1]["type"] != "error", events[-1]
        return from_pcm(audio), events


@pytest.fixture
def client(server):
    with connect(server.url.replace("http", "ws") + "/v1/audio/speech/stream", max_queue=None) as socket:
        yield Client(socket)
    eventually(lambda: is_idle(server.url))


def test_turns_keep_order_options_and_timestamps(client, mini):
    client.send("start", seed=2, sample_rate=22_050)
    client.send("text", "a", text="The first ")
    client.say(7, "The second.", voice="john")
    client.send("text", "a", text="of two.")
    client.send("end", "a")
    for turn, text, voice in (("a", "The first of two.", None), (7, "The second.", "john")):
        audio, (started, *timed, done) = client.until("done")
        expected = mini.speak(iter([text]), voice, 2)
        assert started == {"type": "started", "turn": turn, "sample_rate": 22_050, "seed": 2} and done["turn"] == turn
        assert snr(audio, expected.samples) > 60 and timed[0]["span"] == [0, len(text)]
        marks = [(mark["text"], mark["end"]) for event in timed for mark in event.get("marks", ())]
        assert marks == [(mark.text, round(mark.end, 3)) for mark in expected.marks]


def test_auto_flush_and_explicit_flush(client):
    def words_until(last):
        words = []
        while last not in words:
            words += [mark["text"] for mark in client.until("marks")[1][-1].get("marks", ())]
        return " ".join(words)

    client.send("text", 1, text="Let me check that for you.")
    assert words_until("you.") == "Let me check that for you."
    client.send("text", 1, text=" One moment")
    client.send("flush", 1)
    assert words_until("moment") == "One moment"


@pytest.mark.parametrize("start", [{"turn": 1, "flush_seconds": None}, {}], ids=["turned off", "no turns"])
def test_sentence_is_held_without_auto_flush(client, configure, start):
    configure(flush_seconds=0)
    client.socket.send(json.dumps({"type": "start", **start}))
    client.send("text", start.get("turn"), text="Let me check.")
    with pytest.raises(TimeoutError):
        client.socket.recv(0.5)


def test_single_turn_timestamps_are_opt_in(client):
    client.say(None, "Hello there.", marks=True)
    events = client.until("done")[1]
    assert [mark["text"] for event in events for mark in event.get("marks", ())] == ["Hello", "there."]


def test_cancel_reports_text_of_sent_audio(client, server, monkeypatch):
    text = long_text(400)
    with rows_freed_within_two_steps(server.service.default.runtime.engine, monkeypatch):
        client.send("text", "long", text=text)
        client.say("next", "Never spoken.")
        heard, events = [], []
        while sum(map(len, heard)) < 48_000:
            audio, more = client.until("marks")
            heard, events = [*heard, audio], events + more
        client.send("cancel")
        audio, (*more, cancelled) = client.until("cancelled")
    seconds = sum(map(len, [*heard, audio])) / 24_000
    assert cancelled["turn"] == "long" and cancelled["seconds"] == pytest.approx(seconds, abs=0.06)
    ended = [mark["last"] for e in events + more for mark in e.get("marks", ()) if mark["end"] < seconds]
    assert text.startswith(cancelled["text"]) and len(text[max(ended) : len(cancelled["text"])].split()) <= 1
    assert len(cancelled["text"]) >= max(ended)
    assert client.until("cancelled")[1] == [{"type": "cancelled", "turn": "next", "text": "", "seconds": 0}]
    client.send("text", "long", text="This was on its way.")
    client.say("after", "Yes?")
    assert {event["turn"] for event in client.until("done")[1]} == {"after"}


def test_cancel_after_done_reports_played_text(client, whisper):
    client.say(1, TWENTY_WORDS, seed=1)
    audio, events = client.until("done")
    played = [mark for event in events for mark in event.get("marks", ())][8]["end"]
    client.send("cancel", 1, played=played)
    said = client.until("cancelled")[1][0]["text"]
    (heard,) = whisper.transcribe([resample_for_scoring(audio[: round(played * 24_000)], 24_000)])
    assert said.split() == TWENTY_WORDS.split()[:9] and whisper.normalize(said) == whisper.normalize(heard)


@pytest.mark.parametrize(
    ("messages", "turn", "cause"),
    [
        (["{"], None, "JSON object"),
        ([{"type": "text", "turn": [1]}], None, "whole number"),
        ([{"type": "text", "text": "Hi."}], None, "turn"),
        ([{"type": "start", "speed": 99}], None, "speed"),
        ([{"type": "text", "turn": 0, "text": "Again."}], None, "is over"),
        ([{"type": "cancel", "turn": "unknown"}], None, "No such turn"),
        ([{"type": "cancel", "turn": 0, "played": -1}], None, "played"),
        ([{"type": "start", "turn": 1, "flush_seconds": -1}, {"type": "text", "turn": 1, "text": "Hi."}], 1, "flush"),
        ([{"type": "start", "turn": 1, "voice": "nobody"}, {"type": "text", "turn": 1, "text": "Hi."}], 1, "john"),
        ([{"type": "text", "turn": 1, "text": 7}], 1, "text"),
        ([{"type": "shout", "turn": 1}], 1, "flush"),
        ([{"type": "end", "turn": 1}], 1, "blank"),
        ([{"type": "text", "turn": 1, "text": " " * 60_000}] * 2, 1, "limit of 100,000"),
    ],
)
def test_conversation_survives_bad_message(client, messages, turn, cause):
    client.say(0, "🙂")
    client.until("done")
    for message in messages:
        client.socket.send(message if isinstance(message, str) else json.dumps(message))
    (error,) = client.until("error")[1]
    assert error.get("turn") == turn and cause in error["error"]["message"]
    client.send("ping")
    client.say(2, "Hi.")
    audio, events = client.until("done")
    assert audio.std() > 0.02 and {event["turn"] for event in events} == {2}


def test_only_active_turn_needs_a_slot(client, server, configure):
    configure(max_requests=0)
    client.say(1, "Hi.")
    assert client.until("error")[1][0]["error"]["code"] == "server_busy"
    configure(max_requests=1)
    client.say(2, "Hi.")
    client.until("done")
    eventually(lambda: is_idle(server.url))


def test_turn_history_is_bounded(client, monkeypatch):
    monkeypatch.setattr("tts.web.api.turns.TURN_OVERHEAD_CHARACTERS", 30_000)
    made, start = weakref.WeakSet(), Speech.__init__
    monkeypatch.setattr(Speech, "__init__", lambda speech, *parts: made.add(speech) or start(speech, *parts))
    for turn in range(6):
        client.send("text", turn, text="Yes. And")
        client.until("started")
        client.send("end" if turn % 3 else "cancel", turn)
        client.until("done" if turn % 3 else "cancelled")
    client.send("cancel", 0)
    assert "No such turn" in client.until("error")[1][0]["error"]["message"]
    eventually(lambda: gc.collect() >= 0 and not made)
