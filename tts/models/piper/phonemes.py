"""Converts text to the symbols that one voice reads, and those to the ids that its model takes."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from tts.errors import ModelError
from tts.models import phonemes
from tts.models.phonemes.espeak import BRITISH_ENGLISH, to_ipa
from tts.models.phonemes.given import with_given_ipa

if TYPE_CHECKING:
    from tts.models.piper.config import VoiceConfig

START, GAP, END = "^", "_", "$"  # A gap follows each phoneme.
TASKEEN_THRESHOLD = 0.8  # Piper's default for this option of its Arabic diacritizer.
EXTRAS = {"japanese": "ja", "thai": "th"}  # The extras of `piper-tts` that these phoneme types need.


class Phonemizer:
    """A token is an index into `symbols`. All methods are thread-safe.

    The constructor raises `ModelError` if the voice needs a phonemizer that is not available.
    """

    def __init__(self, config: "VoiceConfig", language: str, name: str) -> None:
        self._ids, self._type = config.phoneme_id_map, config.phoneme_type
        self.symbols = list(self._ids)
        self._tokens = {symbol: token for token, symbol in enumerate(self.symbols) if symbol not in (START, GAP, END)}
        clusters = sorted(map("".join, config.vowel_clusters or ()), key=len, reverse=True)
        self._symbol = re.compile("|".join([*map(re.escape, clusters), "."]))
        self._spell_numbers = str if self._type == "espeak" else partial(_spell_numbers, language=language)
        try:
            self._convert = _converter(config)
            self._convert("a")
        except ImportError as error:
            advice = f"Run `pip install 'piper-tts[{EXTRAS.get(self._type, self._type)}]'`."
            raise ModelError(f"The voice {name} needs another package for its phonemes ({error}). {advice}") from error
        except ValueError as error:
            raise ModelError(f"The voice {name} cannot be used, because {error}. Choose another voice.") from error

    def tokens(self, text: str) -> list[int]:
        """Return the tokens of the text's symbols. Like Piper, this skips a symbol that the voice lacks."""
        symbols = self._symbol.findall(self._convert(self._spell_numbers(text)))
        return [self._tokens[symbol] for symbol in symbols if symbol in self._tokens]

    def unread(self, text: str) -> str:
        """Return the letters, digits and symbols that the voice leaves out. eSpeak reads all that reach it."""
        if self._type not in ("text", "hebrew"):
            return ""
        text = self._spell_numbers(text)
        if self._type == "hebrew":  # Its converter also skips abbreviations, which are marked with ״.
            return "".join(each for each in text if each == "״" or (_has_meaning(each) and not "א" <= each <= "ת"))
        return "".join(each for each in self._convert(text) if _has_meaning(each) and each not in self._tokens)

    def ids(self, tokens: Sequence[int]) -> list[list[int]]:
        """Return the model's ids for the start, for each token and for the end. All but the end include their gap."""
        symbols = [START, *(self.symbols[token] for token in tokens)]
        return [*(self._ids[symbol] + self._ids[GAP] for symbol in symbols), self._ids[END]]


def _converter(config: "VoiceConfig") -> Callable[[str], str]:
    """Return the function from text to a string of symbols. Raise `ValueError` for an unsupported phoneme type."""
    voice = config.espeak_voice
    match config.phoneme_type:
        case "espeak" if voice == BRITISH_ENGLISH:
            return phonemes.phonemize
        case "espeak" if voice == "ar":  # The voices were trained on text with its vowel marks restored.
            from piper.tashkeel import TashkeelDiacritizer

            add_vowels = TashkeelDiacritizer()
            return lambda text: with_given_ipa(
                text, voice, lambda text: to_ipa(add_vowels(text, taskeen_threshold=TASKEEN_THRESHOLD), voice)
            )
        case "espeak":
            return partial(with_given_ipa, voice=voice, convert=partial(to_ipa, voice=voice))
        case "text":  # Most such voices know only small letters.
            return lambda text: "".join(
                each if each in config.phoneme_id_map else each.lower() for each in unicodedata.normalize("NFD", text)
            )
        case "hebrew" | "japanese" | "thai":
            from piper import PhonemeType, PiperConfig, PiperVoice

            piper = PiperVoice(None, PiperConfig(0, 1, 0, voice, {}, PhonemeType(config.phoneme_type)))
            return lambda text: " ".join(map("".join, piper.phonemize(text)))
    # Piper's converter for `pinyin` downloads a model from outside the hub.
    raise ValueError(f"Shiftvoice does not support its phoneme type, {config.phoneme_type!r:.30}")


def _has_meaning(character: str) -> bool:
    return character.isalnum() or character in "%&@/§" or unicodedata.category(character).startswith("S")


def _spell_numbers(text: str, language: str) -> str:
    """Write numbers in words, for a voice that does not use eSpeak. Some languages have no rules for that."""
    if not re.search("[0-9]", text):
        return text
    from babel.numbers import get_decimal_symbol
    from unicode_rbnf import RbnfEngine

    try:
        engine = RbnfEngine.for_language(language)
    except ValueError:
        return text
    point, separators = (",", " .") if get_decimal_symbol(language) == "," else (".", " ,")

    def words(match: re.Match[str]) -> str:
        number = re.sub(f"[{separators}]", "", match[0]).replace(point, ".")
        return f" {engine.format_number(number).text} ".replace("ʼ", "'")

    whole = rf"[0-9]{{1,3}}(?:[{separators}][0-9]{{3}}){{1,4}}(?![0-9])|[0-9]{{1,15}}"
    return " ".join(re.sub(rf"(?:{whole})(?:[{point}][0-9]{{1,9}})?", words, text).split())
