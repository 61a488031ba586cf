"""Audiobooks with the real mini model: their chapters, their tags, and the reuse of stored speech."""

import errno
import gc
import io
import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import count

import av
import numpy as np
import psutil
import pytest
import soundfile
from PIL import Image
from support.documents import listed, write_epub
from support.servers import eventually
from support.signals import snr

import tts
from benchmarks.scoring import SCORING_RATE
from benchmarks.texts import SENTENCES
from tts.audio.compress import ChapterMark, Tags
from tts.audio.encode import save
from tts.books.production import FILES_PER_GC
from tts.books.recordings import Recordings
from tts.books.selection import select_chapters
from tts.cli import main
from tts.documents import Chapter, Document, open_document
from tts.synthesis.languages import with_document_language
from tts.synthesis.request import Request

PAGES = {
    "Title Page": "<h1>Tides</h1>",
    "Morning": "<h1>Morning</h1><p>The boat left early. Vance was late. The boat left early.</p>",
    "Noon/Night: =;#\\ é": "<h1>Evening</h1><p>They came home.<span class='pagenum'>9</span></p>",
    "Index": "<p>Boat, home.</p>",
}
# This runs the command, but suspends itself after its first new recording, so that a signal always finds it mid-book.
COMMAND = """
import os, signal, tts.cli
from tts.books.recordings import Recordings

def save_and_suspend(*arguments):
    Recordings.save = save
    recording = save(*arguments)
    os.kill(os.getpid(), signal.SIGSTOP)
    return recording

save, Recordings.save = Recordings.save, save_and_suspend
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell disables SIGINT for background jobs.
tts.cli.main()
"""
TITLES = list(PAGES)[1:3]


@pytest.fixture(scope="module")
def epub(tmp_path_factory):
    Image.new("P", (2000, 1000)).save(cover := io.BytesIO(), "GIF")
    return write_epub(
        tmp_path_factory.mktemp("book") / "tides.epub",
        {f"{number}.xhtml": page for number, page in enumerate(PAGES.values())},
        [listed(f"{number}.xhtml", title) for number, title in enumerate(PAGES)],
        '<item id="c" href="c.gif" media-type="image/gif" properties="cover-image"/>',
        "<dc:title>Tides</dc:title><dc:creator>Zoë Marsh</dc:creator><dc:date>1901-02-03</dc:date>",
        {"c.gif": cover.getvalue()},
    )


@pytest.fixture
def make(mini, epub, tmp_path):
    def make(name="a.wav", source=epub, work="work", **options):
        return tts.make_audiobook(source, tmp_path / name, mini, work=tmp_path / work, **options)

    return make


def samples_of(book):
    return soundfile.read(book.files[0], dtype="float32")[0]


def test_m4b_has_chapters_tags_cover_and_captions(make, epub, tmp_path, whisper):
    seen = []
    book = make("a.m4b", captions="json", progress=seen.append)
    with av.open(book.files[0]) as file:
        tags = [file.metadata[name] for name in ("title", "artist", "date", "media_type")]
        assert tags == ["Tides", "Zoë Marsh", "1901", "2"]
        assert (file.streams.video[0].width, file.streams.video[0].disposition) == (
            1400,
            av.stream.Disposition.attached_pic,
        )
        assert [chapter["metadata"]["title"] for chapter in file.chapters()] == TITLES
        starts = [float(chapter["start"] * chapter["time_base"]) for chapter in file.chapters()]
        resampler = av.AudioResampler("flt", "mono", SCORING_RATE)
        audio = np.concatenate(
            [part.to_ndarray()[0] for frame in file.decode(audio=0) for part in resampler.resample(frame)]
        )
    assert len(audio) / SCORING_RATE == pytest.approx(book.chapters[-1].end, abs=0.1)
    assert (
        whisper.normalize(whisper.transcribe([audio[round(starts[1] * SCORING_RATE) :]])[0]) == "evening they came home"
    )

    marks, text = json.loads((tmp_path / "a.json").read_text()), open_document(epub).text
    assert all(text[mark["first"] : mark["last"]] == mark["text"] for mark in marks)
    evening = next(mark for mark in marks if mark["text"] == "Evening")
    assert 0.25 < evening["start"] - starts[1] < 0.6 and evening["sentence"] == 4
    assert [notice.kind for notice in book.notices] == ["unread"]
    shares = [each.of_book for each in seen]
    assert shares == sorted(shares) and (seen[0].title, seen[-1].place, seen[-1].of_book) == ("Morning", 2, 1)


