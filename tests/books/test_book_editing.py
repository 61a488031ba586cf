"""Hard words, scripts, retakes and verification, with the real mini model and the real Whisper."""

import io
import re
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.documents import listed, write_epub

import tts
from tts.books import export_script, find_hard_words, speak_words
from tts.books.recordings import read_recording
from tts.books.verification import compare
from tts.cli import main
from tts.documents import Chapter, Document, open_document
from tts.documents.blocks import Block
from tts.documents.script import parse_script, render_script
from tts.text import read
from tts.text.pronunciations import load_pronunciations

PAGES = {
    "Copyright": "<p>All rights reserved.</p>",
    "One --> & <two>": "<h1>One</h1><p>“Good morning, Razumihin,” said Sonia. He paid 2*3 kopecks &lt;b&gt; [x].</p>",
    "Two": "<h1>Two</h1><p>The colours of the harbour were unwelcoming to Razumihin.</p><h1>Later</h1><p>“No.”</p>",
}
SENTENCES = [
    "The ferry left the harbour before anyone in the village was awake.",
    "Svidrigaïlov paid 1,250 roubles to Lebeziatnikov in 1865.",
    "She counted the boats twice, and then she wrote the number in her book.",
    "Nobody came to meet them at the station.",
]


@pytest.fixture
def epub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (20, 10), "red").save(cover := io.BytesIO(), "PNG")
    return write_epub(
        tmp_path / "novel.epub",
        {f"{number}.xhtml": page for number, page in enumerate(PAGES.values())},
        [listed(f"{at}.xhtml", title.replace("&", "&amp;").replace("<", "&lt;")) for at, title in enumerate(PAGES)],
        '<item id="c" href="c.png" media-type="image/png" properties="cover-image"/>',
        "<dc:title>Yes: “No”</dc:title><dc:creator>null</dc:creator><dc:language>en-GB</dc:language>",
        {"c.png": cover.getvalue()},
    )


def fails(capsys, *arguments):
    with pytest.raises(SystemExit):
        main(list(map(str, arguments)))
    return capsys.readouterr().err


def test_hard_words_are_a_list_that_changes_nothing_until_edited(epub, tmp_path, mini, capsys):
    main(["book", str(epub), "--hard-words", "words.txt", "--speak-words", "words.wav"])
    assert re.fullmatch("0:00:00  Razumihin\n0:00:0[23]  Sonia\n0:00:0[3-5]  kopecks\n", capsys.readouterr().out)
    assert soundfile.info("words.wav").duration > 1.5
    assert "# 2  RAZ-yoo-mih-hin  /ɹˈazjuːmˌɪhɪn/" in (tmp_path / "words.txt").read_text()
    assert load_pronunciations(tmp_path / "words.txt") == {word: word for word in ("Razumihin", "Sonia", "kopecks")}
    assert "may have your edits" in fails(capsys, "book", epub, "--hard-words", "words.txt")
    assert [each.word for each in find_hard_words(epub, pronunciations={"razumihin": "x"})] == ["Sonia", "kopecks"]
    tts.make_audiobook(epub, "a.wav", mini)
    assert tts.make_audiobook(epub, "a.wav", mini, pronunciations=tmp_path / "words.txt").spoken_seconds == 0


def test_dictionary_name_is_hard_only_if_it_is_frequent_for_the_text(tmp_path, capsys):
    for filler, expected in ((1, ["Siobhan"]), (3000, [])):
        document = Document((Chapter("", "They asked Siobhan. " + "The small boat came home. " * filler),))
        assert [each.word for each in find_hard_words(document)] == expected
    (plain := tmp_path / "plain.txt").write_text("The boat came home.")
    main(["book", str(plain), "--hard-words", str(tmp_path / "a.txt"), "--speak-words", str(tmp_path / "a.wav")])
    assert "no unusual words" in capsys.readouterr().err


def test_hard_words_in_other_languages_are_names(tiny_folder, epub):
    text = "Der Hund sah Effi an. Dann rief Effi den alten Hund, und der Hund kam."
    assert [each.word for each in find_hard_words(Document((Chapter("", text),), language="de"), model="qwen")] == [
        "Effi"
    ]
    assert find_hard_words(epub, model=str(tiny_folder))[0] == tts.books.HardWord("Razumihin", 2)


