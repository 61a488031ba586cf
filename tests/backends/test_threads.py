import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest
import torch

from tts.backends import compiler
from tts.backends.cpu import threads
from tts.compilation.config import BuildConfig
from tts.models.registry import open_model
from tts.settings import Settings


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/pod/app", {"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "400000 100000"}, 2),
        ("2:memory:/a\n1:cpu,cpuacct:/docker/a", {"cpu,cpuacct/cpu.cfs_quota_us": "50000"}, 0.5),
        ("1:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "-1"}, math.inf),
    ],
)
def test_cgroup_quota(tmp_path, groups, files, cores):
    for name, text in (files | {"groups": groups, "cpu,cpuacct/cpu.cfs_period_us": "100000"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert threads.cpu_quota(tmp_path / "groups", tmp_path) == cores


@pytest.mark.parametrize(("allowed", "quota", "count"), [(8, math.inf, 6), (3, math.inf, 3), (8, 2.5, 2), (8, 0.5, 1)])
def test_usable_cores_respects_affinity_and_quota(monkeypatch, allowed, quota, count):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 6)
    monkeypatch.setattr(threads, "_allowed_cores", lambda: list(range(allowed)))
    monkeypatch.setattr(threads, "cpu_quota", lambda: quota)
    assert threads.usable_cores.__wrapped__() == count


def test_free_cores_follows_other_load(monkeypatch):
    now = SimpleNamespace(clock=0.0, ours=0.0, others=0.0)
    monkeypatch.setattr(threads, "usable_cores", lambda: 4)
    monkeypatch.setattr(threads, "_allowed_cores", lambda: [0, 1, 2, 3])
    monkeypatch.setattr(threads, "time", SimpleNamespace(monotonic=lambda: now.clock, process_time=lambda: now.ours))
    core = lambda: SimpleNamespace(user=(now.ours + now.others) / 4, system=0)  # noqa: E731
    monkeypatch.setattr(threads, "psutil", SimpleNamespace(cpu_times=lambda percpu: [core()] * 4))
    free, counts = threads.FreeCores(), []
    for others in (0.1, 1, 4, 0):
        now.clock, now.ours, now.others = now.clock + 1, now.ours + 4 - others, now.others + others
        counts.append(free.count())
    assert counts == [4, 3, 1, 4]


def test_one_thread_is_thread_local(request):
    request.addfinalizer(partial(torch.set_num_threads, threads.usable_cores()))
    torch.set_num_threads(2)

    def on_a_new_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(torch.get_num_threads).result()

    before = torch.get_num_threads(), on_a_new_thread()
    with threads.one_thread():
        assert (torch.get_num_threads(), on_a_new_thread()) == (1, before[1])
    assert (torch.get_num_threads(), on_a_new_thread()) == before


@pytest.mark.parametrize(("system", "tool"), [("linux", "g++"), ("darwin", "xcode-select"), ("win32", "`cl`")])
def test_missing_compiler_advice(monkeypatch, system, tool):
    monkeypatch.setattr(compiler, "sys", SimpleNamespace(platform=system))
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(compiler.BuildError) as caught:
        compiler.find_compiler()
    assert tool in str(caught.value) and ("g++" in str(caught.value)) == (system == "linux")


def test_heavy_imports_are_lazy(tiny_folder):
    code = """
import sys, tts
assert not {"torch", "piper", "onnxruntime", "onnx", "transformers"} & set(sys.modules)
tts.load(sys.argv[1]).speak("Hello.")
assert not {"piper", "onnxruntime", "onnx", "transformers", "torch._dynamo"} & set(sys.modules)
tts.load("mini").speak("Hello.")
assert not {"transformers", "torch._dynamo"} & set(sys.modules)
"""
    assert (
        subprocess.run([sys.executable, "-c", code, tiny_folder], env=os.environ | {"TTS_COMPILE": "off"}).returncode
        == 0
    )


@pytest.mark.parametrize(("cores", "largest"), [(1, 8), (2, 8), (4, 16), (6, 16), (16, 64), (128, 64)])
def test_batch_size_follows_the_cores(monkeypatch, cores, largest):
    monkeypatch.setattr("tts.backends.cpu.backend.usable_cores", lambda: cores)
    config = BuildConfig.of(open_model("mini"), Settings.from_env(), "cpu")
    assert max(config.sizes) == largest and config.streams >= 2 * largest
