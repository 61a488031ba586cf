"""Runs Piper without its vocoder, and records its latents and timing for each line."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from tqdm import tqdm

from tts.models.hub import fetch
from tts.models.mini.config import LATENT_SIZE, MAX_PHONEMES
from tts.models.mini.phonemes import PAD, phoneme_ids
from tts.models.mini.piper_voices import PIPER_VOICES

NO_NOISE = np.array([0, 1, 0], np.float32)  # latent noise, length scale, duration noise
LINES_FOR_BASIS = 300


class Teacher:
    def __init__(self, voice: str) -> None:
        graph = onnx.load(fetch(PIPER_VOICES[voice]))
        latents = next(node.input[0] for node in graph.graph.node if node.name == "/dec/conv_pre/Conv")
        outputs = [latents, "/Ceil_output_0"]
        for name in outputs:
            graph.graph.value_info.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
        front = onnx.utils.Extractor(graph).extract_model([i.name for i in graph.graph.input], outputs)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(front.SerializeToString(), options)

    def read(self, ids: list[int]) -> tuple[NDArray[np.float32], NDArray[np.int16]]:
        """Latents [frames, 192], and the frames that each of `ids` lasts."""
        padded = np.full((1, 2 * len(ids) - 1), PAD)  # Piper wants a pad between symbols
        padded[0, ::2] = ids
        inputs = {"input": padded, "input_lengths": np.array([padded.size]), "scales": NO_NOISE}
        latents, frames = self._session.run(None, inputs)
        return latents[0].T, np.append(frames, 0).reshape(-1, 2).sum(1).astype(np.int16)


def record(voice: str, lines: Sequence[str], out: Path) -> None:
    """Write the teacher's reading of `lines`, with latents reduced to their principal components."""
    teacher = Teacher(voice)
    texts = [ids for ids in map(phoneme_ids, lines) if len(ids) <= MAX_PHONEMES]

    sample = np.concatenate([teacher.read(ids)[0] for ids in texts[:LINES_FOR_BASIS]])
    mean = sample.mean(0)
    _, singular, axes = np.linalg.svd(sample - mean, full_matrices=False)
    axes, spread = axes[:LATENT_SIZE], singular[:LATENT_SIZE] / len(sample) ** 0.5
    scale = np.sqrt(spread * spread.mean())  # half-way to whitening: weak components count, but less

    latents, durations = [], []
    for ids in tqdm(texts, desc=voice, mininterval=10):
        full, frames = teacher.read(ids)
        latents.append(((full - mean) @ axes.T / scale).astype(np.float16))
        durations.append(frames)

    partial = out.with_suffix(".partial.npz")
    np.savez(
        partial,
        mean=mean,
        basis=axes * scale[:, None],
        lengths=np.array([len(ids) for ids in texts]),
        phonemes=np.concatenate(texts),
        durations=np.concatenate(durations),
        latents=np.concatenate(latents),
    )
    partial.replace(out)
