"""What all checkpoints share. It is apart from `config`, whose pydantic `import tts` should not wait for."""

from typing import Literal

SAMPLE_RATE = 24_000
FRAME_SAMPLES = 1920
FRAME_RATE = SAMPLE_RATE / FRAME_SAMPLES
GROUPS = 16  # codes in a frame

Kind = Literal["custom_voice", "base", "voice_design"]
