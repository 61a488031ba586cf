import io
import json
import os
import signal
import subprocess
import sys
import wave

import pytest
import soundfile
from support.servers import eventually
from support.signals import as_file, decode, from_pcm, hum, snr

from benchmarks.texts import long_text
from tts.cli import main

COMMAND = [sys.executable, "-m", "tts"]
NO_TORCH = "import sys, tts.cli\ntry: tts.cli.main(sys.argv[1:])\nfinally: assert 'torch' not in sys.modules"


def feed(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))


def test_say_matches_python_api(mini, tmp_path, monkeypatch):
    monkeypatch.setenv("TTS_COMPILE", "aot")
    monkeypatch.setenv("TTS_CACHE_DIR", str(tmp_path / "cache"))
    text, out = "Ten\u00a0miles\tnorth.", tmp_path / "out.wav"
    main(["say", text, "--voice", "john", "--seed", "7", "-o", str(out), "--captions", str(tmp_path / "c.json")])
    expected = mini.speak("Ten miles north.", "john", 7).samples
    with wave.open(str(out)) as file:
        assert file.getnframes() == len(expected) and snr(from_pcm(file.readframes(10**9)), expected) > 60
    assert [mark["text"] for mark in json.loads((tmp_path / "c.json").read_text())] == ["Ten", "miles", "north."]
    assert len(list(tmp_path.glob("cache/mini-*.weights"))) == 1  # The first run prepares a quick second start.


def test_stdin_is_spoken_before_it_closes(mini):
    with subprocess.Popen(
        [*COMMAND, "say", "-o", "-", "--seed", "1"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as say:
        say.stdin.write(b"It weighs a lot, about 2.")
        say.stdin.flush()
        opening = say.stdout.read(4000)
        say.stdin.write(b"75 kilos.")
        say.stdin.close()
        rest = say.stdout.read()
    assert say.returncode == 0
    assert (
        snr(from_pcm((opening + rest)[44:]), mini.speak(iter(["It weighs a lot, about 2.75 kilos."]), seed=1).samples)
        > 60
    )


def test_interrupted_say_keeps_earlier_file(tmp_path):
    (out := tmp_path / "book.mp3").write_bytes(b"earlier")
    with subprocess.Popen([*COMMAND, "say", long_text(900), "-o", out, "--captions", tmp_path / "book.srt"]) as say:
        eventually(lambda: any(file.stat().st_size for file in tmp_path.glob(".book.mp3*")), 120)
        say.send_signal(signal.SIGTERM)
    assert say.returncode == 130 and [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.parametrize("arguments", [["--help"], ["voices"], ["say", "--dry-run", "Dr. Vance paid $5."]])
def test_light_commands_do_not_import_torch(arguments):
    result = subprocess.run([sys.executable, "-c", NO_TORCH, *arguments], capture_output=True, text=True, check=True)
    assert {"--help": "serve", "voices": "john", "say": "Doctor Vance paid five dollars.\n"}[
        arguments[0]
    ] in result.stdout


def test_dry_run_keeps_accents_in_ascii_locale():
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "tts", "say", "--dry-run", "--model", "mini", "A café for £2."]
    assert subprocess.check_output(command, env=ascii_only).decode() == "A café for two pounds.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_common_encodings_are_detected(tmp_path, capsys, monkeypatch, encoding):
    data = "# Café\r\n\r\nIt’s £5. Go in.\r\n".encode(encoding)
    (file := tmp_path / "a.md").write_bytes(data)
    feed(monkeypatch, data)
    for source in (["--file", str(file)], []):
        main(["say", "--dry-run", *source])
        assert capsys.readouterr().out.splitlines() == ["Café.", "It's five pounds.", "Go in."]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["say", " "], "blank"),
        (["say", "Hi", "--phonemes"], "Add --dry-run"),
        (["say", "Hi", "--voice", "nobody"], "ljspeech, john"),
        (["say", "Hi", "--seed", "x"], "seed"),
        (["say", "Hi", "--speed", "9"], "0.25 to 4"),
        (["say", "Hi", "-o", "a.xyz"], ".flac"),
        (["say", "Hi", "-o", "missing/a.wav"], "folder does not exist"),
        (["say", "Hi", "--captions", "a.txt"], ".srt"),
        (["say", "Hi", "--model", "nothing"], "Unknown model"),
        (["say", "--file", "absent.txt"], "absent.txt"),
        (["say", "Hi", "--file", "a.txt"], "not both"),
        (["clone", "a.wav", "--name", "me"], "cannot clone"),
    ],
)
def test_bad_input_exits_without_writing(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as exit:
        main(arguments)
    assert exit.value.code == 2 and message in capsys.readouterr().err and not os.listdir(tmp_path)  # noqa: PTH208


def test_bad_setting_is_named(monkeypatch, capsys):
    monkeypatch.setenv("TTS_MAX_REQUESTS", "many")
    with pytest.raises(SystemExit):
        main(["voices"])
    assert "TTS_MAX_REQUESTS" in capsys.readouterr().err


def test_cloned_voice_is_listed_and_speaks(tiny_folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TTS_MODEL", str(tiny_folder))
    monkeypatch.setenv("TTS_VOICES_DIR", "voices")
    (tmp_path / "clip.ogg").write_bytes(as_file(hum(2), format="OGG"))
    main(["clone", "clip.ogg", "--name", "me"])
    main(["voices"])
    assert capsys.readouterr().out.splitlines()[-1].split() == ["me", "your", "own"]
    main(["say", "Hello.", "--voice", "me", "-o", "a.flac", "--sample-rate", "16000"])
    main(["say", "Hello.", "--voice", "me", "-o", "a.bin", "--format", "opus"])
    assert soundfile.info("a.flac").samplerate == 16_000 and len(decode((tmp_path / "a.bin").read_bytes())[0]) > 24_000


def test_voices_marks_non_commercial_licences(capsys):
    main(["voices", "--model", "pocket"])
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines() if "non-commercial" in line] == [
        "cosette",
        "jean",
    ]


def test_encoding_flag_applies_to_all_inputs(tmp_path, capsys, monkeypatch):
    (file := tmp_path / "a.txt").write_bytes(data := "See Łódź.".encode("iso8859-2"))
    feed(monkeypatch, data)
    for source in (["say", "--file", str(file)], ["book", str(file)], ["say"]):
        main([*source, "--dry-run", "--encoding", "iso8859-2"])
        assert capsys.readouterr().out == "See Łódź.\n"


def test_phonemes_print_one_segment_per_line(capsys):
    main(["say", "--dry-run", "--phonemes", "--model", "mini", "Plan A is fine. Hm, two."])
    assert capsys.readouterr().out.splitlines() == ["plˈan ˈeɪ ɪz fˈaɪn.", "həm, tˈuː."]
