"""What happens when torch reports a GPU that cannot do the work."""

from unittest.mock import Mock

import pytest
import torch

import tts
from tts.backends.cuda.backend import CudaBackend
from tts.errors import InputError
from tts.settings import Settings

TOO_OLD = torch.AcceleratorError("CUDA error: no kernel image is available for execution on the device\nSearch for...")
FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 MiB.")


@pytest.fixture(params=["too old", "full", "too full for the weights"])
def reason(request, monkeypatch):
    """Install a failing GPU, and return the words that its error must contribute to the user's message."""
    error, ones = TOO_OLD if request.param == "too old" else FULL, torch.ones

    def ones_on_the_gpu(*size, device=None, **options):
        if device == "cuda" and request.param != "too full for the weights":
            raise error
        return ones(*size, device=None if device == "cuda" else device, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones_on_the_gpu)
    monkeypatch.setattr(CudaBackend, "eager_layers", Mock(side_effect=error))
    return "no kernel image" if error is TOO_OLD else "out of memory"


def open_on(device, folder, **settings):
    return tts.Synthesizer.open(Settings.from_env(model=str(folder), device=device, **settings))


def test_auto_falls_back_to_cpu(tiny_folder, reason, caplog):
    with open_on("auto", tiny_folder) as synthesizer:
        (notice,) = synthesizer.notices
        assert reason in notice and "CPU" in notice and "\n" not in notice and caplog.text.count(notice) == 1
        assert synthesizer.describe()["device"] == "cpu" and synthesizer.speak("Hello.").seconds > 0.3


def test_requested_gpu_raises(tiny_folder, reason):
    with pytest.raises(InputError, match=f"TTS_DEVICE is cuda.*{reason}"):
        open_on("cuda", tiny_folder)


@pytest.mark.parametrize(("device", "zero_gpu"), [("auto", True), ("cuda", True), ("cpu", False)])
def test_cpu_and_zerogpu_never_probe_cuda(tiny_folder, monkeypatch, device, zero_gpu):
    monkeypatch.setattr(torch.cuda, "is_available", is_available := Mock(return_value=True))
    with open_on(device, tiny_folder, zero_gpu=zero_gpu) as synthesizer:
        assert synthesizer.describe()["device"] == "cpu" and not synthesizer.notices
    is_available.assert_not_called()
