from safetensors.torch import load_file

from benchmarks.texts import SENTENCES
from training import teacher, trainer
from training.batches import collate
from tts.models.mini.network import MiniNetwork


def test_training_learns_from_the_teacher_resumes_and_exports(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "VALIDATION_LINES", 1)
    monkeypatch.setattr(trainer, "WARM_UP_STEPS", 1)
    teacher.record("john", SENTENCES[:3], recording := tmp_path / "john.npz")

    first = trainer.Trainer([recording], tmp_path / "checkpoint.pt")
    batch = collate(first.examples)
    before = trainer.losses(first.network.eval(), batch).sum()
    for _ in range(6):
        first._update(batch, left=1)
    first.train(seconds=1e-6)
    after = trainer.losses(first.network.eval(), batch).sum()
    assert after < before

    second = trainer.Trainer([recording], tmp_path / "checkpoint.pt")
    assert second.step == first.step == 7 and trainer.losses(second.network.eval(), batch).sum() == after
    second.export(tmp_path / "mini.safetensors")
    MiniNetwork().load_state_dict(load_file(tmp_path / "mini.safetensors"))
