import base64
import json
import os
import shutil
from pathlib import Path

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from support.mcp_client import call_tool
from support.servers import eventually, is_idle
from support.signals import from_pcm, snr
from support.zerogpu import LONGEST_CALL, Scheduler, space

from benchmarks.serving import free_port
from benchmarks.texts import long_text
from tts.zerogpu.driver import CPU_FIRST

VISITOR = {"X-IP-Token": "header.e30.signature"}
ON_CPU = ", so this is spoken on the CPU, which is slower."


@pytest.fixture(scope="module")
def running_space(tmp_path_factory, tiny_folder, qwen_folders, breeze_folders, voxcpm_folders):
    """Its start-up may check the layers, but is refused the long call that would compile."""
    folder = tmp_path_factory.mktemp("space")
    (folder / "hold").touch()
    pocket, qwen = (shutil.copytree(each, folder / "hub" / each.name) for each in (tiny_folder, qwen_folders["small"]))
    models = f"mini,{pocket},{breeze_folders['small']},{voxcpm_folders['ending']},{qwen}"
    settings = {"TTS_COMPILE": "aot", "TTS_BATCH_SIZES": "2", "TTS_MODELS": models}
    with Scheduler() as scheduler:
        scheduler.refuses_at_start_up = lambda seconds: seconds > LONGEST_CALL
        with space(scheduler, folder, free_port(), **settings) as url:
            yield scheduler, url, folder, list(scheduler.requests)
            (folder / "hold").unlink(missing_ok=True)


@pytest.fixture
def zero(running_space):
    """Once the step has been compiled, in a GPU call of the Space's own. The CPU speaks first only when let."""
    scheduler, url, folder, _ = running_space
    (folder / "hold").unlink(missing_ok=True)

    def settled():
        found = httpx.get(f"{url}/health").json()
        return found["path"] == "compiled" and "toolkit" in str(found["other_models"][-1]["notices"]) and found

    assert (health := eventually(settled, 400))["device"] == "zerogpu" and not health["notices"]
    eventually(lambda: not scheduler.granted and is_idle(url))
    scheduler.reset()
    for switch in ("hurry", "split"):
        (folder / switch).unlink(missing_ok=True)
    yield scheduler, url, Client(url, headers=VISITOR, verbose=False)
    scheduler.workers_may_start.set()


@pytest.fixture
def cold(zero, running_space):
    """No worker starts until it is let, and the CPU does not wait long for one."""
    (running_space[2] / "hurry").touch()
    zero[0].keeps_worker = False
    zero[0].workers_may_start.clear()
    return zero


def stream(client, text, **options):
    return heard(client.submit(text, seed=4, **options, api_name="/stream"))


def heard(job):
    job.result()
    chunks = job.outputs()
    notices = [notice for chunk in chunks for notice in chunk.get("notices", ())]
    return from_pcm(b"".join(base64.b64decode(chunk["pcm"]) for chunk in chunks)), notices


def steps_on_cpu(url):
    return httpx.get(f"{url}/health").json()["steps"]


def test_start_up_compiles_and_retries(running_space, mini):
    _, url, _, at_launch = running_space
    before = at_launch[: [path for path, _ in at_launch].index("/startup-report")]
    asked = [int(query["durationSeconds"]) for path, query in before if path == "/schedule"]
    assert [seconds > LONGEST_CALL for seconds in asked] == [False] * 10 + [True] * 5  # graphs, layers, packages

    def drafts():  # there only while the compiler has the step
        return list((Path(os.environ["TTS_CACHE_DIR"]) / "zerogpu").glob("draft-*"))

    under_way = eventually(drafts, 120)
    samples, notices = stream(Client(url, verbose=False), "Hello there.")
    assert snr(samples, mini.speak("Hello there.", seed=4).samples) > 60 and not notices
    health = httpx.get(f"{url}/health").json()
    assert drafts() == under_way and health["steps"] == 0  # the same compilation, and a worker spoke beside it
    assert health["compiling"] and health["path"] == "eager" and "tried again" in health["notices"][0]