@pytest.mark.parametrize("format", [None, "m4a", "flac", "opus"])
def test_folder_gets_tagged_chapter_files(make, tmp_path, format):
    book = make("out", chapters="front,2", format=format, captions="any.srt")
    names = ["00-01 Title Page", "02 Noon Night - =;# é"]
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == sorted(
        f"{name}.{suffix}" for name in names for suffix in (format or "mp3", "srt")
    )
    with av.open(book.files[1]) as file:
        tags = {name.lower(): value for name, value in (file.streams.audio[0].metadata | file.metadata).items()}
        assert [tags[name] for name in ("title", "album", "artist", "track")] == [
            TITLES[1],
            "Tides",
            "Zoë Marsh",
            "3/4",
        ]
        assert len(file.streams.video) == (format != "opus")
    assert book.files[1].with_suffix(".srt").read_text().startswith("1\n00:00:00,")


def test_finished_files_release_their_buffers(mini, tmp_path):
    document = Document(tuple(Chapter(f"Part {number}", "Again.") for number in range(FILES_PER_GC)), "Parts")
    gc.collect()
    gc.disable()  # In a long chapter, the buffers also survive the young generations' collections.
    try:
        tts.make_audiobook(document, tmp_path / "parts", mini, work=tmp_path)
        assert not any(type(held) is av.filter.Graph for held in gc.get_objects())
    finally:
        gc.enable()


def test_m4b_holds_over_255_chapters(tmp_path):
    marks = [ChapterMark(f"Psalm {number}", number / 100, (number + 1) / 100) for number in range(300)]
    save([np.zeros(24_000, np.float32)], tmp_path / "a.m4b", 8000, tags=Tags({}, None, marks))
    with av.open(tmp_path / "a.m4b") as file:
        assert [chapter["metadata"]["title"] for chapter in file.chapters()] == [mark.title for mark in marks]


def test_only_changed_sentences_are_regenerated(make, mini, epub):
    first, again = make(), make("b.wav")
    assert first.reused_seconds > 0  # One sentence occurs twice.
    assert again.spoken_seconds == 0 and np.array_equal(samples_of(first), samples_of(again))
    assert make(speed=1.5, sample_rate=16_000, level=False).spoken_seconds == 0

    def new_recordings(**changes):
        before = {file.name for file in first.work.parent.glob("*/*.npz")}
        book = make("c.wav", **changes)
        return book, len({file.name for file in book.work.glob("*.npz")} - before)

    document = open_document(epub)
    edited = [replace(each, text=each.text.replace("Morning", "Morning\n\nIt rained.")) for each in document.chapters]
    changes = {"source": replace(document, title="tides", chapters=tuple(edited)), "pronunciations": {"Vance": "Vons"}}
    revised, made = new_recordings(**changes)
    assert made == 2 and snr(samples_of(revised), samples_of(make("d.wav", work="fresh", **changes))) > 60
    for option in ({"voice": "john"}, {"seed": 1}, {"temperature": 0.1}):
        assert new_recordings(chapters=2, **option)[1] == 2


def test_changed_weights_invalidate_recordings(make, mini, monkeypatch):
    first, norm = make(chapters=2), mini.runtime.network.speech.decoder.norm
    assert make(chapters=2).spoken_seconds == 0
    monkeypatch.setattr(norm.weight, "data", norm.weight * 1.001)
    assert make(chapters=2).spoken_seconds == pytest.approx(first.spoken_seconds, rel=0.1)


def test_resume_after_full_disk_and_damage(make, tmp_path, monkeypatch):
    whole, calls, fsync = make("whole.wav", work="fresh"), count(), os.fsync

    def filling(descriptor):
        if next(calls) == 3:
            raise OSError(errno.ENOSPC, "")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", filling)
    with pytest.raises(tts.ShiftvoiceError, match="disk is full"):
        make()
    kept = sorted((tmp_path / "work").glob("*/*.npz"))
    assert len(kept) == 3 and not list(tmp_path.rglob("*a.wav*"))
    data = kept[0].read_bytes()
    kept[0].write_bytes(data[:999] + b"\xff" * 9 + data[1008:])
    resumed = make()
    assert 0 < resumed.spoken_seconds < whole.spoken_seconds and snr(samples_of(resumed), samples_of(whole)) > 60


