"""Our Qwen against qwen-tts 0.1.1, which runs once, in a process of its own."""

import numpy as np
import pytest
import torch
from support.parity import ask_upstream, assert_parity

from benchmarks.porting.parity import AUDIO_TOLERANCE, noise_clip, optimized_runner
from benchmarks.porting.upstream import Case
from benchmarks.qwen.upstream import QwenUpstream
from tts.models.codec_lm.codec import CodecState
from tts.models.qwen.speaker import Speaker
from tts.models.registry import open_model

LONG = " ".join(["Speak slowly and very warmly, as you would to a child who is nearly asleep."] * 3)
CLIP = noise_clip(1.3)
# The codec's window is 7 frames here.
CASES = {
    "presets": {
        "preset": {"preset": "ryan", "language": "en", "frames": 30, "repeats": 11},
        "no language": {"preset": "vivian", "text": "你好，世界。"},
        "dialect by default": {"preset": "eric", "frames": 4},
        "dialect for Chinese": {"preset": "eric", "language": "zh", "frames": 4},
        "no dialect for French": {"preset": "eric", "language": "fr", "frames": 4},
        "instructions": {"preset": "ryan", "instructions": LONG},
        "shared instructions, sampled": {"preset": "ryan", "instructions": LONG, "temperature": 0.9},
    },
    "small": {
        "no projection": {"preset": "ryan", "frames": 16},
        "no projection, sampled": {"preset": "eric", "temperature": 0.5, "seed": (7, 3)},
        "last to join": {"preset": "vivian", "language": "ja", "temperature": 0.9, "frames": 4},
    },
    "base": {
        "vector": {"clip": CLIP, "language": "de"},
        "transcript": {"clip": CLIP, "transcript": "Yes, it is."},
        "primed codec, sampled": {"clip": CLIP, "transcript": "Yes, it is.", "temperature": 0.9},
        "clip past the encoder's window": {"clip": noise_clip(12), "transcript": "Yes.", "frames": 3},
    },
    "design": {
        "description": {"instructions": "A calm, low voice.", "frames": 40},
        "description, sampled": {"instructions": "A calm, low voice.", "temperature": 0.9, "frames": 40},
    },
}


@pytest.fixture(scope="module")
def upstream(qwen_folders):
    cases = {name: Case(qwen_folders[kind], **case) for kind in CASES for name, case in CASES[kind].items()}
    return ask_upstream(QwenUpstream(), cases)


@pytest.mark.parametrize("kernels", [False, True])
@pytest.mark.parametrize("kind", CASES)
def test_late_rows_match_upstream(qwen_folders, upstream, kind, kernels):
    model = open_model(str(qwen_folders[kind]))
    runner = optimized_runner(model) if kernels else model.create_runner(model.load_network(), 8)
    assert_parity(model, runner, list(CASES[kind]), upstream)
    assert_parity(model, runner, list(CASES[kind])[:-3:-1], upstream)  # in rows that others have used


def test_compiled_step_matches_upstream(qwen_folders, upstream):
    model = open_model(str(qwen_folders["small"]))
    runner = optimized_runner(model, compiled=True)
    assert runner.executor.compiled_sizes == list(range(1, 9))
    assert_parity(model, runner, list(CASES["small"]), upstream)


@torch.inference_mode()
def test_long_streamed_codec_matches_upstream(qwen_folders, upstream):
    codec, (case, expected) = open_model(str(qwen_folders["presets"])).load_network().codec, upstream["preset"]
    state, codes, parts = CodecState(codec, 1), torch.from_numpy(expected["codes"]).repeat(case.repeats, 1), []
    for start in range(0, len(codes), 5):
        metadata = state.cache.place_chunk(0, start, 5)
        parts.append(
            state.samples(codec, state.latents(codec, codes[None, start : start + 5], metadata), metadata.rows)
        )
    error = np.abs(torch.cat(parts, 1)[0].numpy() - expected["repeated"]).max()
    assert len(codes) > 300 and error < AUDIO_TOLERANCE * np.abs(expected["repeated"]).max()


def test_cases_cover_eos_penalty_and_sampling(upstream):
    codes = {name: result["codes"] for name, (_, result) in upstream.items()}
    assert 2 <= len(codes["description"]) < 40 and 2 <= len(codes["description, sampled"]) < 40
    assert len(codes["preset"]) == 30
    assert not np.array_equal(codes["instructions"], codes["shared instructions, sampled"])


@pytest.mark.parametrize("name", ["transcript", "clip past the encoder's window"])
def test_clip_encoding_matches_upstream(qwen_folders, upstream, name):
    model, (case, expected) = open_model(str(qwen_folders["base"])), upstream[name]
    speaker = Speaker.of(model.encode_clip(model.load_network(), case.clip, case.transcript))
    np.testing.assert_allclose(speaker.vector, expected["vector"], atol=1e-4)
    np.testing.assert_array_equal(speaker.frames, expected["clip_codes"])
