import os
import shutil

import numpy as np
import pytest
import soxr
from safetensors.numpy import save_file
from support.signals import as_file, hum, snr

import tts
from tts.backends.cpu.threads import one_thread
from tts.settings import Settings
from tts.voices import library, saved
from tts.voices.manifests import manifests

CLIP = as_file(hum(2))


@pytest.fixture
def voices(tmp_path):
    return tmp_path / "voices"


@pytest.fixture
def start(tiny_folder, voices):
    return lambda model=tiny_folder: tts.Synthesizer.open(Settings.from_env(model=str(model), voices_dir=voices))


def hello(synthesizer, voice):
    return synthesizer.speak("Good evening.", voice, seed=1).samples


def test_manifests_have_language_credit_and_licence():
    assert len(manifests()) == 38
    assert all(voice.language and voice.credit and voice.licence and voice.source for voice in manifests().values())
    assert all(voice.commercial == ("NC" not in voice.licence) for voice in manifests().values())


def test_saved_unsaved_and_clip_voices_match(start, voices):
    first = start()
    private = first.clone(CLIP)
    first.clone(CLIP, "Zoë")
    (voices / "dropped.WAV").write_bytes(CLIP)
    later = start()
    assert [voice.name for voice in later.voices()] == ["long", "short", "Zoë", "dropped"]
    assert private.name not in [voice.name for voice in first.voices()]
    assert min(snr(hello(later, name), hello(first, private)) for name in ("Zoë", "dropped")) > 80
    with pytest.raises(tts.InputError, match="expired"):
        hello(later, private)


def test_clip_format_does_not_change_voice(tiny):
    forms = [as_file(np.stack([hum(2, 48_000)] * 2, 1), 48_000), as_file(hum(2, 16_000), 16_000, "FLAC")]
    expected, other = (tiny.library.encoded(tiny.clone(clip).name).state for clip in (CLIP, as_file(hum(2, pitch=200))))
    assert all(
        snr(tiny.library.encoded(tiny.clone(form).name).state, expected) > snr(other, expected) + 20 for form in forms
    )


def test_format_1_voice_is_reencoded_for_other_model(start, voices):
    voices.mkdir()
    metadata = {"format": "shiftvoice-voice", "version": "1", "sample_rate": "48000", "encoded_by": "another model"}
    save_file({"clip": hum(2, 48_000), "state": np.zeros(3, np.float32)}, voices / "old.voice", metadata)
    synthesizer = start()
    clip = soxr.resample(hum(2, 48_000), 48_000, 24_000)
    with one_thread():  # as the library does; more threads would sum in another order
        expected = synthesizer.model.encode_clip(synthesizer.runtime.network, clip)
    assert synthesizer.library.encoded("old") == expected

    save_file({"clip": hum(1)}, voices / "new.voice", metadata | {"version": "2"})
    (voices / "cut.voice").write_bytes((voices / "old.voice").read_bytes()[:99])
    (voices / "notes.wav").write_text("not audio")
    for name, cause in (
        ("new", "newer Shiftvoice"),
        ("cut", r"cut\.voice is damaged"),
        ("notes", r"notes\.wav.*not audio"),
    ):
        with pytest.raises(tts.InputError, match=cause):
            hello(synthesizer, name)


def test_pocket_tts_export_is_usable(start, voices, tiny_folder):
    voices.mkdir()
    shutil.copy(tiny_folder / "embeddings/short.safetensors", voices / "mine.safetensors")
    assert snr(hello(start(), "mine"), hello(start(), "short")) > 80


def test_failed_save_keeps_earlier_voice(start, voices, monkeypatch):
    synthesizer = start()
    synthesizer.clone(CLIP, "me")
    earlier = (voices / "me.voice").read_bytes()

    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(tts.ShiftvoiceError, match="disk is full"):
        synthesizer.clone(as_file(hum(3)), "me", overwrite=True)
    assert [file.read_bytes() for file in voices.iterdir()] == [earlier]
    assert len(saved.read_voice(voices / "me.voice").clip) == 2 * 24_000


