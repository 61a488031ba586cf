"""Checks device placement on the `meta` device. The fake GPU is the CPU, where a tensor left on the host would work."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tts.backends.cuda.backend import CudaBackend
from tts.models.segments import Phase, Segment

pytestmark = [
    pytest.mark.usefixtures("gpu", "short_speech"),
    pytest.mark.skipif(torch.cuda.is_available(), reason="on a GPU, the other tests check placement"),
]
aten = torch.ops.aten


class MetaDevice(TorchDispatchMode):
    """Treats `meta` as a GPU. Only a copy may mix it with the host, and a download returns zeros."""

    downloads = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if operator is aten._local_scalar_dense.default and args[0].is_meta:
            return torch.zeros((), dtype=args[0].dtype).item()
        if operator is aten._to_copy.default and args[0].is_meta and kwargs.get("device") == torch.device("cpu"):
            self.downloads += 1
            return torch.zeros(args[0].shape, dtype=args[0].dtype)
        devices = {each.device for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor) and each.ndim}
        assert len(devices) < 2 or operator is aten.copy_.default, f"{operator} mixes devices"
        return operator(*args, **kwargs)


@torch.no_grad()
def test_tensors_stay_on_device(model, monkeypatch):
    """Also checks that a step downloads at most one tensor."""
    network, backend = model.load_network().float(), CudaBackend(fast=True)
    voice = model.encode_preset(network, model.default_voice)
    monkeypatch.setattr(CudaBackend, "device", "meta")
    network = backend.optimized_layers(backend.eager_layers(network))
    with MetaDevice() as device:
        batch, outputs = model.create_runner(network, 2), {}
        for row, text in enumerate(("No.", "Come in, do.")):
            batch.allocate(row, Segment(model.tokenize(text), voice, (0, row), 0.3))
        while not outputs:
            alone, device.downloads = [row for row in (0, 1) if batch.phase(row) is not Phase.DECODE][:1], 0
            rows = alone + batch.batchable_with(*alone) if alone else [0, 1]
            outputs = batch.execute(batch.phase(rows[0]), rows)
            assert device.downloads == (bool(outputs) or not alone)
        batch.release(0)


def test_meta_device_detects_host_tensor():
    with MetaDevice(), pytest.raises(AssertionError, match="mixes devices"):
        torch.ones(2, device="meta") + torch.ones(2)
