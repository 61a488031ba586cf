"""Tests the kernels on SmolLM2. Unlike random weights, it has outliers, and like Qwen it uses grouped queries."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.real_weights import CHAT_REPO, ChatNetwork
from tts.backends.cpu.package import extract_library
from tts.backends.device import open_backend
from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.compilation.aot import compile_step
from tts.layers.attention import prefill, run_layers
from tts.models.step import DecodeStep, StepExecutor
from tts.settings import Settings

QUESTIONS = ("Why is the sky blue?", "Write a short story about a lighthouse keeper and a gull.")
TOKENS = 24


class ChatStep(DecodeStep):
    def __init__(self, network):
        super().__init__()
        self.network, config = network, network.model.config
        self.cache = StaticShiftKVCache(
            config.num_hidden_layers, 96, 2, config.num_key_value_heads, config.head_dim, slide=False, page_size=16
        )

    def forward(self, tokens, *where):
        decoder = self.network.model.model
        x = run_layers(decoder, decoder.embed_tokens(tokens), self.cache, AttentionMetadata(*where))
        return self.network.model.lm_head(decoder.norm(x[:, 0]))

    def idle_inputs(self, rows):
        return np.zeros((rows, 1), np.int64), *self.cache.place_idle(rows)


@pytest.fixture(scope="module")
def chat():
    """Return the model, the prompts, and the greedy answers from transformers."""
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(CHAT_REPO, dtype=torch.float32),
        AutoTokenizer.from_pretrained(CHAT_REPO),
    )
    assert model.config.num_key_value_heads < model.config.num_attention_heads
    turns = [[{"role": "user", "content": question}] for question in QUESTIONS]
    asked = tokenizer.apply_chat_template(
        turns, add_generation_prompt=True, padding=True, return_tensors="pt", tokenizer_kwargs={"padding_side": "left"}
    )
    answers = model.generate(**asked, do_sample=False, max_new_tokens=TOKENS)[:, -TOKENS:].numpy()
    return model.requires_grad_(False), [ids[mask.bool()] for ids, mask in zip(*asked.values(), strict=True)], answers


@torch.inference_mode()
def greedy(executor, prompts, forced=None):
    decoder, tokens, predicted = executor.network.model.model, np.array([prompt[-1] for prompt in prompts]), []
    for row, prompt in enumerate(prompts):
        executor.step.cache.reserve(row, len(prompt) + TOKENS)
        prefill(decoder, decoder.embed_tokens(prompt[None, :-1]), executor.step.cache, row)
    for index in range(TOKENS):
        metadata = executor.decode_metadata([0, 1], [len(prompt) - 1 + index for prompt in prompts])
        predicted.append(executor([tokens[:, None], *metadata]).argmax(1))
        tokens = predicted[-1] if forced is None else forced[:, index]
    return np.stack(predicted, 1)


def test_exact_greedy_tokens_match_transformers(chat, tmp_path):
    (model, prompts, answers), backend = chat, open_backend("cpu", "exact", Settings.from_env().cache_dir)
    executor = StepExecutor(ChatStep(backend.optimized_layers(ChatNetwork(model))))
    package = extract_library(compile_step(executor, 2, tmp_path / "step.pt2", backend.package_options()))
    executor.install(2, backend.load_package(package, list(executor.step.tensors().values())))
    np.testing.assert_array_equal(greedy(executor, prompts), answers)


def test_fast_greedy_tokens_mostly_match(chat):
    (model, prompts, answers), backend = chat, open_backend("cpu", "fast", Settings.from_env().cache_dir)
    executor = StepExecutor(ChatStep(backend.optimized_layers(ChatNetwork(model, int8=True))))
    assert (greedy(executor, prompts, forced=answers) == answers).mean() >= 0.9
