"""Where a book's speech is kept, when it is deleted, and which output files may be replaced."""

import os
import shutil
from pathlib import Path

import numpy as np
import platformdirs
import pytest
import soundfile
from support.signals import snr

import tts
from tts.books.recordings import Recording, Recordings
from tts.cli import main
from tts.errors import Notice

RELEASE = Path(__file__).parent.parent / "released/565b603"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch, mini):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TTS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TTS_BOOKS_DIR", str(tmp_path / "books"))


def write(path, *titles):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(f"# {title}\n\nThe {title} is here.\n\n" for title in titles))
    return path


def recording_names(book):
    return {file.name for file in book.work.glob("*.npz")}


def names(folder):
    return sorted(file.name for file in Path(folder).iterdir())


def test_recordings_survive_cache_deletion_and_move(mini, monkeypatch, tmp_path):
    monkeypatch.delenv("TTS_BOOKS_DIR")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    book = tts.make_audiobook(write("a/book.md", "Ant"), "a.wav", mini)
    assert book.work.parent == platformdirs.user_data_path("shiftvoice") / "books"
    shutil.rmtree("cache", ignore_errors=True)
    Path("a").rename("moved")
    assert tts.make_audiobook("moved/book.md", "a.wav", mini).spoken_seconds == 0


def test_clear_removes_only_the_named_book(mini, capsys):
    first = tts.make_audiobook(write("a/book.md", "Ant"), "a.wav", mini)
    second = tts.make_audiobook(write("b/book.txt", "Bee"), "b.wav", mini)
    kept = recording_names(second)
    main(["book", "absent/book.md", "--clear"])
    assert "Nothing was removed" in capsys.readouterr().err and len(recording_names(first)) == 2
    Path("link.md").symlink_to("a/book.md")
    main(["book", "b/../link.md", "--clear"])
    assert not first.work.exists() and recording_names(second) == kept != set()


def test_default_output_spares_other_files():
    main(["book", write("a/book.md", "Ant")])
    first = Path("book.m4b").read_bytes()
    for title in ("Bee", "Cow"):
        main(["book", write("b/book.md", title)])
    assert Path("book.m4b").read_bytes() == first and sorted(map(str, Path().glob("*.m4b"))) == [
        "book 2.m4b",
        "book.m4b",
    ]


def test_remake_removes_only_own_stale_chapters(mini):
    def make(*titles, **options):
        return tts.make_audiobook(write("book.md", *titles), "out", mini, format="wav", captions="srt", **options)

    make("Ant", "Bee", "Cow")
    main(["book", "book.md", "--clear"])
    Path("out/09 Mine.wav").write_bytes(b"not ours")
    Path("out/03 Cow.srt").write_text("edited")
    make("Elk", "Ant", "Bee", chapters=1)
    assert [name for name in names("out") if name.endswith("wav")] == [
        "01 Elk.wav",
        "02 Bee.wav",
        "03 Cow.wav",
        "09 Mine.wav",
    ]
    book = make("Elk", "Ant", "Bee")
    (notice,) = book.notices
    assert [file.name for file in book.removed] == ["02 Bee.srt", "02 Bee.wav", "03 Cow.wav"]
    ours = [f"{stem}.{suffix}" for stem in ("01 Elk", "02 Ant", "03 Bee") for suffix in ("srt", "wav")]
    assert names("out") == [*ours, "03 Cow.srt", "09 Mine.wav"] and "09 Mine.wav" in notice


def test_remake_keeps_renumbered_back_matter(mini):
    tts.make_audiobook(write("book.md", "Ant", "Bee", "Index"), "out", mini, format="wav", chapters="all")
    tts.make_audiobook(write("book.md", "Ant", "Bee", "Cow", "Index"), "out", mini, format="wav")
    assert names("out") == ["01 Ant.wav", "02 Bee.wav", "03 Cow.wav", "03-01 Index.wav"]


