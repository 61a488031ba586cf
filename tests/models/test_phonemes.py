"""English text to IPA: the corrections to eSpeak, and that everything else stays as eSpeak has it."""

import multiprocessing
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from piper import PhonemeType, PiperConfig, PiperVoice

from tts.models.mini.config import SYMBOLS
from tts.models.mini.phonemes import ipa_of, phoneme_ids, word_starts
from tts.models.phonemes import phonemize
from tts.models.phonemes.homographs import readings
from tts.models.phonemes.names import look_up

CORRECTED = [
    ("Last winter she read the letters again.", "ɹˈɛd"),
    ("I will read it to you.", "ɹˈiːd"),
    ("He wound the rope around the post.", "wˈaʊnd"),
    ("The wound had healed.", "wˈuːnd"),
    ("Her brother lives in Hull.", "lˈɪvz"),
    ("It saved their lives.", "lˈaɪvz"),
    ("You must excuse me.", "ɛkskjˈuːz"),
    ("For goodness' sake, sit down.", "sˈeɪk"),
    ("We waited... nothing came.", "wˈeɪtɪd, nˈʌθɪŋ"),
    ("Wait...!", "wˈeɪt!"),
    ("Plan A is fine.", "plˈan ˈeɪ "),
    ("Vitamin A helps.", " ˈeɪ "),
    ("From A to B.", " ˈeɪ "),
    ("Shh, listen.", "ʃˈʊʃ, "),
    ("SHH!", "ʃˈʊʃ!"),
    ("Hm, perhaps.", "həm, "),
    ("N-no.", "nə nˈəʊ"),
    ("Th-th-that one.", "ðə ðə ð"),
    ("We met Joaquin.", "kˈiːn"),
    ("It was Chopin's piano.", "ʃˈəʊpanz"),
    ("We met Nguyễn.", "nˈuːjɛn"),
    ("We left Zürich.", "ɹɪk."),
    ("Niamh sang.", "nˈiːv"),
    ("Further Reading", "ɹˈiːdɪŋ"),
    ("Enter an invalid date.", "ɪnvˈalɪd"),
    ("Mary is upset.", "ʌpsˈɛt"),
    ("I-I know.", "aɪ aɪ "),
    ("Shh-shh.", "ʃˈʊʃ ʃˈʊʃ."),
    ("We heard Dvořák.", " dəv"),
]
UNCHANGED = [
    "A cat sat on a mat, and then it slept; nobody minded!",
    "Is the house near the station? Yes: it is.",
    "An R-rated film about D-day, and a T-shirt.",
    "The HM inspector flew from Singapore to Birmingham.",
    "A U.S. official used Gmail on the D-drive.",
    "The Chief Engineer of Starfleet drank Pinot Noir.",
    "Module three has a ten pF capacitor.",
    "A naïve café owner.",
]


@pytest.mark.parametrize(("text", "ipa"), CORRECTED, ids=[text for text, _ in CORRECTED])
def test_espeak_misreadings_are_corrected(text, ipa):
    assert ipa in phonemize(text)


@pytest.mark.parametrize("text", UNCHANGED)
def test_ordinary_text_matches_piper(text):
    piper = PiperVoice(None, PiperConfig(0, 1, 0, "en", {}, PhonemeType.ESPEAK))
    assert phonemize(text) == " ".join("".join(sentence) for sentence in piper.phonemize(text))


def test_other_piper_voice_has_no_effect():
    expected = phonemize("The bath water is rather hot.")
    PiperVoice(None, PiperConfig(0, 1, 0, "de", {}, PhonemeType.ESPEAK)).phonemize("Guten Tag.")
    assert phonemize("The bath water is rather hot.") == expected


def test_no_state_leaks_between_texts():
    phonemize("It ended..")
    assert phonemize("Nobody came.") == "nˈəʊbɒdi kˈeɪm."


def test_phonemize_is_fork_safe():
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            phonemize("Joaquin read it.")

    phonemize("Joaquin read it.")
    (thread := threading.Thread(target=keep_busy)).start()
    try:
        for _ in range(5):
            (child := multiprocessing.get_context("fork").Process(target=phonemize, args=["Chopin read it."])).start()
            child.join(20)
            child.kill()
            assert child.exitcode == 0
    finally:
        stop.set()
        thread.join()


def test_threads_get_the_same_phonemes():
    texts = [text for text, _ in CORRECTED] * 5
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(phonemize, texts)) == list(map(phonemize, texts))


def test_mini_has_symbols_for_all_readings():
    for candidates in readings().values():
        for reading in candidates:
            assert set(reading.ipa) <= set(ipa_of(range(3, SYMBOLS))), reading


def test_the_lexicon_is_found_by_binary_search():
    assert all(look_up(word) for word in ("aaron", "joaquin", "o'brien", "zurich")) and not look_up("zzzzq")


def test_mixed_corrections_keep_word_order():
    """No placeholder is left in the output."""
    generator = random.Random(0)
    pool = ["read", "Joaquin's", "A", "or", "hm,", "n-no", "the", "wound...", "Dvořák", "lives.", '"Shh!"', "(close)"]
    for _ in range(200):
        words = generator.choices(pool, k=6)
        ids = phoneme_ids(" ".join(words))
        assert "uːb" not in ipa_of(ids), words
        starts = word_starts(words, ids)
        assert starts == sorted(starts) and len(starts) == 7, words
