"""SSML, near misses of tags, and the notices that reading gives."""

import threading

import pytest

from tts.errors import InputError
from tts.text import Pause, TextOptions, read, read_stream, voices_named
from tts.text.live import LiveText

VOICES = ("john", "alba", "Mary Ann")


@pytest.fixture(params=["whole", "in pieces"])
def reading(request):
    """Return the sentences and pauses of a text, and its notices."""

    def script(text, **options):
        notices, reader = [], read if request.param == "whole" else read_stream
        return list(reader(text, TextOptions(voices=VOICES, **options), notify=notices.append)), notices

    return script


@pytest.mark.parametrize("normalize", [True, False])
def test_ssml_voices_rates_and_breaks_nest(reading, normalize):
    text = (
        '<speak>One. <voice name=" JOHN ">Two. <prosody rate="50%">Three <prosody rate="+50%">four</prosody></prosody>?'
        '</voice><break time="1.5s"/>Five &amp; six.<break strength="weak"/></speak>'
    )
    script, notices = reading(text, normalize=normalize)
    assert [item if isinstance(item, Pause) else (item.written, item.voice, item.speed) for item in script] == [
        ("One.", None, 1),
        ("Two.", "john", 1),
        ("Three", "john", 0.5),
        ("four?", "john", 0.75),
        Pause(1.5),
        ("Five & six.", None, 1),
        Pause(0.25),
    ]
    assert notices == []


def test_ssml_sentence_and_paragraph_endings(reading):
    script, _ = reading("<speak><p><s>One</s><s>Two.</s>\n</p><p>Three</p></speak>")
    assert [(each.spoken, each.ending) for each in script] == [
        ("One", "sentence"),
        ("Two.", "paragraph"),
        ("Three", "paragraph"),
    ]


@pytest.mark.parametrize(
    ("language", "element", "written", "spoken"),
    [
        ("en", 'sub alias="sequel"', "SQL", "sequel"),
        ("en", 'say-as interpret-as="date" format="md"', "3/4", "March fourth"),
        ("fr", 'say-as interpret-as="digits"', "21", "deux un"),
        ("de", 'say-as interpret-as="date" format="mdy"', "5/3/1999", "dritter Mai neunzehnhundertneunundneunzig"),
    ],
)
def test_ssml_replacements_keep_offsets(reading, language, element, written, spoken):
    text = f"<{element}>{written}</{element.split()[0]}>"
    (sentence,), _ = reading(text, language=language)
    assert [(word.written, word.spoken, text[word.start : word.end]) for word in sentence.words] == [
        (written, spoken, written)
    ]


@pytest.mark.parametrize(
    ("text", "spoken", "notice"),
    [
        ("<speak>So <emphasis>very</emphasis> <emphasis>good</emphasis>.</speak>", "So very good.", "<emphasis>"),
        ('Go <prosody pitch="high">up</prosody>.', "Go up.", "<prosody pitch>"),
        ('Go <say-as interpret-as="ordinal">up</say-as>.', "Go up.", "ordinal"),
        ('<speak xml:lang="fr-FR">Go.</speak>', "Go.", "xml:lang"),
        ("Wait [pause 2] here.", "Wait (pause two) here.", "[pause 2s]"),
        ("[voice Mary Jane] Hi.", "(voice Mary Jane) Hi.", "Mary Ann, alba, john"),
        ("[voice breaking] I can't.", "(voice breaking) I can't.", "'[voice breaking]' names no voice"),
        ("<think>Привет, как дела? [voice bob]</think>Hi.", "Hi.", "Left out of the speech: 1 block of reasoning."),
        ("Say привет to him.", "Say to him.", "Cyrillic script are left out"),
        ("Yes. <think>But is it?", "Yes.", "never closed"),
    ],
)
def test_ignored_markup_gets_one_notice(reading, text, spoken, notice):
    script, notices = reading(text)
    assert " ".join(each.spoken for each in script) == spoken
    assert len(notices) == 1 and notice in notices[0]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Say привет to him.", {"normalize": False}),
        ("Say привет to him.", {"pronunciations": {"привет": "hello"}}),
        ("See [the page](https://example.org/Москва) now.", {}),
        ("<!-- Привет, как дела? [voice bob] -->Hi.", {}),
        ('Write `<voice name="bob">` or [voice guide](a.md) there.', {}),
    ],
)
def test_no_notice_when_nothing_is_omitted(reading, text, options):
    script, notices = reading(text, **options)
    assert script and notices == []


def test_read_gives_notices_before_iteration():
    notices = []
    read("One. " * 100 + "Two<sigh/> привет.", notify=notices.append)
    assert [notice.kind for notice in notices] == ["ignored", "unread"]


@pytest.mark.parametrize(
    ("markup", "cause"),
    [
        ('<voice name="bob">', "'bob'.*alba, john"),
        ('<break time="5"/>', "500ms"),
        ('<break time="90s"/>', "limit of 60 s"),
        ('<break strength="huge"/>', "x-strong"),
        ('<prosody rate="900%">', "25% to 400%"),
        ('<prosody rate="brisk">', "x-fast"),
    ],
)
def test_bad_ssml_raises_before_iteration(markup, cause):
    with pytest.raises(InputError, match=cause):
        read(f"Hello. {markup} Bye.", TextOptions(voices=VOICES))


def test_voice_name_ignores_case_and_spaces(reading):
    text = '[voice  John ] One. [voice mary ann] Two. <voice name="ALBA">Three.</voice> Four.'
    assert [each.voice for each in reading(text)[0]] == ["john", "Mary Ann", "alba", "Mary Ann"]
    assert voices_named(text, VOICES) == set(VOICES)


def test_no_flush_inside_an_ssml_tag():
    live = LiveText(flush_seconds=0)
    live.write('Wait<break time="1.')
    threading.Timer(0.2, lambda: (live.write('5s"/>'), live.end())).start()
    assert list(read_stream(live))[1:] == [Pause(1.5)]
