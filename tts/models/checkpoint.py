"""Takes tensors from a file by name and shape, and says what does not fit."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from tts.errors import ModelError
from tts.layers.stored import StoredLinear


class Checkpoint:
    def __init__(self, tensors: Mapping[str, Tensor], source: str) -> None:
        self._left, self._source = dict(tensors), source
        self._faults: list[str] = []

    def stored(self, name: str, *shape: int) -> Tensor:
        """bfloat16 stays in the file until the backend packs or widens it."""
        tensor = self._left.pop(name, None)
        if tensor is None or tensor.shape != shape:
            self._faults.append(f"{name} is " + ("missing" if tensor is None else f"{[*tensor.shape]}, not {[*shape]}"))
            return torch.empty(shape)
        return tensor if tensor.dtype == torch.bfloat16 else tensor.to(torch.float32, copy=True)

    def floats(self, name: str, *shape: int) -> Tensor:
        return self.stored(name, *shape).float()

    def weight_and_bias(self, name: str, *shape: int, outputs: int | None = None) -> tuple[Tensor, Tensor]:
        return self.stored(f"{name}.weight", *shape), self.floats(f"{name}.bias", outputs or shape[0])

    def stored_linear(self, name: str, inputs: int, outputs: int, bias: bool = True) -> StoredLinear:
        weight = self.stored(f"{name}.weight", outputs, inputs)
        return StoredLinear(weight, self.floats(f"{name}.bias", outputs) if bias else None)

    def fill(self, module: nn.Module, prefix: str) -> None:
        """Give `module` the tensors that bear its own names. Its linear layers become `StoredLinear`."""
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

    def check_all_taken(self) -> None:
        if faults := self._faults + [f"{name} is not expected" for name in self._left]:
            more = f"; and {len(faults) - 3} more" if len(faults) > 3 else ""
            raise ModelError(
                f"{self._source} does not fit its configuration: {'; '.join(faults[:3])}{more}. "
                "Use weights and a configuration of the same release."
            )
