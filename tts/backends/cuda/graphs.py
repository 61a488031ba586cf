"""Replays a step's kernels as one CUDA graph: one upload, one launch and one download."""

import functools
import threading
from collections.abc import Callable

import torch
from torch import Tensor

from tts.backends.base import StepFunction
from tts.backends.cuda.staging import StagingBuffer

_capture_lock = threading.Lock()  # torch allows a process no more


@functools.cache
def _capture_stream() -> torch.cuda.Stream:
    """The default stream cannot be captured. Nothing but captures may run on this one."""
    return torch.cuda.Stream()


def _capture(work: Callable[[], Tensor]) -> tuple[torch.cuda.CUDAGraph, Tensor]:
    # Not `torch.cuda.graph`, which first stops the whole device and empties the allocator's cache.
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(capture_error_mode="thread_local")
    try:
        return graph, work()
    finally:
        graph.capture_end()


def _detach_cublas_workspace(device: torch.device) -> None:
    """Make the next capture on this stream allocate a cuBLAS workspace in its own graph's memory pool.

    Torch keeps one workspace for each stream, and frees it when any graph from that stream is reset, even if other
    graphs still use it (https://github.com/pytorch/pytorch/issues/193402). Memory in a graph's own pool stays valid for
    as long as that graph lives. Resetting a trivial graph is the only way to detach the workspace of just one stream.
    """
    graph, _ = _capture(lambda: torch.zeros(1, device=device))
    graph.reset()


class GraphedStep:
    """`step` for inputs of one shape, from the host and to the host. The first call captures it."""

    def __init__(self, step: StepFunction, device: torch.device) -> None:
        self._step, self._device = step, device
        self._captured: tuple[StagingBuffer, torch.cuda.CUDAGraph, Tensor] | None = None

    @torch.inference_mode()  # whoever calls: what one capture makes in this mode, the next must write to
    def __call__(self, *inputs: Tensor) -> Tensor:
        arrays = [tensor.numpy() for tensor in inputs]
        if self._captured:
            staging, graph, output = self._captured
            staging.send(arrays)
            graph.replay()
            return output.to("cpu", copy=True)

        staging = StagingBuffer(arrays, self._device)
        static_inputs = staging.send(arrays)
        # The real step loads the kernels, which a capture may not. The capture runs nothing, so it advances no row.
        result = self._step(*static_inputs).to("cpu", copy=True)
        with _capture_lock:
            _capture_stream().wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(_capture_stream()):
                _detach_cublas_workspace(self._device)
                graph, output = _capture(lambda: self._step(*static_inputs))
        self._captured = staging, graph, output
        return result
