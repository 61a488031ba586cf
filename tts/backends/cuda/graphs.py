"""Replays a step's kernels as one CUDA graph."""

import threading
from collections.abc import Sequence

import torch
from torch import Tensor

from tts.backends.protocol import StepFunction

_one_capture = threading.Lock()  # each begins by waiting for the whole device, which would break another


def as_cuda_graph(step: StepFunction, fixed: Sequence[Tensor]) -> StepFunction:
    """Call this on the thread that will use the result. Capturing runs only idle rows, so it disturbs nobody."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):  # first calls allocate and load kernels, which a capture may not
        for _ in range(2):
            step(*fixed)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with _one_capture, torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
        output = step(*fixed)

    def replay(*inputs: Tensor) -> Tensor:
        for target, source in zip(fixed, inputs, strict=True):
            target.copy_(source)
        graph.replay()
        return output

    replay.step = step  # type: ignore[attr-defined]  # the graph points into its kernels
    return replay
