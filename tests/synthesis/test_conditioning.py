"""Instructions, languages and designed voices, and the relatives that they are handed to."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support.signals import as_file, decode, hum

import tts
from tts.cli import main
from tts.models.qwen.speaker import Speaker
from tts.models.registry import open_model
from tts.synthesis.design import SENTENCES, design_request
from tts.synthesis.planning import Plan
from tts.synthesis.request import Request
from tts.synthesis.variants import variant_for_request
from tts.text import TextOptions, read
from tts.voices.catalogue import Catalogue
from tts.voices.saved import read_voice

DESCRIPTION, SEED = "A calm, low voice.", 2  # with this seed the random weights speak for over a second

pytestmark = pytest.mark.usefixtures("short_speech")


@pytest.fixture
def qwen(qwen_folders, tmp_path, monkeypatch):
    monkeypatch.setenv("TTS_VOICES_DIR", str(tmp_path / "voices"))
    with tts.load(qwen_folders["presets"]) as synthesizer:
        yield synthesizer


def kinds(audio):
    return [notice.kind for notice in audio.notices if notice.kind != "capped"]


def test_instructions_and_language_change_speech(qwen):
    options = [{}, {"instructions": "Whisper.\ud800"}, {"language": "French"}, {"language": "fr-CA"}]
    plain, told, french, canadian = (qwen.speak("Hi", seed=1, **each) for each in options)
    assert len({audio.samples.tobytes() for audio in (plain, told, french, canadian)}) == 3
    assert [notice.kind for notice in told.notices] == ["capped"]


def test_unsupported_instructions_give_notice(mini, qwen_folders):
    audio = mini.speak("Hello.", seed=1, instructions="Whisper.")
    assert kinds(audio) == ["ignored"] and "instructions" in audio.notices[0]
    np.testing.assert_array_equal(audio.samples, mini.speak("Hello.", seed=1, language="en-GB").samples)
    for kind in ("small", "base"):
        plan = Plan(
            Request("Hi", instructions="Whisper."),
            Catalogue(open_model(str(qwen_folders[kind])), Path()),
        )
        assert len(plan.notices) == 1 and next(iter(plan)).conditioning.instructions == ()


@pytest.mark.parametrize("options", [{"instructions": 3}, {"language": ["fr"]}, {"instructions": "9 " * 300}])
def test_bad_options_are_refused_at_once(qwen, options):
    with pytest.raises(tts.InputError, match=next(iter(options))):
        qwen.stream("Hi", **options)


@pytest.mark.parametrize(
    ("model", "language", "expected"),
    [
        ("pocket", "fr", "pocket:french"),
        ("pocket:french", "English", "pocket"),
        ("pocket:german_24l", "it", "pocket:italian_24l"),
        ("pocket:german_24l", "de", "pocket:german_24l"),
        ("pocket", "zh", "pocket"),
        ("qwen", "zh", "qwen"),
        ("qwen", "design", "qwen"),
    ],
)
def test_language_selects_variant(model, language, expected, tmp_path):
    assert variant_for_request(Request("Hi", language=language), Catalogue(open_model(model), tmp_path)) == expected


def test_chinese_sentences_spans_and_captions(qwen, tmp_path):
    text = "你好，世界。再见！"
    audio = qwen.speak(iter(text), "vivian", 1)
    assert [(mark.text, text[mark.first : mark.last]) for mark in audio.marks] == [
        ("你好，世界。",) * 2,
        ("再见！",) * 2,
    ]
    audio.save_captions(tmp_path / "a.vtt")
    assert "\n你好，世界。再见！\n" in (tmp_path / "a.vtt").read_text("utf-8") and not kinds(audio)


def test_clones_use_base_checkpoint(qwen, qwen_folders, tmp_path):
    qwen.clone(as_file(hum(1.2)), "told", transcript="Hmm,\nyes.")
    shutil.copy(Path(__file__).parent.parent / "released/e0d932b/kept.voice", tmp_path / "voices")
    private = qwen.clone(as_file(hum(1.2)))
    assert read_voice(tmp_path / "voices/told.voice").transcript == "Hmm, yes."
    with pytest.raises(tts.InputError, match=r"'ryan' is not among those of \S+Base.*told"):
        qwen.speak("Hi. [voice told] No.", "ryan")
    with tts.load(qwen_folders["base"]) as base:
        assert [bool(len(Speaker.of(base.library.encoded(name)).frames)) for name in ("told", "kept")] == [True, False]
        for ours, theirs in (("told", "told"), ("kept", "kept"), (private, base.clone(as_file(hum(1.2))))):
            np.testing.assert_array_equal(qwen.speak("Hi", ours, 1).samples, base.speak("Hi", theirs, 1).samples)


def test_designed_voice_is_one_clip(qwen, tiny, tmp_path, capsys, monkeypatch):
    voice = qwen.design(DESCRIPTION, seed=SEED)
    assert voice.sample.seconds >= 1 and not kinds(qwen.speak("Hi. No.", voice, 1))
    monkeypatch.chdir(tmp_path)
    main(["design", DESCRIPTION, "--name", "calm", "--seed", str(SEED), "--model", qwen.model.name])
    saved = read_voice(tmp_path / "voices/calm.voice")
    assert saved.transcript == SENTENCES["en"] and "--voice calm" in capsys.readouterr().out
    np.testing.assert_array_equal(saved.clip, voice.sample.samples)
    assert len(decode((tmp_path / "calm.wav").read_bytes())[0]) == len(saved.clip)
    main(["say", "Hi", "--voice", "calm", "--seed", "1", "--model", qwen.model.name, "--language", "en"])
    assert "Base" in capsys.readouterr().err
    expected = qwen.speak("Hi", voice, 1, language="en").samples
    np.testing.assert_allclose(decode((tmp_path / "speech.wav").read_bytes())[0], expected, atol=1e-3)
    monkeypatch.setattr(tiny.library.catalogue, "folder", tmp_path / "voices")
    assert tiny.speak("Hi", "calm").seconds > 0  # another family takes it from its clip


def test_impossible_design_is_refused_early(mini):
    for arguments, message in (((" ",), "Describe"), (("Low.", "../x"), "cannot name"), (("Low.",), "cannot clone")):
        with pytest.raises(tts.InputError, match=message):
            mini.design(*arguments)


@pytest.mark.parametrize("name", ["qwen:design", "voxcpm", "breeze"])
def test_every_language_has_one_sample_sentence(name):
    capabilities = open_model(name).capabilities
    for code in capabilities.languages:
        notices = []
        assert (
            len(list(read(SENTENCES[code], TextOptions(code, scripts=capabilities.scripts), None, notices.append))) == 1
        )
        assert not notices, code


def test_description_script_selects_sample():
    descriptions, qwen = (
        ["low", "低沉的声音", "低くて落ち着いた声", "낮은 목소리", "низкий голос"],
        open_model("qwen:design"),
    )
    assert [design_request(qwen, each, None, 1).language for each in descriptions] == ["en", "zh", "ja", "ko", "ru"]
    with pytest.raises(tts.InputError, match=r"cannot design a voice in 'pl'\. Choose one of: de, en"):
        design_request(qwen, "low", "pl", 1)
