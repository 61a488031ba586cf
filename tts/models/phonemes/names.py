"""Corrects the names that eSpeak misreads or spells out.

The corrections come from gruut's American English lexicon, which is derived from the CMU Pronouncing Dictionary.
"""

import bisect
import functools
import re
import sqlite3
import unicodedata

import gruut_lang_en

from tts.models.phonemes.espeak import VOWELS, to_ipa
from tts.models.phonemes.locks import fork_safe_lock

# The lexicon's American reading of these words is not a correction of eSpeak's British one.
_BRITISH = re.compile(r"anthony|herbs?|lieutenants?|schedule[ds]?|.+(ham|wic[hk]|cester|shire|burgh|bury)")
_BRITISH_VOWELS = {"æ": "a", "ɑ": "ɑː", "ɔ": "ɔː", "i": "iː", "u": "uː", "oʊ": "əʊ"}
_BEFORE_SILENT_R = {"ɪ": "iə", "ɛ": "eə", "ʊ": "ʊə"}
# Voicing, and a few other contrasts, vary between speakers and between transcribers.
_MERGED_CONSONANTS = str.maketrans("zʒʃðŋxɬ", "sssθnkl")
_LATIN_LETTER = re.compile(r"LATIN (SMALL|CAPITAL) LETTER (?:\w+ )?([A-Z])(?: WITH .*)?")

MAX_VARIANTS = 6
_LOCK = fork_safe_lock()  # for the one connection


@functools.lru_cache(4096)
def corrected_name(name: str) -> str | None:
    """Return the lexicon's IPA for `name` if eSpeak's differs from it in more than accent, and otherwise None.

    The two differ in most vowels because their accents differ. So only their consonants are compared,
    and whether they sound a final "e", as in "Nike".
    """
    # An accent on a consonant changes its sound, so "Čapek" must not get the entry for "Capek".
    plain = "".join(base if (base := _base_letter(letter)) in "aeiou" else letter for letter in name.lower())
    entries = look_up(plain)
    if not entries or _BRITISH.fullmatch(plain):
        return None
    espeak = to_ipa(name).strip()
    espeak_consonants = _consonants(espeak)
    for entry in map("".join, entries):
        entry_consonants = _consonants(entry)
        misses_final_e = plain.endswith("e") and entry[-1] == "i" and espeak[-1] not in VOWELS + "ː"
        # If eSpeak only leaves consonants out, it knows that they are silent, as in "Holborn".
        if _is_subsequence(espeak_consonants, entry_consonants) and not misses_final_e:
            return None
        # An entry that lacks only one of these sounds is more often an error in the lexicon, as for "Starfleet".
        if any(_consonants(espeak.replace(sound, "")) == entry_consonants for sound in "lnw" if sound in espeak):
            return None
    return to_british(entries[0], plain)


def ipa_if_initial_is_spelled(name: str) -> str | None:
    """Return IPA for an accented name such as "Dvořák" if eSpeak spells its first letter, and otherwise None."""
    # eSpeak does that before a consonant that English does not allow there. It is right to do so in "Gmail".
    if name.isascii() or not re.match(r"[B-DF-HJKPQTVWZ][^\Waeiouy]+[aeiou]", "".join(map(_base_letter, name))):
        return None
    rest = to_ipa(name[1:])
    if _unstressed(to_ipa(name)) != _unstressed(to_ipa(name[0]) + rest):
        return None
    first_sound = to_ipa(name[0] + "a").partition("ˈ")[0]  # Before a vowel, eSpeak sounds the letter.
    return first_sound + "ə" + (ipa_if_initial_is_spelled(name[1:].title()) or rest)


def with_readable_letters(text: str) -> str:
    """Remove the accents that make eSpeak spell a whole word, as it does with "Nguyễn"."""
    return text if text.isascii() else "".join(map(_readable_letter, text))