def test_weights_stay_on_disk_for_cpu_builder(running_space, tiny_folder, qwen_folders):
    for original in (tiny_folder, qwen_folders["small"]):
        assert (running_space[2] / "hub" / original.name / "model.safetensors").exists()


def test_new_and_reused_workers_match_local(zero, mini):
    scheduler, url, client = zero
    expected = mini.speak(long_text(3), seed=4).samples
    for scheduler.keeps_worker, forks in ((False, 1), (True, 1), (False, 2)):
        assert snr(stream(client, long_text(3))[0], expected) > 60
        assert len(scheduler.calls("/allow")) == forks
    assert {call["token"] for call in scheduler.calls("/schedule")} == set(VISITOR.values())
    assert steps_on_cpu(url) == 0


def test_second_model_is_preloaded(zero, running_space, tiny):
    (scheduler, _, client), folders = zero, (running_space[2], Path(os.environ["TTS_CACHE_DIR"]) / "zerogpu")
    scheduler.keeps_worker, expected = False, tiny.speak("Hello.", seed=4).samples
    before = [sorted(folder.rglob("*")) for folder in folders]
    assert snr(stream(client, "Hello.", model="tiny")[0], expected) > 60 and not stream(client, "Hello.")[1]
    assert len(scheduler.calls("/allow")) == 2
    assert [sorted(folder.rglob("*")) for folder in folders] == before


def test_qwen_speaks_on_verified_layers(zero, qwen_folders):
    (scheduler, url, client), name = zero, qwen_folders["small"].name
    scheduler.keeps_worker = False
    samples, notices = stream(client, "Hi.", model=name)
    health = httpx.get(f"{url}/health").json()["other_models"][-1]
    assert (health["model"], health["device"]) == (name, "zerogpu") and "No CUDA toolkit" in health["notices"][0]
    assert len(samples) > 4000 and samples.std() > 0.01 and len(scheduler.calls("/allow")) == 1
    assert all("length cap" in notice for notice in notices)  # random weights need not stop by themselves


def test_default_voice_is_designed_in_one_gpu_call(zero):
    scheduler, _, client = zero
    scheduler.keeps_worker = False
    plain, _ = stream(client, "Hi.", model="voxcpm-ending")
    assert len(scheduler.calls("/allow")) == 2
    directed, _ = stream(client, "Hi.", model="voxcpm-ending", instructions="Whisper.")
    assert len(scheduler.calls("/allow")) == 3 and plain.std() > 0.01 and plain.tobytes() != directed.tobytes()


def test_guided_speech_takes_one_gpu_call(zero):
    scheduler, _, client = zero
    scheduler.keeps_worker = False
    samples, _ = stream(client, "Hi. No.", model="breeze-small", voice="anyone", instructions="Whisper.")
    assert len(samples) > 2 * 4 * 1920 and samples.std() > 0.01 and len(scheduler.calls("/allow")) == 1


def test_cancel_releases_gpu(zero, mini):
    scheduler, url, client = zero
    job = client.submit(long_text(1000), api_name="/stream")
    eventually(job.outputs)
    job.cancel()
    eventually(lambda: scheduler.calls("/release") and is_idle(url), 20)
    forks = len(scheduler.calls("/allow"))
    assert snr(stream(client, "Hello.")[0], mini.speak("Hello.", seed=4).samples) > 60
    assert len(scheduler.calls("/allow")) == forks


def test_duration_and_token_on_http_route(zero):
    scheduler, url, _ = zero
    for text in ("Hi.", long_text(4)):
        reply = httpx.post(f"{url}/v1/audio/speech", json={"input": text}, headers=VISITOR, timeout=60)
        assert reply.status_code == 200 and "x-notice" not in reply.headers
    short, longer = scheduler.calls("/schedule")
    assert int(short["durationSeconds"]) < int(longer["durationSeconds"]) and short["token"] in VISITOR.values()


