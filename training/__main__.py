"""Builds the corpus, runs the teacher and trains the mini model. Run it again to resume where it stopped."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch

from training import corpus, teacher
from training.trainer import STAGES, Trainer, restore_contrast
from tts.models.mini.config import PIPER_VOICES, WEIGHTS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("--lines", type=int, default=32_000, help="number of lines to sample for the corpus")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--work", type=Path, default=Path(__file__).parent / "work")
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    args = parser.parse_args()

    text, debian = args.work / "corpus.txt", args.work / "debian"
    if not text.exists():
        if not (debian / "usr").exists():
            corpus.unpack_packages(debian)
        text.write_text("\n".join(corpus.build_corpus(debian, args.lines)))
    lines = text.read_text().splitlines()

    recordings = [args.work / f"{voice}.npz" for voice in PIPER_VOICES]
    with ProcessPoolExecutor(args.threads) as pool:
        jobs = [
            pool.submit(teacher.record, voice, lines[index :: len(PIPER_VOICES)], recording)
            for index, (voice, recording) in enumerate(zip(PIPER_VOICES, recordings, strict=True))
            if not recording.exists()
        ]
        for job in jobs:
            job.result()

    torch.set_num_threads(args.threads)
    trainer = Trainer(recordings)
    for stage in STAGES:
        trainer.train(stage, args.work / f"{stage.name}.pt")
    for voice in range(len(PIPER_VOICES)):
        restore_contrast(trainer.network.encoder, [each for each in trainer.examples if each.voice == voice])
    trainer.export(args.out)
    print(f"Wrote {args.out}")


if __name__ == "__main__":
    main()