def test_corrected_word_is_heard(mini, whisper):
    audio = speak_words({"Xyzzy": "kum-PYOO-ter", "Qwop": "/ˈɛlɪfənt/"}, mini, seed=1)
    assert [mark.text for mark in audio.marks] == ["Xyzzy,", "Xyzzy.", "Qwop,", "Qwop."]
    heard = whisper.transcribe([tts.audio.pcm.Resampler(audio.sample_rate, 16_000).push(audio.samples, last=True)])
    assert whisper.normalize(heard[0]).endswith("computer elephant elephant")


def test_script_gives_the_same_book_with_nothing_spoken_again(epub, tmp_path, mini, capsys):
    voices = {"dialogue_voice": "john", "cast": {"Sonia": "ljspeech"}}
    tts.make_audiobook(epub, "first.wav", mini, **voices)
    main(["book", str(epub), "--export-script", "book.md", "--dialogue-voice", "john", "--cast", "Sonia=ljspeech"])
    assert "Quotations in the book: 2. The text attributes 1 to Sonia." in capsys.readouterr().err
    assert export_script(epub, "again.md", **voices) == []
    script = (tmp_path / "book.md").read_text()
    assert script == (tmp_path / "again.md").read_text().replace("again.cover", "book.cover")
    assert "[voice ljspeech]“Good morning, Razumihin,”[/voice] said Sonia. He paid 2\\*3 kopecks \\<b>" in script
    assert str(tmp_path) not in script

    original, copy = open_document(epub), open_document("book.md")
    assert replace(copy, chapters=(), speech_folders=()) == replace(original, chapters=()) and copy.cover
    assert [(each.title, each.matter) for each in copy.chapters] == [
        (each.title, each.matter) for each in original.chapters
    ]
    assert tts.make_audiobook("book.md", "second.wav", mini).spoken_seconds == 0
    assert (tmp_path / "first.wav").read_bytes() == (tmp_path / "second.wav").read_bytes()

    assert "may have your edits" in fails(capsys, "book", epub, "--export-script", "book.md")
    (tmp_path / "book.md").write_text(script.replace("voice john", "voice jon"))
    assert "Chapter 2 (Two): Unknown voice 'jon'" in fails(capsys, "book", "book.md")


@given(st.lists(st.sampled_from([*"ab1 *_`[]<>()\\#$&|-", "<!-- chapter: x -->", "[pause 1s]", "&amp;"]), max_size=12))
def test_script_keeps_any_text_and_title(pieces):
    text = " ".join(("So " + "".join(pieces)).split())
    chapter = Chapter(text, f"{Block(text).markdown}\n\n<!-- chapter: no -->\n\nEnd.")
    parsed = parse_script(render_script(Document((chapter,), text), ""), tts.files.CHECKOUT / "x.md")
    (copy,) = parsed.chapters[1:]
    assert parsed.title == copy.title == text
    assert [getattr(each, "spoken", each) for each in read(copy.text)] == [
        getattr(each, "spoken", each) for each in read(chapter.text)
    ]


def test_edited_scripts(tmp_path):
    def opened(header, body="Hello."):
        (tmp_path / "in/s.md").write_text(f"---\n{header}\n---\n{body}", "utf-8-sig", newline="\r\n")
        return open_document(tmp_path / "in/s.md")

    (tmp_path / "in").mkdir()
    (tmp_path / "secret.png").write_bytes(b"secret")
    book = opened("shiftvoice-script: 1\ncover: ../secret.png\nspeech: ../../a.speech", "One.\n<!--back: B-->\nTwo.")
    assert (book.cover, book.speech_folders) == (None, ("a.speech",)) and "not beside the script" in book.notice
    assert book.chapters == (Chapter("s", "One."), Chapter("B", "Two.", "back"))
    for header, cause in [("shiftvoice-script: 2", "newer"), ("shiftvoice-script: 1\ntitle: A: B", "quotation marks")]:
        with pytest.raises(tts.InputError, match=cause):
            opened(header)


@pytest.fixture
def tale(tmp_path):
    (file := tmp_path / "tale.md").write_text(
        f"# One\n\n{' '.join(SENTENCES[:2])}\n\n# Two\n\n{' '.join(SENTENCES[2:])}"
    )
    return file


