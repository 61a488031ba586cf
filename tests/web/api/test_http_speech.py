"""`/v1/audio/speech` and the listings, through OpenAI's own SDK where it has a call."""

import base64
import io
import json
from typing import get_args

import httpx
import openai
import pytest
import soundfile
import soxr
from openai.types.audio import SpeechModel
from openai.types.realtime import RealtimeSessionCreateRequest
from prometheus_client.parser import text_string_to_metric_families
from support.servers import eventually, is_idle
from support.signals import decode, from_pcm, snr

from benchmarks.texts import TWENTY_WORDS
from tts.web.api.options import OPENAI_VOICES

TEXT = "The final word is marmalade."


@pytest.fixture
def sdk(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0)


def speech(sdk, format="pcm", voice="alloy", text=TEXT, model="tts-1", **extras):
    return sdk.audio.speech.create(
        model=model, voice=voice, input=text, response_format=format, extra_body={"seed": 1} | extras
    )


def at_24k(audio):
    return soxr.resample(audio.samples, audio.sample_rate, 24_000)


def test_pcm_and_wav_match_python(sdk, mini):
    pcm, wav = (speech(sdk, format, text="One. Two.").content for format in ("pcm", "wav"))
    assert snr(from_pcm(pcm), at_24k(mini.speak("One. Two.", seed=1))) > 60
    assert wav[:4] == b"RIFF" and snr(from_pcm(wav[44:]), from_pcm(pcm)) > 60


@pytest.mark.parametrize(
    ("format", "media_type"),
    [
        (openai.omit, "audio/mpeg"),
        ("opus", "audio/ogg"),
        ("aac", "audio/aac"),
        ("flac", "audio/flac"),
        ("wav", "audio/wav"),
    ],
)
def test_every_format_keeps_its_tail(sdk, mini, format, media_type):
    reply = speech(sdk, format)
    samples, rate = decode(reply.content)
    assert reply.response.headers["content-type"] == media_type
    assert len(samples) / rate == pytest.approx(mini.speak(TEXT, seed=1).seconds, abs=0.1)


def test_flac_opens_in_libsndfile(sdk, mini):
    samples, rate = soundfile.read(io.BytesIO(speech(sdk, "flac").content), dtype="float32")
    assert rate == 24_000 and snr(samples, at_24k(mini.speak(TEXT, seed=1))) > 60


def test_extra_options_in_body(sdk, mini):
    options = {"speed": 2, "normalize": False, "pronunciations": {"marmalade": "jam"}}
    expected = mini.speak(TEXT, seed=1, **options)
    assert snr(from_pcm(speech(sdk, sample_rate=22_050, unknown_field=1, **options).content), expected.samples) > 60
    assert len(speech(sdk, "mulaw", **options).content) == pytest.approx(8000 * expected.seconds, abs=2)


def test_sse_sends_deltas_then_done(server):
    body = {
        "model": "gpt-4o-mini-tts",
        "voice": "ash",
        "response_format": "mp3",
        "stream_format": "sse",
        "input": "Are you there?",
    }
    reply = httpx.post(f"{server.url}/v1/audio/speech", json=body, timeout=60)
    *deltas, done = (json.loads(block.removeprefix("data: ")) for block in reply.text.strip().split("\n\n"))
    assert reply.headers["content-type"] == "text/event-stream"
    assert {event["type"] for event in deltas} == {"speech.audio.delta"} and done["type"] == "speech.audio.done"
    assert done["usage"]["total_tokens"] > 0
    assert decode(b"".join(base64.b64decode(event["audio"]) for event in deltas))[0].std() > 0.02


@pytest.mark.parametrize("format", ["pcm", "aac"])
def test_sse_timestamps_accompany_audio(server, mini, format):
    body = {"input": TWENTY_WORDS, "seed": 1, "response_format": format, "stream_format": "sse"}
    reply = httpx.post(f"{server.url}/v1/audio/speech", json=body, timeout=60)
    events = [json.loads(block.removeprefix("data: ")) for block in reply.text.strip().split("\n\n")]
    assert events[0]["span"] == [0, len(TWENTY_WORDS)] and events[0]["audio"]
    marks = [(mark["text"], mark["start"]) for event in events for mark in event.get("marks", ())]
    assert marks == [(mark.text, round(mark.start, 3)) for mark in mini.speak(TWENTY_WORDS, seed=1).marks]
    assert sum("marks" in event for event in events) > 2


def test_request_log_omits_text(sdk, server, caplog):
    def lines():
        return [record.getMessage() for record in caplog.records if record.name == "tts.requests"]

    eventually(lambda: is_idle(server.url))
    caplog.clear()
    seconds = len(speech(sdk).content) / 48_000
    eventually(lines)
    for change in ({"voice": "marmalade"}, {"speed": "marmalade"}):
        with pytest.raises(openai.BadRequestError):
            speech(sdk, **change)
    done, *refused = (dict(field.split("=") for field in line.split()) for line in lines())
    assert (done["route"], done["outcome"], done["model"], done["characters"]) == ("http", "done", "mini", "28")
    assert float(done["audio_seconds"]) == pytest.approx(seconds, abs=0.01)
    assert 0 <= int(done["first_audio_ms"]) <= int(done["total_ms"])
    assert [line["outcome"] for line in refused] == ["input", "input"] and "marmalade" not in caplog.text


