"""Reads a checkpoint's tensors by name and shape, and reports those that are missing, misshapen or unexpected."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from tts.errors import ModelError
from tts.layers.weight_only import WeightOnlyLinear


class Checkpoint:
    def __init__(self, tensors: Mapping[str, Tensor], source: str) -> None:
        self._unread, self._source = dict(tensors), source
        self._problems: list[str] = []

    def stored(self, name: str, *shape: int) -> Tensor:
        """Return a tensor. A bfloat16 one stays memory-mapped until the backend packs it or converts it to float32."""
        tensor = self._unread.pop(name, None)
        if tensor is None or tensor.shape != shape:
            self._problems.append(
                f"{name} is " + ("missing" if tensor is None else f"{[*tensor.shape]}, not {[*shape]}")
            )
            return torch.empty(shape)
        return tensor if tensor.dtype == torch.bfloat16 else tensor.to(torch.float32, copy=True)

    def floats(self, name: str, *shape: int) -> Tensor:
        return self.stored(name, *shape).float()

    def weight_and_bias(self, name: str, *shape: int, outputs: int | None = None) -> tuple[Tensor, Tensor]:
        return self.stored(f"{name}.weight", *shape), self.floats(f"{name}.bias", outputs or shape[0])

    def stored_linear(self, name: str, inputs: int, outputs: int, bias: bool = True) -> WeightOnlyLinear:
        weight = self.stored(f"{name}.weight", outputs, inputs)
        return WeightOnlyLinear(weight, self.floats(f"{name}.bias", outputs) if bias else None)

    def fill(self, module: nn.Module, prefix: str) -> None:
        """Load the tensors under `prefix` into `module`, and replace its linear layers with `WeightOnlyLinear`."""
        own = {name: old for name, old in module.state_dict().items() if "." not in name}
        taken = {name: self.floats(f"{prefix}.{name}", *old.shape) for name, old in own.items()}
        module.load_state_dict(taken, strict=False, assign=True)
        for name, child in list(module.named_children()):
            if isinstance(child, nn.Linear):
                shape = child.in_features, child.out_features
                setattr(module, name, self.stored_linear(f"{prefix}.{name}", *shape, child.bias is not None))
            else:
                self.fill(child, f"{prefix}.{name}")

    def norm(self, name: str, width: int, eps: float = 1e-5) -> nn.LayerNorm:
        norm = nn.LayerNorm(width, eps)
        norm.weight.data, norm.bias.data = (self.floats(f"{name}.{part}", width) for part in ("weight", "bias"))
        return norm

    def check_complete(self, unused: tuple[str, ...] = ()) -> None:
        """Raise `ModelError` if a tensor was missing or misshapen, or was never read and has no prefix in `unused`."""
        unexpected = [name for name in self._unread if not name.startswith(unused)]
        if problems := self._problems + [f"{name} is not expected" for name in unexpected]:
            more = f"; and {len(problems) - 3} more" if len(problems) > 3 else ""
            raise ModelError(
                f"{self._source} does not match its configuration: {'; '.join(problems[:3])}{more}. "
                "Use weights and a configuration of the same release."
            )
