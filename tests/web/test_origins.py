import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tts.settings import Settings
from tts.web.origins import refusal

FOREIGN = {"Origin": "https://foreign.example"}
PROXY = {"X-Forwarded-For": "192.0.2.1"}
OUTER = {"Origin": "https://tts.example"}
LISTED = {"allowed_origins": ("https://*.app.example/",)}


@pytest.mark.parametrize(
    ("headers", "settings", "code"),
    [
        ({}, {}, None),
        ({"Host": "[::1]:7860", "Origin": "http://localhost:3000"}, {}, None),
        ({"Host": "host.docker.internal:7860"}, {}, None),
        ({"Host": "rebound.example:7860"}, {}, "bad_host"),
        ({"Host": "rebound.example:7860", **PROXY}, {}, "bad_host"),
        ({"Host": "[:7860"}, {}, "bad_host"),
        *[({"Origin": origin}, {}, "bad_origin") for origin in ("null", "http://localhost.example", "http://[")],
        # A local proxy that keeps the outer host, one that names it, and one that does neither.
        ({"Host": "tts.example", **PROXY, **OUTER}, {}, None),
        ({"X-Forwarded-Host": "tts.example", **OUTER}, {}, None),
        ({"Sec-Fetch-Site": "same-origin", **OUTER}, {}, None),
        ({"Host": "tts.example", **PROXY, **FOREIGN}, {}, "bad_origin"),
        ({"Host": "tts.example", **OUTER}, {"allowed_hosts": ("TTS.example:443",)}, None),
        ({"Host": "other.example", **PROXY}, {"allowed_hosts": ("tts.example",), "host": "0.0.0.0"}, "bad_host"),
        # Docker by its service's name, a Space, and Docker's port on loopback.
        ({"Host": "shiftvoice:7860"}, {"host": "0.0.0.0"}, None),
        ({"Host": "you-shiftvoice.hf.space", **PROXY, **FOREIGN}, {"host": "0.0.0.0"}, None),
        (FOREIGN, {"host": "0.0.0.0"}, "bad_origin"),
        ({"Host": "any.example", "Authorization": "Bearer k", **FOREIGN}, {"api_key": "k"}, None),
        ({"Authorization": "Basic Oms=", **FOREIGN}, {"api_key": "k"}, "bad_origin"),
        ({"Authorization": "Basic Oms=", "Origin": "http://localhost:3000"}, {"api_key": "k"}, "bad_origin"),
        ({"Authorization": "Basic Oms=", "Origin": "http://127.0.0.1:7860"}, {"api_key": "k"}, None),
        ({"Origin": "https://my.app.example"}, LISTED, None),
        ({"Host": "tts.example", **FOREIGN}, LISTED | {"host": "0.0.0.0"}, "bad_origin"),
        (FOREIGN, {"allowed_origins": ("*",)}, None),
    ],
)
def test_who_is_served(headers, settings, code):
    raw = [(name.lower().encode(), value.encode()) for name, value in ({"Host": "127.0.0.1:7860"} | headers).items()]
    problem = refusal({"headers": raw, "server": ("127.0.0.1", 7860)}, Settings(**settings), "host" not in settings)
    assert (problem and problem.code) == code


def test_a_foreign_page_reaches_no_route(server):
    for path in ("/v1/realtime", "/v1/audio/speech/stream"):
        with pytest.raises(InvalidStatus, match="403"):
            connect(server.url.replace("http", "ws") + path, origin=FOREIGN["Origin"])
    upload = httpx.post(f"{server.url}/gradio_api/upload", files={"files": b"Hi."}, headers=FOREIGN)
    assert upload.status_code == 403 and "TTS_ALLOWED_ORIGINS" in upload.text
    assert "TTS_ALLOWED_HOSTS" in httpx.get(server.url, headers={"Host": "rebound.example"}).text


def test_a_listed_page_passes_its_preflight_with_no_key_and_can_read_our_headers(server, configure):
    configure(allowed_origins=tuple(FOREIGN.values()), api_key="k")
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    with httpx.Client(base_url=server.url, headers=FOREIGN, timeout=60) as client:
        for path in ("/v1/audio/speech", "/gradio_api/queue/join"):
            assert client.options(path, headers=asking).headers["access-control-allow-origin"] == FOREIGN["Origin"]
        headers = client.post("/v1/audio/speech", json={"input": "Hi я."}, headers={"X-API-Key": "k"}).headers
    assert headers["access-control-allow-origin"] == FOREIGN["Origin"]
    assert {"x-seed", "x-sample-rate", "x-notice"} <= set(headers["access-control-expose-headers"].lower().split(", "))
