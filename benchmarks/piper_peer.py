"""Piper, as its own package runs it."""

import json

import onnxruntime
from piper import PiperConfig, PiperVoice

from tts.models.hub import HubFile, fetch
from tts.models.mini.config import PIPER_VOICES


def load_piper(voice: str, threads: int = 0) -> PiperVoice:
    """`PiperVoice.load`, but for the number of threads. 0 leaves that to onnxruntime, as Piper does."""
    file = PIPER_VOICES[voice]
    config = json.loads(fetch(HubFile(file.repo, f"{file.path}.json", file.revision)).read_bytes())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(fetch(file), options, providers=["CPUExecutionProvider"])
    return PiperVoice(session, PiperConfig.from_dict(config))
