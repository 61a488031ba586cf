"""Top-k sampling with the Gumbel-max trick. The host makes the noise, so that the step is a pure function."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tts.models.codec_lm.constants import GROUPS, frame_cap
from tts.models.segments import Segment

TOP_K = 50


def max_frames(segment: Segment) -> int:
    return frame_cap(len(segment.prompt.tokens))


def sample_noise(segment: Segment) -> NDArray[np.float32]:
    """Return the Gumbel noise for every frame up to the length cap, scaled by the temperature."""
    shape = (max_frames(segment), GROUPS, TOP_K)
    return (np.random.default_rng(segment.seed).gumbel(size=shape) * segment.temperature).astype(np.float32)


def penalize(logits: Tensor, seen: Tensor, penalty: float) -> Tensor:
    """Apply a repetition penalty to the logits where `seen` is True."""
    return torch.where(seen, torch.where(logits > 0, logits / penalty, logits * penalty), logits)


def sample(logits: Tensor, noise: Tensor, forced: Tensor) -> tuple[Tensor, Tensor]:
    """Return the sampled code and its logit, each [n, 1]. Where `forced` is not negative, it is the code.

    `noise`, [n, TOP_K], has one Gumbel value for each rank, scaled by the temperature. Zeros give greedy decoding.
    """
    best, ids = logits.topk(TOP_K)
    code = torch.where(forced < 0, ids.gather(1, (best + noise).argmax(1, keepdim=True)), forced)
    return code, logits.gather(1, code)
