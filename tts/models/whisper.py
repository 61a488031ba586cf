"""Transcribes short clips with OpenAI's Whisper, on the CPU. This module imports torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration, WhisperTokenizer
from transformers.utils.logging import disable_progress_bar

from tts.audio.pcm import Samples
from tts.errors import InputError, ModelError
from tts.models import hub
from tts.text.languages import language_name

SAMPLE_RATE = 16_000
MAX_SECONDS = 30
POSITIONS_PER_SECOND = 50  # Of the encoder's output.
MAX_TOKENS_PER_SECOND = 20  # Whisper can repeat a phrase without end.
FILES = ("*.json", "merges.txt", "model.safetensors")


class Transcription(NamedTuple):
    text: str
    times: list[float]  # Roughly when each token that has a letter or a digit is spoken, in seconds.


class Whisper:
    """A Whisper model, from the hub by name or from a folder. `language` is a code, or "" to have it detected."""

    def __init__(self, name: str, language: str) -> None:
        folder = Path(name) if Path(name).is_dir() else hub.fetch_repo(name, FILES)
        disable_progress_bar()
        try:
            self._features = WhisperFeatureExtractor.from_pretrained(folder)
            self._tokenizer = WhisperTokenizer.from_pretrained(folder, clean_up_tokenization_spaces=False)
            self._model = WhisperForConditionalGeneration.from_pretrained(
                folder, dtype=torch.float32, attn_implementation="eager", use_safetensors=True
            )
            self._config = cast(Any, self._model.generation_config)  # Whisper adds its own attributes to this.
            self._heads, self._languages = self._config.alignment_heads, self._config.lang_to_id
        except (OSError, ValueError, AttributeError) as error:
            raise ModelError(
                f"{name} is not a multilingual Whisper model. Use one like openai/whisper-base."
            ) from error
        self._language = self._languages.get(f"<|{language}|>")
        if language and not self._language:
            raise InputError(f"Whisper does not know {language_name(language)}, so this speech cannot be verified.")

    @torch.inference_mode()
    def transcribe(self, clips: Sequence[Samples], window_seconds: int = MAX_SECONDS) -> list[Transcription]:
        """Decode the clips greedily as one batch. A short window is much faster, but Whisper was not trained on it."""
        config, encoded = self._config, self._encode(clips, window_seconds)
        end = self._tokenizer.eos_token_id
        inputs, cache = self._prompt(encoded), None
        tokens: list[Tensor] = []
        positions: list[Tensor] = []
        has_ended = torch.zeros(len(clips), dtype=torch.bool)
        max_tokens = min(MAX_TOKENS_PER_SECOND * (1 + max(map(len, clips)) // SAMPLE_RATE), 440)
        while not has_ended.all() and len(tokens) < max_tokens:
            output = self._model.model.decoder(
                inputs, encoder_hidden_states=encoded, cache=cache, use_cache=True, output_attentions=True
            )
            logits = self._model.proj_out(output.last_hidden_state[:, -1])
            logits[:, config.suppress_tokens] = logits[:, end + 1 :] = -torch.inf
            tokens.append(torch.where(has_ended, end, logits.argmax(1)))
            # Some heads of the cross-attention follow the speech. The model's makers list them.
            weights = torch.stack([output.cross_attentions[layer][:, head, -1] for layer, head in self._heads])
            positions.append(weights.sum(0).argmax(1))
            has_ended, inputs, cache = tokens[-1] == end, tokens[-1][:, None], output.cache
        rows = zip(torch.stack(tokens, 1).tolist(), torch.stack(positions, 1).tolist(), strict=True)
        return [self._transcription(*row) for row in rows]

    def _encode(self, clips: Sequence[Samples], window_seconds: int) -> Tensor:
        """Run the encoder's layers directly, because its `forward` accepts only 30 s."""
        encoder, length = self._model.model.encoder, window_seconds * SAMPLE_RATE
        features = self._features(list(clips), sampling_rate=SAMPLE_RATE, max_length=length).input_features
        x = torch.from_numpy(np.array(features))
        x = F.gelu(encoder.conv2(F.gelu(encoder.conv1(x)))).transpose(1, 2)
        x = x + encoder.embed_positions.weight[: x.shape[1]]
        for layer in encoder.layers:
            x = torch.cat([layer(row, None) for row in x.split(1)])  # One clip's attention weights fit the CPU's cache.
        return encoder.layer_norm(x)

    def _prompt(self, encoded: Tensor) -> Tensor:
        config = self._config
        tokens = [config.decoder_start_token_id, self._language or 0, config.task_to_id["transcribe"]]
        prompt = torch.tensor([[*tokens, config.no_timestamps_token_id]] * len(encoded))
        if not self._language:
            hidden = self._model.model.decoder(prompt[:, :1], encoder_hidden_states=encoded).last_hidden_state
            languages = torch.tensor(list(self._languages.values()))
            prompt[:, 1] = languages[self._model.proj_out(hidden[:, 0])[:, languages].argmax(1)]
        return prompt

    def _transcription(self, tokens: list[int], positions: list[int]) -> Transcription:
        pieces = self._tokenizer.batch_decode([[token] for token in tokens], skip_special_tokens=True)
        is_word = [
            any(each.isalnum() or each == "\ufffd" for each in piece) for piece in pieces
        ]  # Or part of a letter.
        times = [position / POSITIONS_PER_SECOND for position, keep in zip(positions, is_word, strict=True) if keep]
        return Transcription(str(self._tokenizer.decode(tokens, skip_special_tokens=True)).strip(), times)
