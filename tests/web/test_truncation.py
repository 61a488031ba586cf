"""Each protocol reports a segment that reached its length cap. The Wyoming and page tests are with their clients."""

import json

import httpx
import openai
from gradio_client import Client
from openai.types.realtime import ResponseDoneEvent
from support.faults import fail_segments
from support.servers import reports_truncation
from websockets.sync.client import connect


def test_http_logs_and_counts_truncation(server, monkeypatch, caplog):
    sdk = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")
    with reports_truncation(server, "http", monkeypatch, caplog):
        assert sdk.audio.speech.create(model="tts-1", voice="alloy", input="Hello there.").content


def test_sse_reports_truncation(server, monkeypatch, caplog):
    with reports_truncation(server, "http", monkeypatch, caplog):
        reply = httpx.post(f"{server.url}/v1/audio/speech", json={"input": "Hi.", "stream_format": "sse"}, timeout=60)
    done = json.loads(reply.text.rpartition("data: ")[2])
    assert done["truncated"] is True and len(done["notices"]) == 1


def test_text_socket_reports_truncation(server, monkeypatch, caplog):
    with (
        reports_truncation(server, "text_socket", monkeypatch, caplog),
        connect(server.url.replace("http", "ws") + "/v1/audio/speech/stream") as socket,
    ):
        socket.send(json.dumps({"type": "text", "text": "Hi."}))
        socket.send(json.dumps({"type": "end"}))
        done = json.loads(list(socket)[-1])
    assert done["truncated"] is True and len(done["notices"]) == 1


def test_realtime_reports_truncation(server, monkeypatch, caplog):
    sdk = openai.OpenAI(websocket_base_url=server.url.replace("http", "ws") + "/v1", api_key="unused")
    with (
        reports_truncation(server, "realtime", monkeypatch, caplog),
        sdk.realtime.connect(model="gpt-realtime") as connection,
    ):
        connection.response.create(response={"instructions": "Say exactly: Hi."})
        done = next(event for event in connection if event.type == "response.done")
    response = ResponseDoneEvent.model_validate(done.to_dict()).response
    assert response.status == response.status_details.type == response.output[0].status == "incomplete"
    assert response.status_details.reason == "max_output_tokens"
    assert len(response.notices) == 1


def test_whole_file_responses_retry_segments(server, monkeypatch, caplog, tmp_path):
    seeds = fail_segments(monkeypatch, "Hi", "capped", times=1)
    Client(server.url, verbose=False, download_files=tmp_path).predict("Hi.", seed=1, api_name="/speak")
    assert len(seeds) == 2
    body = {"input": "Hi.", "seed": 1, "response_format": "flac"}
    assert "x-notice" not in httpx.post(f"{server.url}/v1/audio/speech", json=body, timeout=60).headers
    assert "outcome=truncated" not in caplog.text


def test_gradio_reports_truncation(server, monkeypatch, caplog, tmp_path):
    client = Client(server.url, verbose=False, download_files=tmp_path)
    with reports_truncation(server, "gradio", monkeypatch, caplog):
        assert client.predict("Hi.", api_name="/speak").endswith(".wav")
    with reports_truncation(server, "gradio", monkeypatch, caplog):
        assert any("notices" in chunk for chunk in client.submit("Hi.", api_name="/stream"))
