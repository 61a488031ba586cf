"""Random weights have no outliers. SmolLM2's have, and it has grouped queries, so it takes the path that Qwen takes."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.real_weights import CHAT_REPO, ChatNetwork
from tts.backends.choice import open_backend
from tts.backends.cpu.package import extract_library
from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.compilation.aot import compile_step
from tts.layers.attention import prefill, run_layers
from tts.models.step import DecodeStep, StepExecutor
from tts.settings import Settings

QUESTIONS = ("Why is the sky blue?", "Write a short story about a lighthouse keeper and a gull.")
TOKENS = 24


class ChatStep(DecodeStep):
    any_rows = True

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
    """The model, and for each question its prompt and transformers' own greedy answer."""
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
def greedy(runner, prompts, led_by=None):
    decoder, tokens, made = runner.network.model.model, np.array([prompt[-1] for prompt in prompts]), []
    for row, prompt in enumerate(prompts):
        runner.step.cache.reserve(row, len(prompt) + TOKENS)
        prefill(decoder, decoder.embed_tokens(prompt[None, :-1]), runner.step.cache, row)
    for index in range(TOKENS):
        metadata = runner.place([0, 1], [len(prompt) - 1 + index for prompt in prompts])
        made.append(runner([tokens[:, None], *metadata]).argmax(1))
        tokens = made[-1] if led_by is None else led_by[:, index]
    return np.stack(made, 1)


def test_through_our_cache_kernels_and_compiled_step_its_greedy_tokens_are_transformers_own(chat, tmp_path):
    (model, prompts, answers), backend = chat, open_backend("cpu", "exact", Settings.from_env().cache_dir)
    runner = StepExecutor(ChatStep(backend.optimized_layers(ChatNetwork(model))))
    package = extract_library(compile_step(runner, 2, tmp_path / "step.pt2", backend.package_options()))
    runner.install(2, backend.load_package(package, list(runner.step.tensors().values())))
    np.testing.assert_array_equal(greedy(runner, prompts), answers)


def test_in_fast_precision_nearly_all_of_them_are(chat):
    (model, prompts, answers), backend = chat, open_backend("cpu", "fast", Settings.from_env().cache_dir)
    runner = StepExecutor(ChatStep(backend.optimized_layers(ChatNetwork(model, int8=True))))
    assert (greedy(runner, prompts, led_by=answers) == answers).mean() >= 0.9