@pytest.mark.parametrize("name", ["../up", "a/b", "", ".hidden", "alba", "clone-1", "x" * 99])
def test_path_or_taken_name_is_refused(tiny, name):
    with pytest.raises(tts.InputError, match="name"):
        tiny.clone(CLIP, name)


def test_mini_explains_foreign_voices(start):
    start().clone(CLIP, "me")
    mini = start("mini")
    for voice, cause in (("me", "is a clone"), ("alba", "for the pocket model"), ("nobody", "Unknown voice")):
        with pytest.raises(tts.InputError, match=f"{cause}.*Choose one of: ljspeech, john"):
            hello(mini, voice)
    with pytest.raises(tts.InputError, match="cannot clone"):
        mini.clone(CLIP)


def test_unsaved_clones_are_bounded(start, monkeypatch):
    monkeypatch.setattr(library, "MAX_UNSAVED_CLONES", 2)
    synthesizer = start()
    first, *_, last = (synthesizer.clone(CLIP) for _ in range(3))
    assert len(hello(synthesizer, last))
    with pytest.raises(tts.InputError, match="Clone the clip again"):
        hello(synthesizer, first)


def test_non_utf8_voice_name(start, voices, tiny_folder):
    synthesizer = start()
    synthesizer.clone(CLIP, "me")
    (voices / "me.voice").rename(voices / os.fsdecode(b"Zo\xeb.voice"))
    (voices / os.fsdecode(b"Andr\xe9.wav")).write_bytes(CLIP)
    (voices / os.fsdecode(b"b\xe4d.wav")).write_text("not audio")
    shutil.copy(tiny_folder / "embeddings/short.safetensors", voices / os.fsdecode(b"c\xf4t\xe9.safetensors"))
    assert [voice.name for voice in synthesizer.voices()][2:] == ["André", "Zoë", "bäd", "côté"]
    assert synthesizer.library.encoded("Zoë") == synthesizer.library.encoded("André")
    assert synthesizer.library.encoded("côté") == synthesizer.library.encoded("short")
    with pytest.raises(tts.InputError, match=r"bäd\.wav"):
        hello(synthesizer, "bäd")


def test_non_file_is_skipped_with_one_warning(start, voices, caplog):
    (voices / "folder.wav").mkdir(parents=True)
    (voices / "dangling.voice").symlink_to("nowhere")
    (voices / "short.wav").symlink_to("short.wav")
    os.mkfifo(voices / "pipe.wav")
    synthesizer = start()
    assert [voice.name for voice in synthesizer.voices() if voice.built_in] == ["long", "short"]
    with pytest.raises(tts.InputError, match=r"Choose one of: long, short\."):
        hello(synthesizer, "dangling")
    assert caplog.text.count("'dangling' is left out") == 1


def test_unreadable_file_or_folder_is_named(start, voices, monkeypatch, caplog):
    def denied(*_):
        raise PermissionError(13, "Permission denied")  # root would read through any mode

    synthesizer = start()
    synthesizer.clone(CLIP, "me")
    monkeypatch.setattr(type(voices), "open", denied)
    with pytest.raises(tts.InputError, match=r"me\.voice: Permission denied"):
        synthesizer.library.encoded("me")
    monkeypatch.setattr(type(voices), "iterdir", denied)
    assert [voice.name for voice in synthesizer.voices()] == ["long", "short"]
    assert "Cannot list the voices" in caplog.text


def test_full_disk_is_reported(start, voices, monkeypatch):
    def disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    synthesizer = start()
    voices.mkdir()
    (voices / "me.voice").symlink_to("/dev/full")
    with pytest.raises(tts.ShiftvoiceError, match=r"me\.voice: the disk is full"):
        synthesizer.clone(CLIP, "me")
    monkeypatch.setattr(type(voices), "mkdir", disk_full)
    with pytest.raises(tts.ShiftvoiceError, match="voices: the disk is full"):
        synthesizer.clone(CLIP, "me")
