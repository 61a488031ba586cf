"""Breeze and VoxCPM as users meet them: the default voice, saved voices, vocal events and books."""

import logging
import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from support.servers import running
from support.signals import as_file, hum, snr

import tts
from tts.cli import main
from tts.models.registry import open_model
from tts.synthesis.design import design_request
from tts.synthesis.languages import document_language
from tts.synthesis.planning import Plan
from tts.synthesis.request import Request
from tts.voices.catalogue import BuiltInCatalogue, Catalogue
from tts.voices.saved import read_voice


@pytest.fixture(params=["breeze", "voxcpm"])
def folders(request, tmp_path, monkeypatch):
    monkeypatch.setenv("TTS_VOICES_DIR", str(tmp_path / "voices"))
    return request.getfixturevalue(f"{request.param}_folders")


def designs(caplog):
    return sum("Designing the voice" in message for message in caplog.messages)


def first_chunk(synthesizer, voice=None, **options):
    with synthesizer.stream("Hi.", voice, 1, level=False, **options) as speech:
        return next(speech).samples[:1920]


def test_default_voice_is_designed_once_and_kept(folders, tmp_path, caplog):
    with caplog.at_level(logging.WARNING), tts.load(folders["ending"]) as synthesizer:
        with pytest.raises(tts.InputError):
            synthesizer.speak(" ")
        assert not designs(caplog)
        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(first_chunk, [synthesizer] * 2)
        assert snr(first, second) > 100 > snr(first_chunk(synthesizer, "anyone"), first)
        assert [voice.name for voice in synthesizer.voices()] == ["default", "anyone"]
        key = synthesizer.library.encoded("default").key
    with tts.load(folders["ending"]) as synthesizer:
        assert synthesizer.library.encoded("default").key == key and designs(caplog) == 1
    (file,) = (tmp_path / "voices").iterdir()
    assert bool(read_voice(file).transcript) == (synthesizer.model.family == "breeze")
    file.write_bytes(b"damaged")
    with tts.load(folders["ending"]) as synthesizer, pytest.raises(tts.InputError, match=f"Delete {file.name}"):
        synthesizer.speak("Hi.")


def test_default_voice_needs_no_writable_folder_and_no_users_voice(folders, tmp_path, monkeypatch):
    (tmp_path / "voices").mkdir()
    (tmp_path / "voices/anyone.wav").write_bytes(as_file(hum(1.2)))
    with tts.load(folders["ending"]) as synthesizer:
        key = synthesizer.library.encoded("default").key
        assert all(voice.built_in for voice in synthesizer.voices())
    monkeypatch.setenv("TTS_VOICES_DIR", str(tmp_path / "voices/anyone.wav/none"))
    with tts.load(folders["ending"]) as synthesizer:
        assert synthesizer.library.encoded("default").key == key


@pytest.mark.usefixtures("short_speech")
def test_failed_design_is_tried_once_and_leaves_the_other_voices(folders, tmp_path, caplog):
    with running(model=str(folders["small"])) as server:
        server.service.default.warm_up()
        with pytest.raises(tts.SynthesisError, match="Use the voice `anyone`"):
            server.service.default.speak("Hi.")
        assert httpx.post(f"{server.url}/v1/audio/speech", json={"input": "Hi.", "voice": "anyone"}).is_success
    assert designs(caplog) == 1 and not (tmp_path / "voices").exists()


def test_abandoned_synthesizer_is_freed_at_once(folders):
    reference = weakref.ref(tts.load(folders["small"]))
    assert reference() is None


def test_saved_voices_and_instructions(folders, qwen_folders, tmp_path):
    with tts.load(qwen_folders["base"]) as qwen:
        qwen.clone(as_file(hum(1.2)), "told", transcript="Hmm, yes.")
    shutil.copy(Path(__file__).parent.parent / "released/e0d932b/kept.voice", tmp_path / "voices")
    with tts.load(folders["ending"]) as synthesizer:
        is_breeze = synthesizer.model.family == "breeze"
        designed = synthesizer.design("A calm voice.", "calm", seed=3)
        assert designed.commercial != is_breeze and designed.sample.sample_rate == synthesizer.sample_rate
        spoken = [first_chunk(synthesizer, *each) for each in (["told"], ["calm"])]
        spoken.append(first_chunk(synthesizer, "told", instructions="Whisper."))
        assert len({samples.tobytes() for samples in spoken}) == 3
        if is_breeze:
            with pytest.raises(tts.InputError, match="needs a transcript"):
                synthesizer.speak("Hi.", "kept")
        else:
            assert len(first_chunk(synthesizer, "kept"))
    under_qwen = Catalogue(open_model(str(qwen_folders["base"])), tmp_path / "voices").voices()
    assert [voice.name for voice in under_qwen if not voice.commercial] == ["calm"] * is_breeze


def test_languages_by_name_declaration_and_script():
    model = open_model("voxcpm")
    assert (document_language("tl", "voxcpm"), Request("", language="Lao").language) == ("tl", "lo")
    assert [design_request(each, "صوت هادئ", None, 0).language for each in (model, open_model("breeze"))] == [
        "ar",
        "en",
    ]


def test_book_is_reused_by_a_later_run(folders, tmp_path):
    (book := tmp_path / "tale.md").write_text("# One\n\nNo. Come in, do.\n")
    output, work = tmp_path / "tale.m4b", tmp_path / "work"

    def recordings():
        main(["book", str(book), "-o", str(output), "--work", str(work), "--model", str(folders["ending"])])
        return {file: file.stat().st_mtime_ns for file in work.rglob("*.npz")}

    assert (first := recordings()) and recordings() == first and output.stat().st_size > 1000


@pytest.mark.parametrize(
    ("written", "breeze", "voxcpm"),
    [
        ("[laughs] Fine.", "(laugh) Fine.", "[laughing] Fine."),
        ("Well [Sigh], no.", "Well (sigh), no.", "Well [sigh], no."),
        ("[clears throat][coughs] So.", "(clears throat)(cough) So.", "clears throat, coughs, So."),
        ("你好[laughs]世界。", "你好[笑]世界。", "你好[laughing]世界。"),
        ("[叹气]好。", "[叹气]好。", "[sigh]好。"),
        ("Fine. [laughs]", "Fine. (laugh)", "Fine. [laughing]"),
        ("你好。[laughs]", "你好。[笑]", "你好。[laughing]"),
        ("She laughs.", "She laughs.", "She laughs."),
    ],
)
def test_vocal_events_have_one_spelling(breeze_folders, voxcpm_folders, written, breeze, voxcpm):
    for folder, expected in ((breeze_folders["small"], breeze), (voxcpm_folders["small"], voxcpm)):
        model = open_model(str(folder))
        (segment,) = Plan(Request(written), BuiltInCatalogue(model, Path()))
        assert segment.prompt.tokens == model._tokenizer.encode(expected)
