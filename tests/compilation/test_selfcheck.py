"""The self-check's limits, on the real `kyutai/mimi` and on each model family."""

from types import SimpleNamespace

import numpy as np
import pytest
import soxr
import torch
from transformers import MimiModel

from benchmarks.real_weights import MIMI_REPO, MimiNetwork
from tts.compilation import selfcheck
from tts.compilation.config import BuildConfig
from tts.compilation.selfcheck import SelfCheck, SelfCheckError
from tts.models.pocket.mimi import MimiState
from tts.models.registry import open_model
from tts.models.segments import Phase, SegmentOutput
from tts.models.step import DecodeStep
from tts.settings import Settings

SAMPLE_RATE = 24_000
ERROR_OF_30_DB = 10 ** (-30 / 20)


class PlaybackModel:
    """A model whose speech is a fixed sequence of Mimi's input frames."""

    name = basic_voice = "playback"

    def __init__(self, frames):
        self._frames = frames

    def tokenize(self, text):
        return None

    def encode_preset(self, network, name):
        return None

    def create_runner(self, network, rows):
        return PlaybackRunner(network.decoder, self._frames, rows)


class PlaybackRunner:
    def __init__(self, decoder, frames, rows):
        self._decoder, self._frames, self._state, self._played = decoder, frames, MimiState(decoder, rows), {}
        self.step = DecodeStep()
        self.executor = SimpleNamespace(step=self.step, run=lambda inputs: inputs[0])

    def allocate(self, row, segment):
        self._state.reset(row)
        self._played[row] = 0

    def phase(self, row):
        return Phase.VOCODE

    def execute(self, phase, rows):
        (row,), state = rows, self._state
        index = self._played[row]
        self._played[row] += 1
        self.executor.interceptor([np.zeros((1, 0), np.float32)])
        metadata = state.cache.place_chunk(row, index * state.ticks, state.ticks)
        return {
            row: SegmentOutput(state.decode(self._decoder, self._frames[None, index : index + 1], metadata)[0].numpy())
        }

    def release(self, row):
        del self._played[row]


def target_of(model, precision):
    return BuildConfig.of(model, Settings.from_env(precision=precision), "cpu")


def with_audio_error(batch, fraction):
    """Add noise to each piece of audio, at `fraction` of the piece's own level."""
    step, random = batch.execute, np.random.default_rng(0)

    def noisy_step(phase, rows):
        pieces = step(phase, rows)
        for piece in pieces.values():
            level = np.sqrt(np.mean(piece.samples**2))
            piece.samples[:] += fraction * level * random.standard_normal(len(piece.samples))
        return pieces

    batch.execute = noisy_step
    return batch


@torch.no_grad()
def encode_after_silence(codec, speech, seconds):
    silence = 10 ** (-70 / 20) * np.random.default_rng(0).standard_normal(int(seconds * SAMPLE_RATE))
    clip = np.concatenate([silence, speech])[: int(1.28 * SAMPLE_RATE)].astype(np.float32)
    return codec.quantizer.decode(codec.encode(torch.from_numpy(clip)[None, None]).audio_codes)[0].T


@pytest.fixture(scope="module")
def codec():
    return MimiModel.from_pretrained(MIMI_REPO, dtype=torch.float32).eval().requires_grad_(False)


@pytest.fixture(scope="module")
def playback(codec, mini):
    """Speech that opens with 460 ms of silence at -70 dBFS."""
    speech = soxr.resample(mini.speak(selfcheck.TEXTS[0], seed=0).samples, mini.sample_rate, SAMPLE_RATE)
    return PlaybackModel(encode_after_silence(codec, speech, 0.46))


@pytest.mark.parametrize("precision", ["exact", "fast"])
def test_selfcheck_with_real_mimi_and_leading_silence(codec, playback, precision):
    target, plain = target_of(playback, precision), MimiNetwork(codec.decoder, int8=precision == "fast")
    check, optimized = SelfCheck(playback, plain, target), target.backend.optimized_layers(plain)
    check.verify(check.create_runner(optimized))
    with pytest.raises(SelfCheckError, match="audio differs"):
        check.verify(with_audio_error(check.create_runner(optimized), ERROR_OF_30_DB))


@pytest.mark.parametrize("precision", ["exact", "fast"])
@pytest.mark.parametrize("family", ["mini", "pocket", "qwen", "breeze", "voxcpm"])
def test_selfcheck_passes_and_detects_30_db_error(family, precision, tiny_folder, request, monkeypatch):
    name = {"mini": "mini", "pocket": tiny_folder}.get(family) or request.getfixturevalue(f"{family}_folders")["small"]
    model = open_model(str(name))
    target = target_of(model, precision)
    plain = target.load_network(model)
    check, optimized = SelfCheck(model, plain, target), target.backend.optimized_layers(plain)
    with pytest.raises(SelfCheckError, match="differs"):
        check.verify(with_audio_error(check.create_runner(optimized), ERROR_OF_30_DB))
    for limit in ("_audio_tolerance", "_step_tolerance"):
        monkeypatch.setattr(check, limit, getattr(check, limit) / 1.5)
    check.verify(check.create_runner(optimized), 2)
