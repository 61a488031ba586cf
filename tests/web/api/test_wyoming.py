"""Through the `wyoming` package's client, in the order that Home Assistant sends."""

import asyncio
import socket
import sys
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest
import soxr
from support.servers import eventually, is_idle, reports_truncation, rows_freed_within_two_steps, running
from support.signals import as_file, from_pcm, hum, snr
from wyoming.client import AsyncTcpClient
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.ping import Ping
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeVoice

from benchmarks.serving import free_port
from benchmarks.texts import long_text
from tts.errors import InputError
from tts.models.registry import OFFERED, open_model
from tts.voices.catalogue import BuiltInCatalogue, Catalogue
from tts.voices.library import VoiceLibrary
from tts.web.api.wyoming import WyomingServer, announce
from tts.web.api.wyoming.connection import describe, options_for

JOHN = SynthesizeVoice("john")


@pytest.fixture(scope="module")
def home():
    with running(wyoming_port=free_port()) as server:
        yield server


def talk(home, *script):
    """Sends each event or bytes, and reads up to each type that is named. Returns all that was read."""

    async def run():
        events = []
        async with AsyncTcpClient("127.0.0.1", home.service.settings.wyoming_port) as client, asyncio.timeout(60):
            for step in script:
                if isinstance(step, bytes):
                    client._writer.write(step)
                elif not isinstance(step, str):
                    await client.write_event(step if isinstance(step, Event) else step.event())
                else:
                    events.append(await client.read_event() or Event("closed"))
                    while events[-1].type != step:
                        assert events[-1].type != "closed"
                        events.append(await client.read_event() or Event("closed"))
        return events

    return asyncio.run(run())


def kinds(events):
    return [event.type for event in events if event.type != "audio-chunk"]


def assert_speaks(events, expected):
    assert {(e.data["rate"], e.data["width"], e.data["channels"]) for e in events if "rate" in e.data} == {(24e3, 2, 1)}
    audio = from_pcm(b"".join(event.payload or b"" for event in events))
    assert snr(audio, soxr.resample(expected.samples, expected.sample_rate, 24_000)) > 60


@pytest.fixture
def seeded(monkeypatch):
    monkeypatch.setattr("tts.synthesis.request.secrets", SimpleNamespace(randbelow=lambda _: 3))


def test_wyoming_describe_and_ping(home):
    info, pong = talk(home, Event("unheard-of"), Describe(), "info", Ping("hi"), "pong")
    (program,) = Info.from_event(info).tts
    assert program.installed and program.supports_synthesize_streaming and pong.data["text"] == "hi"
    own = [(voice.name, voice.languages) for voice in program.voices if not voice.name.startswith("piper:")]
    assert own == [("ljspeech", ["en"]), ("john", ["en"])] and program.voices[0].name == "ljspeech"


def test_wyoming_offers_language_variants(home, tmp_path):
    def catalogue(name, built_in_only=False):
        return (BuiltInCatalogue if built_in_only else Catalogue)(open_model(name or "pocket"), tmp_path)

    models = SimpleNamespace(names=OFFERED, default_name="pocket", catalogue=catalogue)
    (tmp_path / "mine.wav").touch()
    service = SimpleNamespace(models=models, default=models.catalogue(None), settings=home.service.settings)
    voices = {voice.name: voice.languages for voice in describe(service).tts[0].voices}
    assert (voices["alba"], voices["mine"], voices["pocket:french/estelle"]) == (["en"], ["en"], ["fr"])
    options = options_for(SynthesizeVoice("pocket:french/estelle"))
    assert (options.model, options.voice) == ("pocket:french", "estelle")
    service.settings = service.settings.replace(api_key="secret")
    assert "mine" not in {voice.name for voice in describe(service).tts[0].voices}


def test_wyoming_speaks_whole_text(home, mini, seeded):
    events = talk(home, Synthesize("The light is on.", JOHN), "audio-stop")
    assert kinds(events) == ["audio-start", "audio-stop"]
    assert_speaks(events, mini.speak("The light is on.", "john"))


