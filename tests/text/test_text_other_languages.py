"""Languages that have no rules of ours: the text is split and cleaned up, and its numbers are left for the model."""

import pytest

from tts.audio.captions import Mark, render_captions
from tts.text import TextOptions, read, read_stream
from tts.text.languages import language_code, scripts_of


def options_for(language):
    return TextOptions(language, scripts=scripts_of(language))


@pytest.mark.parametrize(
    ("language", "text", "spoken"),
    [
        (
            "pl",
            "**Koszt** to 12,50 zł (np. 20%). Jest [tu](http://a.pl)!",
            ["Koszt to 12,50 zł (np. 20%).", "Jest tu!"],
        ),
        ("cs", "Dne 5. května přišel. Pak odešel.", ["Dne 5. května přišel.", "Pak odešel."]),
        ("sv", "Några kom, t.ex. Anna. Bra.", ["Några kom, t.ex. Anna.", "Bra."]),
        ("hi", "उसने १२३ रुपये दिए। अब आ। ठीक है?", ["उसने 123 रुपये दिए.", "अब आ.", "ठीक है?"]),
        ("ar", "مرحبا، كيف حالك؟ عندي ٣ كتب.", ["مرحبا, كيف حالك?", "عندي 3 كتب."]),
        ("ur", "یہ امتحان ہے۔ آپ کیسے ہیں؟", ["یہ امتحان ہے.", "آپ کیسے ہیں?"]),
        ("el", "Η γάτα και ο σκύλος. Πού είσαι; Εδώ.", ["Η γάτα και ο σκύλος.", "Πού είσαι;", "Εδώ."]),
        ("hy", "Բարեւ։ Լավ եմ։", ["Բարեւ.", "Լավ եմ."]),
        ("fi", "Se on EU:n asia.", ["Se on EU:n asia."]),
        ("ka", "ეს არის. ის არის.", ["ეს არის.", "ის არის."]),
        ("ml", "അവന്\u200d വന്നു.", ["അവന്\u200d വന്നു."]),
        ("ca", "El col·legi és gran.", ["El col·legi és gran."]),
        ("uz", "Oʻzbekiston goʻzal.", ["Oʻzbekiston goʻzal."]),
    ],
)
def test_text_is_split_and_cleaned_up(language, text, spoken):
    assert [sentence.spoken for sentence in read(text, options_for(language))] == spoken
    assert " ".join(sentence.spoken for sentence in read_stream(text, options_for(language))) == " ".join(spoken)


def test_pictographs_are_counted_and_not_read_in_english():
    notices = []
    assert [each.spoken for each in read("Gotowe: ✓", options_for("pl"), notify=notices.append)] == ["Gotowe:"]
    assert "1 emoji" in notices[0]


def test_right_to_left_words_keep_their_spelling_and_offsets():
    text = "من می\u200cخواهم بروم؟"
    (sentence,) = read(text, options_for("fa"))
    assert [word.written for word in sentence.words] == [text[word.start : word.end] for word in sentence.words]
    assert len(sentence.words) == 3


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_right_to_left_captions_state_their_direction(format):
    marks = [Mark("NASA שלום עולם.", 0, 2, 0, 15, 0), Mark("Hello שלום there.", 2, 4, 16, 33, 1)]
    lines = "".join(render_captions(marks, format)).splitlines()
    assert "\u200f\u202bNASA שלום עולם.\u202c" in lines and "Hello שלום there." in lines


def test_names_and_tags_become_codes():
    assert list(map(language_code, ["Polish", "pt_BR", "nb-NO", "Norwegian", "Farsi"])) == [
        "pl",
        "pt",
        "no",
        "no",
        "fa",
    ]
