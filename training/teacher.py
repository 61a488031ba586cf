"""Runs Piper's text encoder and duration predictor, and records the prior and duration of each phoneme and pad."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from tqdm import tqdm

from tts.files import atomic_write
from tts.models.hub import fetch
from tts.models.mini.config import LATENT_SIZE, MAX_PHONEMES, PIPER_VOICES, STATES_PER_PHONEME, state_count
from tts.models.mini.phonemes import PAD, phoneme_ids

NO_NOISE = np.array([0, 1, 0], np.float32)  # prior noise, length scale, duration noise
# The prior's mean, its log standard deviation, and the durations in frames before they are rounded up.
OUTPUTS = ["/enc_p/Split_output_0", "/enc_p/Split_output_1", "/Mul_output_0"]
PCA_LINES = 300
BATCH_SIZE = 16


class Teacher:
    """The text encoder and duration predictor of one Piper voice, extracted from its ONNX graph."""

    def __init__(self, voice: str) -> None:
        graph = onnx.load(fetch(PIPER_VOICES[voice]))
        for name in OUTPUTS:
            graph.graph.value_info.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
        front = onnx.utils.Extractor(graph).extract_model([i.name for i in graph.graph.input], OUTPUTS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(front.SerializeToString(), options)

    def read(self, texts: Sequence[list[int]]) -> list[NDArray[np.float32]]:
        """Return the `OUTPUTS` for texts of equal length, each with shape [texts, positions, channels]."""
        padded = np.full((len(texts), state_count(len(texts[0]))), PAD)  # Piper expects a pad between symbols.
        padded[:, ::STATES_PER_PHONEME] = texts
        inputs = {"input": padded, "input_lengths": np.full(len(texts), padded.shape[1]), "scales": NO_NOISE}
        return [output.transpose(0, 2, 1) for output in self._session.run(None, inputs)]


def record(voice: str, lines: Sequence[str], out: Path) -> None:
    """Save the teacher's outputs for `lines`, shortest first, with the priors reduced by PCA."""
    teacher = Teacher(voice)
    texts = [ids for ids in map(phoneme_ids, lines) if len(ids) <= MAX_PHONEMES]

    readings = [teacher.read([ids]) for ids in texts[:PCA_LINES]]
    sample, log_spreads, _ = (np.concatenate(part, 1)[0] for part in zip(*readings, strict=True))
    mean = sample.mean(0)
    variances, axes = np.linalg.eigh(np.cov(sample.T))
    axes, sizes = axes.T[::-1][:LATENT_SIZE].astype(np.float32), variances[::-1][:LATENT_SIZE].astype(np.float32) ** 0.5
    scale = np.sqrt(sizes * sizes.mean())  # Partial whitening gives weak components some weight, but less.

    texts.sort(key=len)
    alike = [list(group) for _, group in groupby(texts, len)]
    batches = [group[start : start + BATCH_SIZE] for group in alike for start in range(0, len(group), BATCH_SIZE)]
    sketches = []
    for batch in tqdm(batches, desc=voice, mininterval=10):
        priors, _, lengths = teacher.read(batch)
        sketch = np.concatenate([(priors - mean) @ axes.T / scale, np.log(lengths)], 2)
        sketches.append(sketch.reshape(-1, sketch.shape[2]).astype(np.float16))

    with atomic_write(out) as file:
        np.savez(
            file,
            mean=mean,
            basis=axes * scale[:, None],
            spread=np.exp(log_spreads.mean(0)),  # It hardly varies between positions.
            lengths=np.array([len(ids) for ids in texts]),
            phonemes=np.concatenate(texts),
            sketches=np.concatenate(sketches),
        )
