"""The mini family. It imports torch only in the methods that need weights."""

from collections.abc import Sequence
from typing import Any, Self

from tts.errors import InputError
from tts.models.base import Capabilities, Cost, Model
from tts.models.fingerprints import fingerprint_of, id_of_files
from tts.models.mini import config
from tts.models.mini.phonemes import ipa_of, phoneme_ids, word_starts
from tts.models.phonemes import warm_up
from tts.models.segments import EncodedVoice, Prompt

SECONDS_PER_PHONEME = 0.06
LOUDNESS = {"ljspeech": 0.058, "john": 0.041}  # RMS during speech.


class MiniModel(Model):
    family = "mini"
    name = family
    capabilities = Capabilities(languages=("en",), reads_phonemes=True, cost=Cost(streams_without_kernels=True))
    default_language = "en"
    default_voice = "ljspeech"
    default_temperature = 0.8
    sample_rate = config.SAMPLE_RATE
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

    def word_starts(self, words: Sequence[str], prompt: Prompt) -> list[int]:
        return word_starts(words, prompt.tokens)

    def load_network(self, int8: bool = False) -> Any:
        from tts.models.mini.weights import MiniWeights

        return MiniWeights()  # It is too small to gain from int8 quantization.

    def weights_version(self) -> str | None:
        return id_of_files([config.WEIGHTS])  # The source code has the checksums of Piper's files.

    def create_runner(self, network: Any, rows: int) -> Any:
        from tts.models.mini.runner import MiniRunner

        warm_up()
        return MiniRunner(network, rows)

    def fingerprint(self, network: Any) -> str:
        return fingerprint_of([network.speech.decoder.norm.weight], network.checkpoint_id)

    def preset_names(self) -> list[str]:
        return list(config.PIPER_VOICES)

    def encode_preset(self, network: Any, name: str) -> EncodedVoice:
        return EncodedVoice(name, loudness=LOUDNESS[name])