@pytest.mark.parametrize("pieces", [["The door ", "is shut.", "audio-chunk", " Good night."], []])
def test_wyoming_speaks_streamed_text_once(home, mini, seeded, pieces):
    text = "The door is shut. Good night."
    chunks = [piece if piece == "audio-chunk" else SynthesizeChunk(piece) for piece in pieces]
    events = talk(home, SynthesizeStart(JOHN), *chunks, Synthesize(text, JOHN), SynthesizeStop(), "synthesize-stopped")
    assert kinds(events) == ["audio-start", "audio-stop", "synthesize-stopped"]
    assert_speaks(events, mini.speak(iter([text]), "john"))


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([b"not json\n", "error"], "not a Wyoming event"),
        ([b"[1]\n", "error"], "not a Wyoming event"),
        ([b'{"type": "synthesize", "data_length": "x"}\n', "error"], "not a Wyoming event"),
        ([Event("synthesize"), "audio-stop"], "not a Wyoming event"),
        ([Event("synthesize", {"text": 7}), "audio-stop"], "string"),
        ([Event("synthesize", {"text": "Hi.", "voice": {"name": 7}}), "audio-stop"], "voice"),
        ([Synthesize(" "), "audio-stop"], "blank"),
        ([Synthesize("x" * 100_001), "audio-stop"], "limit of 100,000"),
        ([Synthesize("Hi.", SynthesizeVoice("nobody")), "audio-stop"], "ljspeech, john"),
        ([Synthesize("Hi.", SynthesizeVoice("pockett/john")), "audio-stop"], "Unknown model"),
        ([Synthesize("Hi.", text_format="morse"), "audio-stop"], "text_format"),
        ([SynthesizeChunk("Hi."), "error"], "synthesize-start"),
        (
            [
                *(SynthesizeStart(SynthesizeVoice("nobody")), SynthesizeChunk("Hi"), "synthesize-stopped"),
                *(SynthesizeChunk("."), Synthesize("Hi."), SynthesizeStop()),
            ],
            "Unknown voice",
        ),
    ],
)
def test_wyoming_survives_bad_input(home, script, cause):
    events = talk(home, *script, Synthesize("Hi."), "audio-start", "audio-stop")
    assert cause in events[0].data["text"] and kinds(events).count("error") == kinds(events).count("audio-start") == 1


@pytest.mark.parametrize(
    ("sent", "cause"), [(b'{"type": "x", "payload_length": 3000000}\n', "at most"), (b"GET / HTTP/1.1\r\n", "not HTTP")]
)
def test_wyoming_closes_on_unreadable_input(home, sent, cause):
    assert cause in talk(home, sent, "closed")[0].data["text"]


def test_wyoming_shares_server_limits(home, monkeypatch):
    with rows_freed_within_two_steps(home.service.default.runtime.engine, monkeypatch):
        talk(home, Synthesize(long_text(400)), "audio-chunk")
    eventually(lambda: is_idle(home.url))
    monkeypatch.setattr(home.service, "settings", home.service.settings.replace(max_requests=0))
    assert talk(home, Synthesize("Hi."), "error")[0].data["code"] == "server_busy"
    monkeypatch.setattr(home.service, "settings", home.service.settings.replace(idle_seconds=0.3))
    talk(home, Synthesize("Hi."), "closed")


def test_wyoming_startup_default_warning_and_busy_port(server, caplog):
    async def start(**changes):
        wyoming = WyomingServer(SimpleNamespace(settings=server.service.settings.replace(**changes)))
        await wyoming.start()
        address = wyoming._server.sockets[0].getsockname()
        wyoming.stop()
        return address

    assert server._wyoming is None
    assert asyncio.run(start(wyoming_port=(port := free_port()), api_key="secret")) == ("127.0.0.1", port)
    assert "without TTS_API_KEY" in caplog.text
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--wyoming-port"):
        asyncio.run(start(wyoming_port=taken.getsockname()[1]))


def test_wyoming_discovery_skips_loopback(monkeypatch, caplog):
    announcer = Mock(return_value=AsyncMock())
    monkeypatch.setitem(sys.modules, "wyoming.zeroconf", SimpleNamespace(HomeAssistantZeroconf=announcer))
    assert asyncio.run(announce("127.0.0.1", 10200)) is None and not announcer.called and "--host" in caplog.text
    asyncio.run(announce("0.0.0.0", 10200)).register_server.assert_awaited_once()
    assert announcer.call_args.args[::2] == (10200, None)
    monkeypatch.setitem(sys.modules, "wyoming.zeroconf", None)
    assert asyncio.run(announce("0.0.0.0", 10200)) is None and "pip install zeroconf" in caplog.text


