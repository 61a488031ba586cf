"""A text is never read in the sounds of another language unless the user asks for that."""

import pytest
from support.documents import write_epub

import tts
from tts.cli import main
from tts.synthesis.languages import document_language


@pytest.mark.parametrize(
    ("language", "message"),
    [
        ("fr-CA", "mini does not speak French. Use the model pocket:french or piper:fr_FR-siwis-medium,"),
        ("Dutch", "Use the model pocket:dutch or"),
        ("ja", "Use the model piper:ja_JP-.* or qwen"),
        ("pl", "mini does not speak Polish. Use the model piper:pl_PL-gosia-medium or voxcpm,"),
        ("yo", "No model speaks the language Yoruba.*en, es"),
        ("xx", "No model speaks the language 'xx'"),
    ],
)
def test_unsupported_language_names_a_model(mini, language, message):
    for call in (mini.speak, mini.stream, lambda text, **options: mini.speak_many([text], **options)):
        with pytest.raises(tts.InputError, match=message) as raised:
            call("Bonjour.", language=language)
        assert raised.value.option == "language"


@pytest.mark.parametrize(
    ("declared", "model", "language"),
    [
        *((declared, "mini", "fr") for declared in ("fra", "fre-FR", "French", "FR_ca")),
        *((declared, "auto", "") for declared in ("eng", "en-US", "und", "x-default", "")),
        ("pol", "auto", "pl"),
        ("fr", "qwen:0.6b", "fr"),
    ],
)
def test_declared_language_forms_are_parsed(declared, model, language, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mini").mkdir()  # This folder is not the model.
    assert document_language(declared, model) == language


@pytest.mark.parametrize("command", [["say", "--file"], ["book"]])
def test_document_language_is_the_default(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_epub(tmp_path / "a.epub", {"a.xhtml": "<p>Il a 21 ans.</p>"}, metadata="<dc:language>fr</dc:language>")
    with pytest.raises(SystemExit) as exit:
        main([*command, "a.epub"])
    told = capsys.readouterr().err
    assert exit.value.code == 2 and "declares its language as French" in told and "pocket:french" in told
    assert [file.name for file in tmp_path.iterdir()] == ["a.epub"]
    main([*command, "a.epub", "--dry-run", "--language", "en"])
    assert "twenty-one" in capsys.readouterr().out.replace("twenty one", "twenty-one")
