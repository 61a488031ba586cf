"""The MCP tools, through the official client."""

import json
from pathlib import Path

import httpx
import pytest
from gradio.utils import get_upload_folder
from support.mcp_client import MCP_PATH, call_tool, in_session
from support.servers import eventually, is_idle, rows_freed_within_two_steps
from support.signals import decode

from benchmarks.texts import long_text
from tts.web.events import MAX_CHARACTERS

ACCEPT = {"Accept": "application/json, text/event-stream"}


def speak_message(text):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "speak", "arguments": {"text": text}}}


def test_only_the_two_tools_are_listed_and_every_argument_is_described(server):
    tools = in_session(server.url, lambda session: session.list_tools()).tools
    assert [tool.name for tool in tools] == ["speak", "voices"]
    for tool in tools:
        descriptions = [tool.description, *(each["description"] for each in tool.inputSchema["properties"].values())]
        assert all(each.endswith(".") for each in descriptions)
    assert call_tool(server.url, "clone", {}).isError


def test_listed_voice_speaks(server, mini):
    listing = json.loads(call_tool(server.url, "voices", {}).content[0].text)
    voice = next(each for each in listing["voices"] if each["description"].startswith("Male"))
    arguments = {"text": "The boat turned for home. 🙂", "voice": voice["id"], "model": listing["model"]}
    link, summary = (each.text for each in call_tool(server.url, "speak", arguments).content)
    samples, rate = decode(httpx.get(link).content)
    assert link.endswith(".mp3") and samples.std() > 0.02
    assert len(samples) / rate == pytest.approx(mini.speak(arguments["text"], voice="john").seconds, rel=0.3)
    assert summary.endswith("by the model mini. Left out of the speech: 1 emoji.")


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("speak", {"text": "Hi.", "voice": "nobody"}, "Choose one of: ljspeech, john"),
        ("speak", {"text": "x" * (MAX_CHARACTERS + 1)}, "over the limit of 100,000"),
        ("speak", {"text": "Hi.", "model": "/etc"}, "Choose one of"),
        ("voices", {"language": "xx"}, "language"),
    ],
)
def test_bad_arguments_are_explained(server, tool, arguments, message):
    before = set(Path(get_upload_folder()).iterdir())
    result = call_tool(server.url, tool, arguments)
    assert set(Path(get_upload_folder()).iterdir()) <= before
    assert result.isError and message in result.content[0].text


def test_key_origin_and_request_limit_apply(server, configure):
    def status(**headers):
        return httpx.post(server.url + MCP_PATH, json=speak_message("Hi."), headers=ACCEPT | headers).status_code

    assert (status(Origin="https://foreign.example"), status(Host="rebound.example")) == (403, 403)
    configure(api_key="s3cret")
    key = {"Authorization": "Bearer s3cret"}
    assert (status(), status(Authorization="Bearer wrong")) == (401, 401)
    link = call_tool(server.url, "speak", {"text": "Hi."}, key).content[0].text
    assert (httpx.get(link).status_code, httpx.get(link, headers=key).status_code) == (401, 200)

    configure(max_requests=1)
    eventually(lambda: is_idle(server.url))
    with httpx.stream("POST", server.url + MCP_PATH, json=speak_message(long_text(1000)), headers=ACCEPT | key):
        eventually(lambda: server.service.limiter.active)
        refused = call_tool(server.url, "speak", {"text": "Hi."}, key)
    assert refused.isError and "Try again" in refused.content[0].text
    eventually(lambda: is_idle(server.url))


def test_disconnect_stops_the_speech(server, monkeypatch):
    engine = server.service.default.runtime.engine
    with (
        rows_freed_within_two_steps(engine, monkeypatch),
        httpx.stream("POST", server.url + MCP_PATH, json=speak_message(long_text(1000)), headers=ACCEPT),
    ):
        eventually(lambda: engine.stats().rows_in_use)
