"""Converts between English sounds and two ways to spell them: `shi-VAWN`, with capitals for stress, and `shivawn`."""

import re
import unicodedata
from itertools import pairwise

from tts.text.ipa import PRIMARY, SECONDARY, STRESS_MARKS, english_sounds, is_vowel
from tts.text.patterns import word_map

_VOWEL_SPELLINGS = word_map(
    "a æ, aa ɑː, ah ɑː, ar ɑːɹ, arr æɹ, air eəɹ, aw ɔː, au ɔː, ay eɪ, ai eɪ, e ɛ, eh ɛ, ee iː, ea iː, eer ɪəɹ, ei eɪ, "
    "er ɜːɹ, err ɛɹ, ew juː, ey eɪ, eye aɪ, i ɪ, ih ɪ, ie aɪ, igh aɪ, ir ɜːɹ, irr ɪɹ, o ɒ, oa oʊ, oe oʊ, oh oʊ, oi ɔɪ, "
    "oo uː, oor ʊəɹ, or ɔːɹ, orr ɒɹ, ou aʊ, ow aʊ, oy ɔɪ, u ʌ, uh ʌ, ur ɜːɹ, urr ʌɹ, uu ʊ, uy aɪ, y aɪ, ye aɪ, ə ə"
)
_UNSTRESSED_SPELLINGS = word_map("u ə, uh ə, er əɹ, ur əɹ")
_OPEN_SPELLINGS = word_map("o oʊ, u uː")  # At the end of a syllable.
_LONG_SPELLINGS = word_map("a ay, e ee, i eye, y eye, o oh, u oo")  # Before a consonant and a silent "e".
_CONSONANT_SPELLINGS = word_map(
    "ch tʃ, tch tʃ, sh ʃ, zh ʒ, th θ, dh ð, kh x, ng ŋ, nk ŋk, gh ɡ, ph f, ck k, qu kw, wh w, c k, g ɡ, j dʒ, q k, "
    "r ɹ, x ks, y j"
)
_SYLLABLE = re.compile(
    r"(?P<onset>(?:qu|y(?=[aiouə]|e.)|^y(?=e)|[^aeiouyə])*)"
    rf"(?P<vowel>{'|'.join(sorted(_VOWEL_SPELLINGS, key=len, reverse=True))})(?P<coda>[^aeiouyə]*)"
)
_VOWEL_LETTER = "[aeiouyəøæœыаеиоуэюяіαεηιουω]"

_SOUND_SPELLINGS = word_map(
    "æ a, ɑː ah, ɒ o, ɔː aw, ɛ e, eɪ ay, eə air, ɪ i, iː ee, i ee, iə eer, aɪ igh, oʊ oh, ʊ uu, uː oo, ʊə oor, ʌ u, "
    "ə u, ɜː ur, aʊ ow, ɔɪ oy, tʃ ch, dʒ j, ʃ sh, ʒ zh, θ th, ð dh, x kh, ŋ ng, ɡ g, ɹ r, j y"
)
_STRESSED_SHORT_VOWELS = {mark + vowel for mark in STRESS_MARKS for vowel in "æɛɪɒʌ"}
_ONSET = re.compile(r"(?:s?[ptk]|[bdɡfθʃ])ɹ|(?:s?[pk]|[bɡfs])l|(?:s?k|[tdɡs])w|[pbkɡfvmnhl]j|s[ptk]|[^ŋ]|tʃ|dʒ")


def marks_stress(word: str, written: str) -> bool:
    """Return True for a word such as `shi-VAWN`. Capitals that `written` has too, as in `macOS`, are letters."""
    syllables = word.split("-")
    stressed = [each for each in syllables if each.isupper() and len(each) > 1]
    return (
        0 < len(stressed) < len(syllables)
        and any(each.islower() or each.istitle() for each in syllables if len(each) > 1 or each.islower())
        and all(each.isalpha() for each in syllables)
        and all(re.search(_VOWEL_LETTER, unicodedata.normalize("NFD", each.lower())) for each in stressed)
        and (written.isupper() or not any(each in written for each in stressed))
    )


def without_stress(word: str) -> str:
    return word.replace("-", "").lower()


def ipa_of_respelling(word: str) -> str | None:
    """Return the IPA of an English word for which `marks_stress` is true, or None if it has foreign letters."""
    syllables = word.split("-")
    stressed = [index for index, each in enumerate(syllables) if each.isupper()]
    if not re.fullmatch("[a-zə]+", without_stress(word)):
        return None
    marks = dict.fromkeys(stressed, SECONDARY) | {stressed[-1]: PRIMARY}
    return "".join(_syllable_ipa(each.lower(), marks.get(index, "")) for index, each in enumerate(syllables))


