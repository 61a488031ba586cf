import json
import time
from contextlib import ExitStack

import openai
import pytest
from support.servers import eventually, is_idle
from support.signals import from_pcm, snr
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

TEXT_SOCKET, REALTIME = "/v1/audio/speech/stream", "/v1/realtime"


def socket(server, path):
    return connect(server.url.replace("http", "ws") + path)


def test_socket_speaks_before_text_ends(server, mini):
    pieces = ["When the rain had stopped, it weighed 2.", "75 kilos."]
    with socket(server, TEXT_SOCKET) as text:
        text.send(json.dumps({"type": "start", "voice": "john", "seed": 2, "sample_rate": 22_050}))
        text.send(json.dumps({"type": "text", "text": pieces[0]}))
        first = text.recv(60)
        text.send(json.dumps({"type": "text", "text": pieces[1]}))
        text.send(json.dumps({"type": "end"}))
        *rest, done = text
    assert json.loads(done) == {"type": "done", "sample_rate": 22_050, "seed": 2, "notices": []}
    assert snr(from_pcm(b"".join([first, *rest])), mini.speak(iter("".join(pieces)), "john", 2).samples) > 60


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        (["{"], "JSON object"),
        ([{"type": "end"}], "blank"),
        ([{"type": "start", "speed": 99}], "speed"),
        ([{"type": "start", "model": "pockett"}, {"type": "text", "text": "Hi."}, {"type": "end"}], "Unknown model"),
        ([{"type": "text", "text": "Hi [pause 99s] there."}, {"type": "end"}], "60"),
        ([{"type": "text", "text": " " * 60_000}] * 2, "limit of 100,000"),
    ],
)
def test_socket_error_on_bad_text(server, messages, cause):
    with socket(server, TEXT_SOCKET) as text:
        for message in messages:
            text.send(message if isinstance(message, str) else json.dumps(message))
        while isinstance(reply := text.recv(60), bytes):
            pass
        assert cause in json.loads(reply)["error"]["message"]
        with pytest.raises(ConnectionClosed, match="1008"):
            text.recv(60)
    eventually(lambda: is_idle(server.url))


def test_idle_sockets_hold_no_slot_and_close(server, configure, conversations):
    configure(max_requests=1)
    with ExitStack() as stack:
        idle = [stack.enter_context(socket(server, path)) for path in (TEXT_SOCKET, REALTIME, TEXT_SOCKET)]
        assert (
            openai.OpenAI(base_url=f"{server.url}/v1", api_key="-")
            .audio.speech.create(model="tts-1", voice="alloy", input="Hi.")
            .content
        )
        idle[2].send(json.dumps({"type": "text", "text": "And then it stalls"}))
        for conversation in conversations:
            conversation.idle_seconds = 0.5
        for each in idle:
            list(each)
            assert each.close_code == 1001
    eventually(lambda: is_idle(server.url))


def test_oversized_message_closes_socket(server):
    with socket(server, TEXT_SOCKET) as text, pytest.raises(ConnectionClosed, match="1009"):
        text.send("x" * (2**21 + 1))
        text.recv(60)


@pytest.mark.parametrize("first", ["", " \n", "A word"])
def test_blank_text_holds_no_slot(server, conversations, first):
    def admitted():
        return server.service.metrics.registry.get_sample_value("tts_requests_total", {"route": "text_socket"}) or 0

    expected = admitted() + bool(first.strip())
    with socket(server, TEXT_SOCKET) as text, pytest.raises(ConnectionClosed, match="1001"):
        text.send(json.dumps({"type": "text", "text": first}))
        eventually(lambda: admitted() == expected)
        conversations[0].idle_seconds = 0.5
        for blank in ["", " ", "\u200b"] * 200:
            text.send(json.dumps({"type": "text", "text": blank}))
            time.sleep(0.05)  # This paces the client.
    assert admitted() == expected
    eventually(lambda: is_idle(server.url))


def test_unknown_field_gets_one_notice(server):
    def notices_after(*messages):
        for message in messages:
            text.send(json.dumps(message))
        events = (json.loads(each) for each in text if isinstance(each, str))
        return next(event for event in events if event["type"] in ("done", "cancelled")).get("notices")

    with socket(server, TEXT_SOCKET) as text:
        words = {"type": "text", "turn": 1, "text": "Hi. ", "voice": "john"}
        first, second = notices_after({"type": "start", "format": "mulaw"}, words, words, {"type": "end", "turn": 1})
        assert "'format'" in first and "response_format" in first and "'voice'" in second
        assert notices_after({"type": "text", "turn": 2, "text": "Hi."}, {"type": "end", "turn": 2}) == []
        (notice,) = notices_after({"type": "cancel", "turn": 2, "playd": 0.1})
        assert "'playd'" in notice
