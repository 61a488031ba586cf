"""One frame: the talker, the predictor's fifteen passes, the sixteen draws and the codec."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.layers.attention import layer_options, run_layers
from tts.models.qwen.codec import CodecState
from tts.models.qwen.constants import FRAME_SAMPLES, GROUPS
from tts.models.qwen.network import QwenNetwork
from tts.models.qwen.prompt import MAX_BODY, MAX_PREFIX
from tts.models.qwen.speaker import ABSENT
from tts.models.step import Arrays, DecodeStep

PAGE_SIZE = 16
PAGES_PER_ROW = 16  # what a usual sentence needs, up to its length cap
TOP_K = 50
PENALTY = 1.05  # on a first code that the segment has had before
MIN_FRAMES = 2
CODES = slice(FRAME_SAMPLES, FRAME_SAMPLES + GROUPS)  # of the output


class QwenStep(DecodeStep):
    network: QwenNetwork
    seen: Tensor
    text_pad: Tensor
    unused_weights = ("network.encoders.", "network.talker.text_")
    any_rows = True
    scores = slice(-GROUPS, None)

    def __init__(self, network: QwenNetwork, rows: int) -> None:
        super().__init__()
        talker, config = network.talker, network.config
        self.network, device = network, talker.offsets.device
        self.cache = StaticShiftKVCache(
            len(talker.backbone.layers), MAX_BODY, rows, *talker.backbone.heads, device, prefix=MAX_PREFIX,
            slide=False, page_size=PAGE_SIZE, pages=rows * PAGES_PER_ROW + (MAX_PREFIX + MAX_BODY) // PAGE_SIZE + 1,
        )  # fmt: skip
        # Each frame writes these from position 0 again, and the mask hides what the last frame left.
        self.predictor_cache = StaticShiftKVCache(
            len(talker.predictor.layers), GROUPS, rows, *talker.predictor.heads, device
        )
        self.codec = CodecState(network.codec, rows)
        seen = torch.zeros(rows + 1, config.talker_config.vocab_size, dtype=torch.bool, device=device)
        self.register_buffer("seen", seen, persistent=False)
        text_pad = talker.embed_text(torch.tensor([config.tts_pad_token_id], device=device))
        self.register_buffer("text_pad", text_pad, persistent=False)

    def reset(self, row: int) -> None:
        self.seen[row] = False
        self.predictor_cache.reset(row)
        self.codec.reset(row)

    def forward(self, previous: Tensor, made: Tensor, noise: Tensor, forced: Tensor, *where: Tensor) -> Tensor:
        """previous: the last frame's codes, [n, 16]. made: the frames so far, [n]. noise: as `draw` takes it.

        forced: codes that take the place of the draws where they are not negative, [n, 16].
        Then a placement in each cache: the talker's, the predictor's (all 16 positions) and the codec's.
        Returns [n, 1920 + 16 + 16]: the samples, the codes, and their logits.
        """
        talker, codec, size = self.network.talker, self.network.codec, len(AttentionMetadata._fields)
        at_talker, at_predictor, at_codec = (
            AttentionMetadata(*where[i : i + size]) for i in range(0, len(where), size)
        )
        x = (talker.embed_frames(previous) + self.text_pad)[:, None]
        hidden = talker.backbone.norm(run_layers(talker.backbone, x, self.cache, at_talker))
        logits = self._first_logits(talker.head(hidden[:, 0]), self.seen[at_talker.rows], made)
        draws = [draw(logits, noise[:, 0], forced[:, :1])]
        self.seen[at_talker.rows, draws[0][0][:, 0]] = torch.ones_like(made, dtype=torch.bool)

        options = layer_options(talker.predictor, hidden, self.predictor_cache, at_predictor)
        for group, head in enumerate(talker.predictor_heads, 1):
            x = talker.embed_code(draws[-1][0], group - 1)
            x = talker.to_predictor(torch.cat([hidden, x], 1) if group == 1 else x)
            own = _for_positions(options, slice(group + 1 - x.shape[1], group + 1))
            for layer in talker.predictor.layers:
                x = layer(x, **own)
            draws.append(draw(head(talker.predictor.norm(x[:, -1])), noise[:, group], forced[:, group : group + 1]))

        codes, chosen = (torch.cat(parts, 1) for parts in zip(*draws, strict=True))
        sounding = codes.clamp(max=codec.codebooks.shape[1] - 1)  # the end of speech has no sound; the host drops it
        samples = self.codec.samples(codec, self.codec.latents(codec, sounding[:, None], at_codec), at_codec.rows)
        return torch.cat([samples, codes.float(), chosen], 1)

    def idle_inputs(self, rows: int) -> Arrays:
        previous, forced = (np.full((rows, GROUPS), ABSENT) for _ in range(2))
        return (
            previous, np.zeros(rows, np.int64), np.zeros((rows, GROUPS, TOP_K), np.float32), forced,
            *self.cache.place_idle(rows), *self.predictor_cache.place_idle(rows, GROUPS),
            *self.codec.cache.place_idle(rows),
        )  # fmt: skip

    def force_tokens(self, inputs: Arrays, output: NDArray[np.float32]) -> Arrays:
        return *inputs[:3], output[:, CODES].astype(np.int64), *inputs[4:]

    def _first_logits(self, logits: Tensor, seen: Tensor, made: Tensor) -> Tensor:
        config = self.network.config.talker_config
        logits = torch.where(seen, torch.where(logits > 0, logits / PENALTY, logits * PENALTY), logits)
        ids = torch.arange(logits.shape[1], device=logits.device)
        ending = (ids == config.codec_eos_token_id) & (made[:, None] >= MIN_FRAMES)
        return torch.where((ids < config.code_predictor_config.vocab_size) | ending, logits, -torch.inf)


def _for_positions(options: dict[str, Any], span: slice) -> dict[str, Any]:
    """The mask and the angles are made once for a frame's 16 positions, and each pass takes its own."""
    metadata = options["metadata"]
    return options | {
        "attention_mask": options["attention_mask"][:, :, span],
        "position_embeddings": tuple(part[:, span] for part in options["position_embeddings"]),
        "metadata": metadata._replace(
            positions=metadata.positions[:, span], slot_mapping=metadata.slot_mapping[:, span]
        ),
    }


def draw(logits: Tensor, noise: Tensor, forced: Tensor) -> tuple[Tensor, Tensor]:
    """A code from the likeliest, and its logit, each [n, 1].

    noise: [n, TOP_K], Gumbel draws times the temperature, one for each rank. So zeros make the draw greedy.
    """
    best, ids = logits.topk(TOP_K)
    code = torch.where(forced < 0, ids.gather(1, (best + noise).argmax(1, keepdim=True)), forced)
    return code, logits.gather(1, code)
