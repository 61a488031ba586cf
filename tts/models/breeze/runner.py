"""Runs Breeze TTS 2. A decode step includes the codec, and gives each row 80 ms of audio.

A row's first PREFILL step embeds its prompt, and the others write that to the cache in chunks.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tts.cache import AttentionMetadata
from tts.layers.attention import prefill_rows
from tts.models.breeze.network import BreezeNetwork
from tts.models.breeze.prompt import Passage, Reference, passages_of
from tts.models.breeze.step import BreezeStep
from tts.models.codec_lm.constants import ABSENT, GROUPS, MAX_TOKENS
from tts.models.codec_lm.sampling import max_frames, sample_noise
from tts.models.common.runner import ChunkedPrefillRunner
from tts.models.runner import CacheNeeds, RowOutputs, pad_rows
from tts.models.segments import Phase, Segment


@dataclass
class _Branch:
    cache_row: int
    passage: Passage
    start: int  # The first position that is not in shared pages.
    position: int  # The position of the step's next input.
    chunks: deque[tuple[int, int]]  # The ranges of positions that are still to be prefilled.
    inputs: Tensor | None = None  # The embedded prompt from `start` on, while it is being prefilled.


@dataclass
class _Row:
    reference: Reference
    noise: NDArray[np.float32]
    branches: list[_Branch] = field(default_factory=list)
    is_embedded: bool = False
    frames: int = 0


class BreezeRunner(ChunkedPrefillRunner[BreezeStep, _Row]):
    def __init__(self, network: BreezeNetwork, rows: int, opening: Passage) -> None:
        super().__init__(BreezeStep(network, rows), MAX_TOKENS)
        self._rows, self._opening = rows, opening

    def cache_needs(self, segment: Segment) -> CacheNeeds:
        prefix, passages = Reference.of(segment.voice).length, passages_of(segment, self._opening)
        length = prefix + len(passages[0]) + max_frames(segment) - 1
        return CacheNeeds(length, prefix, segment.voice.key, cache_rows=len(passages))

    def init_row(self, row: int, segment: Segment, cached: int) -> _Row:
        state = _Row(Reference.of(segment.voice), sample_noise(segment))
        self.step.codec.reset(row)
        prompt, *contrasts = passages_of(segment, self._opening)
        self._add_branch(state, row, prompt, cached)
        for contrast in contrasts:  # It is prefilled after the first branch, which writes the pages that they share.
            needs, cache_row = self.cache_needs(segment), self._contrast_row(row)
            shared = self.cache.reserve(cache_row, needs.length, pinned=needs.pinned, prefix_key=needs.prefix_key)
            self._add_branch(state, cache_row, contrast, shared)
        return state

    def release(self, row: int) -> None:
        super().release(row)
        self.cache.reset(self._contrast_row(row))

    def phase(self, row: int) -> Phase:
        return Phase.PREFILL if any(branch.chunks for branch in self.states[row].branches) else Phase.DECODE

    def prefill(self, rows: Sequence[int]) -> None:
        states = [self.states[row] for row in rows]
        if new := [state for state in states if not state.is_embedded]:
            self._embed(new)
        else:
            self._write_chunks([next(each for each in state.branches if each.chunks) for state in states])

    def decode(self, rows: Sequence[int], has_time: Callable[[], bool]) -> RowOutputs:
        outputs: RowOutputs = {}
        for batch in self._batches(rows):
            outputs |= self._decode_batch(batch)
        return outputs

    def _contrast_row(self, row: int) -> int:
        return self._rows + row

    def _add_branch(self, state: _Row, cache_row: int, passage: Passage, cached: int) -> None:
        self.step.reset_talker(cache_row)
        prefix = state.reference.length
        last = prefix + len(passage) - 1  # The last position is not prefilled. It is the first decode step's input.
        state.branches.append(_Branch(cache_row, passage, cached, last, self.prefill_chunks(cached, prefix, last)))

    def _embed(self, states: Sequence[_Row]) -> None:
        passages = iter(self._encode([branch.passage for state in states for branch in state.branches]))
        for state in states:
            start, state.is_embedded = state.branches[0].start, True
            reference = self._embed_reference(state.reference, start)
            for branch in state.branches:
                branch.inputs = torch.cat([*reference, next(passages)])[branch.start - start :]
                self.step.next_input[branch.cache_row] = branch.inputs[-1]

    def _embed_reference(self, reference: Reference, start: int) -> list[Tensor]:
        """Return the inputs from position `start` on. Once the voice's pages are cached, that is under one page."""
        transcript, frames = reference.transcript, reference.frames[max(0, start - len(reference.transcript)) :]
        parts = [self._encode([transcript])[0][start:]] if start < len(transcript) else []
        if len(frames):
            parts.append(self.step.network.talker.embed_frames(*self.executor.to_device([frames])))
        return parts

    def _encode(self, passages: Sequence[Passage]) -> list[Tensor]:
        lengths = list(map(len, passages))
        encoded = self.step.network.text_encoder(*self.executor.to_device([pad_rows(passages), np.array(lengths)]))
        return [each[:length] for each, length in zip(encoded, lengths, strict=True)]

    def _write_chunks(self, branches: Sequence[_Branch]) -> None:
        starts, chunks = [], []
        for branch in branches:
            assert branch.inputs is not None
            start, end = branch.chunks.popleft()
            starts.append(start)
            chunks.append(branch.inputs[start - branch.start : end - branch.start])
            if not branch.chunks:
                branch.inputs = None
        placed = self.cache.place_chunks([branch.cache_row for branch in branches], starts, list(map(len, chunks)))
        metadata = AttentionMetadata(*self.executor.to_device(placed))
        prefill_rows(self.step.network.talker.backbone, pad_sequence(chunks, batch_first=True), self.cache, metadata)

    def _batches(self, rows: Sequence[int]) -> Iterator[list[int]]:
        """Split the rows so that the branches of each batch fit the compiled step. A segment's stay together."""
        limit, batch, size = self.executor.max_fixed_size, list[int](), 0
        for row in rows:
            count = len(self.states[row].branches)
            if batch and 0 < limit < size + count:
                yield batch
                batch, size = [], 0
            batch.append(row)
            size += count
        yield batch

    def _decode_batch(self, rows: Sequence[int]) -> RowOutputs:
        branches, noise, distances, codec_rows, codec_positions = [], [], [], [], []
        for row in rows:
            state = self.states[row]
            for index, branch in enumerate(state.branches):
                branches.append(branch)
                noise.append(state.noise[state.frames])
                distances.append((-index, len(state.branches) - 1 - index))
                # A contrast branch needs no audio, so the codec treats it as padding.
                codec_rows.append(self._rows if index else row)
                codec_positions.append(-1 if index else state.frames)
        cache_rows = [branch.cache_row for branch in branches]
        inputs = [
            np.full((len(branches), GROUPS), ABSENT),
            np.stack(noise),
            np.array(distances),
            *self.executor.decode_metadata(cache_rows, [branch.position for branch in branches]),
            *self.step.predictor_cache.place(cache_rows, [0] * len(branches), GROUPS),
            *self.step.codec.cache.place(codec_rows, codec_positions),
        ]
        by_cache_row = dict(zip(cache_rows, self.executor(inputs), strict=True))
        for branch in branches:
            branch.position += 1
        outputs = {}
        for row in rows:
            state = self.states[row]
            state.frames += 1
            outputs[row] = self.step.segment_output(by_cache_row[row], state.frames == len(state.noise))
        return outputs
