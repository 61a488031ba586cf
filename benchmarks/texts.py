"""The texts that the benchmarks speak. All are model-written, and none is in mini's training corpus."""

from pathlib import Path

SENTENCES = Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8").splitlines()
PASSAGES = [" ".join(SENTENCES[start : start + 3]) for start in range(0, len(SENTENCES) - 2, 3)]
TWENTY_WORDS = "After the ferry had left, we sat on the harbor wall and watched the lights come on across the bay."


def long_text(sentences: int) -> str:
    return " ".join(SENTENCES[index % len(SENTENCES)] for index in range(sentences))
