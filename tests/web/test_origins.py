from itertools import product

import httpx
import pytest
from starlette.testclient import TestClient
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tts.settings import Settings
from tts.web.guard import Guard
from tts.web.origins import refusal

FOREIGN = {"Origin": "https://foreign.example"}
PROXY = {"X-Forwarded-For": "192.0.2.1"}
OUTER = {"Origin": "https://tts.example"}
LOCAL = {"Origin": "http://localhost:3000"}
EVERYWHERE = {"host": "0.0.0.0"}
PRIVATE_NAMES = ("localhost", "192.0.2.7", "shiftvoice", "nas.local", "tts.default.svc.cluster.local", "nas.home.arpa")
LISTED = {"allowed_origins": ("https://*.app.example/",)}


def refusal_code(headers, settings):
    raw = [(name.lower().encode(), value.encode()) for name, value in ({"Host": "127.0.0.1:7860"} | headers).items()]
    problem = refusal({"headers": raw, "server": ("127.0.0.1", 7860)}, Settings(**settings), "host" not in settings)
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
def test_who_is_served(headers, settings, code):
    assert refusal_code(headers, settings) == code


@pytest.mark.parametrize("host", ["you-tts.hf.space", "custom.example", "proxy.spaces.internal.huggingface.tech"])
def test_a_space_serves_whatever_its_proxy_forwards_and_can_be_embedded(monkeypatch, host):
    headers = {"Host": host, **PROXY, **FOREIGN}
    assert refusal_code(headers, EVERYWHERE) == "bad_host"
    monkeypatch.setenv("SPACE_ID", "you/tts")
    assert refusal_code(headers, EVERYWHERE) is None
    assert refusal_code(headers, EVERYWHERE | LISTED) == "bad_origin"


@pytest.mark.parametrize("headers", [FOREIGN, LOCAL])
def test_a_foreign_page_reaches_no_route(server, headers):
    for path in ("/v1/realtime", "/v1/audio/speech/stream"):
        with pytest.raises(InvalidStatus, match="403"):
            connect(server.url.replace("http", "ws") + path, origin=headers["Origin"])
    paths = ["/v1/audio/voices", "/v1/audio/voices/mine", "/v1/audio/speech", "/config", "/gradio_api/upload"]
    paths += ["/gradio_api/queue/join", "/gradio_api/page/choices"]
    with httpx.Client(base_url=server.url, headers=headers | {"Access-Control-Request-Method": "POST"}) as client:
        for path, method in product(paths, ("GET", "POST", "DELETE", "OPTIONS")):
            reply = client.request(method, path)
            assert reply.status_code == 403 and "TTS_ALLOWED_ORIGINS" in reply.text
            assert "access-control-allow-origin" not in reply.headers
    assert "TTS_ALLOWED_HOSTS" in httpx.get(server.url, headers={"Host": "rebound.example"}).text


def test_a_server_on_every_interface_refuses_a_rebound_name(server):
    guard = Guard(server._apps["/v1"], server.service, on_loopback=False)
    assert TestClient(guard, "http://shiftvoice:7860").get("/v1/audio/voices").status_code == 200
    reply = TestClient(guard, "http://rebound.example:7860").get("/v1/audio/voices")
    assert reply.status_code == 403 and "TTS_ALLOWED_HOSTS" in reply.text


def test_a_listed_page_passes_its_preflight_with_no_key_and_can_read_our_headers(server, configure):
    configure(allowed_origins=tuple(FOREIGN.values()), api_key="k")
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    with httpx.Client(base_url=server.url, headers=FOREIGN, timeout=60) as client:
        for path in ("/v1/audio/speech", "/gradio_api/queue/join"):
            assert client.options(path, headers=asking).headers["access-control-allow-origin"] == FOREIGN["Origin"]
        headers = client.post("/v1/audio/speech", json={"input": "Hi я."}, headers={"X-API-Key": "k"}).headers
    assert headers["access-control-allow-origin"] == FOREIGN["Origin"]
    assert {"x-seed", "x-sample-rate", "x-notice"} <= set(headers["access-control-expose-headers"].lower().split(", "))
