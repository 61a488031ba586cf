"""The Qwen3-TTS family. It imports torch only in the methods that need weights."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from tokenizers import Tokenizer

from tts.audio.level import active_rms
from tts.audio.pcm import Samples, silence
from tts.errors import InputError
from tts.models.base import ANYONE, CLONING, DESIGN, Capabilities, Model
from tts.models.codec_lm.constants import (
    ABSENT,
    MAX_INSTRUCTION_TOKENS,
    MAX_TOKENS,
    MAX_TRANSCRIPT_TOKENS,
    SAMPLE_RATE,
    SECONDS_PER_TOKEN,
)
from tts.models.common.model import within_limit
from tts.models.common.repository import CONFIG
from tts.models.fingerprints import fingerprint_of
from tts.models.qwen import prompt
from tts.models.qwen.sources import (
    CODEC_CONFIG,
    CODEC_WEIGHTS,
    RELEASES,
    WEIGHTS,
    FolderSource,
    HubSource,
    Kind,
    Source,
)
from tts.models.qwen.speaker import Speaker
from tts.models.qwen.tokenizer import read_tokenizer
from tts.models.segments import EncodedVoice, Prompt

KIND_FOR_PURPOSE: dict[str, Kind] = {CLONING: "base", DESIGN: "voice_design"}
DEFAULT_VOICE = "ryan"
AFTER_CLIP_SECONDS = 0.5  # Without this silence, the speech may begin by repeating the clip's last sound.


class QwenModel(Model):
    family = "qwen"
    offered_configs = ("", "base", "design")
    folder_description = "Qwen3-TTS's config.json and speech_tokenizer/"
    default_language = ""
    sample_rate = SAMPLE_RATE
    max_tokens = MAX_TOKENS
    default_temperature = 0.9

    def __init__(self, name: str, source: Source) -> None:
        self.name, self._source, self._files = name, source, source.files
        self.capabilities = Capabilities(
            languages=tuple(prompt.LANGUAGES),
            scripts=("Latin", "Cyrillic", "Han", "Hiragana", "Katakana", "Hangul"),
            supports_cloning=True,
            supports_instructions=source.kind != "base" and not source.small,  # qwen-tts has the same rule.
            cost=source.files.cost(0.5, 0.05),
        )
        self.default_voice = DEFAULT_VOICE if DEFAULT_VOICE in self.preset_names() else self.preset_names()[0]

    @classmethod
    def named(cls, config: str) -> Self:
        name = "qwen" if config.lower() in ("", "1.7b") else f"qwen:{config.lower().removeprefix('1.7b-')}"
        if name not in RELEASES:
            raise InputError(f"Shiftvoice has no Qwen checkpoint {config!r:.40}. It runs: {', '.join(RELEASES)}.")
        return cls(name, HubSource(RELEASES[name]))

    @classmethod
    def in_folder(cls, folder: Path) -> Self | None:
        is_ours = (folder / CONFIG).exists() and (folder / "speech_tokenizer").is_dir()
        return cls(str(folder), FolderSource(folder)) if is_ours else None

    def variant_for(self, purpose: str) -> str | None:
        kind = KIND_FOR_PURPOSE.get(purpose)
        return kind and (self.name if kind == self._source.kind else self._source.variant(kind))

    def tokenize(self, text: str) -> Prompt:
        tokens = self._encode(text.strip())
        return Prompt(tokens, SECONDS_PER_TOKEN * len(tokens))

    def tokenize_instructions(self, text: str) -> tuple[int, ...]:
        config = self._source.config
        turn = within_limit(self._encode(f"user\n{text.strip()}"), MAX_INSTRUCTION_TOKENS, "Qwen", "instructions")
        return config.im_start_token_id, *turn, config.im_end_token_id, *self._encode("\n")

    def load_network(self, int8: bool = False) -> Any:
        self.tokenize("")  # Download the small files first, so that an unreachable hub fails quickly.
        from tts.models.codec_lm.config import CodecConfig

        config, codec = self._source.config, self._files.read_json(CodecConfig, CODEC_CONFIG)
        from tts.layers.weight_only import quantize_to_int8
        from tts.models.qwen.network import QwenNetwork

        network = QwenNetwork(config, codec, *map(self._files.read_checkpoint, (WEIGHTS, CODEC_WEIGHTS)))
        network.checkpoint_id = self._files.checkpoint_id([CONFIG, CODEC_CONFIG, WEIGHTS, CODEC_WEIGHTS])
        if int8:
            quantize_to_int8(network.talker.backbone, network.talker.predictor)
        return network

    def create_runner(self, network: Any, rows: int) -> Any:
        from tts.models.qwen.runner import QwenRunner

        role = network.config.im_start_token_id, *self._encode("assistant\n")
        return QwenRunner(network, rows, prompt.Template(network.config, role))

    def preset_names(self) -> list[str]:
        return self._source.presets() or [ANYONE]

    def encode_preset(self, network: Any, name: str) -> EncodedVoice:
        preset = ABSENT if name == ANYONE else network.config.talker_config.spk_id[name]
        return EncodedVoice.of(Speaker(preset).packed())

    def encode_clip(self, network: Any, clip: Samples, transcript: str = "") -> EncodedVoice:
        """With a transcript, speech continues the clip (in-context learning). Without, it uses only the embedding."""
        import torch

        tokens = within_limit(self._encode(transcript.strip()), MAX_TRANSCRIPT_TOKENS, "Qwen", "transcript")
        padded = np.concatenate([clip, silence(AFTER_CLIP_SECONDS if tokens else 0, SAMPLE_RATE)])
        with torch.inference_mode():
            samples = torch.from_numpy(padded).to(network.talker.offsets.device)
            vector = network.encoders["speaker"](samples).cpu().numpy()
            context = (np.array(tokens), network.encoders["codes"](samples).cpu().numpy()) if tokens else ()
        return EncodedVoice.of(Speaker(ABSENT, vector, *context).packed(), active_rms(clip, SAMPLE_RATE))

    def cloning_error(self, network: Any) -> str | None:
        if self._source.kind == "base":
            return None
        return f"Of Qwen's checkpoints, only Base clones. Use the model `{Path(self._source.variant('base')).name}`."

    def fingerprint(self, network: Any) -> str:
        parts = (network.talker.backbone.norm.weight, network.talker.code_table.raw_weight[:8])
        return fingerprint_of(parts, network.checkpoint_id)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        vocabulary, merges = self._files.file("vocab.json"), self._files.file("merges.txt")
        try:
            return read_tokenizer(vocabulary, merges)
        except Exception as error:  # The library raises plain `Exception`.
            self._files.reject(merges if "merges" in str(error).lower() else vocabulary, error)

    def _encode(self, text: str) -> tuple[int, ...]:
        return tuple(self._tokenizer.encode(text).ids)
