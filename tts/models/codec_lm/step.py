"""The decode step: the backbone, fifteen passes of the predictor, the sampling of 16 codes, and the codec."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.layers.attention import layer_options, run_layers
from tts.models.codec_lm.codec import CodecState
from tts.models.codec_lm.constants import ABSENT, FRAME_SAMPLES, GROUPS
from tts.models.codec_lm.network import CodecLmNetwork
from tts.models.codec_lm.sampling import TOP_K, penalize, sample
from tts.models.segments import SegmentOutput
from tts.models.step import Arrays, DecodeStep, Output

CODES = slice(FRAME_SAMPLES, FRAME_SAMPLES + GROUPS)  # Columns of the step's output.


class FrameStep(DecodeStep):
    """A family's `forward` takes `forced`, `noise`, its own inputs, and then the `AttentionMetadata` of three caches.

    Args:
        network: The weights.
        cache: The backbone's cache. The predictor gets as many rows.
        rows: The number of rows that have audio.
        vocabulary: The number of outputs of the backbone's head.
    """

    network: CodecLmNetwork
    seen: Tensor  # [cache rows + 1, vocabulary], the first codes that each row has sampled.
    logits = slice(-GROUPS, None)
    # A family sets these.
    end_code: int
    repetition_penalty: float  # For a first code that has already occurred in the segment.

    def __init__(self, network: CodecLmNetwork, cache: StaticShiftKVCache, rows: int, vocabulary: int) -> None:
        super().__init__()
        predictor, device = network.talker.predictor, network.talker.offsets.device
        self.network, self.cache = network, cache
        # Each frame writes these from position 0 again, and the mask hides what the last frame left.
        self.predictor_cache = StaticShiftKVCache(len(predictor.layers), GROUPS, cache.batch, *predictor.heads, device)
        self.codec = CodecState(network.codec, rows)
        seen = torch.zeros(cache.batch + 1, vocabulary, dtype=torch.bool, device=device)
        self.register_buffer("seen", seen, persistent=False)

    def reset_talker(self, row: int) -> None:
        self.seen[row] = False
        self.predictor_cache.reset(row)

    def generate_frame(
        self,
        x: Tensor,
        forced: Tensor,
        noise: Tensor,
        attention: Sequence[Tensor],
        may_end: Tensor | bool = True,
        guide: Callable[[Tensor], Tensor] = lambda logits: logits,
    ) -> Tensor:
        """Return [n, 1920 + 16 + 16]: the samples, the codes and their logits.

        Args:
            x: [n, width], the backbone's input.
            forced: [n, 16]. Codes that are not negative replace the sampled ones (teacher forcing).
            noise: [n, 16, TOP_K], for `sample`.
            attention: The `AttentionMetadata` of the backbone, the predictor (all 16 positions) and the codec.
            may_end: [n, 1], whether the end of speech may be sampled.
            guide: Maps each of the 16 sets of logits to those that are sampled from.
        """
        talker, codec, size = self.network.talker, self.network.codec, len(AttentionMetadata._fields)
        at_backbone, at_predictor, at_codec = (
            AttentionMetadata(*attention[i : i + size]) for i in range(0, len(attention), size)
        )
        hidden = talker.backbone.norm(run_layers(talker.backbone, x[:, None], self.cache, at_backbone))
        logits = self.first_logits(guide(talker.head(hidden[:, 0])), self.seen[at_backbone.rows], may_end)
        sampled = [sample(logits, noise[:, 0], forced[:, :1])]
        self.seen[at_backbone.rows, sampled[0][0][:, 0]] = torch.ones_like(at_backbone.rows, dtype=torch.bool)

        options = layer_options(talker.predictor, hidden, self.predictor_cache, at_predictor)
        for group, head in enumerate(talker.predictor_heads, 1):
            x = talker.embed_code(sampled[-1][0], group - 1)
            x = talker.to_predictor(torch.cat([hidden, x], 1) if group == 1 else x)
            own = _for_positions(options, slice(group + 1 - x.shape[1], group + 1))
            for layer in talker.predictor.layers:
                x = layer(x, **own)
            logits = guide(head(talker.predictor.norm(x[:, -1])))
            sampled.append(sample(logits, noise[:, group], forced[:, group : group + 1]))

        codes, chosen = (torch.cat(parts, 1) for parts in zip(*sampled, strict=True))
        # The end-of-speech code has no audio, and the host drops its frame.
        sounding = codes.clamp(max=codec.codebooks.shape[1] - 1)
        samples = self.codec.samples(codec, self.codec.latents(codec, sounding[:, None], at_codec), at_codec.rows)
        return torch.cat([samples, codes.float(), chosen], 1)

    def first_logits(self, logits: Tensor, seen: Tensor, may_end: Tensor | bool) -> Tensor:
        """Apply the repetition penalty, and suppress every control token except the end of speech."""
        ids = torch.arange(logits.shape[1], device=logits.device)
        allowed = (ids < self.network.codec.codebooks.shape[1]) | ((ids == self.end_code) & may_end)
        return torch.where(allowed, penalize(logits, seen, self.repetition_penalty), -torch.inf)

    def idle_inputs_around(self, rows: int, *own: Any) -> Arrays:
        """Return the idle inputs, given the family's `own`."""
        return (
            np.full((rows, GROUPS), ABSENT), np.zeros((rows, GROUPS, TOP_K), np.float32), *own,
            *self.cache.place_idle(rows), *self.predictor_cache.place_idle(rows, GROUPS),
            *self.codec.cache.place_idle(rows),
        )  # fmt: skip

    def force_tokens(self, inputs: Arrays, output: Output) -> Arrays:
        return output[:, CODES].astype(np.int64), *inputs[1:]

    def segment_output(self, output: Output, is_at_cap: bool) -> SegmentOutput:
        """Convert one row of the step's output. `is_at_cap` means that this frame is the last one allowed."""
        if not np.isfinite(output).all():  # NaN logits still give valid codes, so pass a NaN to the engine's check.
            return SegmentOutput(np.full(1, np.nan, np.float32), last=True)
        if output[CODES.start] == self.end_code:
            return SegmentOutput(np.zeros(0, np.float32), last=True)
        return SegmentOutput(output[:FRAME_SAMPLES].copy(), last=is_at_cap, capped=is_at_cap)


def _for_positions(options: dict[str, Any], span: slice) -> dict[str, Any]:
    """Slice the mask and the RoPE angles, which cover all 16 positions of a frame, for one predictor pass."""
    metadata = options["metadata"]
    return options | {
        "attention_mask": options["attention_mask"][:, :, span],
        "position_embeddings": tuple(part[:, span] for part in options["position_embeddings"]),
        "metadata": metadata._replace(
            positions=metadata.positions[:, span], slot_mapping=metadata.slot_mapping[:, span]
        ),
    }
