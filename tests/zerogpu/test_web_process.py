"""The one known way in which work on a CPU starts CUDA. `check_cuinit.py` looks for any other, with a CUDA build."""

import pytest
import torch
from support.signals import hum

from tts.models.registry import open_model


@pytest.fixture
def asked(monkeypatch):
    """transformers asks this as it builds a mask, and a CUDA build of torch then starts the driver."""
    calls = []
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: calls.append(1))
    return calls


def test_pocket_cloning_does_not_touch_cuda(tiny, asked):
    tiny.model.encode_clip(tiny.runtime.network, hum(1.5))
    assert not asked


def test_qwen_cloning_does_not_touch_cuda(qwen_folders, asked):
    network = (model := open_model(str(qwen_folders["base"]))).load_network()
    model.encode_clip(network, hum(1.5), "A hum.")
    assert not asked
    network.encoders["codes"].mimi(torch.from_numpy(hum(1.5))[None, None])
    assert asked


@pytest.mark.parametrize("family", ["breeze", "voxcpm"])
def test_other_cloning_does_not_touch_cuda(family, request, asked):
    model = open_model(str(request.getfixturevalue(f"{family}_folders")["small"]))
    assert model.encode_clip(model.load_network(), hum(1.5), "A hum.").key and not asked
