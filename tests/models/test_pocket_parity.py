"""Our Pocket against pocket-tts, which runs in a process of its own. The weights are random."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest
import soxr
import torch
import yaml
from support.signals import hum, snr
from transformers import MimiModel

import tts
from benchmarks.parity import STEP_TOLERANCE, ask_upstream, compare, random_checkpoint
from benchmarks.real_weights import MIMI_REPO, MimiNetwork
from benchmarks.texts import long_text
from tts.backends.device import open_backend
from tts.cache import StaticShiftKVCache
from tts.models.pocket import mimi, transformer, voice_state
from tts.models.pocket.config import parse_config
from tts.models.pocket.mimi import MimiState
from tts.models.pocket.prompt import prepare
from tts.models.pocket.releases import RELEASES
from tts.models.pocket.sources import HubSource
from tts.settings import Settings

CONFIGS = Path(importlib.util.find_spec("pocket_tts").origin).with_name("config")
PREPARE_UPSTREAM = """
import json, sys
from pocket_tts.models.text_chunking import prepare_text_prompt
print(json.dumps([prepare_text_prompt(*case) for case in json.load(sys.stdin)]))
"""


def worst(errors):
    return max(errors.latent, errors.logit, errors.audio) if errors.same_length else 1.0


def test_teacher_forced_steps_match_upstream(tiny, upstream_cases):
    lengths = [len(case.audio) // 1920 for case in upstream_cases]
    assert min(lengths) * 16 > 2 * 42 and len(set(lengths)) == 3  # past the vocoder's window; each ends by itself
    assert worst(compare(tiny, upstream_cases, teacher_forcing=True)) < STEP_TOLERANCE


def test_free_running_audio_matches_upstream(tiny, upstream_cases):
    assert worst(compare(tiny, upstream_cases, teacher_forcing=False)) < 2e-4


@pytest.mark.parametrize("config", ["english_2026-01", "english_drifting_26-09"])
def test_other_architectures_match_upstream(config, tmp_path):
    folder = random_checkpoint(tmp_path / "model", "--tiny", "--config", config)
    cases = ask_upstream(str(folder), [("Too short", "long"), ("It is long enough, this one.", hum(1.3))])
    with tts.load(folder) as synthesizer:
        assert worst(compare(synthesizer, cases, teacher_forcing=True)) < STEP_TOLERANCE


@pytest.mark.parametrize("size", ["2m", "7m"])  # 18m has nothing that these lack
def test_small_models_match_upstream(size, tmp_path):
    folder = random_checkpoint(tmp_path / "model", "--config", f"english_{size}_2026-10", "--end-bias=-1.5")
    cases = ask_upstream(str(folder), [("Too short", "long"), ("It is long enough — this one.", hum(1.3))])
    with tts.load(folder) as synthesizer:
        assert worst(compare(synthesizer, cases, teacher_forcing=True)) < STEP_TOLERANCE
        assert worst(compare(synthesizer, cases, teacher_forcing=False)) < 2e-4
    (folder / "tokenizer.model").write_bytes(b"")
    with pytest.raises(tts.ModelError, match=r"tokenizer\.model is damaged"):
        tts.load(folder)


def narrower_window(layers, window, *args, **options):
    return StaticShiftKVCache(layers, window - 1, *args, **options)


def no_spare_columns(*args, max_chunk):
    return StaticShiftKVCache(*args)


@pytest.mark.parametrize(
    ("owner", "name", "mistake"),
    [
        (transformer, "pairs_to_halves", torch.arange),
        (voice_state, "pairs_to_halves", torch.arange),
        (voice_state, "end_on_pause", lambda clip: clip),
        (mimi, "StaticShiftKVCache", narrower_window),
        (mimi, "StaticShiftKVCache", no_spare_columns),
        (MimiState, "reset", lambda state, row, clear: None),
    ],
)
def test_parity_check_detects_injected_error(tiny_folder, upstream_cases, monkeypatch, owner, name, mistake):
    monkeypatch.setattr(owner, name, mistake)
    with tts.load(tiny_folder) as synthesizer:
        synthesizer.speak("An earlier listener.", seed=0)
        assert worst(compare(synthesizer, upstream_cases, teacher_forcing=True)) > 10 * STEP_TOLERANCE


@pytest.mark.parametrize("file", sorted(CONFIGS.glob("*.yaml")), ids=lambda file: file.stem)
def test_configurations_match_upstream(file, monkeypatch):
    config = yaml.safe_load(file.read_text())
    source, asked = HubSource(file.stem), []
    assert (source.architecture, source.rules) == parse_config(config, file.stem)

    def refuse_the_first(file):
        asked.append(f"hf://{file.repo}/{file.path}@{file.revision}")
        if len(asked) == 1:
            raise tts.errors.DownloadError("gated", 401)

    monkeypatch.setattr("tts.models.hub.fetch", refuse_the_first)
    source.weights(), source.tokenizer()
    tokenizer = config["flow_lm"]["lookup_table"]["tokenizer_path"]
    assert asked == [config["weights_path"], config["weights_path_without_voice_cloning"], tokenizer]


def test_text_preparation_matches_upstream():
    texts = [
        "hi",
        "it’s fine, ",
        '"Why?", she said; then: nothing',
        "¿qué tal?",
        "he said “stop,”",
        "one two three four five –",
    ]
    cases = [
        (text, RELEASES[name].rules) for text in texts for name in ("english", "english_2026-01", "french", "spanish")
    ]
    arguments = [[text, r.pad_short_text, r.semicolons_to_commas, True, True, r.replace] for text, r in cases]
    output = subprocess.check_output([sys.executable, "-c", PREPARE_UPSTREAM], input=json.dumps(arguments).encode())
    assert [prepare(*case) for case in cases] == [(text, tail + 2) for text, tail in json.loads(output)]


@torch.no_grad()
def test_real_mimi_streaming_matches_one_pass(mini):
    speech = soxr.resample(mini.speak(long_text(7), seed=0).samples, mini.sample_rate, 24_000)[: 15 * 24_000]
    assert len(speech) == 15 * 24_000
    codec = MimiModel.from_pretrained(MIMI_REPO, dtype=torch.float32).eval()
    codes = codec.encode(torch.from_numpy(speech)[None, None]).audio_codes
    decoder, frames = MimiNetwork(codec.decoder), codec.quantizer.decode(codes)[0].T
    assert len(frames) * decoder.decoder.ticks > decoder.decoder.window
    streamed = decoder.decode(frames, frames_per_call=3)
    backend = open_backend("cpu", "fast", Settings.from_env().cache_dir)
    fast = backend.optimized_layers(MimiNetwork(codec.decoder, int8=True)).decode(frames[:40], 4)
    assert snr(fast, streamed[: len(fast)]) > 35
    ratio = snr(streamed, codec.decode(codes).audio_values[0, 0])
    print(f"{ratio:.1f} dB")
    assert ratio > 80
