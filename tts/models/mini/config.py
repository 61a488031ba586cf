"""The mini model's dimensions, shared by training and inference."""

from pathlib import Path

WEIGHTS = Path(__file__).with_name("mini.safetensors")

SAMPLE_RATE = 22_050
SAMPLES_PER_FRAME = 256

LAYERS = 4
WIDTH = 256
HEADS = 4
FEED_FORWARD = 640
SYMBOLS = 157  # later Piper releases know more, but these voices do not

LATENT_SIZE = 20  # principal components of Piper's latent
PIPER_LATENT_SIZE = 192
FRAMES_PER_STEP = 4
TIMING_TOKENS = 2**FRAMES_PER_STEP  # one bit a frame: does the cursor move on?

MAX_PHONEMES = 192  # the pinned prefix, about 33 words
WINDOW = 64  # steps of audio that attention sees, about 3 s
MAX_STAY = 64  # frames on one phoneme, after which the cursor must move