def test_other_books_chapters_are_not_replaced(mini):
    tts.make_audiobook(write("a/book.md", "Ant"), "out", mini, format="wav")
    with pytest.raises(tts.InputError, match=r"was made from .*a.book\.md"):
        tts.make_audiobook(write("b/book.md", "Ant"), "out", mini, format="wav")


def test_only_whole_book_runs_prune(mini):
    def make(*titles, **options):
        return tts.make_audiobook(write("book.md", *titles), "a.wav", mini, **options)

    original = recording_names(make("Ant", "Bee", "Index", chapters="all"))
    assert recording_names(make("Ant", "Bee", "Index", chapters=1, voice="john")) > original
    edited = make("Ant", "Cow", "Index")
    assert (
        len(edited.chapters) == 2 and len(recording_names(edited)) == 6 and len(recording_names(edited) & original) == 4
    )


def test_fallback_model_keeps_other_recordings(mini, tiny, monkeypatch):
    usual = recording_names(tts.make_audiobook(write("book.md", "Ant"), "a.wav", tiny))
    with monkeypatch.context() as patch:
        patch.setattr(mini, "load_notices", [Notice("The hub is down.", "model")])
        assert usual and recording_names(tts.make_audiobook("book.md", "a.wav", mini)) > usual
    assert not recording_names(tts.make_audiobook("book.md", "a.wav", mini)) & usual


@pytest.mark.parametrize("work", [None, "disk"])
def test_version_0_1_recordings_are_reused(mini, work, capsys):
    shutil.copytree(RELEASE / "tale.speech", Path(work or "cache/books", "tale.speech"))
    sources = [shutil.copy(RELEASE / "tale.md", name) for name in ("tale.md", "tale.txt")]
    main(["book", sources[0], "--clear", *(["--work", work] if work else [])])
    assert "version 0.1" in capsys.readouterr().err
    shutil.rmtree("cache", ignore_errors=True)
    for source in sources:
        assert tts.make_audiobook(source, "a.flac", mini, work=work).spoken_seconds == 0
        assert snr(soundfile.read("a.flac")[0], soundfile.read(RELEASE / "tale.flac")[0]) > 60
    assert not list(Path().rglob("tale.speech/*.npz"))


def test_failed_migration_loses_nothing(capsys):
    shutil.copytree(RELEASE / "tale.speech", "cache/books/tale.speech")
    Path("books").touch()
    with pytest.raises(SystemExit):
        main(["book", str(RELEASE / "tale.md"), "--list"])
    assert "do not delete the cache" in capsys.readouterr().err and len(names("cache/books/tale.speech")) == 2


def test_capped_legacy_recording_is_regenerated(mini):
    shutil.copytree(RELEASE / "tale.speech", "books/tale.speech")
    file = min(Path("books/tale.speech").iterdir())
    with np.load(file) as kept:
        arrays = dict(kept)
    np.savez(file, **arrays | {"capped": True})
    book = tts.make_audiobook(RELEASE / "tale.md", "a.wav", mini)
    assert book.spoken_seconds > 0 and book.reused_seconds > 0 and not book.notices


def test_flipped_bit_never_changes_a_recording(tmp_path):
    recordings = Recordings("book", "book.md", tmp_path)
    recordings.folder.mkdir()
    saved = recordings.save("key", Recording(np.linspace(0, 1, 9000, dtype=np.float32), True, False, (0.0, 0.5)))
    data = (file := recordings.folder / "key.npz").read_bytes()
    with file.open("r+b", buffering=0) as stream:
        for position in [*range(220), *range(len(data) - 620, len(data))]:  # Every header.
            for bit in range(8):
                os.pwrite(stream.fileno(), bytes([data[position] ^ 1 << bit]), position)
                if loaded := recordings.load("key"):
                    assert np.array_equal(loaded.samples, saved.samples) and not loaded.capped
                    assert loaded.token_starts == saved.token_starts
            os.pwrite(stream.fileno(), data[position : position + 1], position)
    assert recordings.load("key")
