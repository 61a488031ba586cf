"""Runs VoxCPM2. A decode step includes the VAE, and gives each row 160 ms of audio.

Where the speech continues a clip, the VAE must first be primed with the end of that clip. That is the row's VOCODE
phase, between the prefill and the first decode step.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tts.layers.attention import prefill_rows
from tts.models.common.runner import ChunkedPrefillRunner
from tts.models.runner import CacheNeeds, RowOutputs
from tts.models.segments import Phase, Segment, SegmentOutput
from tts.models.step import Output
from tts.models.voxcpm.constants import LATENT_CHANNELS, PATCH_SAMPLES, PATCH_SHAPE
from tts.models.voxcpm.network import VoxCpmNetwork
from tts.models.voxcpm.prompt import MAX_TEXT_TOKENS, PATCH, Layout, Patches, lay_out
from tts.models.voxcpm.step import NEW_PATCH, STOP_MARGIN, VoxCpmStep

MIN_PATCHES = 4
PRIMING_PATCHES = 3  # As in the makers' whole decode. Their streaming decode starts empty, which differs from it.


@dataclass
class _Row:
    layout: Layout
    noise: Patches
    position: int  # The position of the step's next input.
    previous: Output | None  # That input, or None for the token `AUDIO_START`.
    prefill_chunks: deque[tuple[int, int]]
    needs_priming: bool
    patches: int = 0


class VoxCpmRunner(ChunkedPrefillRunner[VoxCpmStep, _Row]):
    def __init__(self, network: VoxCpmNetwork, rows: int, encode: Callable[[str], tuple[int, ...]]) -> None:
        super().__init__(VoxCpmStep(network, rows), MAX_TEXT_TOKENS)
        self._encode = encode

    def cache_needs(self, segment: Segment) -> CacheNeeds:
        layout = lay_out(segment, self._encode)
        return CacheNeeds(len(layout.tokens) + layout.cap - 1, layout.prefix, segment.voice.key)

    def init_row(self, row: int, segment: Segment, cached: int) -> _Row:
        self.step.vae.reset(row)
        layout = lay_out(segment, self._encode)
        noise = np.random.default_rng(segment.seed).standard_normal((layout.cap, *PATCH_SHAPE), np.float32)
        last = len(layout.tokens) - 1  # The last position is not prefilled. It is the first decode step's input.
        continues = bool(len(layout.lead_in))
        chunks, previous = self.prefill_chunks(cached, layout.prefix, last), layout.lead_in[-1] if continues else None
        return _Row(layout, noise * np.float32(segment.temperature), last, previous, chunks, continues)

    def phase(self, row: int) -> Phase:
        if self.states[row].prefill_chunks:
            return Phase.PREFILL
        return Phase.VOCODE if self.states[row].needs_priming else Phase.DECODE

    def prefill(self, rows: Sequence[int]) -> None:
        network, starts, chunks = self.step.network, [], []
        patches: list[Patches] = []
        places: list[tuple[int, int]] = []  # Each patch's row in the batch, and its position in the chunk.
        for index, state in enumerate(self.states[row] for row in rows):
            start, end = state.prefill_chunks.popleft()
            starts.append(start)
            chunks.append(state.layout.tokens[start:end])
            patches.extend(state.layout.patches_within(start, end))
            places.extend((index, int(offset)) for offset in np.flatnonzero(chunks[-1] == PATCH))
        extra = (np.stack(patches), np.array(places)) if patches else ()
        (tokens, *patch_inputs), metadata = self.prefill_inputs(rows, starts, chunks, *extra)
        x = network.token_table(tokens.clamp(min=0))
        if patch_inputs:
            latents, where = patch_inputs
            x[where[:, 0], where[:, 1]] = network.patch_encoder(latents)
        _, fused = network.fuse(x, *network.run_base_lm(x, self.cache, metadata), (tokens == PATCH)[..., None])
        prefill_rows(network.residual_lm, fused, self.cache, metadata)

    def vocode(self, rows: Sequence[int], has_time: Callable[[], bool]) -> RowOutputs:
        """Prime the VAE, and drop the audio."""
        (row,) = rows
        latents = self.states[row].layout.lead_in[-PRIMING_PATCHES:].reshape(1, -1, LATENT_CHANNELS)
        self.step.decode_latents(*self.executor.to_device([latents, np.array(rows)]))
        self.states[row].needs_priming = False
        return {}

    def decode(self, rows: Sequence[int], has_time: Callable[[], bool]) -> RowOutputs:
        states, no_patch = [self.states[row] for row in rows], np.zeros(PATCH_SHAPE, np.float32)
        inputs = [
            self.step.not_forced(len(rows)),
            np.stack([state.noise[state.patches] for state in states]),
            np.stack([no_patch if state.previous is None else state.previous for state in states]),
            np.array([state.previous is not None for state in states]),
            *self.executor.decode_metadata(rows, [state.position for state in states]),
        ]
        return dict(zip(rows, map(_advance, states, self.executor(inputs)), strict=True))


def _advance(state: _Row, output: Output) -> SegmentOutput:
    state.previous = output[NEW_PATCH].reshape(PATCH_SHAPE)
    state.patches += 1
    state.position += 1
    has_stopped = state.patches >= MIN_PATCHES and bool(output[STOP_MARGIN] > 0)
    is_capped = not has_stopped and state.patches == len(state.noise)
    return SegmentOutput(output[:PATCH_SAMPLES].copy(), last=has_stopped or is_capped, capped=is_capped)
