"""Constants of all checkpoints. They are not in `config`, because that imports pydantic, which is slow."""

from typing import Literal

SAMPLE_RATE = 24_000
FRAME_SAMPLES = 1920
FRAME_RATE = SAMPLE_RATE / FRAME_SAMPLES
GROUPS = 16  # The codes in one frame.

Kind = Literal["custom_voice", "base", "voice_design"]
