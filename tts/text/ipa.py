"""Validates the IPA that users write, and converts it to the nearest English sounds."""

import re
import unicodedata

from tts.errors import InputError
from tts.text.patterns import word_map

PRIMARY, SECONDARY = STRESS_MARKS = "ˈˌ"

# Each IPA symbol's nearest English sounds, which are joined by "+". "-" stands for none.
_VOWELS = word_map(
    "aɪ aɪ, ai aɪ, aʊ aʊ, au aʊ, ɔɪ ɔɪ, oɪ ɔɪ, oi ɔɪ, eɪ eɪ, ei eɪ, ɛɪ eɪ, oʊ oʊ, ou oʊ, əʊ oʊ, eə eə, ɛə eə, "
    "ɪəɹ iə+ɹ, iəɹ iə+ɹ, ʊə ʊə, aː ɑː, eː eɪ, oː oʊ, ɛː eə, əː ɜː, iː iː, a æ, æ æ, ɶ æ, ɑ ɑː, ɒ ɒ, ɔ ɔː, e ɛ, ɛ ɛ, "
    "i iː, ɪ ɪ, ɨ ɪ, ᵻ ɪ, o ɒ, u uː, ʉ uː, ɯ uː, y uː, ʊ ʊ, ʏ ʊ, ᵿ ʊ, ʌ ʌ, ɤ ʌ, ɐ ə, ə ə, ɘ ə, ɵ ə, ᵊ ə, ɚ ə+ɹ, "
    "ɜ ɜː, ɞ ɜː, ø ɜː, œ ɜː, ɝ ɜː+ɹ"
)
_CONSONANTS = {letter: letter for letter in "bdfhjklmnprstvwxzŋʃʒθðɡɹ"} | word_map(
    "tʃ tʃ, tɕ tʃ, ʈʂ tʃ, dʒ dʒ, dʑ dʒ, ɖʐ dʒ, ɾ ɹ, ʁ ɹ, ʀ ɹ, ɻ ɹ, ɽ ɹ, ɺ ɹ, ɕ ʃ, ʂ ʃ, ɧ ʃ, ʑ ʒ, ʐ ʒ, ɮ ʒ, ç h, χ x, "
    "ħ h, ʜ h, ɦ h, ɣ ɡ, ɢ ɡ, ɠ ɡ, ʛ ɡ, ɟ ɡ+j, ʄ dʒ, c k, q k, β v, ʋ v, ⱱ v, ɸ f, ɫ l, ɭ l, ɬ l, ʟ l, ʎ l+j, ɲ n+j, "
    "ɳ n, ɴ n, ɱ m, ʈ t, ɖ d, ɗ d, ɓ b, ʙ b, ʝ j, ɥ w, ʍ w, ɰ w, ʘ p, ǀ t, ǃ k, ǂ k, ǁ k, ʔ -, ʕ -, ʡ -, ʢ -"
)
_NEAREST = _VOWELS | _CONSONANTS
_MODIFIERS = "ːˑʰʱʲʷˠˤⁿˡʼ˞˥˦˧˨˩"
_NASAL, _SYLLABIC, _NON_SYLLABIC = "\u0303", "\u0329", "\u032f"
# What people type in place of a symbol, and the separators and ties that no model reads.
_TYPED_FORMS = str.maketrans(
    {"g": "ɡ", ":": "ː", "'": PRIMARY, "’": PRIMARY, "ʹ": PRIMARY, ",": SECONDARY, "ε": "ɛ", "ǝ": "ə"}
    | {"ʧ": "tʃ", "ʤ": "dʒ", "ʦ": "ts", "ʣ": "dz", "ʨ": "tɕ", "ʥ": "dʑ"}
    | dict.fromkeys(".-()⁽⁾‿\u0361\u035c")
)
_SYMBOL = re.compile("|".join([*sorted(_NEAREST, key=len, reverse=True), "."]))
IPA_VOWELS = "".join(symbol for symbol in _VOWELS if len(symbol) == 1)


def parse_ipa(text: str, place: str) -> list[str]:
    """Return the words of a transcription in standard symbols. Raise `InputError`, naming `place`, if it is not IPA."""
    words = unicodedata.normalize("NFD", text.translate(_TYPED_FORMS)).replace("c\u0327", "ç").split()
    example = "Write IPA as a dictionary does, such as /ʃɪˈvɔːn/."
    for symbol in "".join(words):
        if not (symbol in _NEAREST or symbol in _MODIFIERS + STRESS_MARKS or unicodedata.combining(symbol)):
            raise InputError(f"{place} has {symbol!r}, which is not an IPA symbol. {example}")
    if not words:
        raise InputError(f"{place} has no IPA. {example}")
    if not all(any(map(is_vowel, english_sounds(word))) for word in words):
        raise InputError(f"{place} has a word of IPA with no vowel. {example}")
    return words


def is_vowel(sound: str) -> bool:
    return sound.lstrip(STRESS_MARKS)[0] in IPA_VOWELS


def english_sounds(ipa: str) -> list[str]:
    """Return the English phonemes that are nearest to one word of IPA. A stressed vowel starts with its mark."""
    ipa = re.sub(f"(.){_SYLLABIC}", r"ə\1", re.sub("[r˞]", "ɹ", ipa))
    ipa = re.sub(f"{_NASAL}ː?(?![nmŋ])", "n", ipa).replace(_NON_SYLLABIC, "")
    ipa = re.sub("(?<![aeoɔɛə])e$", "eː", re.sub("o$", "oː", ipa))  # English has no short final "e" or "o".
    sounds: list[str] = []
    stress = ""
    for symbol in _SYMBOL.findall(ipa):
        if symbol in STRESS_MARKS:
            stress = symbol
        for sound in _NEAREST.get(symbol, "-").strip("-").split("+"):
            if sound and is_vowel(sound):
                sounds.append(stress + ("ʌ" if stress and sound == "ə" and symbol != "ɚ" else sound))
                stress = ""
            elif sound and [sound] != sounds[-1:]:
                sounds.append(sound)
    vowels = [index for index, sound in enumerate(sounds) if is_vowel(sound)]
    if vowels and PRIMARY not in ipa:  # Dictionaries leave the mark off a word of one syllable.
        first = next((index for index in vowels if sounds[index] != "ə"), vowels[0])
        sounds[first] = PRIMARY + sounds[first].lstrip(STRESS_MARKS)
    return ["i" if sound == "iː" else sound for sound in sounds]  # Without stress, this vowel is short.
