"""The Breeze TTS 2 family. It imports torch only in the methods that need weights."""

import functools
import logging
from pathlib import PurePosixPath
from typing import Any

from tts.audio.level import active_rms
from tts.audio.pcm import Samples
from tts.models.base import Capabilities
from tts.models.breeze.prompt import AROUND_INSTRUCTIONS, OPENING, Passage, Reference
from tts.models.codec_lm.constants import (
    MAX_INSTRUCTION_TOKENS,
    MAX_TOKENS,
    MAX_TRANSCRIPT_TOKENS,
    SAMPLE_RATE,
    SECONDS_PER_TOKEN,
)
from tts.models.common.model import SingleCheckpointModel, within_limit
from tts.models.common.repository import CONFIG, HubRepository, Repository
from tts.models.common.tokenizer import TextTokenizer
from tts.models.segments import EncodedVoice, Prompt
from tts.spacing import has_unspaced
from tts.text.vocal_events import VocalEvent, respell_events

log = logging.getLogger(__name__)

SHARD_INDEX = "model.safetensors.index.json"
CODEC_CONFIG, CODEC_WEIGHTS = "audio_tokenizer/config.json", "audio_tokenizer/model.safetensors"
ENGLISH_EVENTS = {
    VocalEvent.LAUGH: "(laugh)",
    VocalEvent.SIGH: "(sigh)",
    VocalEvent.COUGH: "(cough)",
    VocalEvent.CLEAR_THROAT: "(clears throat)",
}
CHINESE_EVENTS = {
    VocalEvent.LAUGH: "[笑]",
    VocalEvent.SIGH: "[叹气]",
    VocalEvent.COUGH: "[咳嗽]",
    VocalEvent.CLEAR_THROAT: "[清嗓子]",
}


class BreezeModel(SingleCheckpointModel):
    family = "breeze"
    release = HubRepository("BreezeBlue/Breeze-TTS-2", "3e28c5151381a722f1d8661b4118c298caa77aa4", 7_700_000_000)
    distinctive_file = "audio_tokenizer"
    folder_description = "Breeze TTS 2's config.json and audio_tokenizer/"
    sample_rate = SAMPLE_RATE
    max_tokens = MAX_TOKENS
    default_temperature = 0.9
    licence_url = f"https://huggingface.co/{release.repo}"
    commercial = False
    terms = (
        "Breeze TTS 2, and all speech that it makes, is for research and non-commercial use only. Hosting it as a "
        "service counts as commercial, and its speech may not train other makers' models."
    )

    def __init__(self, name: str, files: Repository) -> None:
        super().__init__(name, files)
        self.capabilities = Capabilities(
            languages=("en", "zh"),
            scripts=("Latin", "Han"),
            supports_cloning=True,
            needs_transcript=True,
            supports_instructions=True,
            cost=files.cost(0.8, 0.08),
        )

    def tokenize(self, text: str) -> Prompt:
        tokens = self._encode_speech(text)
        return Prompt(tokens, SECONDS_PER_TOKEN * len(tokens))

    def tokenize_instructions(self, text: str) -> tuple[int, ...]:
        start, end = map(self._tokenizer.id_of, AROUND_INSTRUCTIONS)
        return start, *within_limit(self._tokenizer.encode(text), MAX_INSTRUCTION_TOKENS, "Breeze", "instructions"), end

    def load_network(self, int8: bool = False) -> Any:
        self.tokenize("")  # Show the terms and download a small file first, so that an unreachable hub fails quickly.
        from tts.models.breeze.config import Config, ShardIndex
        from tts.models.codec_lm.config import CodecConfig

        files = self._files
        config, codec = files.read_json(Config, CONFIG), files.read_json(CodecConfig, CODEC_CONFIG)
        shards = sorted(
            {PurePosixPath(path).name for path in files.read_json(ShardIndex, SHARD_INDEX).weight_map.values()}
        )
        from tts.layers.weight_only import quantize_to_int8
        from tts.models.breeze.network import BreezeNetwork

        network = BreezeNetwork(config, codec, files.read_checkpoint(*shards), files.read_checkpoint(CODEC_WEIGHTS))
        network.checkpoint_id = files.checkpoint_id([CONFIG, CODEC_CONFIG, *shards, CODEC_WEIGHTS])
        if int8:
            quantize_to_int8(network.talker.backbone, network.talker.predictor)
        return network

    def create_runner(self, network: Any, rows: int) -> Any:
        from tts.models.breeze.runner import BreezeRunner

        return BreezeRunner(network, rows, self._opening)

    def encode_preset(self, network: Any, name: str) -> EncodedVoice:
        return EncodedVoice.of(Reference().packed())

    def encode_clip(self, network: Any, clip: Samples, transcript: str = "") -> EncodedVoice:
        import torch

        tokens = within_limit(self._encode_speech(transcript), MAX_TRANSCRIPT_TOKENS, "Breeze", "transcript")
        with torch.inference_mode():
            codes = network.code_encoder(torch.from_numpy(clip).to(network.talker.offsets.device)).cpu().numpy()
        return EncodedVoice.of(Reference.of_clip(self._opening + tokens, codes).packed(), active_rms(clip, SAMPLE_RATE))

    @functools.cached_property
    def _tokenizer(self) -> TextTokenizer:
        _show_terms()  # This is the first file that any use of the model downloads.
        return TextTokenizer(self._files)

    @property
    def _opening(self) -> Passage:
        return tuple(map(self._tokenizer.id_of, OPENING))

    def _encode_speech(self, text: str) -> tuple[int, ...]:
        events = CHINESE_EVENTS if has_unspaced(text) else ENGLISH_EVENTS
        return self._tokenizer.encode(respell_events(text.strip(), events))


@functools.cache
def _show_terms() -> None:
    log.warning("%s Read its licence at %s.", BreezeModel.terms, BreezeModel.licence_url)
