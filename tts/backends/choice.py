"""Picks the device, and its backend."""

from pathlib import Path

import torch

from tts.backends.cpu.backend import CpuBackend
from tts.backends.cuda.backend import CudaBackend
from tts.backends.protocol import Backend
from tts.errors import InputError
from tts.settings import Settings


def choose_device(settings: Settings) -> str:
    if settings.zero_gpu:  # the GPU is there only inside a call; this process keeps the CPU's copy
        return "cpu"
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise InputError("TTS_DEVICE is cuda, but torch finds no GPU. Install a CUDA build of torch, or unset it.")
    return settings.device if settings.device != "auto" else "cuda" if torch.cuda.is_available() else "cpu"


def open_backend(device: str, precision: str, folder: Path) -> Backend:
    return CpuBackend(precision == "fast", folder) if device == "cpu" else CudaBackend(precision == "fast")
