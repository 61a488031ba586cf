"""No action of a visitor's may start CUDA in the web process, or every worker forked after it would fail.

This needs a CUDA build of torch, so it is not among the default tests: `make check-cuda-build` runs it.
"""

import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import soundfile
import torch
from gradio_client import Client, handle_file
from support.signals import hum
from support.zerogpu import Scheduler, space

from benchmarks.families import GPU_FAMILIES, family
from benchmarks.serving import free_port


def test_the_web_process_never_calls_cuinit(tmp_path, tiny_folder, qwen_folders):
    assert torch.version.cuda, "This needs a CUDA build of torch."
    calls, source = tmp_path / "calls", Path(__file__).with_name("libcuda.c")
    subprocess.run(
        ["gcc", "-shared", "-fPIC", f'-DCALLS="{calls}"', source, "-o", tmp_path / "libcuda.so.1"], check=True
    )
    watched = {"LD_LIBRARY_PATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", "import torch; torch.cuda.is_available()"], env=watched, check=True)
    assert calls.read_text(), "The stand-in driver saw nothing of a call that does start CUDA."

    models = [family(name).random_model(tiny_folder.parent, tiny=True) for name in GPU_FAMILIES]
    voice_of = {model.name: model.default_voice for model in models}
    names = list(voice_of)
    relatives = [str(qwen_folders[kind]) for kind in ("base", "design")]
    soundfile.write(clip := tmp_path / "clip.wav", hum(2), 24_000)
    (document := tmp_path / "page.html").write_text("<h1>A title</h1><p>And 2 words.</p>")
    settings = {"TTS_COMPILE": "jit", "TTS_MODELS": ",".join(names + relatives), **watched}
    with Scheduler() as scheduler, space(scheduler, tmp_path, free_port(), **settings) as url:
        client, scheduler.keeps_worker = Client(url, verbose=False), False
        (web,) = (child for child in psutil.Process().children() if "support.zerogpu" in child.cmdline())
        voice = client.predict(handle_file(clip), True, "tiny", api_name="/clone")["voice"]
        base = qwen_folders["base"].name
        client.predict(handle_file(clip), True, base, transcript="A hum.", api_name="/clone")
        client.predict("A calm voice.", model=base, seed=0, api_name="/design")
        for scheduler.faults in ({}, {"/schedule": 503}):  # in a worker, and then on the web process's own CPU
            for name in names:
                body = {"input": "Hello.", "model": Path(name).name, "voice": voice_of[name]}
                reply = httpx.post(f"{url}/v1/audio/speech", json=body, timeout=120)
                assert reply.status_code == 200 or "too slow on a CPU" in reply.text
            client.predict("Hello.", voice=voice, model="tiny", api_name="/speak")
        assert "2 words" in str(client.predict(handle_file(document), api_name="/read_document"))
        assert httpx.get(f"{url}/health").json()["steps"] and httpx.get(f"{url}/metrics").is_success
        assert str(web.pid) not in calls.read_text().split()