def test_openai_voice_mapping_and_override(sdk, configure):
    ours = {name: speech(sdk, voice=name, text="Hi.").content for name in ("ljspeech", "john")}
    assert len(OPENAI_VOICES) == 13
    for voice, likes in OPENAI_VOICES.items():
        assert speech(sdk, voice=voice, text="Hi.").content == ours["john" if "john" in likes else "ljspeech"]
    configure(voice_map={"alloy": "john"})
    assert speech(sdk, voice={"id": "alloy"}, text="Hi.").content == ours["john"]


def test_unspeakable_text_gives_short_silence(sdk):
    assert set(speech(sdk, text="🙂").content) == {0}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"text": " "}, "blank"),
        ({"text": "x" * 100_001}, "limit of 100,000"),
        ({"voice": "nobody"}, "ljspeech, john"),
        ({"format": "aiff"}, "flac"),
        ({"speed": 9}, "speed"),
        ({"seed": -1}, "seed"),
        ({"format": "mp3", "sample_rate": 12_345}, "44100"),
        ({"model": "pocket:klingon"}, "Unknown model"),
        ({"model": "pockett"}, "Unknown model 'pockett'. Choose one of: mini, pocket"),
        ({"model": "tts-11"}, "Unknown model"),
    ],
)
def test_errors_use_openai_format_before_audio(sdk, change, message):
    with pytest.raises(openai.BadRequestError, match=message) as refusal:
        speech(sdk, **change)
    assert set(refusal.value.body) == {"message", "type", "param", "code"}


def test_client_names_are_never_opened(sdk, server, tiny_folder):
    for voice in (str(tiny_folder / "embeddings/long.safetensors"), f"{server.url}/health", "../voices/john"):
        with pytest.raises(openai.BadRequestError, match="Unknown voice"):
            speech(sdk, voice=voice)
    with pytest.raises(openai.BadRequestError, match="Unknown model"):
        speech(sdk, model=str(tiny_folder))


def test_retrieve_model_without_key(sdk, configure):
    configure(api_key="secret")
    assert sdk.models.retrieve("pocket:french") in list(sdk.models.list())
    _, realtime_models, _ = get_args(RealtimeSessionCreateRequest.model_fields["model"].annotation)
    names = [*get_args(SpeechModel), *get_args(realtime_models), "tts-1-hd-1106", "gpt-4o-mini-tts-2025-03-20"]
    assert len(names) > 20 and {sdk.models.retrieve(name).id for name in names} == {"mini"}
    with pytest.raises(openai.NotFoundError, match="Unknown model"):
        sdk.models.retrieve("pockett")


@pytest.mark.parametrize(
    ("method", "path", "content", "status"),
    [
        ("POST", "/v1/audio/speech", b"{", 400),
        ("POST", "/v1/audio/speech", b"[]", 400),
        ("POST", "/v1/audio/speech", b'{"input": "Hi", "voice": "\\ud800"}', 400),
        ("POST", "/v1/audio/speech", b" " * (2**21 + 1), 413),
        ("POST", "/v1/audio/speech", [b" " * 2**20] * 3, 413),
        ("GET", "/v1/audio/speech", None, 405),
        ("GET", "/v1/nothing", None, 404),
    ],
    ids=["cut", "list", "surrogate", "large", "large and chunked", "method", "path"],
)
def test_malformed_request_uses_openai_format(server, method, path, content, status):
    reply = httpx.request(method, server.url + path, content=content, headers={"content-type": "application/json"})
    assert reply.status_code == status and reply.json()["error"]["message"]


def test_listings_suit_sdk_and_open_webui(sdk, server):
    assert [model.id for model in sdk.models.list()][:3] == ["mini", "pocket", "pocket:french"]
    assert httpx.get(f"{server.url}/v1/audio/models").json()["models"][0]["id"] == "mini"
    voices = httpx.get(f"{server.url}/v1/audio/voices").json()["voices"]
    assert [(voice["id"], voice["name"]) for voice in voices] == [("ljspeech", "ljspeech (en)"), ("john", "john (en)")]
    pocket = httpx.get(f"{server.url}/v1/audio/voices?model=pocket").json()["voices"]
    assert [voice["id"] for voice in pocket if "non-commercial" in voice["name"]] == ["cosette", "jean"]


def test_metrics_count_requests(sdk, server):
    def read():
        families = text_string_to_metric_families(httpx.get(f"{server.url}/metrics").text)
        return {
            (sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples
        }

    before = read()
    seconds = len(speech(sdk).content) / 48_000
    with pytest.raises(openai.BadRequestError):
        speech(sdk, voice="nobody")
    grown = {key: value - before.get(key, 0) for key, value in read().items()}
    assert (
        grown["tts_first_audio_seconds_count",]
        == grown["tts_speed_ratio_count",]
        == grown["tts_errors_total", "input"]
        == 1
    )
    assert grown["tts_audio_seconds_total",] == pytest.approx(seconds, abs=0.01)
    assert {("tts_queue_length",), ("tts_rows_in_use",), ("tts_pages_in_use",), ("tts_underruns_total",)} <= set(grown)
