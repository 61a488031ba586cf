"""The codec's constants, and the length cap. They are not in `config`, because that imports pydantic, which is slow."""

SAMPLE_RATE = 24_000
FRAME_SAMPLES = 1920
FRAME_RATE = SAMPLE_RATE / FRAME_SAMPLES
GROUPS = 16  # The codes in one frame.
ABSENT = -1  # In place of a code or a token.

MAX_TOKENS = 64  # In one segment, about 20 s of speech.
MAX_INSTRUCTION_TOKENS = 256
MAX_TRANSCRIPT_TOKENS = 256
MAX_CLIP_FRAMES = 382  # 30 s, and the silence that Qwen adds after it.
SECONDS_PER_TOKEN = 0.3


def frame_cap(tokens: int) -> int:
    """Return the length cap. Speech takes about four frames for each token, so this allows a slow reading."""
    return 50 + 10 * tokens
