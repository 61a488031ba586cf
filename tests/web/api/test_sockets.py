import base64
import json
import time
from contextlib import ExitStack

import openai
import pytest
import soxr
from support.servers import eventually, is_idle, rows_freed_within_two_steps
from support.signals import from_pcm, snr
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from benchmarks.texts import long_text

TEXT_SOCKET, REALTIME = "/v1/audio/speech/stream", "/v1/realtime"


def socket(server, path):
    return connect(server.url.replace("http", "ws") + path)


@pytest.fixture
def realtime(server):
    sdk = openai.OpenAI(websocket_base_url=server.url.replace("http", "ws") + "/v1", api_key="unused")
    with sdk.realtime.connect(model="gpt-realtime") as connection:
        assert connection.recv().type == "session.created"
        yield connection


def create(realtime, text, **fields):
    message = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
    realtime.response.create(response={"input": [message], **fields})


def until(realtime, kind):
    events = [realtime.recv()]
    while events[-1].type != kind:
        events.append(realtime.recv())
    return events


def audio_of(events):
    return from_pcm(
        b"".join(base64.b64decode(event.delta) for event in events if event.type == "response.output_audio.delta")
    )


def test_realtime_speaks_each_response_in_turn_with_its_metadata(realtime, mini):
    output = {"format": {"type": "audio/pcm", "rate": 24000}, "speed": 1.5}
    realtime.send({"type": "session.update", "session": {"type": "realtime", "seed": 3, "audio": {"output": output}}})
    assert realtime.recv().session.audio.output.speed == 1.5
    requests = [("Hello there.", "echo", "john"), ("And again.", "marin", "ljspeech")]
    for text, voice, _ in requests:
        create(realtime, text, audio={"output": {"voice": voice}}, metadata={"context_id": text})
    for text, _, ours in requests:
        *events, done = until(realtime, "response.done")
        assert (done.response.status, done.response.metadata) == ("completed", {"context_id": text})
        assert {event.response_id for event in events if "audio" in event.type} == {done.response.id}
        assert snr(audio_of(events), soxr.resample(mini.speak(text, ours, 3, speed=1.5).samples, 22_050, 24_000)) > 40


def test_realtime_cancels_a_running_and_a_waiting_response(realtime, server, monkeypatch):
    with rows_freed_within_two_steps(server.service.default.runtime.engine, monkeypatch):
        create(realtime, long_text(400))
        running = until(realtime, "response.output_audio.delta")[-1].response_id
        create(realtime, "Never spoken.")
        for response in (until(realtime, "response.created")[-1].response.id, running):
            realtime.response.cancel(response_id=response)
            done = until(realtime, "response.done")[-1].response
            assert (done.id, done.status) == (response, "cancelled")
    realtime.response.cancel(response_id=running)
    assert realtime.recv().error.code == "response_cancel_not_active"


def test_realtime_goes_on_after_bad_events(realtime):
    for event in (
        {"type": "input_audio_buffer.commit"},
        {"type": "session.update", "session": 7},
        {"type": "response.create", "response": {"input": [1]}},
    ):
        realtime.send(event)
        assert realtime.recv().error.type == "invalid_request_error"
    create(realtime, "Hi.", audio={"output": {"voice": "nobody"}})
    assert "ljspeech" in until(realtime, "response.done")[-1].response.status_details.error.message
    realtime.conversation.item.create(
        item={"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi."}]}
    )
    realtime.response.create()
    assert audio_of(until(realtime, "response.done")).std() > 0.02


def test_streamed_text_is_spoken_before_it_ends_and_whole_after(server, mini):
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
        ([{"type": "text", "text": "Hi [pause 99s] there."}, {"type": "end"}], "60"),
        ([{"type": "text", "text": " " * 60_000}] * 2, "limit of 100,000"),
    ],
)
def test_bad_streamed_text_gets_an_error_and_no_clean_close(server, messages, cause):
    with socket(server, TEXT_SOCKET) as text:
        for message in messages:
            text.send(message if isinstance(message, str) else json.dumps(message))
        while isinstance(reply := text.recv(60), bytes):
            pass
        assert cause in json.loads(reply)["error"]["message"]
        with pytest.raises(ConnectionClosed, match="1008"):
            text.recv(60)
    eventually(lambda: is_idle(server.url))


def test_idle_sockets_hold_no_place_and_time_out(server, configure):
    configure(max_requests=1, idle_seconds=2)
    with ExitStack() as stack:
        idle = [stack.enter_context(socket(server, path)) for path in (TEXT_SOCKET, REALTIME, TEXT_SOCKET)]
        assert (
            openai.OpenAI(base_url=f"{server.url}/v1", api_key="-")
            .audio.speech.create(model="-", voice="alloy", input="Hi.")
            .content
        )
        idle[2].send(json.dumps({"type": "text", "text": "And then it stalls"}))
        for each in idle:
            list(each)
            assert each.close_code == 1001
    eventually(lambda: is_idle(server.url))


def test_a_message_past_the_limit_closes_the_socket(server):
    with socket(server, TEXT_SOCKET) as text, pytest.raises(ConnectionClosed, match="1009"):
        text.send("x" * (2**21 + 1))
        text.recv(60)


@pytest.mark.parametrize("first", ["", " \n", "A word"])
def test_blank_text_takes_no_place_and_keeps_none(server, configure, first):
    configure(idle_seconds=0.5)
    places = set()
    with socket(server, TEXT_SOCKET) as text, pytest.raises(ConnectionClosed, match="1001"):
        text.send(json.dumps({"type": "text", "text": first}))
        for blank in ["", " ", "\u200b"] * 200:
            text.send(json.dumps({"type": "text", "text": blank}))
            time.sleep(0.05)
            places.add(len(server.service.admission.tickets))
    assert max(places) == bool(first.strip())
    eventually(lambda: is_idle(server.url))
