"""Through OpenAI's SDK. It builds events without checking them, so the fixture checks each against its types."""

import base64
import json

import av
import numpy as np
import openai
import pytest
import soxr
from openai.types.realtime import RealtimeServerEvent
from pydantic import TypeAdapter
from support.servers import rows_freed_within_two_steps
from support.signals import from_pcm, snr
from websockets.exceptions import ConnectionClosed

from benchmarks.texts import TWENTY_WORDS, long_text
from tts.web.api.options import SpeechOptions
from tts.web.api.realtime.fields import apply_settings, extract_script

EVENTS = TypeAdapter(RealtimeServerEvent)


@pytest.fixture
def realtime(server):
    sdk = openai.OpenAI(websocket_base_url=server.url.replace("http", "ws") + "/v1", api_key="unused")
    with sdk.realtime.connect(model="gpt-realtime") as connection:
        connection.recv = lambda: EVENTS.validate_python(json.loads(connection.recv_bytes()))
        assert connection.recv().type == "session.created"
        yield connection


def message(text, role="user", **fields):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}], **fields}


def create(realtime, text, **fields):
    realtime.response.create(response={"input": [message(text)], **fields})


def said(realtime):
    return until(realtime, "response.done")[-1].response.output[0].content[0].transcript


def until(realtime, kind):
    events = [realtime.recv()]
    while events[-1].type != kind:
        events.append(realtime.recv())
    return events


def audio_of(events):
    return from_pcm(
        b"".join(base64.b64decode(event.delta) for event in events if event.type == "response.output_audio.delta")
    )


def test_realtime_responses_keep_order_and_metadata(realtime, mini):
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
        assert snr(audio_of(events), soxr.resample(mini.speak(text, ours, 3, speed=1.5).samples, 22_050, 24_000)) > 60


def test_realtime_cancels_running_and_queued_responses(realtime, server, monkeypatch):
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


def test_realtime_survives_bad_events(realtime):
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


def test_realtime_event_order_and_timestamps(realtime):
    create(realtime, text := f"{TWENTY_WORDS} **So** it went.\n")
    events = until(realtime, "response.done")
    assert [event.type for event in events if not event.type.endswith("delta")] == [
        *("response.created", "response.output_item.added", "conversation.item.added", "response.content_part.added"),
        *("response.output_audio.done", "response.output_audio_transcript.done", "response.content_part.done"),
        *("conversation.item.done", "response.output_item.done", "response.done"),
    ]
    deltas = [event for event in events if event.type == "response.output_audio_transcript.delta"]
    assert "".join(event.delta for event in deltas) == events[-1].response.output[0].content[0].transcript == text
    assert [mark["text"] for e in deltas for mark in e.model_extra.get("marks", ())] == text.replace("*", "").split()
    assert events[4] is deltas[0] and len({event.item_id for event in events if hasattr(event, "item_id")}) == 1


def test_system_item_is_not_spoken(realtime):
    realtime.response.create(response={"input": [message("Be kind.", "system"), message("Hello.")]})
    assert said(realtime) == "Hello."
    for item in (message("Be kind.", "system"), message("Not this.", id="gone"), message("Again.", id="kept")):
        realtime.conversation.item.create(item=item)
    realtime.conversation.item.delete(item_id="gone")
    realtime.response.create()
    assert said(realtime) == "Again."
    realtime.response.create(response={"input": [{"type": "item_reference", "id": "kept"}], "conversation": "none"})
    assert said(realtime) == "Again."


def test_script_is_extracted_from_instructions(realtime, mini):
    script = "\nSay exactly the following:\nNote: it is late.\n"
    realtime.response.create(response={"input": [], "instructions": script, "seed": 1})
    expected = mini.speak("Note: it is late.", seed=1).samples
    assert snr(audio_of(until(realtime, "response.done")), soxr.resample(expected, 22_050, 24_000)) > 60
    realtime.response.create(response={"input": [], "instructions": "Greet the caller."})
    assert "Say exactly" in until(realtime, "response.done")[-1].response.status_details.error.message
    fields, line = extract_script({"instructions": "Whisper. Say exactly the following, and no more: Hi."})
    assert (apply_settings(SpeechOptions(), fields).instructions, line) == ("Whisper.", "Hi.")
    pipecats = "You are a text-to-speech engine. Do not answer.\n\nDelivery instructions: Whisper."
    assert apply_settings(SpeechOptions(), {"instructions": pipecats}).instructions == "Whisper."


def test_truncated_item_keeps_played_text(realtime):
    create(realtime, TWENTY_WORDS)
    events = until(realtime, "response.done")
    item = events[-1].response.output[0].id
    fourth = [mark for event in events for mark in event.model_extra.get("marks", ())][3]
    for fault in ({"audio_end_ms": 99_000}, {"audio_end_ms": -1}, {"item_id": "unknown"}, {"content_index": 1}):
        realtime.conversation.item.truncate(**{"item_id": item, "content_index": 0, "audio_end_ms": 0} | fault)
        assert [realtime.recv().error.param] == list(fault)
    realtime.conversation.item.truncate(item_id=item, content_index=0, audio_end_ms=round(1000 * fourth["end"]))
    realtime.conversation.item.retrieve(item_id=item)
    truncated, retrieved = realtime.recv(), realtime.recv()
    assert truncated.transcript == retrieved.item.content[0].transcript == TWENTY_WORDS[: fourth["last"]]


def test_truncate_cancels_active_response(realtime):
    create(realtime, long_text(400))
    item = until(realtime, "response.output_audio.delta")[-1].item_id
    realtime.conversation.item.truncate(item_id=item, content_index=0, audio_end_ms=0)
    *_, done, truncated = until(realtime, "conversation.item.truncated")
    assert (done.response.status, done.response.output[0].status, truncated.transcript) == (
        "cancelled",
        "incomplete",
        "",
    )


@pytest.mark.parametrize(("kind", "codec"), [("audio/pcma", "pcm_alaw"), ("audio/pcmu", "pcm_mulaw")])
def test_mulaw_and_alaw_decode_to_speech(realtime, mini, kind, codec):
    realtime.session.update(session={"type": "realtime", "audio": {"output": {"format": {"type": kind}}}})
    assert realtime.recv().session.audio.output.format.type == kind
    create(realtime, "Hello there.", seed=1)
    events = until(realtime, "response.done")
    data = b"".join(base64.b64decode(event.delta) for event in events if event.type == "response.output_audio.delta")
    decoder = av.CodecContext.create(codec, "r")
    decoder.sample_rate, decoder.layout = 8000, "mono"
    samples = np.concatenate([frame.to_ndarray()[0] for frame in decoder.decode(av.Packet(data))]) / 32768
    assert snr(samples, soxr.resample(mini.speak("Hello there.", seed=1).samples, 22_050, 8000)) > 30


def test_realtime_refuses_unknown_model(server, realtime):
    realtime.send({"type": "session.update", "session": {"type": "realtime", "model": "pockett"}})
    assert "Unknown model 'pockett'" in realtime.recv().error.message
    sdk = openai.OpenAI(websocket_base_url=server.url.replace("http", "ws") + "/v1", api_key="unused")
    with sdk.realtime.connect(model="pockett") as refused:
        assert refused.recv().error.param == "model"
        with pytest.raises(ConnectionClosed, match="1008"):
            refused.recv()
