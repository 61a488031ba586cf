import json
from itertools import product

import httpx
import pytest
from starlette.testclient import TestClient
from support.signals import as_file, hum
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tts.settings import Settings
from tts.web.middleware import PAGE_PATH, AccessMiddleware
from tts.web.origins import check_host_and_origin

FOREIGN = {"Origin": "https://foreign.example"}
PROXY = {"X-Forwarded-For": "192.0.2.1"}
OUTER = {"Origin": "https://tts.example"}
LOCAL = {"Origin": "http://localhost:3000"}
USER_MESSAGE = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi."}]}
EVERYWHERE = {"host": "0.0.0.0"}
PRIVATE_NAMES = ("localhost", "192.0.2.7", "shiftvoice", "nas.local", "tts.default.svc.cluster.local", "nas.home.arpa")
LISTED = {"allowed_origins": ("https://*.app.example/",)}


def refusal_code(headers, settings):
    raw = [(name.lower().encode(), value.encode()) for name, value in ({"Host": "127.0.0.1:7860"} | headers).items()]
    problem = check_host_and_origin(
        {"headers": raw, "server": ("127.0.0.1", 7860)}, Settings.from_env(**settings), "host" not in settings
    )
    return problem and problem.code


@pytest.mark.parametrize(
    ("headers", "settings", "code"),
    [
        ({}, {}, None),
        ({"Host": "[::1]:7860", "Origin": "http://[::1]:7860"}, {}, None),
        # A page on another port of this machine is foreign, whatever the server listens on.
        *[({"Origin": f"http://{name}:3000"}, {}, "bad_origin") for name in ("localhost", "127.0.0.1", "a.localhost")],
        ({"Host": "localhost", **PROXY, **LOCAL}, {}, "bad_origin"),
        ({"Host": "192.0.2.7:7860", **LOCAL}, EVERYWHERE, "bad_origin"),
        ({"Host": "192.0.2.7:7860", "Origin": "http://192.0.2.7:3000"}, EVERYWHERE, "bad_origin"),
        (LOCAL, LISTED, "bad_origin"),
        (LOCAL, {"allowed_origins": ("http://localhost:*",)}, None),
        ({"Host": "host.docker.internal:7860"}, {}, None),
        ({"Host": "rebound.example:7860"}, {}, "bad_host"),
        ({"Host": "rebound.example:7860", **PROXY}, {}, "bad_host"),
        ({"Host": "rebound.example:8080", **PROXY}, {}, "bad_host"),  # through `ssh -L 8080:localhost:7860`
        ({"Host": "laptop.local:7860"}, {}, "bad_host"),
        *[({"Host": "[:7860"}, settings, "bad_host") for settings in ({}, EVERYWHERE)],
        *[({"Origin": origin}, {}, "bad_origin") for origin in ("null", "http://localhost.example", "http://[")],
        # A local proxy that keeps the outer host, one that names it, and one that does neither.
        ({"Host": "tts.example", **PROXY, **OUTER}, {}, None),
        ({"Host": "tts.example", **PROXY, "Origin": "http://tts.example:8080"}, {}, None),
        ({"X-Forwarded-Host": "tts.example", **OUTER}, {}, None),
        ({"Sec-Fetch-Site": "same-origin", **OUTER}, {}, None),
        ({"Host": "tts.example", **PROXY, **FOREIGN}, {}, "bad_origin"),
        ({"Host": "tts.example", **OUTER}, {"allowed_hosts": ("TTS.example:443",)}, None),
        ({"Host": "other.example", **PROXY}, {"allowed_hosts": ("tts.example",), "host": "0.0.0.0"}, "bad_host"),
        # Docker, and any other server that listens on every interface.
        *[({"Host": f"{name}:7860"}, EVERYWHERE, None) for name in PRIVATE_NAMES],
        ({"Host": "rebound.example:7860", "Origin": "http://rebound.example:7860"}, EVERYWHERE, "bad_host"),
        ({"Host": "rebound.example", **PROXY}, EVERYWHERE, "bad_host"),  # `-p 80:7860`, with a forged header
        ({"Host": "local.example:7860"}, EVERYWHERE, "bad_host"),
        ({"Host": "tts.example:7860"}, {"host": "tts.example"}, None),
        (FOREIGN, EVERYWHERE, "bad_origin"),
        ({"Host": "0.0.0.0:7860", **FOREIGN}, EVERYWHERE, "bad_origin"),
        ({"Host": "any.example", "Authorization": "Bearer k", **FOREIGN}, {"api_key": "k"}, None),
        ({"Authorization": "Basic Oms=", **FOREIGN}, {"api_key": "k"}, "bad_origin"),
        ({"Authorization": "Basic Oms=", "Origin": "http://localhost:3000"}, {"api_key": "k"}, "bad_origin"),
        ({"Authorization": "Basic Oms=", "Origin": "http://127.0.0.1:7860"}, {"api_key": "k"}, None),
        ({"Origin": "https://my.app.example"}, LISTED, None),
        ({"Host": "shiftvoice", **FOREIGN}, LISTED | EVERYWHERE, "bad_origin"),
        (FOREIGN, {"allowed_origins": ("*",)}, None),
    ],
)
def test_host_and_origin_rules(headers, settings, code):
    assert refusal_code(headers, settings) == code


