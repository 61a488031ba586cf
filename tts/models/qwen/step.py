"""Qwen's decode step. The backbone's input is the last frame's codes, plus the embedding of the text's padding."""

import numpy as np
import torch
from torch import Tensor

from tts.models.codec_lm.constants import ABSENT, GROUPS
from tts.models.codec_lm.step import FrameStep
from tts.models.common.runner import paged_cache
from tts.models.qwen.network import QwenNetwork
from tts.models.qwen.prompt import MAX_BODY, MAX_PREFIX
from tts.models.step import Arrays

MIN_FRAMES = 2


class QwenStep(FrameStep):
    network: QwenNetwork
    text_pad: Tensor
    unused_weights = ("network.encoders.", "network.talker.text_")
    repetition_penalty = 1.05

    def __init__(self, network: QwenNetwork, rows: int) -> None:
        talker, config, device = network.talker, network.config, network.talker.offsets.device
        backbone = talker.backbone
        cache = paged_cache(len(backbone.layers), backbone.heads, device, rows, prefix=MAX_PREFIX, body=MAX_BODY)
        super().__init__(network, cache, rows, config.talker_config.vocab_size)
        self.end_code = config.talker_config.codec_eos_token_id
        text_pad = talker.embed_text(torch.tensor([config.tts_pad_token_id], device=device))
        self.register_buffer("text_pad", text_pad, persistent=False)

    def forward(
        self, forced: Tensor, noise: Tensor, previous: Tensor, frame_count: Tensor, *attention: Tensor
    ) -> Tensor:
        """See `generate_frame`. `previous`, [n, 16], is the last frame, and `frame_count`, [n], counts the frames."""
        x = self.network.talker.embed_frames(previous) + self.text_pad
        return self.generate_frame(x, forced, noise, attention, may_end=frame_count[:, None] >= MIN_FRAMES)

    def idle_inputs(self, rows: int) -> Arrays:
        return self.idle_inputs_around(rows, np.full((rows, GROUPS), ABSENT), np.zeros(rows, np.int64))
