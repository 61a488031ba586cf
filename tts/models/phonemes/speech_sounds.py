"""Reads interjections and stammers, which eSpeak spells out letter by letter."""

import re

from tts.models.phonemes.espeak import VOWELS, to_ipa

# Piper's voices cannot sustain a consonant alone, so most of these have a short vowel.
_INTERJECTIONS = {
    r"s+h+": "ʃˈʊʃ",
    r"h+'?m+": "həm",
    r"m+-?h+m+": "əmhˈʌm",
    r"mm+": "ˈʌmm",
    r"h+m+(ph+|f+|pf+)": "hˈʌmf",
    r"brr+": "bɹˈɜː",
    r"grr+": "ɡɹˈɜː",
    r"pf+t*|phh+t*": "pfˈʌt",
    r"pss+t": "psˈɪst",
    r"tch+": "tʃˈʌ",
    r"zzz+": "zˈʌzz",
    r"aa+h+": "ˈɑː",
    r"aww+": "ˈɔː",
    r"ooo+h*": "ˈuː",
    r"nooo+": "nˈəʊ",
    r"sooo+": "sˈəʊ",
}
INTERJECTION = re.compile(rf"(?<![\w'])(?:{'|'.join(_INTERJECTIONS)})(?![\w'])", re.IGNORECASE)

# One or more fragments, then a word that starts with the same letters: "N-no", "th-th-that".
STAMMER = re.compile(r"(?<![\w'-])((?i:([b-df-hj-np-tv-z]{1,3}|[aeiouy])-(?:\2-)*))(?=((?i:\2)[a-z']*)\b)")
# In a compound such as "D-day" or "S-shaped", the letter is meant to be named.
_LETTER_COMPOUND = re.compile(
    "(axis|band|block|boy|cell|chord|clamp|class|clef|corp|cup|day|dimer|factor|flat|frame|grade|hour|mode|number|"
    "plate|rate|rating|score|section|series|shape|sharp|suite|test|top|tube|type|valve)[sd]?"
)


def interjection_ipa(word: str) -> str | None:
    """Return IPA for a match of `INTERJECTION`, or None if it is an abbreviation such as "HM" or "ssh"."""
    has_usual_case = word[1:].islower() or word.startswith("SHH")
    if not has_usual_case or word in ("mm", "sh", "ssh", "hhmm"):
        return None
    return next(ipa for pattern, ipa in _INTERJECTIONS.items() if re.fullmatch(pattern, word, re.IGNORECASE))


def stammer_ipa(stammer: re.Match[str]) -> str | None:
    """Return IPA for the fragments in a match of `STAMMER`, or None if it is a compound such as "D-day"."""
    fragments, letters, word = stammer.groups()
    count = fragments.count("-")
    follows_word = re.search(r"\w $", stammer.string[max(0, stammer.start() - 2) : stammer.start()])
    is_letter_name = follows_word and letters.isupper() and word.islower() and letters != "I"  # "the D-drive"
    if count == 1 and (is_letter_name or _LETTER_COMPOUND.fullmatch(word.lower())):
        return None
    if word.lower() == letters.lower() and letters != "I":  # "A-A", "shh-shh"
        return None
    ipa = re.sub("[ˈˌ]", "", to_ipa(word))
    onset = re.split(f"[{VOWELS}]", ipa)[0]
    if len(letters) == 1 and not onset.startswith(("tʃ", "dʒ")):
        onset = onset[:1]
    first_vowel = "aɪ" if ipa.startswith("aɪ") else ipa[:1]
    return " ".join([onset + "ə" if onset else first_vowel] * count)