def recordings(book):
    return {file.name: read_recording(file).samples.tobytes() for file in book.work.glob("*.npz")}


def test_retake_changes_one_sentence_and_survives(tale, tmp_path, mini):
    def make(**options):
        book = tts.make_audiobook(tale, tmp_path / "tale.wav", mini, **options)
        return book.spoken_seconds, recordings(book), (tmp_path / "tale.wav").read_bytes()

    takes = [make(), make(retake="counted THE boats, twice"), make(retake=["her book"])]
    assert len({audio for _, _, audio in takes}) == 3 and 2 < takes[1][0] < 7
    assert all(len(takes[0][1].items() - kept.items()) == 1 for _, kept, _ in takes[1:])
    assert make() == (0, *takes[2][1:])
    for options, cause in [
        ({"retake": "the boat"}, "No sentence"),
        ({"retake": "in"}, '3 sentences .* chapter 1, "The ferry'),
        ({"retake": "her book", "chapters": 1}, "No sentence of the selected chapters"),
        ({"retake": "her book", "temperature": 0}, "every take is the same"),
    ]:
        with pytest.raises(tts.InputError, match=cause):
            make(**options)
    make(pronunciations={"boats": "ships"})  # The chosen take is not in use, but must not be deleted.
    assert make() == (0, *takes[2][1:])


def test_verify_replaces_faulty_takes_and_lists_the_doubtful(tale, tmp_path, mini, monkeypatch):
    output, rate = tmp_path / "tale.wav", mini.sample_rate
    book = tts.make_audiobook(tale, output, mini)
    files = sorted(book.work.glob("*.npz"), key=lambda file: file.stat().st_mtime_ns)
    _, ferry, names, _, boats, station = files
    hiss = np.random.default_rng(0).normal(0, 0.03, 2 * rate)
    for file, damage, is_chosen in [
        (ferry, lambda samples: np.concatenate([samples, hiss]), False),
        (boats, lambda samples: samples[: len(samples) // 2], False),
        (station, lambda samples: np.concatenate([samples, samples]), True),
    ]:
        with np.load(file) as kept:
            fields = dict(kept) | {"samples": damage(kept["samples"]), "is_chosen": is_chosen}
        np.savez(file, **fields)
    before = recordings(book)
    book = tts.make_audiobook(tale, output, mini, verify=True, captions="vtt")
    assert {name for name, _ in before.items() - recordings(book).items()} == {ferry.name, boats.name}
    assert book.retaken == 2 and read_recording(names).checked_by == "openai/whisper-base"
    (doubt,) = book.doubts
    assert (doubt.file, doubt.text) == (output, SENTENCES[3])
    assert book.chapters[1].end - doubt.seconds == pytest.approx(
        len(read_recording(station).samples) / rate + 1.5, abs=0.01
    )

    monkeypatch.setattr("tts.books.verification.Verifier.check", lambda *_: pytest.fail("It was checked before."))
    again = tts.make_audiobook(tale, output, mini, verify=True)
    assert (again.spoken_seconds, again.doubts) == (0, [doubt])


@pytest.mark.parametrize(
    ("text", "heard", "fault"),
    [
        ("Raskolnikov met Svidrigaïlov.", "Rascal Nikov met Sweet rig I love.", ""),
        ("It cost one thousand two hundred dollars in eighteen sixty-five.", "It cost $1,200 in 1865.", ""),
        ("Mister Bennet had a pair of eyes.", "Mr. Bennett had appear a eyes.", ""),
        ("今天是2024年。", "今天是二零二四年", ""),
        ("Raskolnikov, left alone, looked up.", "Rascal Nikov looked up.", "left alone"),
        ("To return to Dushkin's story.", "To return to return to Dushan's story.", "is extra"),
        ("He went home.", "He went home. Thank you for watching.", '"thank you for watching" is extra'),
        ("Then the committee approved the budget today.", "Then six wild frogs sang in my kitchen sink.", "heard as"),
        ("他走进房间，坐了下来。", "他走进房间", "坐了下来"),
    ],
)
def test_transcripts_are_compared_by_amount(text, heard, fault):
    found = compare(text, heard).fault
    assert fault in found and bool(found) == bool(fault)