def test_token_on_mcp_route(zero):
    scheduler, url, _ = zero
    assert not call_tool(url, "speak", {"text": "Hi."}, VISITOR).isError
    assert [call["token"] for call in scheduler.calls("/schedule")] == [*VISITOR.values()]


def test_gpu_time_is_requested_only_as_needed(zero):
    scheduler, _, client = zero
    for arguments in ({"text": " "}, {"text": "Hi.", "voice": "nobody"}, {"text": "Hi.", "seed": -1}):
        with pytest.raises(AppError):
            client.predict(**arguments, api_name="/speak")
    assert not stream(client, "...")[0].any()
    assert not scheduler.calls("/schedule")

    job = client.submit(long_text(1000), api_name="/stream")
    eventually(job.outputs)
    job.cancel()
    assert 75 < int(scheduler.calls("/schedule")[0]["durationSeconds"]) <= 120
    eventually(lambda: scheduler.calls("/release"))


def test_multi_call_text_and_token_on_page_route(zero, running_space, mini):
    (scheduler, url, _), text = zero, long_text(3)
    (running_space[2] / "split").touch()
    text_range = {"request": {"text": text, "seed": 4}, "first": 0, "last": len(text)}
    reply = httpx.post(f"{url}/gradio_api/page/speak", json=text_range, headers=VISITOR, timeout=60)
    messages = [json.loads(line.removeprefix("data: ")) for line in reply.text.splitlines() if line]
    samples = from_pcm(b"".join(base64.b64decode(message.get("pcm", "")) for message in messages))
    assert snr(samples, mini.speak(text, seed=4).samples) > 60 and steps_on_cpu(url) == 0
    assert [call["token"] for call in scheduler.calls("/schedule")] == [*VISITOR.values()] * 3


@pytest.mark.parametrize(
    ("faults", "reason"),
    [
        ({}, "Your GPU quota is spent"),
        ({"/schedule": 503}, "No GPU is available"),
        ({"/schedule": 500}, "The GPU call failed"),  # a plain RuntimeError from `spaces`
        ({"/allow": 500}, "The GPU call failed"),  # the worker fails as it starts
    ],
)
def test_refused_call_falls_back_to_cpu(zero, mini, faults, reason):
    scheduler, _, client = zero
    scheduler.keeps_worker, scheduler.faults = False, faults
    if not faults:
        scheduler.quotas[VISITOR["X-IP-Token"]] = 1
    samples, notices = stream(client, "Hello there.")
    assert snr(samples, mini.speak("Hello there.", seed=4).samples) > 60 and notices == [reason + ON_CPU]


def test_aborted_worker_falls_back_to_cpu(zero, mini):
    scheduler, _, client = zero
    scheduler.keeps_worker = False
    scheduler.workers_may_start.clear()
    job = client.submit("Hello there.", seed=4, api_name="/stream")
    eventually(lambda: scheduler.calls("/allow"))
    scheduler.abort()
    samples, notices = heard(job)
    assert snr(samples, mini.speak("Hello there.", seed=4).samples) > 60 and notices == ["The GPU call failed" + ON_CPU]


def test_cpu_covers_for_cold_worker(cold, mini):
    (scheduler, url, client), text, before = cold, long_text(8), steps_on_cpu(cold[1])
    job = client.submit(text, seed=4, api_name="/stream")
    eventually(job.outputs)
    scheduler.workers_may_start.set()
    samples, notices = heard(job)
    assert snr(samples, mini.speak(text, seed=4).samples) > 60 and notices == [CPU_FIRST]
    assert steps_on_cpu(url) > before


def test_finished_text_releases_unused_gpu(cold, mini):
    scheduler, _, client = cold
    samples, notices = stream(client, "Hello there.")
    assert snr(samples, mini.speak("Hello there.", seed=4).samples) > 60 and notices == [CPU_FIRST]
    scheduler.workers_may_start.set()
    eventually(lambda: scheduler.calls("/release"))