def _syllable_ipa(letters: str, stress: str) -> str:
    letters = re.sub("c(?=[eiy])", "s", letters)
    if silent_e := re.fullmatch(r"((?:qu|[^aeiou])*)([aeiouy])([^aeiouyhw])e", letters):
        letters = silent_e[1] + _LONG_SPELLINGS[silent_e[2]] + silent_e[3].replace("g", "j")

    def convert(found: re.Match[str]) -> str:
        vowel, spellings = found["vowel"], _VOWEL_SPELLINGS | ({} if found["coda"] else _OPEN_SPELLINGS)
        if not stress or found.start():
            spellings |= _UNSTRESSED_SPELLINGS | ({} if found["coda"] else {"a": "ə", "y": "i", "ey": "i"})
        return _consonants_ipa(found["onset"]) + spellings[vowel] + _consonants_ipa(found["coda"])

    return stress + (_SYLLABLE.sub(convert, letters) if _SYLLABLE.match(letters) else _consonants_ipa(letters))


def _consonants_ipa(letters: str) -> str:
    spellings = "|".join(sorted(_CONSONANT_SPELLINGS, key=len, reverse=True))
    return re.sub(spellings, lambda found: _CONSONANT_SPELLINGS[found[0]], letters)


def respelling_of(ipa: str) -> str:
    """Return a word of IPA as syllables with capitals for stress. A word of one syllable has no capitals."""
    syllables = _syllables(english_sounds(ipa))
    words = []
    for syllable in syllables:
        letters = "".join(_letters(syllable))
        letters = re.sub("(?<![aeiou])([eiu])$", r"\1h", letters).replace("igh", "eye", letters.startswith("igh"))
        is_stressed = len(syllables) > 1 and any(sound.startswith(PRIMARY) for sound in syllable)
        words.append(letters.upper() if is_stressed else letters)
    return "-".join(words)


def plain_spelling(ipa: str) -> str:
    """Return one lower-case word that a reader of English would say much like the IPA."""
    sounds = english_sounds(ipa)
    letters = _letters(sounds)
    for index, (sound, following) in enumerate(pairwise([*sounds, ""])):
        before, is_before_vowel = sounds[index - 1] if index else "", bool(following) and is_vowel(following)
        if sound == "ə":
            letters[index] = "e" if following == "ɹ" else "u" if following and index else "a"
        elif sound.endswith("aɪ") and index and any(map(is_vowel, sounds[index + 1 :])):
            letters[index] = "y"
        elif sound == "ɡ" and following.lstrip(STRESS_MARKS)[:1] in ("ɛ", "ɪ", "i"):
            letters[index] = "gh"
        elif sound == "s" and before and is_vowel(before) and (is_before_vowel or not following):
            letters[index] = "ss"
        elif is_before_vowel and before in _STRESSED_SHORT_VOWELS and sound in "bdfɡklmnptzɹ":
            letters[index] = "ck" if sound == "k" else 2 * letters[index]  # This keeps the stressed vowel short.
    word = re.sub("(?<=.)igh([^aeiou])$", r"i\1e", re.sub("^igh", "eye", "".join(letters)))
    return word.replace("uu", "oo").replace("dh", "th")


def _letters(sounds: list[str]) -> list[str]:
    """Return the usual spelling of each sound."""
    bare = [sound.lstrip(STRESS_MARKS) for sound in sounds]
    letters = [_SOUND_SPELLINGS.get(sound, sound) for sound in bare]
    for index, (sound, following) in enumerate(pairwise(bare)):
        if following == "ɹ":
            letters[index] = {"ɑː": "a", "ɔː": "o"}.get(sound, letters[index].removesuffix("r"))
        elif sound == "ŋ" and following == "k":
            letters[index] = "n"
    return letters


def _syllables(sounds: list[str]) -> list[list[str]]:
    """Split the sounds by the maximal onset principle, except that a stressed short vowel keeps one consonant."""
    vowels = [index for index, sound in enumerate(sounds) if is_vowel(sound)]
    starts = [0]
    for vowel, following in pairwise(vowels):
        is_closed = sounds[vowel] in _STRESSED_SHORT_VOWELS and sounds[vowel + 1] not in ("ɹ", "h", "j", "w")
        is_closed |= sounds[vowel + 1] == "ɹ" and sounds[vowel].endswith(("eə", "iə", "ʊə", "ɜː"))
        possible = range(vowel + 1 + is_closed, following)
        starts.append(next((at for at in possible if _ONSET.fullmatch("".join(sounds[at:following]))), following))
    return [sounds[start:end] for start, end in pairwise([*starts, len(sounds)])]
