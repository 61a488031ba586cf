"""Pronunciations in IPA, and respellings with capitals for stress."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tts.errors import InputError
from tts.models.phonemes.espeak import to_ipa
from tts.models.phonemes.given import with_given_ipa
from tts.models.registry import open_model
from tts.synthesis.planning import Plan
from tts.synthesis.request import Request
from tts.text import TextOptions, read
from tts.text.pronunciations import parse_pronunciations
from tts.text.respellings import ipa_of_respelling, plain_spelling, respelling_of
from tts.voices.catalogue import BuiltInCatalogue


def phonemes(text, **pronunciations):
    model = open_model("mini")
    plan = Plan(Request(text, pronunciations=pronunciations), BuiltInCatalogue(model, Path()))
    return " ".join(model.phonemes_of(segment.prompt).strip() for segment in plan)


def letters(text, language="en", **pronunciations):
    notices = []
    sentences = read(text, TextOptions(language, pronunciations=pronunciations), notify=notices.append)
    return " ".join(sentence.pronounced for sentence in sentences), notices


@pytest.mark.parametrize(
    ("spoken", "ipa", "plain"),
    [
        ("Ras-KOL-ni-kov", "ɹaskˈɒlnɪkɒv", "Raskolnikov"),
        ("/rɐˈskolʲnʲɪkəf/", "ɹəskˈɒlnɪkəf", "Ruskolnikuf"),
        ("/ʃɪ'vɔ:n/", "ʃɪvˈɔːn", "Shivawn"),
        ("her-MY-uh-nee", "həmˈaɪəni", "Hermyunee"),
        ("KAT-uh-REE-nuh", "kˌatəɹˈiːnə", "Kattereena"),
        ("ee-LIZE", "ilˈaɪz", "Eelize"),
        ("/ˈbʌt.n̩/", "bˈʌtən", "Buttun"),
        ("/ʒɑ̃ valˈʒɑ̃/", "ʒˈɑːn valʒˈɑːn", "Zhahn Valzhahn"),
        ("Lord /niːv/", "lˈɔːd nˈiːv", "Lord Neev"),
    ],
)
def test_entry_reaches_both_kinds_of_model(spoken, ipa, plain):
    assert phonemes("Ask Xyz, please.", Xyz=spoken) == f"ˈask {ipa}, plˈiːz."
    assert letters("Ask Xyz, please.", Xyz=spoken) == (f"Ask {plain}, please.", [])


def test_neighbours_follow_the_given_sounds():
    assert phonemes("The Aoife’s aunt.", Aoife="/ˈiːfə/") == "ðɪʲ ˈiːfəz ˈant."
    expected = "ˈanti ˈiːfə lˈaɪk ˈiːfə ˈiːfəəl."
    assert phonemes("Anti-Aoife-like Aoife-Aoife'll.", Aoife="/ˈiːfə/").replace("ʲ", "") == expected
    assert phonemes("A bow, and my bough.", bough="/bəʊ/", bow="/baʊ/") == "ɐ bˈaʊ, and maɪ bˈəʊ."


@pytest.mark.parametrize(
    ("written", "spoken"),
    [("macOS", "mac-OS"), ("MySQL", "my-SQL"), ("NASA", "N-A-S-A"), ("IP", "TCP/IP or x / y / z")],
)
def test_other_capitals_and_slashes_keep_their_meaning(written, spoken):
    assert letters(written, **{written: spoken})[0] == letters(spoken)[0]


def test_unedited_entry_changes_nothing():
    text = '"No." Kopecks, he said, and kopecks.'
    assert list(read(text, TextOptions(pronunciations={"kopecks": "kopecks"}))) == list(read(text))


def test_model_that_reads_another_language_gets_a_notice_for_ipa():
    text, (notice,) = letters("Voici Aoife et Sean.", "fr", Aoife="/ˈiːfə/", Sean="cho-ONE")
    assert text == "Voici Aoife et Choone." and notice.kind == "ignored" and "'Aoife'" in notice
    assert letters('<phoneme ph="ˈiːfə">Aoife</phoneme>.', "fr") == ("Aoife.", [notice])


@pytest.mark.parametrize(
    ("voice", "text", "expected"),
    [
        ("fr", "Près d'Aoife.", "pʁɛ dˈiːfɚ."),
        ("ru", "Это Aoife, да.", "ˈiːfɚ, dˈɑ."),
        ("en-us", "Aoife's.", "ˈiːfɚz."),
    ],
)
def test_ipa_in_other_espeak_voices(voice, text, expected):
    options = TextOptions(voice[:2], pronunciations={"Aoife": "/ˈiːfɚ/"}, scripts=("Latin", "Cyrillic"), takes_ipa=True)
    (sentence,) = read(text, options)
    assert with_given_ipa(sentence.pronounced, voice, lambda text: to_ipa(text, voice)).endswith(expected)


def test_ssml_phoneme():
    text = '<speak>Say <phoneme alphabet="ipa" ph="təˈmeɪtoʊ">tomato</phoneme>!</speak>'
    assert phonemes(text) == "sˈeɪ təmˈeɪtəʊ!"
    assert next(read(text)).written == "Say tomato!" and letters(text) == ("Say tumaytoh!", [])
    spoken, (notice,) = letters(text.replace('"ipa"', '"x-sampa"'))
    assert spoken == "Say tomato!" and "Only IPA" in notice
    with pytest.raises(InputError, match="'tomato' has '3'"):
        read(text.replace("eɪ", "3"))


def test_text_cannot_imitate_given_ipa():
    assert phonemes("\ue000cat\ue001dɒg\ue002") == phonemes("catdɒg")


@pytest.mark.parametrize(
    ("line", "cause"),
    [("a = /rasKOL/", "Line 2.*'K', which is not an IPA"), ("a = /str/", "no vowel"), ("a = ʃɪvɔn", "slashes")],
)
def test_invalid_ipa_names_its_line(line, cause):
    with pytest.raises(InputError, match=cause):
        parse_pronunciations(f"b = c\n{line}")


def test_table_with_a_column_of_ipa():
    assert parse_pronunciations("Word,IPA\nSQL,ˈsiːkwəl\nNiamh,/niːv/") == {"SQL": "/ˈsiːkwəl/", "Niamh": "/niːv/"}


def test_ipa_longer_than_a_segment_is_still_spoken():
    assert phonemes("Xyz.", Xyz=f"/{'baː' * 66}/").count("b") >= 66


@pytest.mark.parametrize("count", range(12, 40, 3))
def test_long_sentence_with_ipa_is_split(count):
    assert phonemes("Xyz and " * count, Xyz="ras-KOL-ni-kov").count("ɹaskˈɒlnɪkɒv") == count


@given(st.lists(st.text("abcdeghiknorstuwyəAEOKYH", min_size=1, max_size=5), min_size=1, max_size=3))
def test_any_respelling_gives_speech(syllables):
    spoken = "-".join(["ba", "KO", *syllables])
    assert phonemes("Xyz.", Xyz=spoken).startswith("b")
    ipa = ipa_of_respelling(spoken)
    assert plain_spelling(ipa).isalpha() and respelling_of(ipa).replace("-", "").isalpha()
