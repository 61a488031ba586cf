"""Scores generated speech: word error rate (WER), predicted mean opinion score (MOS) and pitch range.

Every function and model here takes audio at `SCORING_RATE`. Use `resample_for_scoring` to convert it.
"""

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
CLIPS_PER_WINDOW = 4  # Whisper pads each window to 30 s, so a window with one short clip takes just as long.
WHISPER_BATCH_SIZE = 8

DISTILLMOS_DIR = Path(sys.prefix) / "distillmos"  # The Makefile installs Distill-MOS here.

MIN_PERIOD, MAX_PERIOD = SCORING_RATE // 500, SCORING_RATE // 60  # In samples, for 500 Hz and 60 Hz.
YIN_WINDOW, YIN_HOP = 2 * MAX_PERIOD, SCORING_RATE // 100
YIN_THRESHOLD = 0.15  # A frame is voiced if its normalized difference function dips below this.
MIN_RELATIVE_POWER = 0.01  # A frame with less than this fraction of the loudest frame's power is skipped.


def resample_for_scoring(samples: Samples, rate: int) -> Samples:
    resampled: Samples = soxr.resample(samples, rate, SCORING_RATE)
    return resampled


class Whisper:
    """Speech recognition with Whisper, and the WER calculation for both recognisers."""

    def __init__(self, name: str = WHISPER_REPO) -> None:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self._processor = AutoProcessor.from_pretrained(name)
        self._model = WhisperForConditionalGeneration.from_pretrained(name, dtype=torch.float32)

    @torch.inference_mode()
    def transcribe(self, windows: Sequence[Samples], language: str = "en") -> list[str]:
        """Return the transcript of each window. A window must be at most 30 s long."""
        texts = []
        for start in range(0, len(windows), WHISPER_BATCH_SIZE):
            batch = list(windows[start : start + WHISPER_BATCH_SIZE])
            features = self._processor(batch, sampling_rate=SCORING_RATE, return_tensors="pt").input_features
            tokens = self._model.generate(features, language=language, task="transcribe", max_new_tokens=160)
            texts += self._processor.batch_decode(tokens, skip_special_tokens=True)
        return texts

    def normalize(self, text: str) -> str:
        """Apply Whisper's English normaliser, which standardizes case, punctuation, numerals and spelling."""
        return str(self._processor.tokenizer.normalize(text))

    def error_rate(self, reference: Sequence[str], hypothesis: Sequence[str]) -> float:
        """Return the WER of the transcripts against the reference texts, after normalizing both."""
        return float(jiwer.wer(list(map(self.normalize, reference)), list(map(self.normalize, hypothesis))))

    def clips_error_rate(self, sentences: Sequence[str], clips: Sequence[Samples]) -> float:
        """Transcribe one clip per sentence, several clips to a window, and return the WER."""
        groups = [slice(start, start + CLIPS_PER_WINDOW) for start in range(0, len(clips), CLIPS_PER_WINDOW)]
        gap = silence(0.5, SCORING_RATE)
        windows = [np.concatenate([part for clip in clips[group] for part in (gap, clip)]) for group in groups]
        return self.error_rate([" ".join(sentences[group]) for group in groups], self.transcribe(windows))


class Wav2Vec2:
    """CTC speech recognition. It has no language model that could correct unclear speech."""

    def __init__(self) -> None:
        self._processor = AutoProcessor.from_pretrained(WAV2VEC2_REPO)
        self._model = AutoModelForCTC.from_pretrained(WAV2VEC2_REPO, dtype=torch.float32)

    @torch.inference_mode()
    def transcribe(self, clip: Samples) -> str:
        padded = np.pad(clip, SCORING_RATE // 10)  # Without leading silence, the model drops the first word.
        inputs = self._processor(padded, sampling_rate=SCORING_RATE, return_tensors="pt").input_values
        return str(self._processor.batch_decode(self._model(inputs).logits.argmax(-1))[0])


class MosPredictor:
    """Predicts the MOS, from 1 (bad) to 5 (excellent), with Microsoft's Distill-MOS."""

    def __init__(self) -> None:
        if not DISTILLMOS_DIR.exists():
            raise FileNotFoundError(f"Distill-MOS is not in {DISTILLMOS_DIR}. Run `make .venv/distillmos`.")
        sys.path.append(str(DISTILLMOS_DIR))
        stub = ModuleType("torchaudio")  # Only Distill-MOS's command line uses torchaudio.
        sys.modules.setdefault("torchaudio", stub)
        try:
            from distillmos import ConvTransformerSQAModel
        finally:
            if sys.modules["torchaudio"] is stub:  # transformers would mistake the stub for the real package.
                del sys.modules["torchaudio"]
        with contextlib.redirect_stdout(io.StringIO()):
            self._model = ConvTransformerSQAModel().eval()

    @torch.inference_mode()
    def score(self, clip: Samples) -> float:
        """Return the predicted MOS. The model works on 7.7 s windows, so the clip should be about that long."""
        return float(self._model(torch.from_numpy(clip)[None]))


def pitches(clip: Samples) -> NDArray[np.float64]:
    """Return the pitch in Hz of each voiced 10 ms frame, estimated with YIN (de Cheveigné and Kawahara, 2002)."""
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
    """Return the semitones between the 5th and the 95th percentile of the pitch, or 0 if nothing is voiced.

    This complements the predicted MOS, which detects a rough voice but not a monotonous one.
    """
    if not len(voiced := pitches(clip)):
        return 0.0
    low, high = np.percentile(voiced, [5, 95])
    return float(12 * np.log2(high / low))