@pytest.mark.parametrize("host", ["you-tts.hf.space", "custom.example", "proxy.spaces.internal.huggingface.tech"])
def test_space_allows_any_host_and_origin(monkeypatch, host):
    headers = {"Host": host, **PROXY, **FOREIGN}
    assert refusal_code(headers, EVERYWHERE) == "bad_host"
    monkeypatch.setenv("SPACE_ID", "you/tts")
    assert refusal_code(headers, EVERYWHERE) is None
    assert refusal_code(headers, EVERYWHERE | LISTED) == "bad_origin"


def test_localhost_page_gets_only_built_in_voices(pocket_server):
    service, url = pocket_server.service, pocket_server.url
    service.default.clone(as_file(hum(2)), "private_one")
    try:
        with httpx.Client(base_url=url, headers=LOCAL, timeout=60) as client:
            spoken = client.post("/v1/audio/speech", json={"input": "Hi.", "voice": "short"})
            assert spoken.is_success and spoken.headers["access-control-allow-origin"] == LOCAL["Origin"]
            assert [voice["id"] for voice in client.get("/v1/audio/voices").json()["voices"]] == ["long", "short"]
            for body in ({"input": "Hi.", "voice": "private_one"}, {"input": '<voice name="private_one">Hi.'}):
                refused = client.post("/v1/audio/speech", json=body)
                assert refused.status_code == 400 and refused.text.count("private_one") == 1
            closed = (
                "/v1/audio/voices",
                "/v1/audio/voices/private_one",
                "/gradio_api/queue/join",
                f"{PAGE_PATH}/speak",
            )
            for path, method in product(closed, ("POST", "DELETE")):
                assert client.request(method, path).status_code == 403
                assert client.options(path, headers={"Access-Control-Request-Method": method}).status_code == 403
            assert client.get(f"{PAGE_PATH}/choices").status_code == 403
            assert client.get("/v1/models/mini").status_code == 200
            for wanted, status in (("authorization, content-type", 200), ("content-type, X-Forwarded-Host", 403)):
                asking = {"Access-Control-Request-Method": "GET", "Access-Control-Request-Headers": wanted}
                assert client.options("/v1/audio/voices", headers=asking).status_code == status
        sockets = {
            "/v1/audio/speech/stream": [
                {"type": "start", "voice": "private_one"},
                {"type": "text", "text": "Hi."},
                {"type": "end"},
            ],
            "/v1/realtime": [
                {"type": "session.update", "session": {"voice": "private_one"}},
                {"type": "conversation.item.create", "item": USER_MESSAGE},
                {"type": "response.create"},
            ],
        }
        for path, events in sockets.items():
            with connect(url.replace("http", "ws") + path, origin=LOCAL["Origin"]) as socket:
                for event in events:
                    socket.send(json.dumps(event))
                last = next(
                    reply for reply in socket if json.loads(reply)["type"] in ("error", "done", "response.done")
                )
                assert "Unknown voice" in last
    finally:
        service.models.catalogue().delete("private_one")


def test_foreign_origin_reaches_no_route(server):
    for path in ("/v1/realtime", "/v1/audio/speech/stream"):
        with pytest.raises(InvalidStatus, match="403"):
            connect(server.url.replace("http", "ws") + path, origin=FOREIGN["Origin"])
    paths = ["/v1/audio/voices", "/v1/audio/voices/mine", "/v1/audio/speech", "/config", "/gradio_api/upload"]
    paths += ["/gradio_api/queue/join", "/gradio_api/page/choices"]
    with httpx.Client(base_url=server.url, headers=FOREIGN | {"Access-Control-Request-Method": "POST"}) as client:
        for path, method in product(paths, ("GET", "POST", "DELETE", "OPTIONS")):
            reply = client.request(method, path)
            assert reply.status_code == 403 and "TTS_ALLOWED_ORIGINS" in reply.text
            assert "access-control-allow-origin" not in reply.headers
    assert "TTS_ALLOWED_HOSTS" in httpx.get(server.url, headers={"Host": "rebound.example"}).text


def test_public_server_refuses_dns_rebinding(server):
    guard = AccessMiddleware(server.api, server.service, on_loopback=False)
    assert TestClient(guard, "http://shiftvoice:7860").get("/v1/audio/voices").status_code == 200
    reply = TestClient(guard, "http://rebound.example:7860").get("/v1/audio/voices")
    assert reply.status_code == 403 and "TTS_ALLOWED_HOSTS" in reply.text


def test_allowed_origin_gets_cors_headers(server, configure):
    configure(allowed_origins=tuple(FOREIGN.values()), api_key="k")
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    with httpx.Client(base_url=server.url, headers=FOREIGN, timeout=60) as client:
        for path in ("/v1/audio/speech", "/gradio_api/queue/join"):
            assert client.options(path, headers=asking).headers["access-control-allow-origin"] == FOREIGN["Origin"]
        headers = client.post("/v1/audio/speech", json={"input": "Hi я."}, headers={"X-API-Key": "k"}).headers
    assert headers["access-control-allow-origin"] == FOREIGN["Origin"]
    assert {"x-seed", "x-sample-rate", "x-notice"} <= set(headers["access-control-expose-headers"].lower().split(", "))
