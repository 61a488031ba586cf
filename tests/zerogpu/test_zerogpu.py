import base64
import re

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from support.servers import eventually, is_idle
from support.signals import from_pcm, snr
from support.zerogpu import Scheduler, space

from benchmarks.serving import free_port
from benchmarks.texts import long_text

VISITOR = {"X-IP-Token": "header.e30.signature"}


@pytest.fixture(scope="module")
def running_space(tmp_path_factory):
    settings = {"TTS_COMPILE": "aot", "TTS_BATCH_SIZES": "2"}
    with Scheduler() as scheduler, space(scheduler, tmp_path_factory.mktemp("space"), free_port(), **settings) as url:
        assert scheduler.calls("/startup-report")
        yield scheduler, url


@pytest.fixture
def zero(running_space):
    """Once the step has been compiled, in a GPU call of the Space's own."""
    scheduler, url = running_space
    health = eventually(lambda: (h := httpx.get(f"{url}/health").json())["compiled_sizes"] + h["notices"] and h, 400)
    assert (health["device"], health["path"], health["notices"]) == ("zerogpu", "compiled", [])
    scheduler.requests.clear()
    scheduler.keeps_worker, scheduler.quota = True, float("inf")
    return scheduler, url, Client(url, headers=VISITOR, verbose=False)


def stream(client, text):
    job = client.submit(text, seed=4, api_name="/stream")
    job.result()
    chunks = job.outputs()
    return from_pcm(b"".join(base64.b64decode(chunk["pcm"]) for chunk in chunks)), chunks[0].get("notices")


def test_a_visitor_is_served_while_the_step_is_being_compiled(running_space, mini):
    samples, notices = stream(Client(running_space[1], verbose=False), "Hello there.")
    assert snr(samples, mini.speak("Hello there.", seed=4).samples) > 60 and not notices


def test_a_fresh_and_a_reused_worker_give_the_speech_that_python_gives(zero, mini):
    scheduler, url, client = zero
    expected = mini.speak(long_text(3), seed=4).samples
    for scheduler.keeps_worker, forks in ((False, 1), (True, 1), (False, 2)):
        assert snr(stream(client, long_text(3))[0], expected) > 60
        assert len(scheduler.calls("/allow")) == forks
    assert {call["token"] for call in scheduler.calls("/schedule")} == set(VISITOR.values())
    assert httpx.get(f"{url}/health").json()["steps"] == 0  # the parent's own engine did nothing


def test_a_cancelled_call_gives_the_gpu_back_and_leaves_its_worker_clean(zero, mini):
    scheduler, url, client = zero
    job = client.submit(long_text(250), api_name="/stream")
    eventually(job.outputs)
    job.cancel()
    eventually(lambda: scheduler.calls("/release") and is_idle(url), 20)
    forks = len(scheduler.calls("/allow"))
    assert snr(stream(client, "Hello.")[0], mini.speak("Hello.", seed=4).samples) > 60
    assert len(scheduler.calls("/allow")) == forks


def test_the_duration_follows_the_text_and_the_http_route_carries_the_visitors_token(zero):
    scheduler, url, _ = zero
    scheduler.quota = 56
    for text in ("Hi.", long_text(6)):
        reply = httpx.post(f"{url}/v1/audio/speech", json={"input": text}, headers=VISITOR, timeout=60)
        assert reply.status_code == 200 and "x-notice" not in reply.headers
    short, longer = scheduler.calls("/schedule")
    assert int(short["durationSeconds"]) < int(longer["durationSeconds"]) < 15 and short["token"] in VISITOR.values()


def test_bad_input_and_silence_ask_for_no_gpu_and_a_long_text_is_told_what_would_fit(zero):
    scheduler, _, client = zero
    for arguments in ({"text": " "}, {"text": "Hi.", "voice": "nobody"}, {"text": "Hi.", "seed": -1}):
        with pytest.raises(AppError):
            client.predict(**arguments, api_name="/speak")
    assert not stream(client, "...")[0].any()
    with pytest.raises(AppError, match="No quota was spent") as refusal:
        client.predict(long_text(1000), api_name="/speak")
    assert not scheduler.calls("/schedule")

    fits = int(re.search(r"first ([\d,]+) characters", str(refusal.value))[1].replace(",", ""))
    job = client.submit(long_text(1000)[:fits], api_name="/stream")
    eventually(job.outputs)
    job.cancel()
    assert 75 < int(scheduler.calls("/schedule")[0]["durationSeconds"]) <= 120
    eventually(lambda: scheduler.calls("/release"))


def test_a_visitor_whose_quota_is_spent_is_served_on_the_cpu_with_a_notice(zero, mini):
    scheduler, _, client = zero
    scheduler.quota = 1
    samples, notices = stream(client, "Hello there.")
    assert snr(samples, mini.speak("Hello there.", seed=4).samples) > 60
    assert notices == ["Your GPU quota is spent, so this is spoken on the CPU, which is slower."]
