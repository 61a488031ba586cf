"""The rules of generation, and the checkpoints and voices that must be refused."""

import pickle
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support.signals import as_file, hum, snr

import tts
from tts.models.pocket import config
from tts.models.pocket.prompt import frame_cap
from tts.models.pocket.runner import sample_noise
from tts.models.segments import EncodedVoice, Prompt, Segment
from tts.synthesis.planning import Plan
from tts.synthesis.request import Request

OFFSET = "transformer.layers.0.self_attn/offset"


@pytest.fixture
def folder(tiny_folder, tmp_path):
    """A copy in another place. Its config still names the original's files by their full paths."""
    return shutil.copytree(tiny_folder, tmp_path / "moved")


def edit(file, change):
    tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}
    save_file(change(tensors), file)


def script_the_end(synthesizer, monkeypatch, logit_at):
    steps = iter(range(10**6))
    head = synthesizer.runtime.network.end_head
    monkeypatch.setattr(head, "forward", lambda hidden: torch.full((len(hidden), 1), logit_at(next(steps))))


@pytest.mark.parametrize(
    ("text", "logit_at", "frames"),
    [
        ("Four words are short.", lambda step: 9.0, 6 + 5),
        ("Five words are not short.", lambda step: 9.0, 6 + 3),
        ("Five words are not short.", lambda step: -3.99 if step in (5, 12) else -4.0, 12 + 3),
    ],
)
def test_eos_threshold_minimum_and_tail(tiny, monkeypatch, text, logit_at, frames):
    script_the_end(tiny, monkeypatch, logit_at)
    audio = tiny.speak(text)
    assert len(audio.samples) == frames * 1920 and not audio.notices


def test_length_cap_is_reported(tiny, monkeypatch):
    script_the_end(tiny, monkeypatch, lambda step: -9.0)
    audio = tiny.speak("Oh?")
    assert len(audio.samples) == frame_cap(len(tiny.model.tokenize("Oh?").tokens)) * 1920
    assert "length cap" in audio.notices[0]


def test_length_cap_allows_slow_speech():
    assert frame_cap(9) / config.FRAME_RATE >= 5  # "Well... I suppose... we wait."


def test_temperature_is_noise_variance(tiny):
    noise = sample_noise(Segment(Prompt((0,) * 50, 1), EncodedVoice(""), (0, 0), 0.3))
    assert noise.std() == pytest.approx(0.3**0.5, rel=0.03)
    assert snr(*(tiny.speak("Hello.", seed=seed, temperature=0).samples for seed in (1, 2))) > 80


@pytest.mark.parametrize("text", ["river " * 3000, "x" * 2000, "See example.com for more. " + "word, " * 99])
def test_segments_fit_token_limit(tiny, text):
    segments = list(Plan(Request(text, normalize=False), tiny.library.catalogue))
    assert max(len(segment.prompt.tokens) for segment in segments) <= config.MAX_TOKENS
    assert "".join(segment.sentence.spoken for segment in segments).replace(" ", "") == text.replace(" ", "")
    assert all("example. com" not in segment.sentence.spoken for segment in segments)


def test_longest_segment_fits_cache(tiny, monkeypatch):
    voice = tiny.clone(as_file(hum(31)))
    assert "trimmed" in voice.notice
    script_the_end(tiny, monkeypatch, lambda step: -9.0)
    text = "the " * 49
    assert len(tiny.model.tokenize(text).tokens) == config.MAX_TOKENS
    assert len(tiny.speak(text, voice, normalize=False).samples) == 234 * 1920


def test_segment_starts_from_zero_without_levelling(tiny):
    assert tiny.speak("Hello there.", level=False).samples[0] == 0


def test_token_ids_in_range_and_weights_float32(tiny):
    embeddings = tiny.runtime.network.backbone.embed_tokens.num_embeddings
    assert max(tiny.model.tokenize("ÿ 日本 \x01 <spare9>").tokens) < embeddings - 1  # the last is padding
    assert {weight.dtype for weight in tiny.runtime.network.parameters()} == {torch.float32}


def test_zeroed_encoder_disables_only_cloning(folder):
    edit(folder / "model.safetensors", lambda ts: {k: v * (not k.startswith("mimi.encoder")) for k, v in ts.items()})
    with tts.load(folder) as synthesizer:
        with pytest.raises(tts.InputError, match=r"Accept the terms at https://huggingface\.co/kyutai/pocket-tts"):
            synthesizer.clone(as_file(hum(2)))
        assert synthesizer.speak("Hello.").seconds > 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda ts: {k: v for k, v in ts.items() if k != "flow_lm.emb_std"}, r"flow_lm\.emb_std is missing"),
        (
            lambda ts: ts | {"flow_lm.out_eos.weight": torch.zeros(2, 48)},
            r"out_eos\.weight is \[2, 48\], not \[1, 48\]",
        ),
        (
            lambda ts: ts | {"flow_lm.transformer.layers.2.norm1.bias": torch.zeros(48)},
            r"layers\.2\.norm1\.bias is not exp",
        ),
    ],
)
def test_mismatched_checkpoint_names_tensor(folder, change, message):
    edit(folder / "model.safetensors", change)
    with pytest.raises(tts.ModelError, match=message):
        tts.load(folder)


def test_pickle_is_never_opened(folder):
    class Trap:
        def __reduce__(self):
            return (folder / "opened").touch, ()

    (folder / "model.safetensors").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(tts.ModelError, match=r"model\.safetensors is damaged or of another format"):
        tts.load(folder)
    assert not (folder / "opened").exists()


@pytest.mark.parametrize("content", [None, "just: words", "[", ""])
def test_unusable_config_is_refused(tmp_path, content):
    if content is not None:
        (tmp_path / "config.yaml").write_text(content)
    with pytest.raises(tts.ModelError, match=r"config\.yaml"):
        tts.load(tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        lambda ts: {k: torch.randn_like(v) if "cache" in k else v for k, v in ts.items()},
        lambda ts: {k: v for k, v in ts.items() if ".1." not in k},
        lambda ts: {k: v[..., :8].contiguous() if "cache" in k else v for k, v in ts.items()},
    ],
    ids=["other weights", "other depth", "other width"],
)
def test_other_models_voice_is_refused(folder, change):
    edit(folder / "embeddings/short.safetensors", change)
    with tts.load(folder) as synthesizer, pytest.raises(tts.InputError, match="'short' was made for another model"):
        synthesizer.stream("Hello.", "short")


@pytest.mark.parametrize("older_format", [False, True])
def test_voice_state_drops_nan_columns(folder, tiny, older_format):
    def pad(tensors):
        length = int(tensors[OFFSET])
        padded = {k: torch.cat([v, v * np.nan], 2) if "cache" in k else v for k, v in tensors.items()}
        if older_format:
            return {
                k.replace("offset", "current_end"): torch.zeros(length) if "offset" in k else v
                for k, v in padded.items()
            }
        return padded

    edit(folder / "embeddings/short.safetensors", pad)
    with tts.load(folder) as synthesizer:
        assert snr(*(each.speak("Hello.", "short", 1).samples for each in (synthesizer, tiny))) > 80