@functools.lru_cache(4096)
def _readable_letter(letter: str) -> str:
    base = _base_letter(letter)
    # A made-up word with this letter comes back as several words if eSpeak spells it.
    return base if base != letter and " " in to_ipa(f"ba{letter.lower()}an").strip() else letter


def _base_letter(letter: str) -> str:
    if not (match := _LATIN_LETTER.fullmatch(unicodedata.name(letter, ""))):
        return letter
    return match[2].lower() if match[1] == "SMALL" else match[2]


def _unstressed(ipa: str) -> str:
    return re.sub("[ˈˌʲ]", "", ipa)


def _consonants(ipa: str) -> str:
    """Return the consonants of `ipa`, without those that differ between good transcriptions of one name."""
    ipa = re.sub("ŋɡ(?=.)", "ŋ", ipa)  # The lexicon has no "g" in words such as "Singapore".
    ipa = re.sub("dʒ(?=[ˈˌ]?[uʊw])", "d", ipa)  # American English has "dʒ" for the British "dj" of "module".
    consonants = re.sub(f"[{VOWELS}ˈˌːʲɹrj \N{COMBINING TILDE}]|(?<=uː)w", "", ipa)
    consonants = consonants.replace("dʒ", "ɡ")  # Names such as "Gill" have a soft "g" for some people.
    consonants = re.sub("(?<=[nl])[td](?=[^ʃ])", "", consonants.translate(_MERGED_CONSONANTS))
    return re.sub(r"(.)\1+", r"\1", consonants)


def _is_subsequence(part: str, whole: str) -> bool:
    remaining = iter(whole)
    return all(symbol in remaining for symbol in part)


def _has_vowel_at(phonemes: list[str], index: int) -> bool:
    return index < len(phonemes) and phonemes[index].lstrip("ˈˌ")[0] in VOWELS


def to_british(phonemes: list[str], spelling: str = "") -> str:
    """Write American phonemes as eSpeak's British voice would."""
    parts = []
    for index, (phoneme, following) in enumerate(zip(phonemes, [*phonemes[1:], ""], strict=True)):
        sound = phoneme.lstrip("ˈˌ")
        stress = phoneme.removesuffix(sound)
        is_before_vowel = _has_vowel_at(phonemes, index + 1)
        if following == "ɹ" and sound in _BEFORE_SILENT_R:
            sound = sound if _has_vowel_at(phonemes, index + 2) else _BEFORE_SILENT_R[sound]
        elif sound == "ɹ":
            sound = "ɹ" * is_before_vowel
        elif sound == "ɚ":
            sound = ("ɜː" if stress else "ə") + "ɹ" * is_before_vowel
        elif sound == "ɑ" and following not in ("ɹ", "") and "a" not in spelling:
            sound = "ɒ"
        elif sound != "i" or stress:
            sound = _BRITISH_VOWELS.get(sound, sound)
        parts.append(stress + sound)
    return "".join(parts)


def look_up(word: str) -> list[list[str]]:
    """Return the pronunciations of a lower-case word, each as a list of phonemes. Thread-safe."""
    with _LOCK:
        database = _database()

        def word_in(row: int) -> str:
            return database.execute("SELECT word FROM word_phonemes WHERE id = ?", (row,)).fetchone()[0]

        # The table has no index on its words, and a scan takes 10 ms. Its rows are sorted, so a binary search works.
        (last,) = database.execute("SELECT MAX(id) FROM word_phonemes").fetchone()
        first = bisect.bisect_left(range(last + 1), word, lo=1, key=word_in)
        query = "SELECT phonemes FROM word_phonemes WHERE id BETWEEN ? AND ? AND word = ? ORDER BY pron_order"
        rows = database.execute(query, (first, first + MAX_VARIANTS, word)).fetchall()
    return [phonemes.replace("\N{COMBINING DOUBLE INVERTED BREVE}", "").split() for (phonemes,) in rows]


@functools.cache
def _database() -> sqlite3.Connection:
    path = gruut_lang_en.get_lang_dir() / "lexicon.db"
    return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True, check_same_thread=False)
