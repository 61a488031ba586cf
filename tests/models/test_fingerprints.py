"""A change to any weight invalidates kept speech and saved voice states."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from safetensors.torch import load, save
from support.signals import as_file, hum

import tts
from tts.models import fingerprints
from tts.models.registry import open_model
from tts.settings import Settings
from tts.voices.saved import read_voice, write_voice


def scale(file, part, factor=1.01):
    """Change the weights whose names contain `part`, keeping the file's size and modification time."""
    tensors, before = load(file.read_bytes()), file.stat()
    assert any(part in name for name in tensors)
    file.write_bytes(save({name: tensor * factor if part in name else tensor for name, tensor in tensors.items()}))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def fingerprint(folder):
    model = open_model(str(folder))
    return model.fingerprint(model.load_network())


@pytest.fixture
def folder(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder, tmp_path / "model")


@pytest.fixture
def start(folder, tmp_path):
    return lambda: tts.Synthesizer.open(Settings.from_env(model=str(folder), voices_dir=tmp_path / "voices"))


@pytest.mark.parametrize("part", ["flow_net", "mimi.decoder.", "mimi.encoder.", "self_attn.out_proj"])
def test_pocket_fingerprint_covers_every_part(folder, tiny_folder, part):
    assert fingerprint(folder) == fingerprint(tiny_folder)
    scale(folder / "model.safetensors", part)
    assert fingerprint(folder) != fingerprint(tiny_folder)


@pytest.mark.parametrize(
    ("file", "part"), [("model.safetensors", "o_proj"), ("speech_tokenizer/model.safetensors", "decoder.decoder")]
)
def test_qwen_fingerprint_covers_every_file(qwen_folders, tmp_path, file, part):
    scale(shutil.copytree(qwen_folders["presets"], tmp_path / "model") / file, part)
    assert fingerprint(tmp_path / "model") != fingerprint(qwen_folders["presets"])


def test_large_file_digest_is_cached(folder, monkeypatch):
    read, digest = [], fingerprints._digest
    monkeypatch.setattr(fingerprints, "MIN_CACHED_BYTES", 100_000)
    monkeypatch.setattr(fingerprints, "_digest", lambda file: read.append(file.name) or digest(file))
    first = fingerprint(folder)
    assert fingerprint(folder) == first and read.count("model.safetensors") == 1
    scale(folder / "model.safetensors", "flow_net")
    assert fingerprint(folder) != first


@pytest.mark.parametrize("kept_by_version_0_1", [False, True])
def test_new_weights_invalidate_books_and_voices(start, folder, tmp_path, monkeypatch, kept_by_version_0_1):
    (source := tmp_path / "a.txt").write_text("Go.")
    with start() as synthesizer, monkeypatch.context() as patch:
        if kept_by_version_0_1:
            old = fingerprints.sample_part(fingerprint(folder))
            patch.setattr(synthesizer.model, "fingerprint", lambda network: old)
        synthesizer.clone(as_file(hum(2)), "me")
        state = synthesizer.library.encoded("me").state
        work = tts.make_audiobook(source, tmp_path / "a.wav", synthesizer, work=tmp_path).work
    if kept_by_version_0_1:
        (take,) = work.glob("*.npz")
        (tmp_path / "a.speech").mkdir()
        take = take.rename(tmp_path / "a.speech" / take.name.removeprefix("pocket-"))
        shutil.copytree(tmp_path / "a.speech", tmp_path / "copy/a.speech")
        with start() as synthesizer:
            assert not tts.make_audiobook(
                source, tmp_path / "a.wav", synthesizer, work=tmp_path / "copy"
            ).spoken_seconds
    scale(folder / "model.safetensors", "self_attn.out_proj", 1.5)
    with start() as synthesizer:
        assert not np.allclose(synthesizer.library.encoded("me").state, state)
        assert tts.make_audiobook(source, tmp_path / "a.wav", synthesizer, work=tmp_path).reused_seconds == 0


def test_version_0_1_voice_needs_no_encoder(start, folder, tmp_path):
    with start() as synthesizer:
        synthesizer.clone(as_file(hum(2)), "me")
    voice = read_voice(file := tmp_path / "voices/me.voice")
    write_voice(file, replace(voice, encoded_by=f"pocket {fingerprints.sample_part(fingerprint(folder))} exact"))
    scale(folder / "model.safetensors", "mimi.encoder.", 0)
    with start() as synthesizer:
        assert np.array_equal(synthesizer.library.encoded("me").state, voice.state)
