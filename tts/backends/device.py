"""Chooses the device and creates its backend."""

from pathlib import Path
from typing import NamedTuple

import torch

from tts.backends.base import Backend
from tts.backends.cpu.backend import CpuBackend
from tts.backends.cuda.backend import CudaBackend
from tts.errors import InputError
from tts.settings import Settings


class DeviceChoice(NamedTuple):
    device: str
    notice: str | None = None  # Says why a GPU that is present is not used.


def choose_device(settings: Settings) -> DeviceChoice:
    """Return the GPU if it works and the settings allow it. Raise `InputError` if a requested GPU is unusable."""
    # A ZeroGPU web process must never start CUDA. It keeps the CPU's copy of the model.
    if settings.zero_gpu or settings.device == "cpu":
        return DeviceChoice("cpu")
    if not torch.cuda.is_available():
        if settings.device == "cuda":
            raise InputError("TTS_DEVICE is cuda, but torch finds no GPU. Install a CUDA build of torch, or unset it.")
        return DeviceChoice("cpu")
    try:  # `is_available` is also true for a GPU that is full, or too old for this build of torch.
        ones = torch.ones(8, 8, device="cuda")
        (ones @ ones).sum().item()
    except Exception as error:
        return fall_back_to_cpu(settings, error)
    return DeviceChoice("cuda")


def fall_back_to_cpu(settings: Settings, gpu_error: Exception) -> DeviceChoice:
    """Choose the CPU with a notice, or raise `InputError` if the user asked for the GPU."""
    reason = str(gpu_error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    advice = "Free its memory, or install a build of torch that supports it"
    if settings.device == "cuda":
        raise InputError(f"TTS_DEVICE is cuda, but the GPU cannot be used ({reason}). {advice}.") from gpu_error
    return DeviceChoice("cpu", f"Using the CPU, because the GPU cannot be used ({reason}). {advice}.")


def open_backend(device: str, precision: str, folder: Path) -> Backend:
    return CpuBackend(precision == "fast", folder) if device == "cpu" else CudaBackend(precision == "fast")
