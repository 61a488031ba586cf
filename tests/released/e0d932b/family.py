"""A model family written to this release's "Adding a model". It hums one frame for each letter."""

import numpy as np
import torch
from torch import nn
from transformers import LlamaConfig, LlamaModel

from tts.cache import Placement, StaticShiftKVCache
from tts.errors import InputError
from tts.layers.attention import run_layers
from tts.models.protocols import EncodedVoice, Piece, Prompt
from tts.models.step import Step, StepRunner, device_of

RATE, FRAME, WINDOW = 8000, 400, 32


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.decoder = LlamaModel(
            LlamaConfig(
                vocab_size=256, hidden_size=32, intermediate_size=48, num_hidden_layers=1, num_attention_heads=2
            )
        )
        self.out = nn.Linear(32, FRAME)
        random = torch.Generator().manual_seed(0)
        for weight in self.eval().requires_grad_(False).parameters():
            weight.normal_(0, 0.1, generator=random)
        self.cached_decoders = [self.decoder]


class HumStep(Step):
    def __init__(self, network, rows):
        super().__init__()
        self.network = network
        self.cache = StaticShiftKVCache(1, WINDOW, rows, 2, 16, device_of(network), page_size=8)

    def forward(self, tokens, *where):
        decoder = self.network.decoder
        hidden = run_layers(decoder, decoder.embed_tokens(tokens), self.cache, Placement(*where))
        return self.network.out(hidden.reshape(len(tokens), -1))

    def idle_inputs(self, rows):
        return np.zeros((rows, 1), np.int64), *self.cache.place_idle(rows)


class HumBatch:
    def __init__(self, network, rows):
        self.runner = StepRunner(HumStep(network, rows))
        self.tokens, self.positions = {}, {}

    def has_room(self, segment):
        return self.runner.step.cache.has_room(WINDOW)

    def admit(self, row, segment):
        self.runner.step.cache.reserve(row, WINDOW)
        self.tokens[row], self.positions[row] = segment.prompt.tokens, 0

    def needs_own_step(self, row):
        return False

    def step(self, rows):
        tokens = np.array([[self.tokens[row][self.positions[row]]] for row in rows])
        frames = self.runner([tokens, *self.runner.place(rows, [self.positions[row] for row in rows])])
        for row in rows:
            self.positions[row] += 1
        return {
            row: Piece(frame, self.positions[row] == len(self.tokens[row]))
            for row, frame in zip(rows, frames, strict=True)
        }

    def release(self, row):
        self.runner.step.cache.reset(row)


class HumModel:
    name = family = "hum"
    language, sample_rate, default_voice = "en", RATE, "low"
    default_temperature, max_tokens, takes_clips = 0.0, WINDOW, False

    def __init__(self, config):
        pass

    def plan(self, text):
        return Prompt(tuple(text.encode()), len(text) * FRAME / RATE)

    def word_starts(self, words, prompt):
        return None

    def load_network(self, int8=False):
        return Network()

    def open_batch(self, network, rows):
        return HumBatch(network, rows)

    def preset_names(self):
        return ["low"]

    def encode_preset(self, network, name):
        return EncodedVoice(name)

    def encode_file(self, network, path):
        raise InputError(self.cannot_clone(network))

    def encode_clip(self, network, clip):
        raise InputError(self.cannot_clone(network))

    def cannot_clone(self, network):
        return "It only hums."

    def fingerprint(self, network):
        return self.name