def test_wyoming_reports_truncation(home, monkeypatch, caplog):
    with reports_truncation(home, "wyoming", monkeypatch, caplog):
        events = talk(home, Synthesize("Hi."), "audio-stop")
    assert kinds(events) == ["audio-start", "error", "audio-stop"] and events[-2].data["code"] == "speech_truncated"


def test_wyoming_internal_error_is_not_client_error(home, monkeypatch, caplog):
    monkeypatch.setattr("tts.web.api.wyoming.connection.describe", lambda service: {}["missing"])
    assert talk(home, Describe(), "error")[0].data["code"] == "internal_error" and "KeyError" in caplog.text


@pytest.fixture
def with_key(pocket_server, monkeypatch):
    """A server with a key, whose saved voices are `hidden`, `alloy`, and one that replaces the preset `short`."""
    service = pocket_server.service
    changes = {"api_key": "k", "list_saved_voices": True, "voice_map": {"nova": "hidden"}, "wyoming_port": free_port()}
    monkeypatch.setattr(service, "settings", service.settings.replace(**changes))
    service.settings.voices_dir.mkdir(exist_ok=True)
    files = [service.settings.voices_dir / f"{name}.wav" for name in ("hidden", "alloy", "short")]
    for file in files:
        file.write_bytes(as_file(hum(1.5)))
    wyoming = WyomingServer(service)
    asyncio.run_coroutine_threadsafe(wyoming.start(), pocket_server._loop).result()
    yield pocket_server
    pocket_server._loop.call_soon_threadsafe(wyoming.stop)
    for file in files:
        file.unlink()


def was_spoken(events):
    """The tiny model has random weights, so whether it reaches its length cap depends on the seed."""
    error_codes = {event.data["code"] for event in events if event.type == "error"}
    return events[0].type == "audio-start" and error_codes <= {"speech_truncated"}


def test_wyoming_hides_saved_voices_with_key(with_key, monkeypatch):
    files_read = Mock(wraps=VoiceLibrary._encode_file)
    monkeypatch.setattr(VoiceLibrary, "_encode_file", lambda *args: files_read(*args))
    (info,) = talk(with_key, Describe(), "info")
    names = [voice.name for voice in Info.from_event(info).tts[0].voices]
    assert [name for name in names if not name.startswith("piper:")] == ["long", "short"]
    for name in ("hidden", "nobody"):
        for script in (
            [Synthesize("Hi.", SynthesizeVoice(name))],
            [Synthesize(f'<speak><voice name="{name}">Hi.</voice></speak>', text_format="ssml")],
            [SynthesizeStart(), SynthesizeChunk(f'<voice name="{name}">Hi.'), SynthesizeStop()],
        ):
            last = "synthesize-stopped" if len(script) > 1 else "audio-stop"
            error = talk(with_key, *script, last)[0]
            assert error.type == "error" and "long, short" in error.data["text"]
            assert "hidden" not in error.data["text"].replace(repr(name), "")
    assert was_spoken(talk(with_key, Synthesize("[voice hidden] Hi."), "audio-stop"))  # The tag is read as text.
    for name in ("nova", "alloy", "short"):
        assert was_spoken(talk(with_key, Synthesize("Hi.", SynthesizeVoice(name)), "audio-stop"))
    live = SynthesizeStart(), SynthesizeChunk("[voice short] Hi."), SynthesizeStop(), "synthesize-stopped"
    assert was_spoken(talk(with_key, *live)) and not files_read.called


def test_wyoming_saved_voices_opt_in(with_key, monkeypatch):
    settings = with_key.service.settings.replace(wyoming_saved_voices=True, list_saved_voices=False)
    monkeypatch.setattr(with_key.service, "settings", settings)
    info, *speech = talk(with_key, Describe(), "info", Synthesize("Hi.", SynthesizeVoice("hidden")), "audio-stop")
    assert "hidden" in [voice.name for voice in Info.from_event(info).tts[0].voices]
    assert was_spoken(speech)
