"""The mini model's dimensions and files, shared by training and inference."""

from pathlib import Path
from typing import Any

from tts.models.hub import HubFile
from tts.models.vits import PIPER_REPO, PIPER_REVISION

WEIGHTS = Path(__file__).with_name("mini.safetensors")

SAMPLE_RATE = 22_050
SAMPLES_PER_FRAME = 256

LAYERS = 2
WIDTH = 256
HEADS = 4
FEED_FORWARD = 512
SYMBOLS = 157  # Later Piper releases have more symbols, but these voices do not.

PRIOR_SIZE = 192
LATENT_SIZE = 20  # A latent is the leading principal components of Piper's prior.
SKETCH_SIZE = LATENT_SIZE + 1  # The sketch is the text encoder's first estimate of a state's latent and log duration.
FRAMES_PER_STEP = 4
TIMING_TOKENS = 2**FRAMES_PER_STEP  # `alignment.py` explains timing tokens and alignment states.
STATES_PER_PHONEME = 2
# The first step cannot advance the cursor. Its extra frames would blur the first sound ("The" is heard as "A").
DROPPED_FRAMES = FRAMES_PER_STEP - 1

# For each voice, the noise at temperature 1 as a fraction of the prior's spread. Less is rougher; more is less clear.
NOISE = (0.2, 0.35)
TIMING_SPREAD = 0.15  # At temperature 1. A larger value raises the word error rate.

MAX_PHONEMES = 192  # The pinned prefix, about 33 words.
WINDOW = 64  # The audio steps that attention sees, about 3 s.
MAX_STAY = 64  # After this many frames in one state, the cursor must advance.

# Each Piper voice is the teacher in training and the vocoder in inference, so the weights fit these exact files.
# The order is that of the network's voice embedding.
PIPER_VOICES = {
    name: HubFile(PIPER_REPO, f"en/en_US/{name}/medium/en_US-{name}-medium.onnx", PIPER_REVISION, sha256)
    for name, sha256 in (
        ("ljspeech", "6f52a751e2349abe7a76735eb09dc1875298c77ea2342ffd2fef79ff81b87f22"),
        ("john", "789c6c875726e627ddee93d51d8727859abe9c091c3d141591f4b83c2072e988"),
    )
}


def state_count(phonemes: Any) -> Any:
    """Return the number of alignment states for a count of phonemes, or an array. The last has no transition."""
    return STATES_PER_PHONEME * phonemes - 1