def test_resume_after_ctrl_c_and_kill(make, tmp_path, capsys):
    (source := tmp_path / "long.txt").write_text(" ".join(SENTENCES[:20]))
    (folder := tmp_path / "out").mkdir()
    arguments = ["book", str(source), "-o", str(folder / "a.flac"), "--work", str(tmp_path / "work")]

    def kept():
        return len(list(tmp_path.glob("work/*/*.npz")))

    for ending in (signal.SIGINT, signal.SIGKILL):
        before = kept()
        with subprocess.Popen([sys.executable, "-c", COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as run:
            try:
                eventually(lambda: psutil.Process(run.pid).status() == psutil.STATUS_STOPPED, 300)
                assert kept() > before
                with pytest.raises(tts.ShiftvoiceError, match="Another run"):
                    make(source=source)
            finally:
                run.send_signal(ending)
                run.send_signal(signal.SIGCONT)
            assert ("run the same command" in run.stderr.read()) == (ending == signal.SIGINT)
        assert len(list(folder.iterdir())) == (ending == signal.SIGKILL)  # The temporary file.
    main(arguments)
    told = capsys.readouterr().err
    assert re.search(r"Spoken before: 0:00:(?!00)", told) and f"{source} --clear --work" in told
    assert [file.name for file in folder.iterdir()] == ["a.flac"]
    unbroken = make(source=source, work="fresh")
    assert snr(soundfile.read(folder / "a.flac", dtype="float32")[0], samples_of(unbroken)) > 60
    main([*arguments, "--clear"])
    assert list((tmp_path / "work").iterdir()) == []


def test_book_with_only_sentence_timestamps(tiny, tmp_path):
    document = Document((Chapter("One", "Hi."), Chapter("Two", "[pause 3s] Go.")), "Short")
    books = [tts.make_audiobook(document, tmp_path / "a.m4b", tiny, work=tmp_path, captions="json") for _ in range(2)]
    assert books[0].chapters == books[1].chapters and books[1].spoken_seconds == 0
    marks = json.loads((tmp_path / "a.json").read_text())
    assert marks[1]["start"] == pytest.approx(books[0].chapters[1].start + 3.3, abs=0.01)


def test_list_and_dry_run_output(epub, capsys):
    main(["book", str(epub), "--list", "--chapters", "2-"])
    main(["book", str(epub), "--dry-run", "--chapters", "2", "--keep", "numbers"])
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()] == [
        "Tides, by Zoë Marsh",
        "f1 0:00:02 Title Page (front matter, skipped)",
        "1 0:00:07 Morning (skipped)",
        f"2 0:00:04 {TITLES[1]}",
        "b1 0:00:03 Index (back matter, skipped)",
        "0:00:04 expected, for 1 chapter",
        "Evening.",
        "They came home.",
        "nine",
    ]


BOOK = Document(tuple(Chapter("", "Text.", matter) for matter in ["front", *["body"] * 5, "back"]))


@pytest.mark.parametrize(
    ("choice", "numbers"),
    [
        (None, "1 2 3 4 5"),
        ("4, 1 - 2", "1 2 4"),
        ("4-", "4 5"),
        ("f1-1,back", "f1 1 b1"),
        (range(2, 4), "2 3"),
        (3, "3"),
    ],
)
def test_chapter_selection_syntax(choice, numbers):
    assert list(select_chapters(BOOK, choice)) == numbers.split()


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        *(({"chapters": choice}, "1 to 5") for choice in ("0", "6", "4-2", "two", "", "1-2-3")),
        ({"name": "gone/a.m4b"}, "folder does not exist"),
        ({"name": "a.xyz"}, r"\.m4b"),
        ({"captions": "a.txt"}, r"\.srt"),
        ({"caption_width": 3}, "10 to 200"),
        ({"voice": "nobody"}, "^Unknown voice"),
        ({"source": Document((*BOOK.chapters[:3], Chapter("Late", "[pause 99s] Go.")))}, r"Chapter 3 \(Late\).*60 s"),
    ],
)
def test_bad_input_is_refused_before_speech(make, tmp_path, options, advice):
    with pytest.raises(tts.InputError, match=advice):
        make(**{"source": BOOK} | options)
    assert not list(tmp_path.rglob("*.npz"))


@pytest.mark.parametrize(
    ("declared", "asked", "model", "language"),
    [
        ("fr-CA", None, "auto", "fr"),
        ("fr", "de", "auto", "de"),
        ("fr", None, "pocket:german", ""),
        ("und", None, "auto", ""),
    ],
)
def test_document_language_is_the_default(declared, asked, model, language):
    assert with_document_language(Request("", language=asked), declared, model).language == language


def test_title_cannot_escape_work_folder(tmp_path):
    folder = Recordings("../../x\0", "book.md", tmp_path).folder
    assert folder.parent == tmp_path and re.fullmatch(r"x-[0-9a-f]{12}\.speech", folder.name)
