"""Lets the CUDA backend run on a CPU.

Real: the backend, its layers, its one upload, and the order in which it captures and replays.
Stood in for: the device, our Triton kernel (by dense attention), a package's runner, and `torch.cuda.CUDAGraph`.
Like a real graph, this one runs no Python when it is replayed, changes nothing while it is captured, and refuses any
traffic with the host. It also follows torch's rules for cuBLAS workspaces: a stream has one, the capture that finds
none allocates it in the graph's own memory, and resetting any graph detaches it from the stream.
"""

import os
import threading
import weakref
from contextlib import nullcontext
from importlib.util import find_spec
from types import SimpleNamespace

import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tts.backends.cuda import graphs, layers
from tts.backends.cuda.backend import CudaBackend
from tts.backends.device import DeviceChoice
from tts.cache.kv_cache import gather_pages

FREE_BYTES = 2**28
NEEDS_THE_HOST = ("item", "_local_scalar_dense", "is_nonzero", "nonzero", "masked_select", "equal", "lift_fresh")
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"

_this_thread = threading.local()
_stream = SimpleNamespace(wait_stream=lambda other: None, workspace_owner=None)


def dense_attention(query, keys, values, block_tables, mask, scale):
    keys, values = gather_pages(keys, block_tables), gather_pages(values, block_tables)
    grouped = query.shape[2] != keys.shape[1]
    mixed = F.scaled_dot_product_attention(query.transpose(1, 2), keys, values, mask, scale=scale, enable_gqa=grouped)
    return mixed.transpose(1, 2)


class RecordedGraph(TorchDispatchMode):
    replays = 0

    def capture_begin(self, capture_error_mode):
        assert torch.is_inference_mode_enabled()
        self.calls, _this_thread.graph = [], self
        self._workspace_owner = _stream.workspace_owner = _stream.workspace_owner or weakref.ref(self)
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)
        _this_thread.graph = None

    def reset(self):
        self.calls = _stream.workspace_owner = None

    __del__ = reset

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.overloadpacket.__name__ in NEEDS_THE_HOST:
            raise RuntimeError(f"{operator} is not permitted when the stream is capturing")
        kwargs = kwargs or {}
        if operator._schema.is_mutable:
            self.calls.append((operator, args, kwargs, None))
            return args[0]
        result = operator(*args, **kwargs)
        if not _memory_of(result) & _memory_of((args, kwargs)):  # a view needs no replay
            self.calls.append((operator, args, kwargs, result))
        return result

    def replay(self):
        if self._workspace_owner() is None or self._workspace_owner().calls is None:
            raise RuntimeError("an illegal memory access was encountered: the cuBLAS workspace has been freed")
        RecordedGraph.replays += 1
        for operator, args, kwargs, result in self.calls:
            for kept, new in zip(tree_leaves(result), tree_leaves(operator(*args, **kwargs)), strict=False):
                if isinstance(kept, torch.Tensor):
                    kept.copy_(new)


def _memory_of(values):
    return {each.untyped_storage().data_ptr() for each in tree_leaves(values) if isinstance(each, torch.Tensor)}


class PackageRunner:
    def __init__(self, library, models, device, folder, single_threaded):
        self._runner = torch._C._aoti.AOTIModelContainerRunnerCpu(library, models)

    def run(self, tensors):
        if graph := getattr(_this_thread, "graph", None):
            graph.calls.append((self._runner.run, [tensors], {}, self._outputs))
        else:
            self._outputs = self._runner.run(tensors)
        return self._outputs


def stand_in(patch):
    """`patch` is a `pytest.MonkeyPatch`."""
    cuda = SimpleNamespace(CUDAGraph=RecordedGraph, current_stream=lambda: _stream, stream=nullcontext)
    patch.setattr(graphs, "torch", SimpleNamespace(cuda=cuda, zeros=torch.zeros))
    patch.setattr(graphs, "_capture_stream", lambda: _stream)
    for module in ("tts.synthesis.runtime", "tts.backends.device"):
        patch.setattr(f"{module}.choose_device", lambda settings: DeviceChoice(settings.device))
    patch.setattr(torch.cuda, "mem_get_info", lambda: (FREE_BYTES, FREE_BYTES))
    patch.setattr(torch.cuda, "get_device_capability", lambda *_: (0, 0))
    patch.setattr(torch._C._aoti, "AOTIModelContainerRunnerCuda", PackageRunner, raising=False)
    patch.setattr(CudaBackend, "device", "cpu")
    if not find_spec("triton"):
        patch.setattr("tts.backends.cuda.backend.load_attention_kernel", lambda: None)
    if INTERPRETED:
        patch.setattr(torch.library, "wrap_triton", lambda kernel: kernel)
    else:
        patch.setattr(layers, "paged_attention", dense_attention)
        patch.setattr("tts.backends.cuda.backend.paged_attention", dense_attention)
