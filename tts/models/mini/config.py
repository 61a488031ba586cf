"""The mini model's dimensions, shared by training and inference."""

from pathlib import Path
from typing import Any

WEIGHTS = Path(__file__).with_name("mini.safetensors")

SAMPLE_RATE = 22_050
SAMPLES_PER_FRAME = 256

LAYERS = 2
WIDTH = 256
HEADS = 4
FEED_FORWARD = 512
SYMBOLS = 157  # later Piper releases know more, but these voices do not

PRIOR_SIZE = 192
LATENT_SIZE = 20  # principal components of Piper's prior
SKETCH_SIZE = LATENT_SIZE + 1
FRAMES_PER_STEP = 4
TIMING_TOKENS = 2**FRAMES_PER_STEP  # one bit a frame: does the cursor move on?
# The first step cannot move the cursor, so it holds the start too long, which blurs the first sound: "The" to "A".
UNHEARD_FRAMES = FRAMES_PER_STEP - 1
PLACES_PER_PHONEME = 2  # where the cursor stops: on the phoneme, and on the way to the next

# By voice, in the prior at a temperature of 1, as a share of its spread. Less is rougher, and more is less clear.
NOISE = (0.2, 0.35)
TIMING_SPREAD = 0.15  # at a temperature of 1. With more, recognisers lose words

MAX_PHONEMES = 192  # the pinned prefix, about 33 words
WINDOW = 64  # steps of audio that attention sees, about 3 s
MAX_STAY = 64  # frames on one place, after which the cursor must move


def places_of(phonemes: Any) -> Any:
    """For a count, or an array of them. Nothing follows the last phoneme."""
    return PLACES_PER_PHONEME * phonemes - 1
