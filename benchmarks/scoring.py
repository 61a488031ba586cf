"""Two speech recognisers, and the word error rate that they give."""

from collections.abc import Sequence

import jiwer
import numpy as np
import soxr
import torch
from transformers import AutoModelForCTC, AutoProcessor, WhisperForConditionalGeneration, logging

from tts.audio.pcm import Samples, silence

SCORING_RATE = 16_000
WHISPER_REPO, WAV2VEC2_REPO = "openai/whisper-base", "facebook/wav2vec2-base-960h"
CLIPS_PER_WINDOW = 4  # Whisper takes as long over 3 s as over 30
WHISPER_BATCH_SIZE = 8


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
