"""Runs the real `app.py` under the real `spaces` wrapper, on a machine with no GPU.

Real: the scheduling client, the fork, the queues, pickling, cancelling and the packing of tensors.
Stood in for: the scheduler (its policy is our guess), CUDA's start, and the copy to the GPU, which goes to the CPU.
"""

import json
import os
import runpy
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from support.hub import Quiet, StandIn

ROOT = Path(__file__).parent.parent.parent


class Scheduler(StandIn):
    def __init__(self):
        super().__init__(_Api)
        self.keeps_worker = True
        self.quota = float("inf")

    def calls(self, path):
        return [query for called, query in self.requests if called == path]


class _Api(Quiet):
    def do_POST(self):
        url, scheduler = urlsplit(self.path), self.server
        query = dict(parse_qsl(url.query))
        scheduler.requests.append((url.path, query))
        if url.path == "/schedule" and int(query["durationSeconds"]) > scheduler.quota:
            return self.reply(429, json.dumps({"left": scheduler.quota, "wait": 600}).encode())
        grant = {
            "idle": scheduler.keeps_worker,
            "nvidiaIndex": 0,
            "nvidiaUUID": "none",
            "allowToken": str(len(scheduler.requests)),
        }
        return self.reply(200, json.dumps(grant).encode())


@contextmanager
def space(scheduler, folder, port, app=ROOT / "app.py", **settings):
    (folder / "cgroup").write_text("0::/space\n")
    environment = os.environ | {
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": scheduler.url,
        "ZEROGPU_PROC_SELF_CGROUP_PATH": str(folder / "cgroup"),
        "ZEROGPU_OFFLOAD_DIR": str(folder / "packed"),
        "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": str(folder / "none/*"),  # by default it deletes from the hub's cache
        "GRADIO_SERVER_PORT": str(port),
        "TTS_DEVICE": "auto",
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


def _gpu_is_the_cpu():
    import torch

    # `spaces` expects these of a CUDA build.
    built_for, torch.version.cuda = torch.version.cuda, "12.8"
    if built_for is None:
        torch._C._cuda_init, torch.cuda._is_in_bad_fork = None, bool
    from spaces.zero import torch as emulation
    from spaces.zero.torch import patching

    torch.version.cuda = built_for

    def unpack_on_the_cpu(callback=None):
        for pack in patching.tensor_packs:
            data, start = bytearray(Path(pack.path()).read_bytes()), 0
            for like, size, padded in [*(entry for batch in pack.batches for entry in batch), *pack.big_tensors]:
                values = torch.frombuffer(data, dtype=like.dtype, count=size // like.dtype.itemsize, offset=start)
                for placeholder in pack.fakes[like]:
                    placeholder.data = values.clone().as_strided(like.shape, like.stride())
                start += padded

    emulation.init = lambda uuid: None
    emulation.move = unpack_on_the_cpu


if __name__ == "__main__":
    _gpu_is_the_cpu()
    runpy.run_path(sys.argv[1], run_name="__main__")
