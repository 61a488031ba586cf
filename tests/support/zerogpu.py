"""Runs the real `app.py` under the real `spaces` wrapper, on a machine with no GPU.

Real: the scheduling client, the fork, the queues, pickling, cancelling and the packing of tensors.
Stood in for: the scheduler (its policy is our guess), CUDA's start, the copy to the GPU, which goes to the CPU,
and what `support.cuda` lists.
"""

import getpass
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

from support.hub import Quiet, StandIn
from tts.backends.compiler import BuildError

ROOT = Path(__file__).parent.parent.parent


QUOTA = 120  # seconds a day, for a visitor who has not signed in
LONGEST_CALL, LONGEST_AT_START_UP = 120, 1500


class Scheduler(StandIn):
    def __init__(self):
        super().__init__(_Api)
        self.launched = False
        self.refuses_at_start_up = lambda seconds: False
        self.reset()

    def reset(self):
        self.requests.clear()
        self.keeps_worker = True
        self.quotas = defaultdict(lambda: QUOTA)  # by token; a call is charged for the time that it took
        self.granted = {}  # by a call's own token: its visitor's, and when it began
        self.faults = {}  # by path: the status to answer with
        self.workers_may_start = threading.Event()
        self.workers_may_start.set()

    def calls(self, path):
        return [query for called, query in self.requests if called == path]

    def abort(self):
        """Kills the newest worker, as the platform does one that overruns."""
        os.kill(int(self.calls("/allow")[-1]["pid"]), signal.SIGKILL)

    def refusal(self, seconds, token):
        if seconds > (LONGEST_CALL if self.launched else LONGEST_AT_START_UP):
            return {"left": 0, "wait": -1}  # `spaces` reads a negative wait as an illegal duration
        if seconds > self.quotas[token] if self.launched else self.refuses_at_start_up(seconds):
            return {"left": int(self.quotas[token]), "wait": 600}
        return None


class _Api(Quiet):
    def do_POST(self):
        url, scheduler = urlsplit(self.path), self.server
        query = dict(parse_qsl(url.query))
        scheduler.requests.append((url.path, query))
        if url.path in scheduler.faults:
            return self.reply(scheduler.faults[url.path])
        scheduler.launched |= url.path == "/startup-report"
        if url.path == "/allow":
            scheduler.workers_may_start.wait(60)
        if url.path == "/release" and (call := scheduler.granted.pop(query["allowToken"], None)) and call[0]:
            scheduler.quotas[call[0]] -= time.monotonic() - call[1]
        if url.path != "/schedule":
            return self.reply(200)
        if refusal := scheduler.refusal(int(query["durationSeconds"]), query.get("token")):
            return self.reply(429, json.dumps(refusal).encode())
        scheduler.granted[own := uuid4().hex] = query.get("token"), time.monotonic()
        grant = {"idle": scheduler.keeps_worker, "nvidiaIndex": 0, "nvidiaUUID": "none", "allowToken": own}
        return self.reply(200, json.dumps(grant).encode())


@contextmanager
def space(scheduler, folder, port, app=ROOT / "app.py", **settings):
    (folder / "cgroup").write_text("0::/space\n")
    environment = os.environ | {
        "SYSTEM": "spaces",
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": scheduler.url,
        "ZEROGPU_PROC_SELF_CGROUP_PATH": str(folder / "cgroup"),
        "ZEROGPU_OFFLOAD_DIR": str(folder / "packed"),
        "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": str(folder / "hub/*/*"),  # It stands in for the hub's cache.
        "GRADIO_SERVER_PORT": str(port),
        "TTS_DEVICE": "auto",
        "TTS_MODELS": "mini",
        "TMPDIR": str(folder),
        "TORCHINDUCTOR_CACHE_DIR": f"{tempfile.gettempdir()}/torchinductor_{getpass.getuser()}",  # as it usually is
        "PYTHONPATH": os.pathsep.join(map(str, (ROOT, ROOT / "tests"))),
        **settings,
    }
    command = [sys.executable, "-m", "support.zerogpu", app]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("is speaking" in line for line in process.stdout)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def _no_toolkit():
    raise BuildError("No CUDA toolkit was found.")


def _while_held():
    """A test can keep a compilation from ending, however slow its own part is."""
    while (Path(os.environ["TMPDIR"]) / "hold").exists():
        time.sleep(0.05)


def _gpu_is_the_cpu():
    import torch

    # `spaces` expects these of a CUDA build.
    built_for, torch.version.cuda = torch.version.cuda, "12.8"
    if built_for is None:
        torch._C._cuda_init, torch.cuda._is_in_bad_fork = None, bool
    from spaces.zero import torch as emulation
    from spaces.zero.torch import patching

    torch.version.cuda = built_for
    import support.cuda  # noqa: F401  # here, and not in every worker
    from tts.backends.cuda.backend import CudaBackend
    from tts.synthesis.synthesizer import Synthesizer
    from tts.zerogpu import driver, space
    from tts.zerogpu.worker import GpuWorker

    Synthesizer.warm_up = lambda *_, wait: None  # the CPU's own compilation has its tests elsewhere
    space.RETRY_DELAYS_S = (0.1,) * 3
    # A worker on a busy CPU is always slow to answer. So the CPU speaks first only where a test asks for that.
    run, usual, hurry = driver.ZeroGpuDriver.run, driver.GPU_WAIT_S, Path(os.environ["TMPDIR"]) / "hurry"
    longest = driver.MAX_CALL_S

    def run_in_time(*arguments):
        driver.GPU_WAIT_S = usual if hurry.exists() else 600
        driver.MAX_CALL_S = 2 if hurry.with_name("split").exists() else longest  # 2: a call for each segment
        return run(*arguments)

    driver.ZeroGpuDriver.run = run_in_time

    def start_cuda(uuid):
        from pytest import MonkeyPatch

        from support.cuda import stand_in
        from support.parity import cap_speech, short_cap
        from tts.backends.cpu.package import extract_library

        stand_in(patch := MonkeyPatch())
        # Only mini finds the toolkit, so that one model is compiled, and any other shows what happens without.
        build = GpuWorker._build
        patch.setattr(CudaBackend, "check_tools", lambda backend: None)
        patch.setattr(GpuWorker, "_build", lambda *args: build(*args) if args[1].name == "mini" else _no_toolkit())
        patch.setattr(
            "tts.compilation.stages.extract_library", lambda archive: _while_held() or extract_library(archive)
        )
        # It takes long to compile for a CPU's own threads, and to probe its instruction sets.
        options = {"cpp.threads": 1, "cpp.vec_isa_ok": True} | CudaBackend(False).package_options()
        patch.setattr(CudaBackend, "package_options", lambda backend: options)
        torch.set_num_threads(1)
        cap_speech(patch, short_cap)

    def unpack_on_the_cpu(callback=None):
        for placeholder, original in patching.cuda_aliases.items():
            if original is not None:  # before launch, nothing has been packed
                placeholder.data = original
        for pack in patching.tensor_packs:
            data, start = bytearray(Path(pack.path()).read_bytes()), 0
            for like, size, padded in [*(entry for batch in pack.batches for entry in batch), *pack.big_tensors]:
                values = torch.frombuffer(data, dtype=like.dtype, count=size // like.dtype.itemsize, offset=start)
                for placeholder in pack.fakes[like]:
                    placeholder.data = values.clone().as_strided(like.shape, like.stride())
                start += padded

    emulation.init = start_cuda
    emulation.move = unpack_on_the_cpu


if __name__ == "__main__":
    _gpu_is_the_cpu()
    runpy.run_path(sys.argv[1], run_name="__main__")
