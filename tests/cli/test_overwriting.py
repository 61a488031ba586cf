"""No command replaces a saved voice or one of its own inputs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.signals import as_file, hum

import tts
from tts.cli import main
from tts.voices import library
from tts.voices.saved import read_voice


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TTS_VOICES_DIR", str(tmp_path / "voices"))
    (tmp_path / "voices").mkdir()
    (tmp_path / "voices/mine.wav").write_bytes(as_file(hum(2)))
    (tmp_path / "n.md").write_text("Go home.")
    (tmp_path / "names.json").write_text('{"Go": "Come"}')


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def assert_refused(arguments, message, capsys):
    before = contents()
    with pytest.raises(SystemExit) as exit:
        main(arguments)
    assert exit.value.code == 2 and message in capsys.readouterr().err and contents() == before


@pytest.mark.parametrize("command", [["say", "--file"], ["book"]])
@pytest.mark.parametrize("output", ["n.md", "voices/../n.md", "missing/../n.md", "symbolic.wav", "hard.wav"])
def test_output_never_replaces_the_document(command, output, capsys):
    Path("symbolic.wav").symlink_to("n.md")
    os.link("n.md", "hard.wav")
    assert_refused([*command, "n.md", "-o", output, "--format", "wav"], "would replace n.md", capsys)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("book n.md -o names.mp3 --captions json --pronunciations names.json", "would replace names.json"),
        ("say Hi --captions names.json --pronunciations names.json", "would replace names.json"),
        ("say Hi -o voices/mine.wav", "would replace"),
        ("say Hi -o a.json --format wav --captions ./a.json", "named twice"),
    ],
)
def test_output_never_replaces_other_inputs_or_outputs(arguments, message, capsys):
    assert_refused(arguments.split(), message, capsys)


def test_output_never_replaces_a_shadowed_clip(capsys):
    Path("voices/mine.voice").touch()
    assert_refused(["say", "Hi", "-o", "voices/mine.wav"], "would replace", capsys)


def test_output_never_replaces_a_model_file(qwen_folders, capsys):
    shutil.copytree(qwen_folders["presets"], "model")
    assert_refused(["say", "Hi", "--model", "model", "--captions", "model/config.json"], "would replace", capsys)


def test_output_never_replaces_redirected_stdin():
    with Path("n.md").open() as stdin:
        say = subprocess.run([sys.executable, "-m", "tts", "say", "-o", "n.md", "--format", "wav"], stdin=stdin)
    assert say.returncode == 2 and Path("n.md").read_text() == "Go home."


def test_make_audiobook_never_replaces_an_input(mini):
    with pytest.raises(tts.InputError, match="would replace"):
        tts.make_audiobook("n.md", "names.mp3", mini, captions="json", pronunciations=Path("names.json"))
    with pytest.raises(tts.InputError, match="would replace"):
        tts.make_audiobook("n.md", "n.md", mini, format="wav")


def test_clone_overwrites_only_with_force(tiny_folder, capsys):
    Path("longer.wav").write_bytes(as_file(hum(3)))
    clone = ["clone", "--model", str(tiny_folder), "--name"]
    main([*clone, "x", "voices/mine.wav"])
    for name in ("x", "mine"):
        assert_refused([*clone, name, "longer.wav"], "--force", capsys)
    main([*clone, "x", "longer.wav", "--force"])
    assert len(read_voice(Path("voices/x.voice")).clip) == 3 * 24_000


@pytest.mark.usefixtures("short_speech")
def test_design_overwrites_only_with_force(qwen_folders, capsys):
    design = ["design", "A calm, low voice.", "--seed", "2", "--model", str(qwen_folders["design"]), "--name"]
    Path("x.wav").write_bytes(b"a recording")
    assert_refused([*design, "x"], "x.wav already exists", capsys)
    assert_refused([*design, "x", "-o", "voices/mine.wav", "--force"], "would replace", capsys)
    assert_refused([*design, "x", "-o", "missing/x.wav"], "does not exist", capsys)
    Path("voices/x.voice").write_bytes(b"a voice")
    assert_refused([*design, "x", "-o", "y.wav"], "--force", capsys)
    main([*design, "x", "--force"])
    assert Path("x.wav").read_bytes().startswith(b"RIFF") and read_voice(Path("voices/x.voice")).transcript


def test_concurrently_saved_voice_is_kept(tiny_folder, monkeypatch):
    read_clip = library.read_clip

    def read_while_another_process_saves(*arguments):
        Path("voices/x.voice").write_bytes(b"theirs")
        return read_clip(*arguments)

    monkeypatch.setattr(library, "read_clip", read_while_another_process_saves)
    with tts.load(tiny_folder) as synthesizer:
        with pytest.raises(tts.InputError):
            synthesizer.clone("voices/mine.wav", "x")
        with pytest.raises(tts.InputError, match="overwrite=True"):
            synthesizer.design("A low voice.", "x")
    assert Path("voices/x.voice").read_bytes() == b"theirs"
