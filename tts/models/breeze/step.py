"""Breeze's decode step. Each of its rows is one branch of a segment."""

import numpy as np
import torch
from torch import Tensor

from tts.cache import AttentionMetadata
from tts.models.breeze.network import BreezeNetwork
from tts.models.breeze.prompt import MAX_BODY, MAX_PREFIX
from tts.models.codec_lm.step import CODES, FrameStep
from tts.models.common.runner import paged_cache
from tts.models.step import Arrays

MAX_BRANCHES = 2
GUIDANCE_SCALE = 4.0  # The makers advise this for a prompt with instructions.


class BreezeStep(FrameStep):
    network: BreezeNetwork
    # The backbone's next input for each cache row. At first it is the text encoder's last output, which is no code.
    next_input: Tensor
    unused_weights = ("network.text_encoder.", "network.code_encoder.")
    repetition_penalty = 1.1

    def __init__(self, network: BreezeNetwork, rows: int) -> None:
        backbone, device = network.talker.backbone, network.talker.offsets.device
        cache = paged_cache(
            len(backbone.layers), backbone.heads, device, rows, prefix=MAX_PREFIX, body=MAX_BODY, branches=MAX_BRANCHES
        )
        super().__init__(network, cache, rows, network.config.vocab_size + 1)
        self.end_code = network.config.vocab_size
        next_input = torch.zeros(cache.batch + 1, network.config.backbone_config.hidden_size, device=device)
        self.register_buffer("next_input", next_input, persistent=False)

    def forward(self, forced: Tensor, noise: Tensor, branches: Tensor, *attention: Tensor) -> Tensor:
        """See `generate_frame`.

        `branches`, [n, 2], has the distances in the batch from each row to its segment's first branch and to its last.
        The branches of a segment get the same logits and the same noise, so they sample the same codes.
        """
        rows = AttentionMetadata(*attention[: len(AttentionMetadata._fields)]).rows
        first, last = (branches + torch.arange(rows.shape[0], device=rows.device)[:, None]).unbind(1)

        def guide(logits: Tensor) -> Tensor:
            contrast = logits[last]  # Without guidance, this is the row itself, so its logits do not change.
            return contrast + GUIDANCE_SCALE * (logits[first] - contrast)

        output = self.generate_frame(self.next_input[rows], forced, noise, attention, guide=guide)
        self.next_input[rows] = self.network.talker.embed_frames(output[:, CODES].long())
        return output

    def idle_inputs(self, rows: int) -> Arrays:
        return self.idle_inputs_around(rows, np.zeros((rows, 2), np.int64))
