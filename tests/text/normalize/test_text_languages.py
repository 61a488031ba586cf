"""What holds in each language that has rules. The sentences are model-written."""

import pytest

from tts.text import TextOptions, read

PROSE = {
    "en": "I may march in May, as the sun sat on a mat; Will and I did not mind a bit.",
    "de": "Im Mai ging er mit Max um den See, z.B. am Abend, und die CD lag im Auto.",
    "fr": "Le vent de mars va vers la mer; Ce qui l'a mis là, M. Vidal le sait.",
    "es": "Mi tía ha visto el mar en mayo, y/o la Sra. Díaz vive en la calle C.",
    "it": "I gatti di Vito mi guardano, e Li ha vinto un set in via Roma.",
    "pt": "Vi o mar em maio, há dez anos, e o Sr. Dias disse-me que ia a pé.",
    "nl": "Jan mag t/m mei 's avonds in de tuin, en Di is er ook.",
}


@pytest.mark.parametrize("language", PROSE)
def test_prose_is_unchanged(language):
    assert " ".join(sentence.spoken for sentence in read(PROSE[language], TextOptions(language))) == PROSE[language]


def test_words_keep_written_form_and_offsets():
    text = "Am 3. Mai kostete es **1.200,50 €**."
    (sentence,) = read(text, TextOptions("de"))
    assert [(word.written, word.spoken, word.start) for word in sentence.words] == [
        ("Am", "Am", 0),
        ("3. Mai", "dritten Mai", 3),
        ("kostete", "kostete", 10),
        ("es", "es", 18),
        ("1.200,50 €.", "eintausendzweihundert Euro fünfzig.", 23),
    ]


@pytest.mark.parametrize(
    ("language", "text", "spoken"),
    [
        ("pt", "£12,000 ou $2bn", "doze mil libras esterlinas ou dois bilhões de dólares"),
        ("es", "el n.° 31 subió 2º C", "el número treinta y uno subió dos grados Celsius"),
        ("it", "al 31esimo posto", "al trentunesimo posto"),
        ("de", "§ 3 Abs. 2", "Paragraf drei Absatz zwei"),
        ("nl", "1234 of 1,234.5", "twaalfhonderdvierendertig of twaalfhonderdvierendertig punt vijf"),
    ],
)
def test_rarer_forms(language, text, spoken):
    assert [sentence.spoken for sentence in read(text, TextOptions(language))] == [spoken]


def test_german_number_may_end_a_sentence():
    text = "Er zählte bis 10. Peter stand im 2. Stock. Es kostet 5 Mio. Das ist viel."
    assert [sentence.spoken for sentence in read(text, TextOptions("de"))] == [
        "Er zählte bis zehn.",
        "Peter stand im zweiten Stock.",
        "Es kostet fünf Millionen.",
        "Das ist viel.",
    ]
