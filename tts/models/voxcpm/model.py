"""The VoxCPM2 family. It imports torch only in the methods that need weights."""

import re
from functools import cached_property
from typing import Any

from tts.audio.level import active_rms
from tts.audio.pcm import Resampler, Samples
from tts.models.base import Capabilities
from tts.models.common.model import SingleCheckpointModel, within_limit
from tts.models.common.repository import CONFIG, HubRepository, Repository
from tts.models.common.tokenizer import TextTokenizer
from tts.models.segments import EncodedVoice, Prompt
from tts.models.voxcpm import prompt
from tts.models.voxcpm.constants import CLIP_SAMPLE_RATE, SAMPLE_RATE
from tts.spacing import UNSPACED, cached_pattern
from tts.text.patterns import word_set
from tts.text.vocal_events import VocalEvent, respell_events

WEIGHTS, VAE_WEIGHTS = "model.safetensors", "audiovae.pth"
LANGUAGES = word_set("ar da de el en es fi fr he hi id it ja km ko lo ms my nl no pl pt ru sv sw th tl tr vi zh")
SCRIPTS = word_set("Arabic Cyrillic Devanagari Greek Han Hangul Hebrew Hiragana Katakana Khmer Lao Latin Myanmar Thai")
EVENTS = {VocalEvent.LAUGH: "[laughing]", VocalEvent.SIGH: "[sigh]", VocalEvent.HESITATE: "[Uhm]"}

# The number of tokens says little about the duration across these scripts, so a segment is measured in letters.
SECONDS_PER_LETTER = 0.065
LETTERS_PER_SYLLABLE = 3  # A Chinese, Japanese or Korean character counts as this many.
MAX_LETTERS = 300  # About 20 s. Longer speech is reported to drift and to distort.


class ChineseCharacterTokenizer(TextTokenizer):
    """Splits a token of several Chinese characters, as the model was trained. Otherwise its Chinese is garbled.

    A token with a leading space is split only if the vocabulary also has it without that space.
    """

    def _split(self, token: int, piece: str) -> list[int]:
        bare = piece.replace("▁", "")
        is_word = re.fullmatch("[\u4e00-\u9fff]{2,}", bare) and self._tokenizer.token_to_id(bare) is not None
        return self._by_character(bare) if is_word else [token]


class VoxCpmModel(SingleCheckpointModel):
    family = "voxcpm"
    release = HubRepository("openbmb/VoxCPM2", "32279effe8c19989596f05d353d1447f51d9e915", 5_000_000_000)
    distinctive_file = VAE_WEIGHTS
    folder_description = f"VoxCPM2's config.json and {VAE_WEIGHTS}"
    sample_rate = SAMPLE_RATE
    max_tokens = MAX_LETTERS
    default_temperature = 1.0
    licence_url = f"https://huggingface.co/{release.repo}"

    def __init__(self, name: str, files: Repository) -> None:
        super().__init__(name, files)
        self.capabilities = Capabilities(
            languages=tuple(sorted(LANGUAGES, key=lambda code: (code != "en", code))),
            scripts=tuple(sorted(SCRIPTS)),
            supports_cloning=True,
            supports_instructions=True,
            cost=files.cost(0.5, 0.05),
        )

    def tokenize(self, text: str) -> Prompt:
        text = _as_speech(text)
        return Prompt(self._tokenizer.encode(text), SECONDS_PER_LETTER * _letters(text), text=text)

    def size_of(self, tokenized: Prompt) -> int:
        by_tokens = -(-len(tokenized.tokens) * MAX_LETTERS // prompt.MAX_TEXT_TOKENS)
        return max(_letters(tokenized.text), by_tokens)

    def tokenize_instructions(self, text: str) -> tuple[int, ...]:
        if not (text := prompt.without_parentheses(text)):
            return ()
        within_limit(self._tokenizer.encode(text), prompt.MAX_INSTRUCTION_TOKENS, "VoxCPM2", "instructions")
        return prompt.as_code_points(f"({text})")

    def load_network(self, int8: bool = False) -> Any:
        self.tokenize("")  # Download the small files first, so that an unreachable hub fails quickly.
        from tts.models.voxcpm.config import Config

        config = self._files.read_json(Config, CONFIG)
        from tts.layers.weight_only import quantize_to_int8
        from tts.models.voxcpm.network import VoxCpmNetwork

        network = VoxCpmNetwork(config, self._files.read_checkpoint(WEIGHTS), self._read_vae())
        network.checkpoint_id = self._files.checkpoint_id([CONFIG, WEIGHTS, VAE_WEIGHTS])
        if int8:
            quantize_to_int8(*network.stacks)
        return network

    def create_runner(self, network: Any, rows: int) -> Any:
        from tts.models.voxcpm.runner import VoxCpmRunner

        return VoxCpmRunner(network, rows, self._tokenizer.encode)

    def encode_preset(self, network: Any, name: str) -> EncodedVoice:
        return EncodedVoice.of(prompt.Speaker().packed())

    def encode_clip(self, network: Any, clip: Samples, transcript: str = "") -> EncodedVoice:
        import torch

        from tts.models.step import device_of
        from tts.models.voxcpm.vae import encode_patches

        resampled = Resampler(SAMPLE_RATE, CLIP_SAMPLE_RATE).push(clip, last=True)
        samples = torch.from_numpy(resampled).to(device_of(network))

        @torch.inference_mode()
        def patches(pad_start: bool) -> prompt.Patches:
            return encode_patches(network.vae_encoder, samples, pad_start).cpu().numpy()

        continuation = (transcript, patches(pad_start=True)) if (transcript := _as_speech(transcript)) else ()
        speaker = prompt.Speaker(patches(pad_start=False), *continuation)
        return EncodedVoice.of(speaker.packed(), active_rms(clip, SAMPLE_RATE))

    @cached_property
    def _tokenizer(self) -> TextTokenizer:
        return ChineseCharacterTokenizer(self._files, prompt.CONTROL_TOKENS)

    def _read_vae(self) -> Any:
        """The file is a pickle. With `weights_only`, torch refuses one that would run code."""
        import torch

        from tts.models.checkpoint import Checkpoint

        file, expected = self._files.file(VAE_WEIGHTS), "expected a PyTorch file that holds only tensors"
        try:
            contents = torch.load(file, map_location="cpu", weights_only=True)
            tensors = {name: tensor.detach() for name, tensor in contents.get("state_dict", contents).items()}
        except (MemoryError, PermissionError):  # The file may be intact.
            raise
        except Exception:  # Unpickling raises many unrelated types, and torch's message suggests an unsafe retry.
            self._files.reject(file, expected)
        return Checkpoint(tensors, str(file))


def _as_speech(text: str) -> str:
    return prompt.without_parentheses(respell_events(text, EVENTS))


def _letters(text: str) -> int:
    syllables = len(cached_pattern(f"[{UNSPACED}\uac00-\ud7a3]").findall(text))
    return len(text) + (LETTERS_PER_SYLLABLE - 1) * syllables
