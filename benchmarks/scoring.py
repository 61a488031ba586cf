"""Two speech recognisers, and the word error rate that they give."""

import contextlib
import io
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import jiwer
import numpy as np
import soxr
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from transformers import AutoModelForCTC, AutoProcessor, WhisperForConditionalGeneration, logging

from tts.audio.pcm import Samples, silence

SCORING_RATE = 16_000
WHISPER_REPO, WAV2VEC2_REPO = "openai/whisper-base", "facebook/wav2vec2-base-960h"
CLIPS_PER_WINDOW = 4  # Whisper takes as long over 3 s as over 30
WHISPER_BATCH_SIZE = 8

DISTILLMOS_DIR = Path(sys.prefix) / "distillmos"  # the Makefile puts them there

MIN_PERIOD, MAX_PERIOD = SCORING_RATE // 500, SCORING_RATE // 60  # periods, in samples
YIN_WINDOW, YIN_HOP = 2 * MAX_PERIOD, SCORING_RATE // 100
YIN_THRESHOLD = 0.15
MIN_RELATIVE_POWER = 0.01  # of the loudest frame's power


def resample_for_scoring(samples: Samples, rate: int) -> Samples:
    resampled: Samples = soxr.resample(samples, rate, SCORING_RATE)
    return resampled


class Whisper:
    def __init__(self, name: str = WHISPER_REPO) -> None:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self._processor = AutoProcessor.from_pretrained(name)
        self._model = WhisperForConditionalGeneration.from_pretrained(name, dtype=torch.float32)

    @torch.inference_mode()
    def transcribe(self, windows: Sequence[Samples], language: str = "en") -> list[str]:
        """Each window is at most 30 s long."""
        texts = []
        for start in range(0, len(windows), WHISPER_BATCH_SIZE):
            batch = list(windows[start : start + WHISPER_BATCH_SIZE])
            features = self._processor(batch, sampling_rate=SCORING_RATE, return_tensors="pt").input_features
            tokens = self._model.generate(features, language=language, task="transcribe", max_new_tokens=160)
            texts += self._processor.batch_decode(tokens, skip_special_tokens=True)
        return texts

    def normalize(self, text: str) -> str:
        """Whisper's own English normaliser, which evens out case, marks, numerals and spelling."""
        return str(self._processor.tokenizer.normalize(text))

    def error_rate(self, reference: Sequence[str], hypothesis: Sequence[str]) -> float:
        return float(jiwer.wer(list(map(self.normalize, reference)), list(map(self.normalize, hypothesis))))

    def clips_error_rate(self, sentences: Sequence[str], clips: Sequence[Samples]) -> float:
        groups = [slice(start, start + CLIPS_PER_WINDOW) for start in range(0, len(clips), CLIPS_PER_WINDOW)]
        gap = silence(0.5, SCORING_RATE)
        windows = [np.concatenate([part for clip in clips[group] for part in (gap, clip)]) for group in groups]
        return self.error_rate([" ".join(sentences[group]) for group in groups], self.transcribe(windows))


class Wav2Vec2:
    """It has no language model to cover for unclear speech."""

    def __init__(self) -> None:
        self._processor = AutoProcessor.from_pretrained(WAV2VEC2_REPO)
        self._model = AutoModelForCTC.from_pretrained(WAV2VEC2_REPO, dtype=torch.float32)

    @torch.inference_mode()
    def transcribe(self, clip: Samples) -> str:
        padded = np.pad(clip, SCORING_RATE // 10)  # it loses a first word that comes with no lead-in
        inputs = self._processor(padded, sampling_rate=SCORING_RATE, return_tensors="pt").input_values
        return str(self._processor.batch_decode(self._model(inputs).logits.argmax(-1))[0])


class MosPredictor:
    def __init__(self) -> None:
        if not DISTILLMOS_DIR.exists():
            raise FileNotFoundError(f"Distill-MOS is not in {DISTILLMOS_DIR}. Run `make .venv/distillmos`.")
        sys.path.append(str(DISTILLMOS_DIR))
        stub = ModuleType("torchaudio")  # only its command line needs it
        sys.modules.setdefault("torchaudio", stub)
        try:
            from distillmos import ConvTransformerSQAModel
        finally:
            if sys.modules["torchaudio"] is stub:  # or transformers would take it for the real one
                del sys.modules["torchaudio"]
        with contextlib.redirect_stdout(io.StringIO()):
            self._model = ConvTransformerSQAModel().eval()

    @torch.inference_mode()
    def score(self, clip: Samples) -> float:
        """`clip` is at the judges' rate. The model hears 7.7 s at a time, so it should be about that long."""
        return float(self._model(torch.from_numpy(clip)[None]))


def pitches(clip: Samples) -> NDArray[np.float64]:
    """In Hz, for each voiced 10 ms, by YIN (de Cheveigné and Kawahara, 2002)."""
    frames = sliding_window_view(clip.astype(np.float64), YIN_WINDOW + MAX_PERIOD)[::YIN_HOP]
    power = np.square(frames).sum(1)
    frames = frames[power > MIN_RELATIVE_POWER * power.max()]
    shifted = sliding_window_view(frames, YIN_WINDOW, axis=1)  # [frame, lag, WINDOW]
    energy = np.einsum("flw,flw->fl", shifted, shifted)
    difference = (energy[:, :1] + energy - 2 * np.einsum("flw,fw->fl", shifted, shifted[:, 0]))[:, 1:]
    lags = np.arange(1, MAX_PERIOD + 1)
    relative = difference * lags / np.maximum(difference.cumsum(1), 1e-12)
    dips = (relative[:, :-1] < YIN_THRESHOLD) & (relative[:, :-1] <= relative[:, 1:]) & (lags[:-1] >= MIN_PERIOD)
    return SCORING_RATE / lags[dips.argmax(1)[dips.any(1)]]


def pitch_range(clip: Samples) -> float:
    """Semitones from the 5th percentile to the 95th, or 0 where nothing is voiced."""
    if not len(voiced := pitches(clip)):
        return 0.0
    low, high = np.percentile(voiced, [5, 95])
    return float(12 * np.log2(high / low))
