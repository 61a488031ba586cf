from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from benchmarks.texts import SENTENCES
from training import teacher, trainer
from training.batches import collate
from training.trainer import restore_contrast
from tts.models.mini.encoder import state_types
from tts.models.mini.network import MiniNetwork


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    teacher.record("john", SENTENCES[:3], file := tmp_path_factory.mktemp("teacher") / "john.npz")
    return file


@pytest.mark.parametrize("stage", trainer.STAGES, ids=lambda stage: stage.name)
def test_stage_learns_resumes_and_exports(recording, stage, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "VALIDATION_LINES", 1)
    monkeypatch.setattr(trainer, "WARM_UP_STEPS", 10)
    stage, first = replace(stage, steps=3), trainer.Trainer([recording])
    runner, encoder = collate(first.examples), first.network.encoder.sketch.weight.clone()
    before = stage.losses(first.network.eval(), runner).sum()
    first.train(stage, tmp_path / "checkpoint.pt")
    after = stage.losses(first.network.eval(), runner).sum()
    assert after < before
    assert torch.equal(encoder, first.network.encoder.sketch.weight) == (stage.name == "decoder")

    second = trainer.Trainer([recording])
    second.train(replace(stage, losses=lambda *_: pytest.fail("it was done")), tmp_path / "checkpoint.pt")
    assert stage.losses(second.network.eval(), runner).sum() == after
    second.export(tmp_path / "mini.safetensors")
    MiniNetwork().load_state_dict(load_file(tmp_path / "mini.safetensors"))


def test_contrast_matches_teacher_variance(recording, monkeypatch):
    monkeypatch.setattr(trainer, "VALIDATION_LINES", 0)
    made = trainer.Trainer([recording])
    encoder, example = made.network.encoder, made.examples[0]
    restore_contrast(encoder, [example])
    usual = encoder.usual[0, state_types(example.phonemes[None])[0, :-1]]
    ours = encoder(example.phonemes[None], example.voice[None])[1][0, :-1, :-1]
    torch.testing.assert_close((ours - usual).std(0), (example.sketch[:, :-1] - usual).std(0))
