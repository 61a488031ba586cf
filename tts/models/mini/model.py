"""The mini model behind the `Model` protocol. Torch is imported only when weights are asked for."""

from collections.abc import Sequence
from typing import Any, Self

from tts.errors import InputError
from tts.models.fingerprints import fingerprint_of
from tts.models.mini import config
from tts.models.mini.phonemes import ipa_of, phoneme_ids
from tts.models.mini.piper_voices import PIPER_VOICES
from tts.models.mini.words import word_starts
from tts.models.phonemes import warm_up
from tts.models.segments import Batch, EncodedVoice, Family, Prompt

SECONDS_PER_PHONEME = 0.06
LOUDNESS = {"ljspeech": 0.058, "john": 0.041}  # RMS while speaking


class MiniModel:
    name = family = "mini"
    language = "en"
    sample_rate = config.SAMPLE_RATE
    default_voice = "ljspeech"
    default_temperature = 0.8  # of the timing; a greedy choice lingers in pauses
    max_tokens = config.MAX_PHONEMES

    @classmethod
    def named(cls, config: str) -> Self:
        if config:
            raise InputError(f"The mini model has no configuration {config!r}. Use plain `mini`.")
        return cls()

    def tokenize(self, text: str) -> Prompt:
        phonemes = phoneme_ids(text)
        return Prompt(tuple(phonemes), SECONDS_PER_PHONEME * len(phonemes))

    def phonemes_of(self, prompt: Prompt) -> str:
        return ipa_of(prompt.tokens)

    def word_starts(self, words: Sequence[str], prompt: Prompt) -> list[int] | None:
        return word_starts(words, prompt.tokens)

    def load_network(self, int8: bool = False) -> Any:
        from tts.models.mini.weights import MiniWeights

        warm_up()
        return MiniWeights()  # too small to gain from 8 bits

    def create_runner(self, network: Any, rows: int) -> Batch:
        from tts.models.mini.runner import MiniRunner

        return MiniRunner(network, rows)

    def preset_names(self) -> list[str]:
        return list(PIPER_VOICES)

    def encode_preset(self, network: Any, name: str) -> EncodedVoice:
        return EncodedVoice(name, loudness=LOUDNESS[name])

    def fingerprint(self, network: Any) -> str:
        return fingerprint_of([network.speech.decoder.norm.weight], network.checkpoint_id)


FAMILY = Family(MiniModel.named)
